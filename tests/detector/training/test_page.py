import hashlib
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from matplotlib import pyplot

from ids_core import Detector
from ids_core.detector.training import compare
from ids_core.detector.training.health import check_health
from ids_core.detector.training.page import (
    percent,
    plot_curves,
    save_with_report,
    summary,
    threshold_warnings,
    write_report,
)
from ids_core.detector.training.split import split_flows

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


def report(flows, path, name="flows.csv"):
    split = split_flows(flows)
    trials = [compare.run_trial("elm", split, 0.05)]
    curves = plot_curves(trials, split.test)
    write_report(
        path,
        source=name,
        model_file=name,
        split=split,
        health=check_health(split),
        trials=trials,
        curves=curves,
        importance=compare.feature_importance(trials[0].detector, split.test),
    )
    pyplot.close(curves)
    return Page(path), trials[0].verdicts, split.test.y != "normal"


def test_the_page_states_the_counts_and_needs_no_network(flows, tmp_path):
    page, verdicts, attack = report(flows, tmp_path / "report.html")
    alert, novel = verdicts["alert"], verdicts["reason"] == "novelty"
    assert f"added {novel[attack].sum()} true alerts and {novel[~attack].sum()} false" in page.text
    assert f"attacks were caught {alert[attack].sum()} of {attack.sum()};" in page.text
    assert f"false alarm {alert[~attack].sum()} of {(~attack).sum()};" in page.text
    assert [address[:22] for address in page.addresses] == ["data:image/png;base64,"]
    assert "Simulated" not in page.text


def test_the_users_text_stays_text_and_simulation_is_labelled(flows, tmp_path):
    flows = replace(
        flows,
        X=flows.X.rename(columns={"size": f"size{MARKUP}"}).assign(**{f"fixed{MARKUP}": 1.0}),
        y=flows.y.replace("flood", f"flood{MARKUP}"),
        set_aside={f"id{MARKUP}": "identifier"},
        simulated=True,
    )
    page, *_ = report(flows, tmp_path / "report.html", f"file{MARKUP}")
    assert "script" not in page.tags
    for word in ("size", "fixed", "flood", "id", "file"):
        assert word + MARKUP in page.text
    assert "Simulated traffic." in page.text


def saved(folder, split, rate=0.05, **changes):
    """The page, the console's text and the trial, after saving into `folder`."""
    trial, health = compare.run_trial("elm", split, rate), check_health(split)
    contents = {"source": "a", "model_file": "a.ids", "split": split, "health": health} | changes
    save_with_report(folder / "a.ids", folder / "a.html", trials=[trial], **contents)
    return Page(folder / "a.html"), " ".join(summary(trial, split, health)), trial


def test_the_report_names_its_model_and_a_failed_report_keeps_both_files(flows, tmp_path):
    page, *_ = saved(tmp_path, split_flows(flows))
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert hashlib.sha256(before["a.ids"]).hexdigest() in page.text
    with pytest.raises(TypeError):
        saved(tmp_path, split_flows(flows), 0.2, model_file=object())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("error::ids_core.ThresholdWarning")
def test_the_detectors_warnings_and_undetermined_rows_are_shown(flows, tmp_path):
    flows = replace(flows, y=flows.y.mask(flows.y.index < 30, "undetermined"))
    split = split_flows(flows, second=flows.take(range(18, 400)))
    page, console, trial = saved(tmp_path, split, 0.001)
    assert trial.detector.warnings_
    for sentence in (*trial.detector.warnings_, "30 in the data and 12 in the test file."):
        assert sentence in page.text
        assert sentence in console
    assert "where 0.1% was asked for" in page.text


def test_a_report_without_attacks_says_what_it_cannot_know(flows, tmp_path):
    unlabelled = replace(flows, X=flows.X.add_suffix(MARKUP), y=None, attack=None)
    page, console, trial = saved(tmp_path, split_flows(unlabelled, assume_normal=True), 0.2)
    assert Detector.load(tmp_path / "a.ids").model_ is None
    assert f"assumed normal raised an alert {trial.verdicts['alert'].sum()} of 100;" in page.text
    for phrase in ("no detection rate without", "learned as normal", "not that it is malicious"):
        assert phrase in page.text
    assert "of attacks were caught" not in page.text
    assert "size" + MARKUP in page.text
    assert "script" not in page.tags
    assert "How many attacks it catches is unknown." in console


def test_a_labelled_test_file_gives_a_novelty_detector_its_detection_rate(flows, tmp_path):
    flows.X.loc[flows.y == "flood", "size"] += 20
    normal = (flows.y == "normal") & (flows.y.index < 300)
    split = split_flows(flows.take(normal), second=flows.take(range(300, 400)))
    page, console, trial = saved(tmp_path, split)
    caught = trial.verdicts["alert"][split.attack]
    assert caught.mean() > 0.9
    assert f"attacks were caught {caught.sum()} of {len(caught)};" in page.text
    assert f"It caught {percent(caught.mean())}" in console
    assert compare.unusual_features(trial, split.test)["attacks"].idxmax() == "size"


def test_threshold_warnings(flows):
    def warnings(split, rate):
        return " ".join(threshold_warnings(compare.run_trial("elm", split, rate), split.test))

    assert warnings(split_flows(flows), 0.05) == ""
    for shift, phrase in ((3, "normal traffic has changed"), (-3, "misses most")):
        drifted = replace(flows, X=flows.X.assign(size=flows.X["size"] + shift))
        assert phrase in warnings(split_flows(flows, second=drifted), 0.05)


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0.0%"), (1, "100.0%"), (0.1234, "12.3%"), (0.0002, "0.02%"), (0.99996, "99.996%")],
)
def test_percent_never_rounds_to_none_or_all(share, text):
    assert percent(share) == text
