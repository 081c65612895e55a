"""`train_detector`, with its summary and its report."""

import hashlib
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from ids_core import Detector
from ids_core.cli import report
from ids_core.cli.evaluation import unusual_features
from ids_core.cli.training import percent, train_detector

MARKUP = '<script src="//x">{{7*7}}$\\bad$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def train(tmp_path):
    """Train an ELM with a report. It returns the result, the page and the console's text."""

    def train(flows, false_alarms=0.05, **options):
        paths = tmp_path / "a.ids", tmp_path / "a.html"
        result = train_detector(flows, *paths, method="elm", false_alarms=false_alarms, **options)
        return result, Page(paths[1]), " ".join(result.summary())

    return train


def as_file(flows, path):
    flows.X.assign(label=flows.y).to_csv(path, index=False)
    return path


def test_the_page_states_the_counts_and_needs_no_network(train, flows):
    result, page, _ = train(flows, rivals=["lightgbm", "elm"])
    assert result.scores["method"].tolist() == ["ELM", "LightGBM"]
    assert result.warnings == []
    verdicts, attack = result.saved.verdicts, result.split.attack
    alert, novel = verdicts["alert"], verdicts["reason"] == "novelty"
    assert f"added {novel[attack].sum()} true alerts and {novel[~attack].sum()} false" in page.text
    assert f"attacks were caught {alert[attack].sum()} of {attack.sum()};" in page.text
    assert f"false alarm {alert[~attack].sum()} of {(~attack).sum()};" in page.text
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"] * 2
    opening = page.text.partition("How was this measured?")[0]
    for phrase in (
        f"caught {percent(alert[attack].mean())} of the attacks, and raised a false alarm on "
        f"{percent(alert[~attack].mean())} of the normal flows",
        f"about {round(100_000 * alert[~attack].mean(), -2):,.0f} false alarms in every 100,000",
        "--split time",
        "--false-alarms 1%",
        "ids-core detect ",
    ):
        assert phrase in opening
    assert "warning below" not in opening
    assert "Simulated" not in page.text


def test_the_users_text_stays_text_and_simulation_is_labelled(flows, tmp_path):
    flows = replace(
        flows,
        X=flows.X.rename(columns={"size": f"size{MARKUP}"}).assign(**{f"fixed{MARKUP}": 1.0}),
        y=flows.y.replace("flood", f"flood{MARKUP}"),
        set_aside={f"id{MARKUP}": "identifier"},
        simulated=True,
    )
    result = train_detector(flows, tmp_path / "a.ids", method="elm", false_alarms=0.05)
    html = report.render_report(replace(result, source=f"file{MARKUP}"), f"model{MARKUP}", "0")
    (tmp_path / "a.html").write_text(html, "utf-8")
    page = Page(tmp_path / "a.html")
    assert "script" not in page.tags
    for word in ("size", "fixed", "flood", "id", "file", "model"):
        assert word + MARKUP in page.text
    assert "Simulated traffic." in page.text


