import pickle
import warnings
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier

from ids_core import Detector, FlowEncoder, Flows, ScaleWarning
from ids_core.detector.drift import DriftMonitor, summarise
from ids_core.detector.histograms import N_BINS, assign_bins, compare, fit_bins
from ids_core.features.values import ColumnValues

pytestmark = pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")


def traffic(n_rows, seed, attacks=0.3):
    """Attacks have many packets. Bytes are heavy-tailed, and say nothing of the class."""
    rng = np.random.default_rng(seed)
    attack = rng.random(n_rows) < attacks
    X = pd.DataFrame(
        {
            "packets": rng.poisson(np.where(attack, 60, 10)).astype(float),
            "bytes": rng.lognormal(6, 3, n_rows).round() + 1,
            "duration": rng.normal(100, 10, n_rows),
            "urgent": 0.0,
            "service": np.where(rng.random(n_rows) < 0.2 + 0.6 * attack, "ssh", "http"),
        }
    )
    y = pd.Series(np.where(attack, "flood", "normal"))
    return Flows(X, y, y, X[[]])


def changed(flows, rows=True, **columns):
    rows = np.broadcast_to(rows, len(flows))
    return flows.X.assign(**{name: flows.X[name].mask(rows, new) for name, new in columns.items()})


def monitored(summary, encoder, X):
    monitor = DriftMonitor(summary, encoder)
    monitor.add(X, np.zeros(len(X), bool))
    return monitor


NEW = traffic(3000, 1)


@pytest.fixture(scope="module")
def detector():
    return Detector(DecisionTreeClassifier(max_depth=2), novelty_share=0).fit(traffic(4000, 0))


@pytest.fixture(scope="module")
def older(detector):
    older = copy(detector)
    older.training_summary_ = None
    return older


def test_the_distances_are_those_worked_by_hand():
    classes = np.array([[[80, 20, 0, 0]], [[0, 0, 50, 0]]])
    exact = compare(classes, np.array([[24, 6, 10, 0]]))
    assert_allclose([*exact.shares, *exact.effect_sizes], [0.75, 0.25, 0], atol=1e-6)
    new_bin = compare(classes[:1], np.array([[64, 16, 0, 20]]))
    assert_allclose(new_bin.effect_sizes, 0.2)
    assert_allclose(new_bin.evidence, (1 - 0.8**0.5) / (1 / 100 + 1 / 100))


@given(st.lists(st.floats(), min_size=1, max_size=30), st.lists(st.floats(), max_size=30))
def test_any_numbers_get_the_bins_that_a_binary_search_gives(train, new):
    train, new = (pd.DataFrame({"x": values}, dtype=float) for values in (train, new))
    encoder = FlowEncoder().fit(train)
    bins = fit_bins(ColumnValues(train), encoder)
    expected = np.where(new.x.isna(), N_BINS - 1, np.searchsorted(bins["edges"][0], new.x))
    assert assign_bins(ColumnValues(new), bins)[0].tolist() == expected.tolist()
    summary = summarise(train, ["normal"] * len(train), encoder)
    assert not monitored(summary, encoder, pd.concat([train] * 100)).result().shifted


@pytest.mark.parametrize("n_training", [150, 4000])
def test_at_most_one_in_twenty_unshifted_samples_is_flagged(n_training):
    flags = []
    for seed in range(10):
        train = traffic(n_training, seed)
        encoder = FlowEncoder().fit(train.X)
        summary = summarise(train.X, train.y, encoder)
        for n_rows in (100, 500, 2000, 20_000):
            flags.append(
                monitored(summary, encoder, traffic(n_rows, 100 + seed).X).result().shifted
            )
    assert np.mean(flags) <= 0.05


def test_a_change_that_is_certain_but_small_is_no_shift(detector):
    flows = traffic(50_000, 2)
    drift = detector.drift(changed(flows, np.arange(len(flows)) < 1000, service="ftp"))
    assert drift.table.evidence["service"] > 5
    assert drift.effect_size == pytest.approx(0.02, abs=0.01)
    assert (drift.shifted, drift.cause) == (False, None)


@pytest.mark.parametrize(
    ("name", "value"),
    [("duration", NEW.X.duration + 8), ("service", "ftp"), ("urgent", 1.0), ("bytes", np.nan)],
)
def test_changed_normal_traffic_is_flagged_with_its_feature(detector, name, value):
    drift = detector.drift(changed(NEW, NEW.y == "normal", **{name: value}))
    assert (drift.shifted, drift.features[0], drift.cause) == (True, name, "normal traffic")
    assert sorted(drift.features) == sorted(NEW.X)
    assert f"{name!r} ({drift.effect_size:.0%})" in str(drift)
    assert ("adapt" in str(drift)) == ("Warning" in str(drift)) == (name != "duration")


