"""TrAdaBoost (Dai, Yang, Xue and Yu, ICML 2007), the FLTrELM paper's transfer baseline."""

from collections.abc import Iterator
from copy import copy
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.tree import DecisionTreeClassifier

from ids_core._utils.checks import check_count
from ids_core.elm.base import ScoreClassifier
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.solver import signed_targets, solve_ridge

# The algorithm needs an error below one half. Past it, a round hardly votes, but boosting goes on:
# the source rows that caused the error still lose weight.
ERROR_RANGE = (1e-10, 0.499)


class TrAdaBoostClassifier(ScoreClassifier):
    """Boosting that weights misclassified target rows up, and misclassified source rows down.

    The two domains start with equal total weight, since a large source would otherwise outvote the
    target in every round. The later half of the rounds vote. Any wrong class counts as an error.

    Parameters
    ----------
    estimator : a classifier whose `fit` takes `sample_weight`. By default a tree of depth 10,
        which beat shallower trees and an ELM on hold-outs of KDDTrain+.
    n_rounds : the most rounds. Boosting ends early if the target error reaches 0.

    Attributes
    ----------
    estimators_, votes_ : the classifiers that vote, and the weight of each vote.
    """

    def __init__(self, estimator: BaseEstimator | None = None, n_rounds: int = 10) -> None:
        self.estimator = estimator
        self.n_rounds = n_rounds

    def fit(self, X: ArrayLike, y: ArrayLike, is_target: ArrayLike | None = None) -> Self:
        """Fit source and target rows together. `is_target` marks the latter; by default, all."""
        check_count("n_rounds", self.n_rounds)
        rows, labels = self._check_training(X, y)
        target = np.ones(len(rows), dtype=bool) if is_target is None else np.asarray(is_target)
        if target.dtype != bool or target.shape != labels.shape or not target.any():
            raise ValueError("is_target must be one True or False a row, with at least one True.")
        tree = DecisionTreeClassifier(max_depth=10, random_state=0)
        learner = tree if self.estimator is None else self.estimator
        n_source = max((~target).sum(), 1)
        source_decay = 1 / (1 + np.sqrt(2 * np.log(n_source) / self.n_rounds))
        weights = np.where(target, 1 / target.sum(), 1 / n_source)
        estimators, votes = [], []
        refit = _refit_elm if type(learner) is ELMClassifier else _refit
        for model, wrong in islice(refit(learner, rows, labels, weights), self.n_rounds):
            error = np.average(wrong[target], weights=weights[target])
            odds = 1 / np.clip(error, *ERROR_RANGE) - 1
            estimators.append(model)
            votes.append(np.log(odds))
            if error == 0:
                break
            weights[wrong] *= np.where(target, odds, source_decay)[wrong]
        first = (len(votes) - 1) // 2
        self.estimators_, self.votes_ = estimators[first:], votes[first:]
        return self

    def _scores(self, X: NDArray) -> NDArray:
        one_hot = [np.eye(len(self.classes_))[model.predict(X)] for model in self.estimators_]
        return 2 * np.average(one_hot, axis=0, weights=self.votes_) - 1


def _refit(learner: Any, X: NDArray, y: NDArray, weights: NDArray) -> Iterator[tuple[Any, NDArray]]:
    """Yield a model and the mask of its mistakes, each time for `weights` as they then are."""
    while True:
        # A mean weight of 1 keeps the learner's regularisation as its user set it.
        model = clone(learner).fit(X, y, sample_weight=weights / weights.mean())
        yield model, model.predict(X) != y


def _refit_elm(elm: Any, X: NDArray, y: NDArray, weights: NDArray) -> Iterator[tuple[Any, NDArray]]:
    """`_refit` for an ELM. Few weights change in a round, so HᵀWH is updated for those alone."""
    model = clone(elm).fit(X, y, sample_weight=weights / weights.mean())
    H, T = model.hidden(X), signed_targets(y, len(model.classes_))
    gram = model.gram_ * weights.mean()
    while True:
        before, wrong = weights.copy(), (H @ model.coef_).argmax(axis=1) != y
        yield model, wrong
        gram += H[wrong].T * (weights - before)[wrong] @ H[wrong]
        model = copy(model)
        model.coef_ = solve_ridge(gram, H.T @ (T * weights[:, None]), elm.C / weights.mean())
