import numpy as np
import pandas as pd
import pytest

from ids_core.compare.labels import cheapest_class, cup_decisions, row_costs

VOTES = pd.DataFrame(
    [[0.6, 0.4, 0], [0.7, 0.3, 0], [1.2, -0.2, 0], [0, 0, 1]], columns=["normal", "r2l", "dos"]
)


def test_a_missed_r2l_costs_more_than_a_false_one():
    assert row_costs(["r2l", "normal", "u2r"], ["normal", "r2l", "normal"]).tolist() == [4, 2, 3]


def test_the_cheapest_class_by_hand():
    # At 40% R2L, "normal" costs 1.6, "probe" 1.4 and "r2l" 1.2. At 30%: 1.2, 1.3 and 1.4.
    assert cheapest_class(VOTES).tolist() == ["r2l", "normal", "normal", "dos"]


def test_an_alert_overrules_only_normal():
    decisions = cup_decisions(VOTES, np.array([True, True, False, True]), "probe")
    assert decisions.tolist() == ["r2l", "probe", "normal", "dos"]


def test_a_class_without_a_cost_is_named():
    with pytest.raises(ValueError, match="No cost is given for class 'worm'"):
        row_costs(["worm"], ["normal"])
