"""The threshold and the held-out rows behind it, also when flows repeat, tie or are few."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from ids_core import Detector, ThresholdWarning, load_dataset, read_flows
from ids_core.detector.threshold import alarm_threshold, plan_hold_out
from tests.made_up import as_flows, make_flows


def with_copies(flows, n_copies, src_bytes, label="normal"):
    copies = pd.DataFrame({"src_bytes": [src_bytes] * n_copies, "duration": 150, "protocol": "tcp"})
    return as_flows(
        pd.concat([flows.X, copies], ignore_index=True), [*flows.y, *[label] * n_copies]
    )


def rates(detector, flows):
    return detector.predict(flows)["alert"].groupby(flows.y != "normal").mean().tolist()


def test_the_threshold_is_the_kth_highest_even_below_zero():
    assert (np.arange(1, 100) > alarm_threshold(np.arange(1, 100), 0.05)).sum() == 4
    assert (-np.arange(1, 100) > alarm_threshold(-np.arange(1, 100), 0.05)).sum() == 4


def test_the_rate_counts_repeats_as_they_occur():
    # Half the normal flows are one flow, so a rate for distinct flows would come out at half.
    new, found = with_copies(make_flows(10_000, 9, gap=2), 6000, 150.0), []
    for seed in range(4):
        train = with_copies(make_flows(3000, seed, gap=2), 1800, 150.0)
        with pytest.warns(
            ThresholdWarning, match=r"(49|50|51)% of the normal flows are copies of frequent"
        ):
            found.append(rates(Detector(LogisticRegression(), 0.03).fit(train), new)[0])
    assert np.mean(found) == pytest.approx(0.03, abs=0.01)


@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_a_repeated_normal_flow_among_attacks_does_not_set_the_threshold():
    train, new = (with_copies(make_flows(n, n), n // 20, np.exp(11)) for n in (2000, 10_000))
    false_alarms, detection = rates(Detector(false_alarm_rate=0.02).fit(train), new)
    assert false_alarms < 0.03  # the repeated flow alone would be 8%
    assert detection > 0.97


@pytest.mark.parametrize(
    ("n_normal", "n_attacks", "seed"), [(8, 300, 0), (8, 300, 1), (30, 600, 2), (100, 200, 0)]
)
@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_a_flow_that_is_mostly_an_attack_alerts_at_the_rate_that_is_stated(
    n_normal, n_attacks, seed
):
    train = with_copies(with_copies(make_flows(1500), n_attacks, 1.0, "beacon"), n_normal, 1.0)
    detector = Detector(random_state=seed).fit(train)
    assert detector.predict(train.X.tail(1))["alert"].all()
    unavoidable = n_normal / (train.y == "normal").sum()
    assert detector.false_alarm_rate_ >= unavoidable
    assert rates(detector, train)[0] == pytest.approx(detector.false_alarm_rate_, abs=0.015)
    assert ("more often attacks" in str(detector.warnings_)) == (unavoidable > 0.01)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("n_distinct", [50, 600])  # the second is enough for a novelty score
@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_classes_that_one_column_separates_have_no_false_alarms_to_speak_of(n_distinct, seed):
    rng, attack = np.random.default_rng(seed), np.arange(3000) % 2 == 0
    X = pd.DataFrame({"state": np.where(attack, "S0", "SF"), "size": 40.0})
    X.loc[: 2 * n_distinct, "size"] = rng.lognormal(5, size=2 * n_distinct + 1)
    flows = as_flows(X, np.where(attack, "scan", "normal"))
    detector = Detector(random_state=seed).fit(flows)
    new = as_flows(X.assign(size=rng.permutation(X["size"] * 1.01)), flows.y)
    false_alarms, detection = rates(detector, new)
    assert (false_alarms <= 0.01, detection) == (True, 1)


@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_real_captures_are_caught_on_their_own_rows(data_dir):
    captures = [load_dataset("iot23", "34-1")]
    captures += map(read_flows, data_dir.glob("zeek/iot23-8-1.csv"))
    for flows in captures:
        false_alarms, detection = rates(Detector().fit(flows), flows)
        assert false_alarms <= 0.04 and detection >= 0.97


def test_too_few_rows_give_a_warning_and_the_rate_to_expect():
    flows = make_flows(100)
    flows = flows.take((flows.y != "normal") | ((flows.y == "normal").cumsum() <= 49))
    with pytest.warns(ThresholdWarning, match="49 distinct normal flows are too few.*about 2%"):
        assert Detector("elm").fit(flows).false_alarm_rate_ == 1 / 50


def test_ties_lower_the_rate_to_expect():
    # Every flow with x = 1 gets the one score of 1, and a tenth of the normal flows have it.
    x = np.r_[np.ones(1100), np.zeros(900)]
    X = pd.DataFrame({"x": x, "distinct": np.arange(2000) % 7 * 1e3 + np.arange(2000) / 1e3})
    flows = as_flows(X, ["attack"] * 1000 + ["normal"] * 1000)
    stump = DecisionTreeClassifier(max_depth=1)
    detector = Detector(stump, 0.05, novelty_share=0).fit(flows)
    assert detector.false_alarm_rate_ == 1 / (detector.held_out_["normal_rows"] + 1)


@pytest.mark.filterwarnings("error")
def test_enough_distinct_flows_give_no_warning():
    detector = Detector("elm", 0.05).fit(make_flows(500, gap=2))
    assert (detector.warnings_, detector.false_alarm_rate_) == ([], 0.05)


@given(st.lists(st.integers(1, 60), min_size=20, max_size=80), st.sampled_from([0.01, 0.1, 0.5]))
def test_copies_are_held_out_together_and_frequent_ones_never(copies, rate):
    x = np.repeat(np.arange(len(copies)), copies)
    plan = plan_hold_out(pd.DataFrame({"x": x}), np.where(x % 4, "normal", "attack"), rate, 0)
    flow, frequent = x[plan.rows], np.array(copies) >= max(5, rate * len(x) / 4)
    assert (pd.Series(plan.folds).groupby(flow).nunique() == 1).all()
    held_out = np.unique(flow[plan.folds >= 0])
    assert (np.bincount(flow)[held_out] == np.array(copies)[held_out]).all()
    if (~frequent[np.arange(len(copies)) % 4 > 0]).sum() >= 5 and (plan.folds < 0).any():
        assert not frequent[held_out].any()
    assert (plan.normal & (plan.folds >= 0)).any()
