"""Selects features: by a metaheuristic that cross-validates each subset, or by ReliefF."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numba import njit
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Tags, _safe_indexing, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.checks import check_count
from ids_core.data.splits import assign_folds, row_groups, stratified_sample
from ids_core.elm.base import check_classes
from ids_core.metaheuristics import Optimizer
from ids_core.metaheuristics.loop import maximize

RARE_CLASS_ROWS = 20  # the search's sample keeps this many rows of each class that has them
TILE = 128  # ReliefF seeks neighbours among this many rows at a time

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
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)

        table = X if is_table else rows
        sample, folds = self._folds(table, targets, seed)
        table, targets = _safe_indexing(table, sample), targets[sample]
        model = clone(self._model())  # It is seeded, so that a subset has one score.
        unset = [name for name, value in model.get_params().items() if value is None]
        model.set_params(**{name: seed for name in unset if name.split("__")[-1] == "random_state"})
        settings = {"cv": folds, "scoring": self.scoring, "error_score": "raise"}
        # Clipping to the box makes ties common, and they must not favour the first columns.
        tie_order = np.random.default_rng(seed).permutation(self.n_features_in_)
        scores: dict[bytes, float] = {}

        def fitness(position: NDArray) -> float:
            mask = _decode(position, self.n_features_to_select, tie_order)
            if (key := mask.tobytes()) not in scores:
                columns = _safe_indexing(table, mask, axis=1)
                scores[key] = float(cross_val_score(model, columns, targets, **settings).mean())
            return scores[key] - self.penalty * mask.mean()

        bounds = [(0, 1)] * self.n_features_in_
        budget = {"population": self.population, "iterations": self.iterations}
        found = maximize(fitness, bounds, method=self.method, random_state=seed, **budget)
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
        if not (hasattr(self._model(), "fit") and hasattr(self._model(), "get_params")):
            raise ValueError(f"estimator must be a scikit-learn model, not {self.estimator!r}.")

    def _model(self) -> BaseEstimator:
        return DecisionTreeClassifier() if self.estimator is None else self.estimator

    def _folds(self, X: Table, y: NDArray, seed: int) -> tuple[NDArray, Folds]:
        """Draw the search's sample, and split it in the same way for every subset."""
        strata: NDArray = np.zeros(len(y))
        if is_classifier(self._model()):
            strata = np.searchsorted(check_classes(y), y)
        n_rows = self.search_rows or len(y)
        sample = stratified_sample(strata, n_rows, seed, at_least=RARE_CLASS_ROWS)
        if isinstance(self.cv, Integral):
            groups = row_groups(pd.DataFrame(X).iloc[sample])
            fold = assign_folds(groups, strata[sample], int(self.cv), np.random.RandomState(seed))
            masks = [(fold != k, fold == k) for k in range(self.cv)]
        else:
            splits = check_cv(self.cv).split(X, y)
            masks = [(np.isin(sample, train), np.isin(sample, held)) for train, held in splits]
        if folds := [(a.nonzero()[0], b.nonzero()[0]) for a, b in masks if a.any() and b.any()]:
            return sample, folds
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


