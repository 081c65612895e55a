from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from ids_core import Detector, ELMClassifier, FlowEncoder
from ids_core.cli import main
from ids_core.detector.threshold import ThresholdWarning
from ids_core.federated import as_detector, fit_detectors, fit_pooled
from ids_core.federated.in_process import run_plan
from ids_core.federated.party import sum_rows
from ids_core.federated.protocol import Plan


@pytest.fixture(scope="module")
def later(traffic):
    return traffic.take(range(4000, 8000))


@pytest.fixture(scope="module")
def pooled(trees, members):
    return fit_pooled(trees, [(own.X, own.y) for own in members], encrypted=False)


def rates(detector, flows):
    """The shares of normal flows and of attacks that raise an alert."""
    return detector.predict(flows)["alert"].groupby(flows.y != "normal").mean().tolist()


def attack_score(model, X):
    return expit(-2 * model.decision_function(X)[:, model.classes_ == "normal"].ravel())


@pytest.mark.parametrize(("method", "error"), [("pooled", 1e-9), ("fltrelm", 0.25)])
def test_a_party_works_out_what_a_run_without_some_of_its_rows_gives(members, trees, method, error):
    sums = [sum_rows("", trees, own.X, own.y) for own in members]
    fewer = sum_rows("", trees, members[0].X[120:], members[0].y[120:])
    (party, *_), (really, *_) = (
        run_plan(Plan(method, 3, tol=0), trees[-1], [first, *sums[1:]], encrypted=False)[0]
        for first in (sums[0], fewer)
    )
    left_out = trees[0].transform(members[0].X[:120])
    worked_out, expected, with_them = (
        attack_score(model, left_out)
        for model in (party.models_from(fewer)[1], really.personal, party.personal)
    )
    assert np.linalg.norm(worked_out - expected) < error * np.linalg.norm(with_them - expected)


@pytest.mark.parametrize("method", ["pooled", "fltrelm"])
def test_a_threshold_holds_on_new_flows_although_the_model_has_memorised_its_own(
    traffic, later, method
):
    public, *parties = (traffic.take(range(k, k + 150)) for k in range(0, 600, 150))
    cloud = make_pipeline(FlowEncoder("log"), ELMClassifier(400, 1e4, random_state=0))
    cloud.fit(public.X, public.y)
    detectors = fit_detectors(
        cloud, parties, 0.05, method=method, encrypted=False, C2=1e4, rounds=5
    )
    assert 0.02 < np.mean([rates(detector, later)[0] for detector in detectors]) < 0.09
    assert len({detector.threshold_ for detector in detectors}) == 3
    own, new = (
        detectors[0].predict(flows.take(flows.y == "normal"))["score"]
        for flows in (parties[0], later)
    )
    assert (new > own.quantile(0.95)).mean() > 0.2  # so scores of its own flows would not do


def test_a_threshold_on_new_flows_is_a_quantile_of_the_unchanged_models_scores(pooled, later):
    normal = later.take(np.flatnonzero(later.y == "normal")[:400])
    normal = normal.take(~normal.X.duplicated())
    detector = as_detector(pooled, normal, 0.02, novelty_share=0)
    scores = attack_score(pooled, normal.X)
    assert_allclose(detector.predict(normal)["score"], scores)
    kth = np.sort(scores)[-int(0.02 * (len(scores) + 1))]
    assert detector.threshold_ == pytest.approx(kth, rel=1e-4)
    assert type(detector) is Detector and detector.novelty_ is None

    unlabelled = replace(normal, y=None, attack=None)
    assumed = as_detector(pooled, unlabelled, 0.02, novelty_share=0, assume_normal=True)
    assert assumed.threshold_ == detector.threshold_


