import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from ids_core import ELMClassifier
from ids_core.detector.classifiers import odds_and_votes, score_and_votes
from ids_core.dnn import DNNClassifier

X = np.random.default_rng(0).normal(size=(200, 2))
THREE = np.where(X[:, 0] > 0, "normal", np.where(X[:, 1] > 0, "dos", "probe"))


@pytest.mark.parametrize("y", [THREE, np.where(THREE == "normal", THREE, "probe")])
def test_least_squares_votes_are_regressions_on_each_class(y):
    score, votes = score_and_votes(RidgeClassifier(alpha=1e-9).fit(X, y), X)
    assert_allclose(votes, LinearRegression().fit(X, y[:, None] == np.unique(y)).predict(X))
    assert ((score > 0.5) == (votes["normal"] < 0.5)).all()


ELM = ELMClassifier(9, random_state=0)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda elm: elm,
        lambda elm: GridSearchCV(make_pipeline(elm), {}),
        OneVsRestClassifier,
        FrozenEstimator,
    ],
)
def test_an_elm_is_scored_by_its_decision_function_however_it_is_wrapped(wrap):
    model = wrap(ELM.fit(X, THREE)).fit(X, THREE)
    f, (odds, votes) = model.decision_function(X), odds_and_votes(model, X)
    assert hasattr(model, "predict_proba")
    assert_allclose(votes, (1 + f) / 2)
    assert_allclose(odds, np.exp(-2 * f[:, 1]))


def test_a_calibrated_elm_is_scored_by_its_probabilities():
    model = CalibratedClassifierCV(ELM).fit(X, THREE)
    assert_allclose(score_and_votes(model, X)[1], model.predict_proba(X))


def test_probabilities_of_all_attacks_add_up():
    model = LogisticRegression().fit(X, THREE)
    assert_allclose(score_and_votes(model, X)[0], 1 - model.predict_proba(X)[:, 1])


def test_odds_keep_the_order_of_flows_whose_score_rounds_to_one():
    network = DNNClassifier()  # set by hand, so that the log-odds of an attack equal the input
    network.classes_ = np.array(["attack", "normal"])
    network.coefs_ = [np.array([[1.0, -1.0]]), np.array([[-1.0], [1.0]])]
    network.intercepts_ = [np.zeros(2), np.zeros(1)]
    log_odds = np.array([[-120.0], [-40], [0], [40], [41], [120]])
    assert (score_and_votes(network, log_odds)[0][3:] == 1).all()
    assert_allclose(odds_and_votes(network, log_odds)[0], np.exp(log_odds[:, 0]))


@pytest.mark.parametrize("model", [RidgeClassifier(), DecisionTreeClassifier(max_depth=1)])
def test_odds_are_finite_and_rank_flows_as_the_score_does(model):
    score, odds = (rank(model.fit(X, THREE), X)[0] for rank in (score_and_votes, odds_and_votes))
    assert np.isfinite(odds).all()
    assert_array_equal(rankdata(odds), rankdata(score))
