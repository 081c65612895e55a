"""The study of adaptation, in `studies.adaptation`."""

import numpy as np
import pytest

from studies.adaptation import Trial, judge, round_ends
from tests.made_up import make_flows


@pytest.fixture(scope="module")
def trial(old, pool, later):
    return Trial(old, make_flows(1000), pool, later.take([*range(1000), *range(50)]))


def test_rounds_are_of_25_labels_up_to_100():
    assert round_ends([0, 10, 100, 500]) == [10, 25, 50, 75, 100, 500]
    assert round_ends([0]) == []


def test_a_case_worked_by_hand():
    normal, attacks = np.arange(200), [50.5, 150.5, 197.6, 198.5, 300]
    found = judge(np.arange(205) >= 200, np.append(normal, attacks), threshold=149.5)
    assert found == pytest.approx(
        {
            "accuracy": 154 / 205,
            "balanced_accuracy": (0.8 + 0.75) / 2,
            "detection_rate": 0.8,
            "false_positive_rate": 0.25,
            "caught_at_equal_alarms": 0.6,
        }
    )


def test_a_trial_gives_what_the_public_methods_give(trial, old, pool, later):
    scored, new, picked = later.take([*range(1000), *range(50)]), old, []
    for _ in range(2):
        picked += new.suggest(pool, 25, exclude=picked).tolist()
        new = new.adapt(pool.take(picked), pool)
    expected = judge(scored.y != "normal", new.predict(scored)["score"].to_numpy(), new.threshold_)
    expected["expected_false_positive_rate"] = new.false_alarm_rate_
    assert trial.adapted(trial.rounds([25, 50])) == pytest.approx(expected)


def test_wrong_labels_are_about_the_share_that_was_asked_for(trial, pool):
    careless = trial.with_wrong_labels(0.1, seed=0)
    assert 0.07 < ((careless.flows.y == "normal") != (pool.y == "normal")).mean() < 0.13
    assert trial.flows is pool


def test_lightgbm_picks_distinct_flows_of_its_own_and_learns_from_them(trial):
    picked = trial.lightgbm_rounds([25, 50])
    assert len(set(picked)) == 50 and set(picked) != set(trial.rounds([25, 50]))
    assert trial.lightgbm(picked)["accuracy"] > 0.9


def test_every_baseline_learns_from_its_labels(trial):
    picked = trial.rounds([25, 50, 100])
    assert trial.unadapted()["accuracy"] < 0.8
    assert trial.lightgbm(picked)["accuracy"] > 0.9
    assert trial.adapted(trial.rounds([25, 50], alone=True), alone=True)["accuracy"] > 0.9
    assert trial.all_labels()["accuracy"] > 0.9
    assert trial.transfer_elm(picked)["accuracy"] > trial.transfer_elm(picked[:2])["accuracy"]
