"""ReliefF (eq. 9-10): a feature matters if it differs more towards other classes than one's own."""

from typing import Self

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core.blocks import map_blocks, row_blocks
from ids_core.checks import check_count
from ids_core.elm.base import check_classes

TILE = 512


class ReliefF(SelectorMixin, BaseEstimator):
    """Rank features by ReliefF and keep the best.

    Parameters
    ----------
    n_neighbors : k, the neighbours taken from each class. A smaller class gives all that it has.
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
        """Weigh every feature."""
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
        columns = np.ascontiguousarray(rows.T, dtype=np.float32)  # only to find neighbours
        k = min(self.n_neighbors, len(rows))
        updates = map_blocks(
            lambda block: _updates(rows, columns, labels, priors, sample[block], k),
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
    """Continuous features on [0, 1], discrete ones as integers: eq. 10 is then min(|a − b|, 1)."""
    span = np.ptp(X, axis=0)
    scaled = (X - X.min(axis=0)) / np.where(span > 0, span, 1)
    for feature in np.flatnonzero(discrete):
        scaled[:, feature] = np.unique(X[:, feature], return_inverse=True)[1]
    return scaled


@njit(nogil=True, cache=True)
def _nearest(columns: NDArray, labels: NDArray, n_classes: int, sample: NDArray, k: int) -> NDArray:
    """[sampled row, class] → its k nearest other rows of that class, padded with −1."""
    n_features, n_rows = columns.shape
    neighbors = np.full((len(sample), n_classes, k), -1)
    gaps = np.full((len(sample), n_classes, k), np.inf, dtype=np.float32)
    distance, one = np.empty(TILE, dtype=np.float32), np.float32(1)
    for low in range(0, n_rows, TILE):  # a tile of candidates stays in the processor's cache
        size, their_labels = min(TILE, n_rows - low), labels[low:]
        for s, i in enumerate(sample):
            distance[:] = 0
            for feature in range(n_features):
                value, others = columns[feature, i], columns[feature, low : low + size]
                for j in range(size):
                    diff = abs(value - others[j])
                    distance[j] += diff if diff < one else one
            for j in range(size):
                label, place = their_labels[j], k - 1
                if distance[j] < gaps[s, label, place] and low + j != i:
                    while place > 0 and distance[j] < gaps[s, label, place - 1]:
                        gaps[s, label, place] = gaps[s, label, place - 1]
                        neighbors[s, label, place] = neighbors[s, label, place - 1]
                        place -= 1
                    gaps[s, label, place], neighbors[s, label, place] = distance[j], low + j
    return neighbors


@njit(nogil=True, cache=True)
def _updates(
    rows: NDArray, columns: NDArray, labels: NDArray, priors: NDArray, sample: NDArray, k: int
) -> NDArray:
    """Eq. 9 summed over the sample: less for differing from hits, more for misses."""
    neighbors = _nearest(columns, labels, len(priors), sample, k)
    total = np.zeros(rows.shape[1])
    for s, i in enumerate(sample):
        for label in range(len(priors)):
            factor = -1.0 if label == labels[i] else priors[label] / (1 - priors[labels[i]])
            found = neighbors[s, label][neighbors[s, label] >= 0]
            for j in found:
                share = factor / len(found)
                for feature in range(len(total)):
                    total[feature] += share * min(abs(rows[i, feature] - rows[j, feature]), 1.0)
    return total
