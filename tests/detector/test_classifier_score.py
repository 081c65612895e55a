import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

from ids_core.detector.classifier_score import score_and_votes

X = np.random.default_rng(0).normal(size=(200, 2))
THREE = np.where(X[:, 0] > 0, "normal", np.where(X[:, 1] > 0, "dos", "probe"))


@pytest.mark.parametrize("y", [THREE, np.where(THREE == "normal", THREE, "probe")])
def test_least_squares_votes_are_regressions_on_each_class(y):
    score, votes = score_and_votes(RidgeClassifier(alpha=1e-9).fit(X, y), X)
    assert_allclose(votes, LinearRegression().fit(X, y[:, None] == np.unique(y)).predict(X))
    assert ((score > 0.5) == (votes["normal"] < 0.5)).all()


def test_probabilities_of_all_attacks_add_up():
    model = LogisticRegression().fit(X, THREE)
    assert_allclose(score_and_votes(model, X)[0], 1 - model.predict_proba(X)[:, 1])
