from dataclasses import replace
from html.parser import HTMLParser

import pytest
from matplotlib import pyplot

from ids_core.own_flows import compare
from ids_core.own_flows.health import check_health
from ids_core.own_flows.page import percent, plot_curves, threshold_warnings, write_report
from ids_core.own_flows.split import split_flows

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


def test_threshold_warnings(flows):
    def warnings(split, rate):
        return " ".join(threshold_warnings(compare.run_trial("elm", split, rate), split.test))

    assert warnings(split_flows(flows), 0.05) == ""
    assert "too few to set a threshold for 0.1%" in warnings(split_flows(flows), 0.001)
    for shift, phrase in ((3, "normal traffic has changed"), (-3, "misses most")):
        drifted = replace(flows, X=flows.X.assign(size=flows.X["size"] + shift))
        assert phrase in warnings(split_flows(flows, second=drifted), 0.05)


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0.0%"), (1, "100.0%"), (0.1234, "12.3%"), (0.0002, "0.02%"), (0.99996, "99.996%")],
)
def test_percent_never_rounds_to_none_or_all(share, text):
    assert percent(share) == text
