import numpy as np
import pytest

from studies import suite
from tests.made_up import make_flows

flows = make_flows(400).take(np.repeat(np.arange(400), 2))
flows.X.index = np.arange(800)


def rows(stage, side):
    splits = [suite.draw_split(flows, stage, split, s) for split in suite.SPLITS for s in range(9)]
    return {row for split in splits for row in split[side].X.index}


def test_no_development_run_touches_a_row_that_a_final_run_scores():
    development, final = rows("development", 0) | rows("development", 1), rows("final", 1)
    assert not development & final
    assert len(development | final) == 800


@pytest.mark.parametrize(("split", "shared"), [("random", True), ("grouped", False)])
def test_only_a_random_split_parts_identical_rows(split, shared):
    train, test = suite.draw_split(flows, "final", split, 0)
    assert not set(train.X.index) & set(test.X.index)
    assert test.X["duration"].isin(train.X["duration"]).any() == shared


def test_small_kinds_and_a_lone_kind_are_not_left_out():
    few_scans = flows.take((flows.y != "scan").to_numpy() | (np.arange(800) < 100))
    assert suite.attack_kinds(few_scans) == ["flood"]
    assert suite.attack_kinds(flows.take(flows.y != "scan")) == []


def test_detection_by_hand_with_a_tie():
    # One attack beats all four normal flows. The other ties with two, of which half may alert.
    scores, attack = [9, 5, 5, 5, 1, 0], [True, True, False, False, False, False]
    assert suite.detection_at(scores, attack, 0.25) == 0.75
    assert np.isnan(suite.detection_at([1, 2], [False, False], 0.25))
