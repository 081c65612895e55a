from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ids_core.cli import groups as module
from ids_core.cli.groups import AlertGroups

WINDOW = 10


@pytest.fixture(autouse=True, scope="module")
def features_are_the_rows():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "driving_features", lambda _, X, __: X.to_dict("records"))
        yield


def grouped(flows, cuts=(), columns=("time", "source_ip", "destination_port")):
    """Group flows of (second, source, kind, score), in chunks that end at `cuts`."""
    table = pd.DataFrame(flows, columns=["second", "source_ip", "prediction", "score"])
    table["time"] = pd.to_datetime(table["second"], unit="s", utc=True)
    table["alert"], table["destination_port"] = table["prediction"] != "normal", table.index % 3
    table["row"] = table.index + 1
    groups, written = AlertGroups(None, WINDOW), []
    for start, stop in pairwise(sorted({0, len(table), *(c for c in cuts if c < len(table))})):
        chunk = table[start:stop]
        written += groups.add(chunk[["row"]], chunk[list(columns)], chunk, start + 1, clock=0)
    return written + groups.close()


def test_a_case_worked_by_hand():
    flows = [
        (8, "a", "scan", 0.6),
        (9, "b", "scan", 0.7),  # another source
        (12, "a", "scan", 0.9),  # the window runs from the first alert, not from a round time
        (13, "a", "normal", 0.1),
        (14, "a", "dos", 0.8),  # another kind
        (7, "a", "scan", 0.7),  # logged late
        (18, "a", "scan", 0.6),  # a whole window after the first
    ]
    groups = grouped(flows)
    assert [(g.row, g.source, g.kind, g.n_flows, g.start, g.end) for g in groups] == [
        (1, "a", "scan", 3, 7, 12),
        (2, "b", "scan", 1, 9, 9),
        (5, "a", "dos", 1, 14, 14),
        (7, "a", "scan", 1, 18, 18),
    ]
    assert (groups[0].score, groups[0].features) == (0.9, {"row": 3})
    assert (groups[0].ports, groups[0].port) == ({0: 1, 2: 2}, 2)
    without_ends = grouped(flows, columns=())
    assert [(g.kind, g.n_flows) for g in without_ends] == [("scan", 5), ("dos", 1)]
    assert grouped([(0, "a", "scan", 0.6)] * 2)[0].port is None  # neither port has most flows


def test_a_flood_is_explained_by_one_of_its_own_flows_and_not_by_a_higher_stray_one():
    ends = pd.DataFrame({"destination_ip": list("abbba"), "row": range(5)})
    scores = [0.9, 0.6, 0.8, 0.7, 0.95]
    verdicts = pd.DataFrame({"alert": True, "prediction": "dos", "score": scores})
    groups = AlertGroups(None, WINDOW)
    groups.add(ends[["row"]], ends, verdicts, 1, clock=0)
    [group] = groups.close()
    assert (group.destination, group.score, group.features) == ("b", 0.95, {"row": 2})


FLOW = st.tuples(
    st.integers(0, 60),
    st.sampled_from("ab"),
    st.sampled_from(["normal", "scan", "dos"]),
    st.sampled_from([0.6, 0.7, 0.8]),
)


@given(st.lists(FLOW, min_size=1, max_size=30), st.lists(st.integers(0, 30), max_size=3))
def test_each_alert_is_in_one_group_wherever_the_chunks_end(flows, cuts):
    whole = grouped(flows)
    assert sum(g.n_flows for g in whole) == sum(kind != "normal" for _, _, kind, _ in flows)
    assert all(g.time - WINDOW < g.start <= g.end < g.time + WINDOW for g in whole)
    assert all(g.port in (None, (g.features["row"] - 1) % 3) for g in whole)
    assert list(map(vars, grouped(flows, cuts))) == list(map(vars, whole))


@pytest.mark.parametrize("limit", ["MAX_OPEN", "MAX_VALUES"])
def test_a_flood_of_sources_closes_old_groups_and_loses_no_alert(monkeypatch, limit):
    monkeypatch.setattr(module, limit, 5)
    groups, n = AlertGroups(None, WINDOW), 50
    ends = pd.DataFrame({"source_ip": np.arange(n).astype(str), "destination_port": 80})
    verdicts = pd.DataFrame({"alert": True, "prediction": "dos", "score": 0.9}, range(n))
    assert len(groups.add(ends, ends, verdicts, 1, clock=0)) == n - 5
    assert len(groups.close()) == 5


def test_a_silent_log_has_its_groups_announced_and_then_closed_by_the_clock():
    groups = AlertGroups(None, WINDOW)
    ends = pd.DataFrame({"source_ip": ["a"]})
    verdicts = pd.DataFrame({"alert": [True], "prediction": "dos", "score": 0.9})
    groups.add(ends, ends, verdicts, 1, clock=0)
    assert [group.n_flows for group in groups.catch_up(1)] == [1]
    groups.add(ends, ends, verdicts, 2, clock=2)
    assert groups.catch_up(WINDOW - 1) == []
    assert [group.n_flows for group in groups.catch_up(WINDOW)] == [2]
    assert groups.close() == []
