"""Feature selection by a metaheuristic, which scores each subset by cross-validating a model."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core._utils.checks import check_count
from ids_core.data.splits import assign_folds, row_groups, stratified_sample
from ids_core.elm.base import check_classes
from ids_core.metaheuristics import Optimizer
from ids_core.metaheuristics.loop import maximize

RARE_CLASS_ROWS = 20  # the search's sample keeps this many rows of each class that has them

Table: TypeAlias = NDArray | pd.DataFrame
Folds = list[tuple[NDArray, NDArray]]  # the positions of each fold's training and held-out rows


class MetaheuristicSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Search for the features with which an estimator scores best in cross-validation.

    A position in [0, 1]ⁿ stands for the features whose coordinates exceed ½, or for the
    `n_features_to_select` with the highest. A subset's fitness is its mean score on folds of the
    rows given to `fit`, less the penalty for its size. Each subset is scored only once.

    Parameters
    ----------
    estimator : the model that judges a subset; by default a decision tree. It gets a DataFrame
        if `fit` does, so it may be a pipeline that starts with a `FlowEncoder`.
    method, population, iterations : the search, as in `maximize`.
    random_state : seeds the search, the sample, the folds, and an estimator that has no seed.
    n_features_to_select : how many to keep, or all if there are fewer. With None the search
        decides, and keeps at least one.
    penalty : the fitness that it costs to keep every feature. Fewer cost their share of it.
    cv : the number of folds. They are stratified, identical rows share a fold, and a class with
        one distinct row is never held out. A scikit-learn splitter, or a list of splits, is
        used as it is; `save_model` can store the list, but not the splitter.
    scoring : as in scikit-learn; by default the estimator's `score`. Accuracy hardly notices
        a rare class, so give "balanced_accuracy" or "f1_macro" if those matter.
    search_rows : the size of the stratified sample that the search sees; None is all rows.
        Each class keeps 20 rows if it has them, even where that exceeds the size.

    Attributes
    ----------
    support_ : (n_features,), the mask of the features kept.
    score_ : their mean score on the folds. It is the best of many, so it overstates the score
        on new rows.
    history_ : (iterations + 1,), the best fitness so far.
    n_evaluations_, n_subsets_ : the positions tried, and the distinct subsets among them.
    """

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        method: str | Optimizer = "pso",
        population: int = 25,
        iterations: int = 20,
        random_state: int | None = None,
        *,
        n_features_to_select: int | None = None,
        penalty: float = 0.01,
        cv: Any = 3,
        scoring: str | Callable | None = None,
        search_rows: int | None = 10_000,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.population = population
        self.iterations = iterations
        self.random_state = random_state
        self.n_features_to_select = n_features_to_select
        self.penalty = penalty
        self.cv = cv
        self.scoring = scoring
        self.search_rows = search_rows

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the best subset of the columns of X."""
        self._check_parameters()
        is_table = isinstance(X, pd.DataFrame)
        rows, targets = validate_data(
            self,
            X,
            y,
            dtype=None if is_table else "numeric",
            ensure_all_finite=not get_tags(self).input_tags.allow_nan,
            ensure_min_samples=2,
        )
        table = X if is_table else rows
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)

        folds = self._folds(table, targets, seed)
        score = _subset_scorer(_seeded(self._model(), seed), self.scoring, table, targets, folds)
        # Clipping to the box makes ties common, and they must not favour the first columns.
        tie_order = np.random.default_rng(seed).permutation(self.n_features_in_)
        scores: dict[bytes, float] = {}

        def fitness(position: NDArray) -> float:
            mask = _decode(position, self.n_features_to_select, tie_order)
            if (key := mask.tobytes()) not in scores:
                scores[key] = score(mask)
            return scores[key] - self.penalty * mask.mean()

        try:
            found = maximize(
                fitness,
                [(0, 1)] * self.n_features_in_,
                method=self.method,
                population=self.population,
                iterations=self.iterations,
                random_state=seed,
            )
        except ValueError as error:
            if scores and np.isnan(list(scores.values())).all():
                raise ValueError("Every subset's score was NaN: check scoring and cv.") from error
            raise
        self.support_ = _decode(found.x, self.n_features_to_select, tie_order)
        self.score_, self.history_ = scores[self.support_.tobytes()], found.history
        self.n_evaluations_, self.n_subsets_ = found.nfev, len(scores)
        return self

    def _check_parameters(self) -> None:
        if self.n_features_to_select is not None:
            check_count("n_features_to_select", self.n_features_to_select)
        if self.search_rows is not None:
            check_count("search_rows", self.search_rows, least=4)
        if self.cv is None or isinstance(self.cv, Real):
            check_count("cv", self.cv, least=2)
        if not isinstance(self.penalty, Real) or not 0 <= self.penalty < np.inf:
            raise ValueError(f"penalty must be a finite number, 0 or more, not {self.penalty!r}.")
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one name or one function, not {self.scoring!r}.")
        if not (hasattr(self._model(), "fit") and hasattr(self._model(), "get_params")):
            raise ValueError(f"estimator must be a scikit-learn model, not {self.estimator!r}.")

    def _model(self) -> BaseEstimator:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _folds(self, X: Table, y: NDArray, seed: int) -> Folds:
        """Draw the search's sample, and split it in the same way for every subset."""
        strata: NDArray = np.zeros(len(y))
        if is_classifier(self._model()):
            strata = np.searchsorted(check_classes(y), y)
        n_rows = self.search_rows or len(y)
        sample = stratified_sample(strata, n_rows, seed, at_least=RARE_CLASS_ROWS)
        if isinstance(self.cv, Integral):
            groups = row_groups(pd.DataFrame(X).iloc[sample])
            fold = assign_folds(groups, strata[sample], int(self.cv), np.random.RandomState(seed))
            folds = [(sample[fold != k], sample[fold == k]) for k in range(self.cv)]
        else:
            folds = [
                (np.intersect1d(train, sample), np.intersect1d(held, sample))
                for train, held in check_cv(self.cv).split(X, y)
            ]
        if folds := [(train, held) for train, held in folds if len(train) and len(held)]:
            return folds
        raise ValueError(
            "No fold has both rows to train on and rows to hold out. Give more distinct rows, "
            "or change cv or search_rows."
        )

    def _get_support_mask(self) -> NDArray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags, model = super().__sklearn_tags__(), self._model()
        first_step = model[0] if isinstance(model, Pipeline) else model
        tags.target_tags.required = True
        tags.input_tags.allow_nan = get_tags(first_step).input_tags.allow_nan
        return tags


