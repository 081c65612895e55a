"""ReliefF (eq. 9-10), which favours features that differ between classes but not within them."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.checks import check_count
from ids_core.elm.base import check_classes

TILE = 128


class ReliefF(SelectorMixin, BaseEstimator):
    """Rank features by ReliefF and keep the best.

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
