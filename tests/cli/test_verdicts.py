import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from ids_core import Detector, read_flows
from ids_core.cli import verdicts as module
from ids_core.cli.verdicts import score_file, write_verdicts

pytestmark = pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    attack = rng.random(200) < 0.4
    return pd.DataFrame(
        {
            "Src IP": [f"10.0.0.{row}" for row in range(200)],
            "Src Port": [f"{row:05}" for row in range(200)],
            "Bytes": rng.normal(100 + 900 * attack, 10).round(1),
            "Service": rng.choice(["http", "53"], 200),
            "Label": np.where(attack, "=flood()", "normal"),
        }
    )


@pytest.fixture(scope="module")
def flows(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("flows") / "flows.csv"
    table.to_csv(path, index=False)
    return read_flows(path, symbolic=["Service"])


@pytest.fixture(scope="module")
def detector(flows):
    return Detector(GaussianNB()).fit(flows)


def lines(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def score(detector, table, folder):
    table.to_csv(folder / "new.csv", index=False)
    detector.save(folder / "a.ids")
    result = score_file(folder / "a.ids", folder / "new.csv", folder / "out.csv")
    return result, pd.DataFrame(lines(folder / "out.csv"))


def test_each_flow_gets_a_line_that_leads_back_to_it(detector, flows, table, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "CHUNK_ROWS", 64)
    result, written = score(detector, table.drop(columns="Label"), tmp_path)
    expected = detector.predict(flows)
    assert list(written) == ["row", "Src IP", "Src Port", "prediction", "score", "alert"]
    assert written["row"].tolist() == [str(row) for row in range(1, 201)]
    assert written["Src Port"].tolist() == table["Src Port"].tolist()
    assert written["score"].astype(float).tolist() == expected["score"].round(6).tolist()
    assert (written["alert"] == "true").tolist() == expected["alert"].tolist()
    assert set(written["prediction"]) == {"normal", "'=flood()"}
    assert result.predictions == expected["prediction"].value_counts().to_dict()


def test_repairs_are_counted_across_chunks(detector, table, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "CHUNK_ROWS", 2)
    new = table[:5].assign(Bytes=[np.nan, 1, np.inf, 1, np.nan], Service=[53, 53, 53, 22, 53])
    result, _ = score(detector, new, tmp_path)
    expected = {("bytes", "gaps"): 2, ("bytes", "infinities"): 1, ("service", "unseen"): 1}
    assert result.repairs == expected
    assert "In 'bytes', missing values filled: 2" in result.summary()


@pytest.mark.parametrize("column", ["Bytes", "Service"])
def test_a_missing_column_is_named(detector, table, tmp_path, column):
    with pytest.raises(ValueError, match=f"(lack|no column).*'{column.lower()}'"):
        score(detector, table.drop(columns=column), tmp_path)


@pytest.mark.parametrize(
    ("text", "written"),
    [(text, f"'{text}") for text in ("=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1\n=2")]
    + [(text, text) for text in ("-", "-1.5", "a=b", 'say "hi", twice', "::1", "")],
)
def test_text_stays_text(detector, flows, tmp_path, text, written):
    one = replace(flows.take([0]), meta=pd.DataFrame({"=id": [text], "Score": ["mine"]}))
    write_verdicts(detector, [one], tmp_path / "out.csv")
    [line] = lines(tmp_path / "out.csv")
    assert (line["'=id"], line["input_Score"]) == (written, "mine")


def test_any_identifier_survives(detector, flows, tmp_path):
    @given(st.text(st.characters(codec="utf-8", min_codepoint=1)))
    def check(text):
        one = replace(flows.take([0]), meta=pd.DataFrame({"id": [text]}))
        write_verdicts(detector, [one], tmp_path / "out.csv")
        [line] = lines(tmp_path / "out.csv")
        assert line["id"] in (text, f"'{text}")
        assert not line["id"].startswith(("=", "@"))

    check()


def test_a_failure_midway_keeps_the_old_verdicts(detector, flows, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(ValueError, match="lack"):
        write_verdicts(detector, [flows, replace(flows, X=flows.X[[]])], tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_alert_from_novelty_is_explained_with_formulas_escaped(flows, tmp_path):
    flows = replace(flows, X=flows.X.rename(columns={"service": "=service()"}))
    detector = Detector(GaussianNB(), 0.1, novelty_share=0.75).fit(flows)
    plain = flows.take((flows.X["bytes"] - 100).abs() < 2)
    odd = replace(plain, X=plain.X.assign(**{"=service()": "irc"}))
    write_verdicts(detector, [odd], tmp_path / "out.csv")
    written = pd.DataFrame(lines(tmp_path / "out.csv"))
    assert set(written["reason"]) == {"novelty"}
    assert set(written["unusual_features"]) == {"'=service()"}
