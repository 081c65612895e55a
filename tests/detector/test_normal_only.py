from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ids_core import Detector, ThresholdWarning, load_dataset
from ids_core.detector.novelty import NoveltyModel, in_bursts
from tests.made_up import as_flows, make_flows

flows, new = make_flows(3400, gap=8), make_flows(5000, seed=1, gap=8)
normal, floods = np.flatnonzero(flows.y == "normal"), np.flatnonzero(flows.y == "flood")


def unlabelled(rows):
    return replace(flows.take(rows), y=None, attack=None)


@pytest.fixture(scope="module")
def detector():
    return Detector(false_alarm_rate=0.05).fit(flows.take(normal))


def test_normal_flows_alone_catch_attacks_at_the_stated_rate(detector):
    verdicts, attack = detector.predict(new), new.y != "normal"
    assert verdicts["alert"][attack].mean() > 0.99
    assert verdicts["alert"][~attack].mean() == pytest.approx(0.05, abs=0.03)
    alerts = verdicts[verdicts["alert"]]
    assert (set(alerts["prediction"]), set(alerts["reason"])) == ({"anomaly"}, {"novelty"})
    assert detector.model_ is None and not detector.classifier_score(new).any()
    assert np.isnan(detector.held_out_["detection_rate"])


def test_its_score_is_the_novelty_of_all_the_flows(detector):
    bare = NoveltyModel(random_state=0).fit(flows.X.iloc[normal]).novelty(new.X)
    np.testing.assert_allclose(detector.score_parts(new)["novelty"], bare)


def test_clean_unlabelled_flows_give_as_good_a_detector():
    verdicts = Detector("elm", 0.05).fit(unlabelled(normal), assume_normal=True).predict(new)
    assert verdicts["alert"][new.y != "normal"].mean() > 0.99
    assert verdicts["alert"][new.y == "normal"].mean() == pytest.approx(0.05, abs=0.03)


def test_scattered_attacks_that_are_rare_in_several_features_are_not_learned():
    def table(n_normal, n_attacks, seed):
        rng, attack = np.random.default_rng(seed), np.arange(n_normal + n_attacks) >= n_normal
        X = pd.DataFrame(rng.lognormal(size=(len(attack), 4))).add_prefix("x")
        X.loc[attack] = 0.01
        X = X.assign(state=np.where(attack, "S0", "SF"), flags=2.0 * attack, errors=1.0 * attack)
        return as_flows(X, np.where(attack, "scan", "normal")).take(rng.permutation(len(X)))

    hidden, later = replace(table(990, 10, 0), y=None, attack=None), table(1000, 100, 1)
    trusted = as_flows(hidden.X, ["normal"] * 1000)
    caught = [
        Detector("elm", 0.05).fit(train, assume_normal=assume).predict(later)["alert"]
        for train, assume in ((hidden, True), (trusted, False))
    ]
    assumed, learned = (alerts[later.y == "scan"].mean() for alerts in caught)
    assert (assumed, learned) == (1, 0)


@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
def test_rare_normal_flows_do_not_lift_the_threshold_above_a_flood(data_dir):
    day = load_dataset("iot23", "34-1")
    benign, flood = np.flatnonzero(day.y == "normal")[:1380], day.take(day.attack == "ddos")
    quiet = day.take(np.random.default_rng(3).permutation(benign)[:200])
    detector = Detector(random_state=3).fit(quiet, assume_normal=True)
    assert detector.predict(flood)["alert"].mean() > 0.95


@pytest.mark.parametrize("start", [0, 390, 1000])  # the second lies across two periods
def test_a_burst_is_found_wherever_it_lies(start):
    rows = np.insert(normal, start, floods[:60])
    found = rows[in_bursts(flows.X.iloc[rows], 0)]
    assert np.isin(floods[:60], found).all()
    assert len(found) - 60 < 0.01 * len(normal)


def test_a_hidden_burst_is_left_out_and_its_kind_is_caught():
    with pytest.warns(ThresholdWarning, match=r"10\d flows came in a burst"):
        detector = Detector(false_alarm_rate=0.02).fit(
            unlabelled(np.insert(normal, 700, floods[:100])), assume_normal=True
        )
    assert detector.predict(new)["alert"][new.y == "flood"].mean() > 0.99


def test_a_lasting_change_of_traffic_is_no_burst():
    assert not in_bursts(flows.X.iloc[np.r_[normal[:1500], floods[:300]]], 0).any()


def test_settings_that_contradict_the_flows_are_explained():
    with pytest.raises(ValueError, match="labels include attacks"):
        Detector().fit(flows, assume_normal=True)
    with pytest.raises(ValueError, match="novelty_share is 0"):
        Detector(novelty_share=0).fit(flows.take(normal))


def test_a_column_that_training_left_empty_makes_no_flow_novel(detector):
    train = flows.take(normal)
    with_empty = Detector(false_alarm_rate=0.05).fit(
        replace(train, X=train.X.assign(a="-", b=np.nan))
    )
    filled = with_empty.predict(new.X.assign(a="T", b=500.0))
    pd.testing.assert_frame_equal(filled, detector.predict(new))
