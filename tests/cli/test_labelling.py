import csv
import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from ids_core import Detector, read_flows
from ids_core.cli import labelling
from ids_core.cli.labelling import LabellingRound

pytestmark = pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")


def traffic(seed, with_backups):
    """Floods are large. So are backups, which are normal and which training lacks."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(["web", "flood", "backup"][: 2 + with_backups], 300)
    return pd.DataFrame(
        {
            "Src IP": [f"10.0.{row // 200}.{row % 200}" for row in range(300)],
            "Timestamp": pd.date_range("2024-02-01", periods=300, freq="s").astype(str),
            "bytes": np.where(kind == "web", 100, 1000) + rng.integers(20, size=300),
            "key": np.where(kind == "backup", 60.5, 1.5) + rng.integers(3, size=300),
            "service": np.where(kind == "backup", "=rsync()", "http"),
            "Label": np.where(kind == "flood", "flood", "normal"),
        }
    )


POOL = traffic(1, with_backups=True)


@pytest.fixture(scope="module")
def detector():
    flows = read_flows(traffic(0, with_backups=False))
    return Detector(GaussianNB(var_smoothing=0.1)).fit(flows)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, detector):
    monkeypatch.chdir(tmp_path)
    POOL.to_csv("new.csv", index=False)
    load = Detector.load
    monkeypatch.setattr(Detector, "load", lambda path: detector if path == "m.ids" else load(path))


def lines(path):
    with Path(path).open(newline="") as stream:
        return list(csv.DictReader(stream))


def fill(path, n_filled=None):
    table = pd.DataFrame(lines(path))
    table["label"] = POOL.Label.iloc[table.row.astype(int)[:n_filled] - 1].reset_index(drop=True)
    table.to_csv(path, index=False)
    return table


def suggest(out="a.csv", n=25, model="m.ids", **options):
    return LabellingRound(model, "new.csv", **options).suggest(out, n)


def adapt(labels="a.csv", model="m.ids", out="b.ids", **options):
    return LabellingRound(model, "new.csv", [labels], **options).adapt(out)


def test_a_line_shows_its_flow_and_verdict_and_an_empty_label(detector):
    suggest(n=12)
    flows = read_flows("new.csv")
    rows, written = detector.suggest(flows, 12), pd.DataFrame(lines("a.csv"))
    assert written.row.astype(int).tolist() == (rows + 1).tolist()
    assert written.prediction.tolist() == detector.predict(flows).prediction[rows].tolist()
    for name in ("Src IP", "Timestamp", "bytes"):
        assert written[name].tolist() == POOL[name][rows].astype(str).tolist()
    assert written.input_key.astype(float).tolist() == POOL["key"][rows].tolist()
    assert set(written.label) == {""}
    assert set(written.service) == {"http", "'=rsync()"}
    assert not any("label" in name.lower() for name in written.columns[2:])


def test_labels_that_come_back_sorted_and_half_filled_adapt_the_detector(detector):
    suggest(n=30)
    table = fill("a.csv", n_filled=20)
    table.loc[29, "label"] = "?"
    table.sort_values("bytes").iloc[:, ::-1].to_csv("a.csv", sep=";", index=False)
    summary = "\n".join(adapt())

    flows = read_flows("new.csv")
    labelled = flows.take(np.sort(table.row[:20].astype(int) - 1))
    expected, found = detector.adapt(labelled, flows), Detector.load("b.ids")
    pd.testing.assert_frame_equal(found.predict(flows), expected.predict(flows))
    assert (detector.predict(flows).prediction == flows.y).mean() < 0.8
    assert (found.predict(flows).prediction == flows.y).mean() > 0.9
    assert "Labels used: 20 (" in summary
    assert "9 empty and 1 unsure" in summary


def test_rounds_never_repeat_a_flow_or_a_copy_of_it():
    files, features = [], ["bytes", "input_key", "service"]
    for name in ("a.csv", "b.csv", "c.csv"):
        *_, last = suggest(name, n=20, labels=files)
        fill(name, n_filled=10)
        files.append(name)
    listed = pd.concat(map(pd.read_csv, files))
    assert len(listed) == 60
    assert not listed.duplicated(features).any()
    assert last == "Then run: ids-core adapt m.ids new.csv " + " ".join(
        f"--labels {f}" for f in files
    )


def test_a_round_from_the_adapted_model_with_only_its_own_labels_says_what_is_lost():
    suggest(n=20)
    fill("a.csv")
    adapt()
    warning = "adapting it again forgets"
    assert warning in " ".join(suggest("b.csv", 20, "b.ids"))
    with_all = suggest("d.csv", 1, "b.ids", labels=["a.csv"])
    assert warning not in " ".join(with_all)
    fill("b.csv")
    suggest("c.csv", 20, "b.ids", labels=["b.csv"])
    assert len({line["key"] for name in "abc" for line in lines(f"{name}.csv")}) == 60
    summary = " ".join(adapt("b.csv", "b.ids", "c.ids"))
    assert "Warning: 20 flows from which this detector was adapted" in summary


def test_the_next_command_repeats_the_options():
    *_, last = suggest("a b.csv", sep=",", normal=["ok"])
    expected = ["m.ids", "new.csv", "--sep", ",", "--normal", "ok", "--labels", "a b.csv"]
    assert shlex.split(last)[4:] == expected


def test_a_word_that_the_detector_does_not_know_is_never_taken_for_an_attack():
    suggest()
    fill("a.csv").replace({"label": {"normal": "Gutartig"}}).to_csv("a.csv")
    with pytest.raises(ValueError, match=r"a\.csv, line \d+: the label 'Gutartig' does not say"):
        adapt()
    step = LabellingRound("m.ids", "new.csv", ["a.csv"], normal="gutartig")
    assert set(step.labelled.y) == {"normal", "flood"}


def test_a_pool_that_runs_out_of_distinct_flows_says_so():
    POOL.iloc[[0, 1, 1, 0]].to_csv("new.csv", index=False)
    assert "no more distinct flows" in " ".join(suggest())
    assert len(lines("a.csv")) == 2
    with pytest.raises(ValueError, match="already list every distinct flow"):
        suggest("b.csv", labels=["a.csv"])
    assert not Path("b.csv").exists()


@pytest.mark.parametrize("other", [traffic(2, True), POOL[::-1], POOL[:5]])
def test_a_file_for_another_pool_is_refused(other):
    suggest()
    fill("a.csv")
    other.to_csv("new.csv", index=False)
    with pytest.raises(ValueError, match=r"a\.csv, line \d+: this was suggested for other flows"):
        adapt()
    assert not Path("b.ids").exists()


def test_the_same_pool_matches_in_another_form_or_after_it_has_grown():
    suggest()
    fill("a.csv")
    grown = io.BytesIO()
    pd.concat([POOL, POOL[:9]]).iloc[:, ::-1].to_parquet(grown, index=False)
    grown.seek(0)
    assert len(LabellingRound("m.ids", grown, ["a.csv"]).labelled) == 25


def test_only_a_file_without_labels_is_replaced():
    suggest(n=5)
    with pytest.raises(ValueError, match=r"No flow has a label in a\.csv"):
        adapt()
    suggest(n=7)
    assert len(fill("a.csv", n_filled=1)) == 7
    Path("notes.csv").write_text("mine")
    for name in ("a.csv", "notes.csv"):
        before = Path(name).read_bytes()
        with pytest.raises(ValueError, match="would be lost"):
            suggest(name)
        assert Path(name).read_bytes() == before
    with pytest.raises(ValueError, match=r"are CSV\. Name mine\.csv"):
        suggest("mine.xlsx")


def test_a_large_pool_is_sampled_evenly_whatever_its_chunks(monkeypatch):
    suggest(n=10)  # from all the flows, so the sample lacks most of these
    listed = fill("a.csv").row.astype(int) - 1
    monkeypatch.setattr(labelling, "POOL_ROWS", 150)
    whole = LabellingRound("m.ids", "new.csv", ["a.csv"]).pool
    monkeypatch.setattr(labelling, "CHUNK_ROWS", 41)
    pool = LabellingRound("m.ids", "new.csv", ["a.csv"]).pool
    pd.testing.assert_frame_equal(pool.X, whole.X)
    assert set(listed) <= set(pool.X.index) and 150 < len(pool) <= 160
    assert 60 < (pool.X.index < 150).sum() < 95
    assert pool.meta["Src IP"].tolist() == POOL["Src IP"][pool.X.index].tolist()
    assert f"A random {len(pool)} of the 300 flows stand for all." in adapt()