class ReliefF(SelectorMixin, BaseEstimator):
    """Keep the features that differ most between classes and least within them (eq. 9-10).

    Parameters
    ----------
    n_neighbors : k, the neighbours taken from each class. A smaller class gives all its rows.
        Of equally near rows, the earlier is taken.
    n_features_to_select : how many `transform` keeps, or all if there are fewer.
    n_samples : z, the rows drawn (without replacement) to be compared with the rest; None is all.
    discrete : the features whose values are only equal or unequal, as a mask, positions or
        column names; True for all. The others differ by their distance over the feature's range.
    random_state : seeds the draw of rows.

    Attributes
    ----------
    feature_importances_ : (n_features,), from −1 to 1.
    """

    def __init__(
        self,
        n_neighbors: int = 10,
        n_features_to_select: int = 15,
        n_samples: int | None = None,
        discrete: ArrayLike | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_features_to_select = n_features_to_select
        self.n_samples = n_samples
        self.discrete = discrete
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Compute the importance of every feature."""
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_features_to_select", self.n_features_to_select)
        rows, labels = validate_data(self, X, y, dtype=float)
        labels = np.searchsorted(check_classes(labels), labels)
        priors = np.bincount(labels) / len(labels)

        sample = np.arange(len(rows))
        if self.n_samples is not None:
            check_count("n_samples", self.n_samples)
            sample = check_random_state(self.random_state).permutation(sample)[: self.n_samples]

        rows = np.ascontiguousarray(_on_one_scale(rows, self._discrete_mask()))
        tiles = _tile(rows, labels)  # The tiles serve only to find neighbours.
        k = min(self.n_neighbors, len(rows))
        updates = map_blocks(
            lambda block: _updates(rows, tiles, labels, priors, sample[block], k),
            row_blocks(len(sample), 128),
        )
        self.feature_importances_ = sum(updates, np.zeros(rows.shape[1])) / len(sample)
        return self

    def _discrete_mask(self) -> NDArray:
        mask = np.zeros(self.n_features_in_, dtype=bool)
        chosen = np.asarray(False if self.discrete is None else self.discrete)
        try:
            if chosen.dtype.kind in "OU":
                names = list(getattr(self, "feature_names_in_", ()))
                chosen = np.array([names.index(name) for name in chosen.ravel()])
            if chosen.size:
                mask[chosen] = True
        except (IndexError, ValueError):
            raise ValueError(
                f"discrete must be a mask, positions or column names of the {len(mask)} "
                f"features, not {self.discrete!r}."
            ) from None
        return mask

    def _get_support_mask(self) -> NDArray:
        check_is_fitted(self)
        best = np.argsort(-self.feature_importances_, kind="stable")[: self.n_features_to_select]
        return np.isin(np.arange(self.n_features_in_), best)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _on_one_scale(X: NDArray, discrete: NDArray) -> NDArray:
    """Map continuous features to [0, 1] and others to integers, so eq. 10 is min(|a − b|, 1)."""
    span = np.ptp(X, axis=0)
    scaled = (X - X.min(axis=0)) / np.where(span > 0, span, 1)
    for feature in np.flatnonzero(discrete):
        scaled[:, feature] = np.unique(X[:, feature], return_inverse=True)[1]
    return scaled


class Tiles(NamedTuple):
    """Groups of rows that lie close together and share a class, stored in single precision."""

    members: NDArray  # (n_tiles, TILE) row numbers, padded with −1
    values: NDArray  # (n_tiles, n_features, TILE)
    labels: NDArray  # (n_tiles,)
    low: NDArray  # (n_features, n_tiles): with `high`, the bounding box of each tile
    high: NDArray


def _tile(rows: NDArray, labels: NDArray) -> Tiles:
    """Halve each class along its most varied feature, until every group fits in a tile."""
    rows, groups = rows.astype(np.float32), []
    pending = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    while pending:
        group = pending.pop()
        if len(group) <= TILE:
            groups.append(np.pad(group, (0, TILE - len(group)), constant_values=-1))
            continue
        some = rows[group[:: len(group) // TILE]]
        feature = np.minimum(np.abs(some - some[::-1]), 1).sum(axis=0).argmax()
        cut = TILE * -(-len(group) // (2 * TILE))
        pending += np.split(group[np.argsort(rows[group, feature], kind="stable")], [cut])
    members = np.array(groups)
    values = rows[np.where(members < 0, members[:, :1], members)].transpose(0, 2, 1).copy()
    low, high = values.min(axis=2).T.copy(), values.max(axis=2).T.copy()
    return Tiles(members, values, labels[members[:, 0]], low, high)


@njit(nogil=True, cache=True)
def _nearest(row: NDArray, itself: int, tiles: Tiles, n_classes: int, k: int) -> NDArray:
    """Return the row's k nearest neighbours in each class, as (n_classes, k) padded with −1.

    No row is nearer than its tile's bounding box, so most tiles can be skipped.
    """
    neighbors = np.full((n_classes, k), -1)
    nearest_distances = np.full((n_classes, k), np.inf, dtype=np.float32)
    distance, bound = np.empty(TILE, np.float32), np.zeros(len(tiles.labels), np.float32)
    zero, one = np.float32(0), np.float32(1)
    for feature in range(len(row)):
        value, low, high = row[feature], tiles.low[feature], tiles.high[feature]
        for t in range(len(bound)):
            below, above = low[t] - value, value - high[t]
            diff = below if below > above else above
            diff = diff if diff > zero else zero
            bound[t] += diff if diff < one else one
    for t in np.argsort(bound):
        near, best = neighbors[tiles.labels[t]], nearest_distances[tiles.labels[t]]
        if bound[t] > best[k - 1]:
            continue
        values, members = tiles.values[t], tiles.members[t]
        distance[:] = 0
        for feature in range(len(row)):
            value = row[feature]
            for j in range(values.shape[1]):
                diff = abs(value - values[feature, j])
                distance[j] += diff if diff < one else one
        for j in range(TILE):
            candidate, other, place = distance[j], members[j], k
            if candidate <= best[k - 1] and other >= 0 and other != itself:
                while place > 0 and (candidate, other) < (best[place - 1], near[place - 1]):
                    place -= 1
                    if place + 1 < k:
                        best[place + 1], near[place + 1] = best[place], near[place]
                if place < k:
                    best[place], near[place] = candidate, other
    return neighbors


@njit(nogil=True, cache=True)
def _updates(
    rows: NDArray, tiles: Tiles, labels: NDArray, priors: NDArray, sample: NDArray, k: int
) -> NDArray:
    """Sum eq. 9 over the sample. A difference within a class lowers a weight; others raise it."""
    total = np.zeros(rows.shape[1])
    for i in sample:
        neighbors = _nearest(rows[i].astype(np.float32), i, tiles, len(priors), k)
        for label in range(len(priors)):
            factor = -1.0 if label == labels[i] else priors[label] / (1 - priors[labels[i]])
            found = neighbors[label][neighbors[label] >= 0]
            for j in found:
                share = factor / len(found)
                for feature in range(len(total)):
                    total[feature] += share * min(abs(rows[i, feature] - rows[j, feature]), 1.0)
    return total
