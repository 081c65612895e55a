import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from ids_core.elm.basic import ELMClassifier
from studies.tradaboost import TrAdaBoostClassifier


class Scripted(ClassifierMixin, BaseEstimator):
    """Calls row 0 wrongly, and row 3 too while its weight is low."""

    def fit(self, X, y, sample_weight):
        self.weights_, self.answers_ = sample_weight, y.copy()
        self.answers_[[0, 3] if sample_weight[3] <= 1 else [0]] ^= 1
        return self

    def predict(self, X):
        return self.answers_[X[:, 0].astype(int)]


def test_the_weights_after_one_round_by_hand():
    X, y = np.arange(7.0)[:, None], np.arange(7) % 2
    model = TrAdaBoostClassifier(Scripted(), n_rounds=2).fit(X, y, is_target=X[:, 0] >= 3)
    expected = np.repeat([1 / 3, 1 / 4], [3, 4])
    expected[0] /= 1 + np.sqrt(np.log(3))
    expected[3] *= 3  # the odds at an error of 1/4
    assert model.estimators_[-1].weights_ == pytest.approx(expected / expected.mean())
    assert model.votes_[0] == pytest.approx(np.log(3))
    assert model.predict(X)[3] == y[3]


def test_without_source_rows_the_votes_are_adaboosts_later_half():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = (X**2).sum(axis=1) > 1.4
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)
    ours = TrAdaBoostClassifier(stump, n_rounds=10).fit(X, y)
    theirs = AdaBoostClassifier(stump, n_estimators=10).fit(X, y)
    assert ours.votes_ == pytest.approx(theirs.estimator_weights_[4:])


def test_it_learns_to_ignore_a_misleading_source():
    rng = np.random.default_rng(0)
    X, unseen = rng.uniform(-1, 1, (660, 2)), rng.uniform(-1, 1, (500, 2))
    is_target = np.arange(660) >= 600
    y = X[:, 0] > np.where(is_target, 0.3, -0.3)
    elm = ELMClassifier(30, random_state=0)
    boosted = TrAdaBoostClassifier(elm).fit(X, y, is_target=is_target)
    truth = unseen[:, 0] > 0.3
    assert boosted.score(unseen, truth) > 0.9 > 0.8 > elm.fit(X, y).score(unseen, truth)


@pytest.mark.parametrize("is_target", [[False] * 4, [True], [0, 1, 2, 3]])
def test_a_bad_mask_is_refused(is_target):
    with pytest.raises(ValueError, match="is_target"):
        TrAdaBoostClassifier().fit(np.eye(4), [0, 1, 0, 1], is_target=is_target)


def test_follows_scikit_learn():
    check_estimator(TrAdaBoostClassifier(), on_skip=None)
