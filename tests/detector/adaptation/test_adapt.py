import pickle
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.naive_bayes import GaussianNB

from ids_core import Detector, read_flows
from tests.made_up import as_flows, make_flows

pytestmark = pytest.mark.filterwarnings(
    "ignore::ids_core.ThresholdWarning", "ignore::ids_core.ScaleWarning"
)
FIXTURES = Path(__file__).parents[2] / "fixtures"
V4 = FIXTURES / "detectors/simulated_v4"
STORED = [
    FIXTURES / "b26182d/detector_classifier.ids",
    FIXTURES / "detectors/simulated_v2_lightgbm.ids",
    *sorted(FIXTURES.glob("detectors/simulated_v3_*.ids")),
]


def accuracy(detector, flows):
    return (detector.predict(flows)["alert"] == (flows.y != "normal")).mean()


def of_class(flows, *names):
    return flows.take(flows.y.isin(names).to_numpy())


def test_a_few_labels_repair_the_detector_and_name_the_new_attack(old, adapted, later):
    assert accuracy(old, later) < 0.8
    assert accuracy(adapted, later) > 0.95
    verdicts = adapted.predict(later)
    assert verdicts["alert"][later.y == "tunnel"].mean() > 0.7
    assert (verdicts["prediction"] == later.y)[
        verdicts["alert"] & (later.y != "normal")
    ].mean() > 0.95
    assert verdicts["alert"].equals(verdicts["score"] > adapted.threshold_)
    assert adapted.classes_.tolist() == ["flood", "normal", "scan", "tunnel"]
    assert_allclose(adapted.score_parts(later)["classifier"], verdicts["score"])
    assert_frame_equal(adapted.predict(later.X[5:6]), verdicts[5:6])
    assert adapted.predict(later.X[:0]).empty and adapted.score_parts(later.X[:0]).empty


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_model_of_each_version_adapts(path, pool, later):
    stored = Detector.load(path)
    new = stored.adapt(pool.take(stored.suggest(pool, 80)), pool)
    assert accuracy(new, later) > 0.94
    assert new.predict(later).columns.equals(stored.predict(later).columns)
    assert not new.drift(later).shifted


@pytest.mark.filterwarnings("error:.*forgets them")
def test_a_stored_adapted_detector_still_knows_its_labelled_flows_and_its_pool(later):
    old, stored = (Detector.load(f"{V4}_{name}.ids") for name in ("default", "adapted"))
    X = pd.read_csv(f"{V4}_labels.csv", converters={"src_bytes": float, "duration": float})
    labelled = as_flows(X.drop(columns="label"), X["label"])
    assert (len(old.suggest(labelled, 99)), len(stored.suggest(labelled, 99))) == (30, 0)
    assert old.drift(later).shifted and not stored.drift(later).shifted
    assert accuracy(stored.adapt(labelled, later), later) > 0.93


def test_a_model_file_of_version_1_adapts():
    stored = Detector.load(FIXTURES / "simulated_detector_v1.ids")
    X = pd.read_csv(FIXTURES / "simulated_verdicts_v1.csv")
    labels = np.where(stored.predict(X)["alert"], "normal", "attack")
    assert stored.adapt(as_flows(X, labels), X).predict(X)["prediction"].tolist() == list(labels)


def test_the_old_detector_is_left_whole_and_the_labels_of_the_pool_unread(
    old, adapted, pool, picked, later
):
    before = pickle.dumps(old)
    new = old.adapt(pool.take(picked), pool.X)
    assert_frame_equal(new.predict(later), adapted.predict(later))
    assert new.fit(make_flows(300)).correction_ is None
    assert pickle.dumps(old) == before


def test_a_random_state_object_is_left_whole_too(old, pool):
    seeded = copy(old).set_params(random_state=np.random.RandomState(0))
    before = pickle.dumps(seeded)
    assert accuracy(seeded.adapt(pool.take(seeded.suggest(pool, 40)), pool), pool) > 0.92
    assert pickle.dumps(seeded) == before


def test_adapting_again_after_saving_counts_no_label_twice(old, adapted, pool, picked, tmp_path):
    old.adapt(pool.take(picked[:20]), pool).save(tmp_path / "first.ids")
    again = Detector.load(tmp_path / "first.ids").adapt(pool.take([*picked, *picked[:9]]), pool)
    again.save(tmp_path / "second.ids")
    assert_frame_equal(Detector.load(tmp_path / "second.ids").predict(pool), adapted.predict(pool))


