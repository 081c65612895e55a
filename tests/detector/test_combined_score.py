import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ids_core.detector.combined_score import (
    add_surprises,
    choose_novelty_weight,
    surprise,
    tail_of,
    weigh,
)
from ids_core.detector.threshold import HoldOut

rng = np.random.default_rng(0)


def test_surprise_by_hand():
    # A new flow joins the four: it is one of 5, 3, 2 or 1 in five that score as high.
    found = surprise([0, 1, 2, 4, 4.004], tail_of([1, 1, 2, 4]))
    assert_allclose(np.exp(-found), [1, 1, 3 / 5, 2 / 5, 1 / 5])


def test_an_exponential_score_is_its_own_surprise():
    assert_allclose(
        surprise([1, 3, 5], tail_of(rng.exponential(size=200_000))), [1, 3, 5], atol=0.1
    )


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=50), st.lists(st.floats(0, 1e12)))
def test_surprise_is_finite_and_keeps_the_order(normal, scores):
    found = surprise(sorted(scores), tail_of(normal))
    assert np.isfinite(found).all()
    assert (np.diff(found) >= 0).all()


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_each_score_raises_its_share_of_the_false_alarms(share):
    alarms = weigh(*rng.exponential(size=(2, 200_000)), share) > -np.log(0.04)
    assert_allclose(alarms.mean(axis=1), [0.04 * (1 - share), 0.04 * share], atol=0.002)


def test_the_sum_of_surprises_by_hand():
    # Among four normal flows, 2 has a surprise of log(5/3). The last flow is e times past the tail.
    tails = [tail_of([1, 1, 2, 4])] * 2
    found = add_surprises(np.array([[2, 1], [2, 4.004 * np.e]]), tails, 0.5)
    assert_allclose(found, [1.5 * np.log(5 / 3), 0.5 * (np.log(5) + 1 + 3)])


@pytest.mark.parametrize(("known", "novel", "weight"), [(50, 1, 1), (5, 0, 0.02)])
def test_novelty_gets_weight_only_where_it_loses_no_known_attacks(known, novel, weight):
    normal = np.random.default_rng(0).exponential(size=(2, 20_000))
    attacks = np.array([known + normal[0, :1000] / 10, np.full(1000, novel)])
    parts, tails = np.hstack([normal, attacks]), [tail_of(scores) for scores in normal]
    rows = np.arange(21_000)
    plan = HoldOut(0.01, rows, rows < 20_000, rows, rows % 5, rows < 0)
    assert choose_novelty_weight(parts, tails, plan) == weight
