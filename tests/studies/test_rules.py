import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from studies.claims import rules
from studies.claims.rules import EXCEEDED, INCONCLUSIVE, NOT_REPRODUCED, REPRODUCED


def around(mean, spread=0.0001):
    """Five runs whose interval is the mean ± 1.96 times `spread`."""
    return pd.Series(mean + spread * np.arange(-2, 3))


@pytest.mark.parametrize(
    ("ours", "score", "verdict"),
    [
        (around(0.896), "accuracy", REPRODUCED),
        (around(0.904), "accuracy", REPRODUCED),
        (around(0.894), "accuracy", NOT_REPRODUCED),
        (around(0.906), "accuracy", EXCEEDED),
        (around(0.9, 0.01), "accuracy", INCONCLUSIVE),
        (around(0.78, 0.1), "accuracy", INCONCLUSIVE),
        (around(0.906), "false_positive_rate", NOT_REPRODUCED),
        (around(0.894), "false_positive_rate", EXCEEDED),
        ([0.9], "accuracy", INCONCLUSIVE),
    ],
)
def test_a_figure_has_one_margin_on_both_sides_and_noise_earns_nothing(ours, score, verdict):
    assert rules.reaches(pd.DataFrame({score: ours}), {score: 0.9}).verdict == verdict


def test_a_score_that_falls_short_fails_the_row_and_is_shown():
    runs = pd.DataFrame({"accuracy": [0.9, 0.9], "f1": [0.5, 0.5], "recall": [0.99, 0.99]})
    assert rules.reaches(runs, dict.fromkeys(runs, 0.9))[:2] == (
        "accuracy 90.00 [90.00, 90.00] (paper 90.00); F1 50.00 [50.00, 50.00] (paper 90.00)",
        NOT_REPRODUCED,
    )


@pytest.mark.parametrize("shift", [0.01, 0.019, 0.02, 0.05])
def test_a_direction_is_a_t_test(shift):
    lead = around(shift, 0.01)
    clear = ttest_1samp(lead, 0).pvalue < 0.05
    assert rules.beats({"a": lead}).verdict == (REPRODUCED if clear else INCONCLUSIVE)
    against = rules.beats({"a": lead + 1, "b": -lead})
    assert against.verdict == (NOT_REPRODUCED if clear else INCONCLUSIVE)


@pytest.mark.parametrize(
    ("lead", "direction", "size"),
    [
        (around(0.05, 0.01), REPRODUCED, REPRODUCED),
        (around(0.01), REPRODUCED, NOT_REPRODUCED),
        (around(0.005, 0.01), INCONCLUSIVE, NOT_REPRODUCED),
        (around(0.03, 0.02), INCONCLUSIVE, INCONCLUSIVE),
        (around(0.08), REPRODUCED, EXCEEDED),
    ],
)
def test_direction_and_size_are_judged_apart(lead, direction, size):
    assert rules.beats({"a": lead}).verdict == direction
    assert rules.gains({"a": lead}, {"a": 0.05}).verdict == size


@pytest.mark.parametrize(
    ("lead", "verdict"),
    [
        (around(-0.004), REPRODUCED),
        (around(0, 0.01), INCONCLUSIVE),
        (around(-0.01), NOT_REPRODUCED),
    ],
)
def test_parity_needs_its_interval(lead, verdict):
    assert rules.matches({"a": lead}).verdict == verdict


def test_folds_that_overlap_get_a_wider_interval():
    folds = pd.Series([0.0, 0.02] * 5)
    # By hand: t(9) = 2.262, the variance is 0.001 / 9, and 1/10 + 1/9 = 19/90.
    error = 2.262 * np.sqrt(0.001 / 9 * 19 / 90)
    expected = (0.01 - error, 0.01, 0.01 + error)
    assert rules.Interval.of(folds, overlap=1 / 9) == pytest.approx(expected, abs=1e-5)
    assert rules.beats({"a": folds}).verdict == REPRODUCED
    assert rules.beats({"a": folds}, overlap=1 / 9).verdict == INCONCLUSIVE


def test_a_missing_result_is_an_error():
    with pytest.raises(ValueError, match="No stored result gives f1"):
        rules.beats({"a": pd.Series([np.nan], name="f1")})


def test_the_sensitivity_table_keeps_its_order_and_marks_what_changes():
    yes, no = rules.holds(True, "1"), rules.holds(False, "0")
    rows = rules.sensitivity_rows("none", "ours", {"z": yes, "a": no})
    rows += rules.sensitivity_rows("bins", "ten", {"z": no})
    rows += rules.sensitivity_rows("bins", "five", {"z": yes, "a": no})
    table = rules.sensitivity_table(pd.DataFrame(rows)).fillna("")
    assert table.reset_index().to_numpy().tolist() == [
        ["none", "ours", REPRODUCED, NOT_REPRODUCED],
        ["bins", "ten", "NOT REPRODUCED", ""],
        ["bins", "five", REPRODUCED, NOT_REPRODUCED],
    ]