def test_leaving_out_earlier_labels_gets_a_warning(adapted, pool, picked):
    with pytest.warns(UserWarning, match="15 flows .* forgets them"):
        adapted.adapt(pool.take(picked[15:]), pool)


def test_normal_labels_alone_end_false_alarms_and_keep_known_attacks(old, pool, later):
    quiet = of_class(pool, "normal")
    new = old.adapt(quiet.take(old.suggest(quiet, 40)), quiet)
    normal = of_class(later, "normal")
    assert accuracy(old, normal) < 0.8 < 0.93 < accuracy(new, normal)
    assert accuracy(new, of_class(later, "flood", "scan")) > 0.83


def test_labels_that_agree_with_the_detector_change_no_score(old, pool, later):
    right = pool.take((old.predict(pool)["alert"] == (pool.y != "normal")).to_numpy())
    new = old.adapt(right.take(range(80)), pool)
    assert new.predict(later)["score"].equals(old.predict(later)["score"])
    assert new.threshold_ == old.threshold_


@given(st.lists(st.integers(0, 599), min_size=1, max_size=40, unique=True), st.integers(0, 2**40))
@settings(max_examples=8)
def test_whatever_the_labels_flows_unlike_them_keep_their_verdicts(old, pool, place, rows, bits):
    y = [("normal", "flood")[bits >> place & 1] for place in range(len(rows))]
    new = old.adapt(as_flows(pool.X.iloc[rows], y), pool)
    before, after = old.predict(pool)["alert"], new.predict(pool)["alert"]
    for alert in (False, True):
        points = place(old, new.correction_, pool, pool.X, alert)
        far = cdist(points, points[rows]).min(axis=1) > 0.5
        assert (after[far & (before == alert)] == alert).all()


@pytest.mark.parametrize("n_rows", [300, 360])  # the malware scores under ½, and over it
def test_normal_labels_from_a_real_log_leave_its_malware_caught(data_dir, n_rows):
    if not (data_dir / "zeek").is_dir():
        pytest.skip("needs two Zeek logs of CTU-SME-11")
    quiet, remcos = (
        read_flows(data_dir / f"zeek/ctu-sme-11-{name}.conn.log").determined(warn=False)
        for name in ("quiet", "remcos")
    )
    X, malware = quiet.X, remcos.X
    malware = malware[remcos.attack.str.contains("remcos")]
    flows = as_flows(X, ["normal"] * len(X))
    rest = flows.take(range(n_rows, len(X)))
    old = Detector(random_state=n_rows).fit(flows.take(range(n_rows)), assume_normal=True)
    new = old.adapt(rest.take(old.suggest(rest, 25)), rest)
    assert new.predict(malware)["alert"].sum() >= old.predict(malware)["alert"].sum() > 700
    assert new.predict(rest)["alert"].sum() <= old.predict(rest)["alert"].sum()


def test_one_label_is_enough_to_adapt(old, pool):
    assert "adapted with one label." in old.adapt(pool.take([0]), pool).warnings_[0]


def test_attack_labels_alone_teach_that_attack_and_spare_normal_flows(old, pool, later):
    new = old.adapt(of_class(pool, "tunnel").take(range(15)), pool)
    assert (new.predict(of_class(later, "tunnel"))["prediction"] == "tunnel").mean() > 0.75
    assert accuracy(new, make_flows(500, seed=3)) > 0.93


def test_a_known_attack_that_the_pool_lacks_is_still_caught(old):
    flows = make_flows(900, seed=3)
    pool = of_class(flows, "normal", "flood")
    new = old.adapt(pool.take(old.suggest(pool, 50)), pool)
    assert (new.predict(of_class(flows, "scan"))["prediction"] == "scan").mean() > 0.85


def test_a_few_wrong_labels_cost_little(old, pool, picked, later):
    labelled = pool.take(picked)
    y = labelled.y.to_numpy(object, copy=True)
    y[7::15] = np.where(y[7::15] == "normal", "flood", "normal")
    assert accuracy(old.adapt(as_flows(labelled.X, y), pool), later) > accuracy(old, later) + 0.1


def test_a_labelled_flow_gets_its_label_even_against_its_neighbours(old, pool, picked):
    surest = old.predict(pool)["score"].drop(picked).idxmin()
    labelled = pool.take([*picked, surest])
    new = old.adapt(as_flows(labelled.X, [*labelled.y[:-1], "beacon"]), pool)
    assert new.predict(labelled)["prediction"].iloc[-1] == "beacon"