def test_a_class_of_a_few_rows_does_not_excuse_a_shift():
    train = traffic(2000, 5)
    rare = np.arange(len(train)) < 2
    X = changed(train, rare, service="ftp", urgent=1.0, packets=500.0)
    encoder = FlowEncoder().fit(X)
    summary = summarise(X, train.y.mask(rare, "theft"), encoder)
    strange = changed(NEW, service="ftp", urgent=1.0, packets=500.0, duration=0.0)
    drift = monitored(summary, encoder, strange).result()
    assert drift.attack_share > 0.5
    assert (drift.shifted, drift.features[0]) == (True, "duration")


def test_changed_attacks_are_told_from_changed_normal_traffic(detector):
    drift = detector.drift(changed(NEW, NEW.y != "normal", service="ftp"))
    assert (drift.shifted, drift.features[0], drift.cause) == (True, "service", "alerts")


@pytest.mark.parametrize(("share", "cause"), [(0, None), (0.3, None), (0.8, "more attacks")])
def test_another_share_of_known_attacks_is_no_shift(detector, share, cause):
    drift = detector.drift(traffic(3000, 3, attacks=share))
    assert (drift.shifted, drift.cause) == (False, cause)
    assert drift.attack_share == pytest.approx(share, abs=0.03)
    assert ("more common" in str(drift)) == bool(cause)


def test_neither_labels_nor_chunks_nor_a_model_file_change_the_result(detector, tmp_path):
    X = changed(NEW, NEW.y == "normal", service="ftp")
    expected = detector.drift(X.iloc[:, ::-1])
    detector.save(tmp_path / "model.ids")
    misled = Detector.load(tmp_path / "model.ids").drift(replace(NEW, X=X, y=NEW.y[::-1]))
    monitor, alert = DriftMonitor(detector.training_summary_, detector.encoder_), NEW.y != "normal"
    size = len(pickle.dumps(monitor))
    for rows in np.split(np.arange(len(X)), [0, 1, 2, 700]):
        monitor.add(X.iloc[rows], alert[rows])
    assert len(pickle.dumps(monitor)) == size
    for found in (misled, monitor.result()):
        pd.testing.assert_frame_equal(found.table, expected.table)
    assert list(monitor.summary("do this"))[-1].endswith("adapt the detector: do this")


@pytest.mark.parametrize(
    ("n_rows", "text"), [(0, "not checked"), (99, "not checked"), (100, "only a large change")]
)
def test_few_flows_get_no_promise(detector, n_rows, text):
    drift = detector.drift(NEW.X[:n_rows])
    assert not drift.shifted
    assert text in str(drift)


def test_an_adapted_detector_measures_drift_from_its_pool(detector, older):
    pool = replace(NEW, X=changed(NEW, duration=NEW.X.duration + 50))
    adapted = older.adapt(pool.take(np.arange(50)), pool)
    later = traffic(1000, 4)
    assert detector.drift(pool).shifted
    assert not adapted.drift(changed(later, duration=later.X.duration + 50)).shifted
    assert adapted.drift(later).features[0] == "duration"


def test_a_detector_without_a_summary_says_that_it_cannot_check(older):
    with pytest.raises(ValueError, match="cannot check drift"):
        older.drift(NEW)
    [line] = monitored(None, older.encoder_, NEW.X).summary("")
    assert "cannot check drift" in line


def test_the_summary_adds_no_text_to_what_the_encoder_keeps():
    X = pd.DataFrame({"host": ["10.0.0.1"] * 9 + ["10.0.0.2"] * 2})
    summary = summarise(X, ["normal"] * 11, FlowEncoder().fit(X[9:]))
    assert "10.0.0.1" not in repr(summary)


@pytest.mark.parametrize(
    ("has_summary", "name", "factor", "text"),
    [
        (True, "bytes", 1e3, "1,000 times larger"),
        (True, "bytes", 1e-3, "1,000 times smaller"),
        (True, "duration", 1e6, "1,000,000 times larger"),
        (False, "duration", 1e-6, "1,000,000 times smaller"),
        (False, "bytes", 1e6, "1,000,000 times larger"),
    ],
)
def test_a_changed_unit_gets_a_warning(detector, older, has_summary, name, factor, text):
    model, X = detector if has_summary else older, changed(NEW, **{name: NEW.X[name] * factor})
    with pytest.warns(ScaleWarning, match=f"'{name}' is about {text}") as caught:
        model.predict(X)
    assert [warning.filename for warning in caught] == [__file__]
    assert text in next(monitored(model.training_summary_, model.encoder_, X).summary(""))


def test_a_changed_unit_is_a_shift_even_in_a_few_flows(detector):
    drift = detector.drift(changed(NEW, duration=NEW.X.duration / 1000)[:20])
    assert (drift.shifted, drift.features[0], drift.rescaled) == (
        True,
        "duration",
        {"duration": -3},
    )


def test_heavy_tails_and_a_few_odd_flows_get_no_warning(detector, older):
    by_size = NEW.X.sort_values("bytes")
    tables = [by_size[-20:], by_size[-200:], by_size[:20], changed(NEW, bytes=1e15)[:5]]
    tables += [changed(NEW, np.arange(3000) < 30, bytes=1e15), changed(NEW, bytes=0.0)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        for X in tables:
            detector.predict(X)
            older.predict(X)
    assert not caught