def test_the_report_names_its_model_and_a_failed_report_keeps_both_files(
    train, flows, tmp_path, monkeypatch
):
    _, page, _ = train(flows)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert hashlib.sha256(before["a.ids"]).hexdigest() in page.text
    monkeypatch.setattr(report, "plot_curves", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(flows, seed=1)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("error::ids_core.ThresholdWarning")
def test_the_detectors_warnings_and_undetermined_rows_are_shown(train, flows, tmp_path):
    flows = replace(flows, y=flows.y.mask(flows.y.index < 30, "undetermined"))
    test = as_file(flows.take(range(18, 400)), tmp_path / "test.csv")
    result, page, console = train(flows, 0.001, test=test)
    assert result.saved.detector.warnings_
    for sentence in (
        *result.detector.warnings_,
        "30 flows in the data are undetermined",
        "12 flows in the test file are",
    ):
        assert sentence in page.text
        assert sentence in console
    assert "where 0.1% was asked for" in page.text
    assert "Read the warning below" in page.text


def test_a_report_without_attacks_says_what_it_cannot_know(train, flows, tmp_path):
    unlabelled = replace(flows, X=flows.X.add_suffix(MARKUP), y=None, attack=None)
    result, page, console = train(unlabelled, 0.2, assume_normal=True, rivals=["kelm"])
    assert len(result.methods) == 1
    assert Detector.load(tmp_path / "a.ids").model_ is None
    n_alerts = result.saved.verdicts["alert"].sum()
    assert f"assumed normal raised an alert {n_alerts} of 100;" in page.text
    for phrase in ("no detection rate without", "learned as normal", "not that it is malicious"):
        assert phrase in page.text
    assert "of attacks were caught" not in page.text
    opening = page.text.partition("How was this measured?")[0]
    assert "How many attacks it catches is unknown" in opening
    assert "--test labelled.csv" in opening
    assert "size" + MARKUP in page.text
    assert "script" not in page.tags
    assert "How many attacks it catches is unknown." in console


def test_a_labelled_test_file_gives_a_novelty_detector_its_detection_rate(train, flows, tmp_path):
    flows.X.loc[flows.y == "flood", "size"] += 20
    normal = flows.take((flows.y == "normal") & (flows.y.index < 300))
    test = as_file(flows.take(range(300, 400)), tmp_path / "test.csv")
    result, page, console = train(normal, test=test)
    caught = result.saved.verdicts["alert"][result.split.attack]
    assert caught.mean() > 0.9
    assert f"attacks were caught {caught.sum()} of {len(caught)};" in page.text
    assert f"It caught {percent(caught.mean())}" in console
    assert sum(address.startswith("data:") for address in page.addresses) == 2  # the curves
    assert unusual_features(result.saved.verdicts, result.split.test)["attacks"].idxmax() == "size"


@pytest.mark.parametrize(
    ("shift", "phrase"), [(3, "traffic that training lacks"), (-3, "misses most")]
)
def test_a_test_file_that_has_drifted_gives_a_warning(flows, tmp_path, shift, phrase):
    drifted = replace(flows, X=flows.X.assign(size=flows.X["size"] + shift))
    test = as_file(drifted, tmp_path / "test.csv")
    result = train_detector(flows, tmp_path / "a.ids", test=test, method="elm", false_alarms=0.05)
    assert phrase in " ".join(result.warnings)


@pytest.mark.parametrize("split", ["random", "grouped", "time"])
@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_the_saved_detector_is_the_one_that_is_fitted_on_all_rows(flows, tmp_path, split):
    train_detector(flows, tmp_path / "a.ids", method="elm", split=split, seed=3)
    expected = Detector("elm", random_state=3).fit(flows).predict(flows)
    pd.testing.assert_frame_equal(Detector.load(tmp_path / "a.ids").predict(flows), expected)


@pytest.mark.parametrize("seed", range(3))
def test_flows_count_as_they_occur_and_distinct_new_ones_beside_that(train, flows, seed):
    normal, floods = (np.flatnonzero(flows.y == name) for name in ("normal", "flood"))
    flows.X.loc[floods[0], "size"] = 20
    result, page, console = train(flows.take([*normal, *[floods[0]] * 100]), seed=seed)
    assert "ELM caught 100.0% of the test attacks" in console
    alerts = result.saved.verdicts["alert"][~result.split.attack]
    sentence = f"new to it, it alerted on {percent(alerts.mean())} of {len(alerts)} normal flows."
    assert sentence in console and sentence in page.text


def test_a_novelty_score_that_only_the_saved_detector_has_is_reported(train, flows):
    result, page, _ = train(flows, 0.023)  # It needs 173 normal flows, of about 200.
    assert result.saved.detector.novelty_ is None and result.detector.novelty_ is not None
    assert "The test was made without it" in page.text


def test_a_file_without_times_is_not_advised_to_split_by_time(train, flows):
    _, page, _ = train(replace(flows, meta=flows.X[[]], set_aside={}))
    assert "--test later.csv" in page.text and "--split time" not in page.text


def test_the_report_lists_attacks_that_hid_among_the_assumed_normal_flows(train, flows):
    flows.X.loc[100:107] = [2.0, 30.0, "gre" + MARKUP]
    flows.meta[["src_ip", "dst_ip"]] = "192.0.2.1", "192.0.2.2"
    _, page, _ = train(replace(flows, y=None, attack=None), assume_normal=True)
    first_kind = page.text.partition("The rarest values of that row")[2]
    assert re.match(rf" 1018\d protocol = gre{re.escape(MARKUP)}, .*?192.0.2.1 → ", first_kind)
    assert "script" not in page.tags


def test_a_detector_that_misses_most_attacks_names_the_worst_kind_and_what_to_try(
    train, flows, tmp_path
):
    # Most normal flows are relabelled as scans, and most floods are dropped.
    later = replace(flows, y=flows.y.mask((flows.y == "normal") & (flows.y.index > 50), "scan"))
    later = later.take((later.y != "flood") | (later.y.index < 60))
    result, page, _ = train(flows, test=as_file(later, tmp_path / "test.csv"))
    scans = result.saved.verdicts["alert"][(result.split.test.y == "scan").to_numpy()]
    assert f"did worst on scan, where it caught {scans.sum()} of {len(scans)}." in page.text
    assert "another --method, or allow more false alarms: --false-alarms 25%" in page.text


@pytest.mark.parametrize("library", ["matplotlib", "jinja2"])
def test_a_report_without_its_libraries_is_refused_before_reading(tmp_path, monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf"report extra \({library}\).*pip install"):
        train_detector("absent.csv", tmp_path / "a.ids", tmp_path / "a.html")


@pytest.mark.parametrize("options", [{"method": "fltrelm"}, {"rivals": ["svm"]}])
def test_a_method_that_cannot_be_used_is_refused_before_reading(tmp_path, options):
    with pytest.raises(ValueError, match="must be one of leaf-elm"):
        train_detector("absent.csv", tmp_path / "a.ids", **options)


def test_training_and_scoring_need_no_jupyter_and_only_the_report_needs_plots(flows, tmp_path):
    as_file(flows, tmp_path / "flows.csv")
    script = """
import sys
from pathlib import Path
FOR_REPORT = ["jinja2", "matplotlib"]
NEVER = ["IPython", "ipykernel", "nbformat", "papermill", "seaborn", "ids_core.lab", "tools"]
sys.modules.update(dict.fromkeys([*FOR_REPORT, *NEVER, "jax", "optuna", "tenseal"]))

from ids_core.cli.training import train_detector
from ids_core.cli.verdicts import score_file
result = train_detector("flows.csv", Path("a.ids"), rivals=["fltrelm"])
print(*result.summary(), *score_file("a.ids", "flows.csv", Path("verdicts.csv")).summary())

for name in FOR_REPORT:
    del sys.modules[name]
train_detector("flows.csv", Path("b.ids"), Path("b.html"), method="elm")
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    n_alerts = pd.read_csv(tmp_path / "verdicts.csv")["alert"].sum()
    assert "Leaf ELM caught" in printed
    assert f"{n_alerts} of 400 flows raised an alert" in printed
    assert "Detector report for flows.csv" in Page(tmp_path / "b.html").text


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0.0%"), (1, "100.0%"), (0.1234, "12.3%"), (0.0002, "0.02%"), (0.99996, "99.996%")],
)
def test_percent_never_rounds_to_none_or_all(share, text):
    assert percent(share) == text
