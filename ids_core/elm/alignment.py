"""Kernel alignment (eq. 25-27) at the cost of one pass over the pairs, for any number of kernels.

A Gaussian or Laplace kernel sees a pair of rows only through their distance, and the ideal kernel
only through whether they share a class. So one histogram of distances for same-class pairs, and
one for the rest, hold all that any candidate needs.
"""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_X_y
from sklearn.utils.multiclass import check_classification_targets

from ids_core._utils.blocks import map_blocks
from ids_core._utils.rows import check_row_weights, distinct_rows
from ids_core.elm.kernel import DISTANCES, check_mixture, mix_in_place

# A distance's bin is its float32 without the last 13 bits, so a bin is at most 0.1% wide.
# With each bin at its mean, the error is of second order: under 1e-7.
DROPPED_BITS = 13
N_BINS = 2 ** (31 - DROPPED_BITS)
TILE = 512


class KernelAlignment:
    """The alignment of kernel mixtures with the ideal kernel of `X` (n_rows, n_features) and `y`.

    The ideal kernel is +1 for two rows of one class and −1 otherwise. Constructing this object
    makes the pass; calling it takes well under a millisecond, however many rows there are.
    `kernel` is "gaussian" or "laplace". A row counts as `sample_weight` copies of itself.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        kernel: str = "gaussian",
        sample_weight: ArrayLike | None = None,
    ) -> None:
        if kernel not in list(DISTANCES):
            raise ValueError(f"Alignment needs a kernel from {list(DISTANCES)}, not {kernel!r}.")
        rows, labels = check_X_y(X, y, dtype=float)
        check_classification_targets(labels)
        labels = np.unique(labels, return_inverse=True)[1]
        first, group = distinct_rows(np.column_stack([labels, rows]))
        columns, labels = np.ascontiguousarray(rows[first].T), labels[first]
        repeats = np.bincount(group, check_row_weights(sample_weight, len(rows))).astype(float)

        n_parts = int(np.clip(len(first) // 2048, 1, 64))
        histogram, squared = np.zeros((2, N_BINS, 2)), kernel == "gaussian"
        for part in map_blocks(
            lambda start: _histogram(columns, labels, repeats, squared, start, n_parts),
            range(n_parts),
        ):
            histogram += part
        histogram[1, 0, 0] += repeats @ repeats  # each row with itself and its copies

        same_class, bins = np.nonzero(histogram[..., 0])
        self._pairs, total_distance = histogram[same_class, bins].T.copy()
        self._distances = total_distance / self._pairs
        self._signed_pairs = np.where(same_class, self._pairs, -self._pairs)
        self._n_rows = repeats.sum()

    def __call__(self, weights: ArrayLike, widths: ArrayLike) -> float:
        """⟨K, ideal⟩ / (‖K‖ ‖ideal‖), from −1 to 1. All-zero weights get −1, the worst."""
        weights, widths = check_mixture(weights, widths)
        if not weights.any():
            return -1.0
        kernel = self._distances.copy()
        mix_in_place(kernel[None], weights / weights.max(), widths)
        agreement = np.einsum("b,b", self._signed_pairs, kernel)
        norm = np.sqrt(np.einsum("b,b,b", self._pairs, kernel, kernel))
        return float(agreement / (norm * self._n_rows))


@njit(nogil=True, cache=True)
def _histogram(
    columns: NDArray, labels: NDArray, repeats: NDArray, squared: bool, start: int, step: int
) -> NDArray:
    """[same class, bin] → (pairs, summed distance), for rows start::step with earlier ones."""
    n_features, n_rows = columns.shape
    histogram = np.zeros((2, N_BINS, 2))
    distance, rounded = np.empty(TILE), np.empty(TILE, dtype=np.float32)
    bits = rounded.view(np.uint32)
    for low in range(0, n_rows, TILE):  # a tile of partners stays in the processor's cache
        for i in range(low + 1 + (start - low - 1) % step, n_rows, step):
            size = min(TILE, i - low)
            distance[:] = 0.0
            for feature in range(n_features):
                value, partners = columns[feature, i], columns[feature, low : low + size]
                for j in range(size):
                    # Direct differences: the dot-product form loses small distances.
                    gap = value - partners[j]
                    distance[j] += gap * gap if squared else abs(gap)
            for j in range(size):
                rounded[j] = distance[j]
            label, both_orders = labels[i], 2 * repeats[i]
            their_labels, their_repeats = labels[low:], repeats[low:]
            for j in range(size):
                same, bin_ = np.uint32(their_labels[j] == label), np.uint32(bits[j] >> DROPPED_BITS)
                pairs = both_orders * their_repeats[j]
                histogram[same, bin_, 0] += pairs
                histogram[same, bin_, 1] += pairs * distance[j]
    return histogram