def _decode(position: NDArray, size: int | None, tie_order: NDArray) -> NDArray:
    """The mask of the `size` highest coordinates, or else of those above ½. It is never empty."""
    size = size or max(int(np.count_nonzero(position > 0.5)), 1)
    mask = np.zeros(len(position), dtype=bool)
    mask[np.lexsort((tie_order, -position))[:size]] = True
    return mask


def _seeded(model: BaseEstimator, seed: int) -> BaseEstimator:
    """A copy in which every unset `random_state` is `seed`, so that a subset has one score."""
    unset = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(model).set_params(**dict.fromkeys(unset, seed))


def _subset_scorer(
    model: BaseEstimator, scoring: str | Callable | None, X: Table, y: NDArray, folds: Folds
) -> Callable[[NDArray], float]:
    """Return a function from a mask of features to the model's mean score on the folds."""
    scorer = check_scoring(model, scoring)

    def score(mask: NDArray) -> float:
        scores = []
        for train, held in folds:
            fitted = clone(model).fit(_cut(X, train, mask), y[train])
            scores.append(scorer(fitted, _cut(X, held, mask), y[held]))
        return float(np.mean(scores))

    return score


def _cut(X: Table, rows: NDArray, mask: NDArray) -> Table:
    return X.iloc[rows, mask] if isinstance(X, pd.DataFrame) else X[np.ix_(rows, mask)]