@pytest.mark.parametrize("method", ["pooled", "fltrelm"])
def test_a_party_with_one_side_or_few_normal_flows_still_detects(
    traffic, members, trees, later, method
):
    more = traffic.take(range(1200, 2000))
    normal = np.asarray(more.y == "normal")
    few = ~normal | (normal.cumsum() <= 40)
    parties = [*members[:2], more.take(normal), more.take(~normal), more.take(few)]
    with pytest.warns(ThresholdWarning) as warned:
        _, with_both, only_normal, only_attacks, with_few = fit_detectors(
            trees, parties, 0.02, method=method, encrypted=False, rounds=10
        )
    assert rates(only_normal, later)[0] < 0.04
    areas = [
        roc_auc_score(later.y != "normal", detector.predict(later)["score"])
        for detector in (only_normal, with_both)
    ]
    assert areas[0] > areas[1] - 0.01 > 0.9
    assert "dos" in set(only_normal.predict(later)["prediction"])
    assert only_attacks.threshold_ == 0.5 and np.isnan(only_attacks.false_alarm_rate_)
    false_alarms, caught = rates(only_attacks, later)
    assert false_alarms < 0.15 and caught > 0.8
    assert "20 distinct normal flows are too few" in with_few.warnings_[0]
    assert {*only_attacks.warnings_, *with_few.warnings_} <= {str(w.message) for w in warned}


def test_a_newcomer_starts_from_the_shared_model_and_adapts_it(pooled, later):
    detector = as_detector(pooled)
    assert_array_equal(detector.predict(later)["alert"], attack_score(pooled, later.X) > 0.5)
    swapped = replace(later, y=later.y.replace("dos", "normal")).take(range(1500))
    adapted = detector.adapt(swapped.take(detector.suggest(swapped, 60)), swapped)
    floods = later.take(later.y == "dos")
    assert adapted.predict(floods)["alert"].mean() < 0.3 < detector.predict(floods)["alert"].mean()


@pytest.mark.parametrize("n_flows", [None, 500])
def test_the_file_scores_and_checks_drift_like_any_detectors(pooled, later, n_flows, tmp_path):
    detector = as_detector(pooled, n_flows and later.take(range(n_flows)), 0.02)
    assert (detector.novelty_ is not None) == bool(n_flows)
    model, data, out = (str(tmp_path / name) for name in ("detector.ids", "new.csv", "out.csv"))
    detector.save(model)
    new = later.take(range(500, 1000))
    assert_frame_equal(Detector.load(model).predict(new), detector.predict(new))
    new.X.to_csv(data, index=False)
    assert main(["detect", model, data, "--out", out]) == 0
    assert pd.read_csv(out)["prediction"].tolist() == detector.predict(new)["prediction"].tolist()
    if n_flows:
        assert not detector.drift(new).shifted
        assert detector.drift(new.X.assign(service="other", count=new.X["count"] + 900)).features


def test_mistakes_are_named(pooled, trees, members, later):
    renamed = replace(members[0], y=members[0].y.replace("normal", "ok"))
    unnamed = make_pipeline(FlowEncoder(), ELMClassifier(5)).fit(renamed.X, renamed.y)
    for call, cause in [
        (lambda: as_detector(pooled[-1]), "Pipeline of a FlowEncoder"),
        (lambda: as_detector(unnamed), "needs one named 'normal'"),
        (lambda: as_detector(trees), "has learned no flows"),
        (lambda: as_detector(pooled, later, 5), "between 0 and 1"),
        (lambda: as_detector(pooled, later.X), "Give the Flows"),
        (lambda: as_detector(pooled, replace(later, y=None)), "no labels"),
        (lambda: as_detector(pooled, replace(later, X=later.X.iloc[:, 1:])), "lack 1 of the 41"),
        (lambda: fit_detectors(trees, [(later.X, later.y)]), "a list of Flows"),
        (lambda: fit_detectors(trees, [replace(later, y=None)]), "party 1 has no labelled rows"),
        (lambda: fit_detectors(trees, [renamed]), r"party 1: y has \['ok'\]"),
        (lambda: fit_detectors(trees, members, method="mean"), "method must be one of"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
