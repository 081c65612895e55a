from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from ids_core import Detector
from ids_core.cli import attribution
from ids_core.cli.attribution import contributions, driving_features
from ids_core.federated import as_detector, fit_pooled, share_trees
from tests.made_up import make_flows

pytestmark = pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")


class Pairwise:
    """A detector whose features interact in pairs."""

    @staticmethod
    def log_odds(X):
        a, b, udp = X["a"].fillna(3), X["b"], X["protocol"] == "udp"
        return np.asarray(a - 2 * b + a * b + 1.5 * udp - udp * a, dtype=float)

    def classifier_score(self, X):
        return expit(self.log_odds(X))


def test_contributions_are_the_shapley_values_of_pairwise_interactions(monkeypatch):
    typical = {"a": 0.5, "b": -1.0, "protocol": "tcp"}
    monkeypatch.setattr(attribution, "typical_flow", lambda _: typical)
    X = pd.DataFrame(
        {"a": [1, 0.5, np.nan, 1], "b": [2, 2, -1, 0], "protocol": ["udp", "tcp", "udp", None]}
    )
    expected = pd.DataFrame(0.0, X.index, X.columns)
    for order in permutations(X):
        mixed = X.assign(**typical)
        for name in order:
            before = Pairwise.log_odds(mixed)
            mixed[name] = X[name]
            expected[name] += (Pairwise.log_odds(mixed) - before) / 6
    np.testing.assert_allclose(contributions(Pairwise(), X), expected, atol=1e-9)


def named_first(detector, flows):
    """For each kind of attack, the feature that its alerts most often name first."""
    verdicts = detector.predict(flows)
    features = driving_features(detector, flows.X, verdicts)
    assert [bool(own) for own in features] == verdicts["alert"].tolist()
    assert all(flows.X[n].iloc[i] == v for i, own in enumerate(features) for n, v in own.items())
    first = pd.Series([next(iter(own), None) for own in features], flows.y.to_numpy()).dropna()
    return {kind: first[kind].mode()[0] for kind in set(flows.y) - {"normal"}}


@pytest.mark.parametrize("novelty_share", [0, 0.5])
def test_an_alert_names_the_feature_that_makes_its_attack(novelty_share):
    # Most flows are floods, so that the median of all flows would itself be one.
    flows = make_flows(1500)
    flows = flows.take((flows.y == "flood") | (flows.X.index < 300))
    detector = Detector("elm", 0.05, novelty_share=novelty_share).fit(flows)
    assert named_first(detector, make_flows(100, 1)) == {"flood": "src_bytes", "scan": "duration"}


def test_an_older_model_file_is_explained_from_its_encoders():
    detector = Detector("elm", 0.05, novelty_share=0.5).fit(make_flows(400))
    detector.training_summary_ = None
    assert named_first(detector, make_flows(100, 1)) == {"flood": "src_bytes", "scan": "duration"}


def test_an_adapted_detector_names_the_feature_that_only_its_labels_taught_it():
    flows, pool = make_flows(400), make_flows(400, 1)
    old = Detector("elm", 0.05, novelty_share=0).fit(flows.take(flows.y != "scan"))
    adapted = old.adapt(pool.take(np.arange(80)), pool)
    assert named_first(adapted, pool.take(pool.y == "scan")) == {"scan": "duration"}


def test_a_federations_detector_names_its_features_with_or_without_flows_of_its_own():
    parties = [(flows.X, flows.y) for flows in (make_flows(300, 2), make_flows(300, 3))]
    model = fit_pooled(share_trees(parties, n_trees=10, n_leaves=4), parties, encrypted=False)
    for own in (make_flows(300), None):
        named = named_first(as_detector(model, own), make_flows(100, 1))
        assert named == {"flood": "src_bytes", "scan": "duration"}


def test_numbers_that_a_stream_read_as_text_are_named_as_numbers():
    detector = Detector("elm", 0.05, novelty_share=0).fit(make_flows(400))
    X = pd.DataFrame({"src_bytes": ["50000"], "duration": ["-"], "protocol": ["tcp"]})
    assert driving_features(detector, X, detector.predict(X))[0]["src_bytes"] == 50_000