def test_a_novelty_alert_is_a_guess_only_until_its_like_is_labelled(pool, later):
    old = Detector(GaussianNB(), 0.05).fit(of_class(make_flows(1000), "normal"))
    parts = of_class(make_flows(500, seed=3), "normal"), of_class(pool, "tunnel")
    known = as_flows(pd.concat([part.X for part in parts]), [y for part in parts for y in part.y])
    verdicts = old.adapt(known.take(old.suggest(known, 40)), known).predict(later)
    usual = verdicts.groupby(later.y)[["prediction", "reason"]].agg(lambda v: v.mode()[0])
    assert usual.loc["tunnel"].tolist() == ["tunnel", "classifier"]
    assert usual.loc["scan"].tolist() == ["anomaly", "novelty"]
    assert (verdicts["unusual_features"] != "").equals(verdicts["reason"] == "novelty")


def test_the_warning_gives_the_share_of_the_pool_that_raises_an_alert(old, pool, picked):
    repeated = pool.take([*range(600), *[picked[0]] * 200])
    new = old.adapt(pool.take(picked), repeated)
    rate, kinds = new.warnings_
    assert f"{100 * new.predict(repeated)['alert'].mean():.3g}% of the flows that it" in rate
    assert "new kinds of attack: 'tunnel'" in kinds


def test_a_threshold_set_by_hand_decides_alerts_until_the_next_adaptation(
    adapted, pool, picked, later
):
    strict, usual = copy(adapted), adapted.predict(later)
    strict.threshold_ = 0.9
    assert strict.predict(later)["alert"].equals((usual["score"] > 0.9).rename("alert"))
    assert strict.predict(later)["alert"].sum() < usual["alert"].sum()
    assert_frame_equal(strict.adapt(pool.take(picked), pool).predict(later), usual)


def test_of_very_many_labels_only_2000_flows_are_kept(old, pool, later):
    jitter = np.random.default_rng(0).normal(1, 0.01, 20_400)
    many = pool.take(np.tile(np.arange(600), 34))
    new = old.adapt(replace(many, X=many.X.assign(duration=many.X["duration"] * jitter)), pool)
    assert "adapted with 20,000 labels" in new.warnings_[0]
    assert len(new.correction_.centers_) == 2000
    assert accuracy(new, later) > 0.96


def test_labels_from_outside_a_tiny_pool_are_learned(old, pool, picked, later):
    assert accuracy(old.adapt(pool.take(picked), later.X[:1]), later) > 0.93


def test_one_flow_with_two_labels_and_empty_columns_give_finite_scores(old, later):
    X = pd.DataFrame({"src_bytes": [None] * 2, "duration": np.inf, "protocol": np.nan})
    new = old.adapt(as_flows(X, ["normal", "flood"]), X)
    assert new.predict(later)["score"].between(0, 1).all()


def test_undetermined_labels_are_left_out(old, adapted, pool, picked):
    other = min(set(range(600)) - set(picked))
    labelled = pool.take([*picked, other])
    with pytest.warns(UserWarning, match="1 of 61 flows is undetermined"):
        new = old.adapt(as_flows(labelled.X, [*labelled.y[:-1], "undetermined"]), pool)
    assert_frame_equal(new.predict(pool), adapted.predict(pool))


def test_simulated_labels_mark_the_detector(old, adapted, pool):
    assert old.adapt(replace(pool.take([0]), simulated=True), pool).simulated_
    assert not adapted.simulated_


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([], "Label at least one"),
        (["undetermined"], "Label at least one"),
        (["normal", None], "1 flows have no label"),
        (["BENIGN", "flood"], "'BENIGN' would name a new kind of attack"),
        (["normal", "Undetermined"], "'Undetermined' would name"),
        ([0, 1], "'0' would name"),
        ([f"kind {i}" for i in range(101)], "101 new kinds"),
    ],
)
def test_bad_labels_are_refused(old, pool, y, message):
    with pytest.raises(ValueError, match=message):
        old.adapt(as_flows(pool.X[: len(y)], np.array(y, dtype=object)), pool)


def test_flows_without_labels_and_an_empty_pool_are_refused(old, pool):
    for arguments, message in [
        ((pool.X, pool), "must be Flows"),
        ((replace(pool, y=None), pool), "have no labels"),
        ((pool, pool.X[:0]), "pool has no flows"),
    ]:
        with pytest.raises(ValueError, match=message):
            old.adapt(*arguments)
