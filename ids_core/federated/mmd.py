"""Maximum mean discrepancy (MMD) between two domains, and row selection by MMD.

The kernel is exp(−‖u − v‖² / width), as everywhere in this package. Rows should be encoded first,
so that no feature dominates the distance.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import check_pairwise_arrays, rbf_kernel

from ids_core._utils.blocks import row_blocks

Matrix = NDArray[np.float64]

BLOCK_ENTRIES = 2**22  # 32 MB of kernel at a time
ROWS_FOR_WIDTH = 500


def squared_mmd(source: ArrayLike, target: ArrayLike, *, width: float | None = None) -> float:
    """Return the squared distance between two samples' mean embeddings, from 0 to 2.

    This is the biased estimate, which is never negative. Two samples of n rows from one
    distribution give up to 2/n. `width=None` takes the median squared distance within `target`,
    so that several sources are measured against it on one scale.
    """
    S, T, width = _checked(source, target, width)
    within = _mean_kernel(S, S, width).mean() + _mean_kernel(T, T, width).mean()
    return max(0.0, float(within - 2 * _mean_kernel(S, T, width).mean()))


def select_by_mmd(
    source: ArrayLike, target: ArrayLike, n_rows: int, *, width: float | None = None
) -> NDArray[np.intp]:
    """Return the positions of the `n_rows` source rows that together most resemble `target`.

    Each step takes the row that leaves the smallest MMD, so the first k positions are the
    selection of k rows. It needs no labels, and a party runs it locally, so it discloses nothing.
    """
    S, T, width = _checked(source, target, width)
    if not 1 <= n_rows <= len(S):
        raise ValueError(f"n_rows must be between 1 and the source's {len(S)} rows, not {n_rows}.")
    attraction = _mean_kernel(S, T, width)
    repulsion = np.zeros(len(S))  # each row's kernel summed over the chosen rows
    norms = np.einsum("ij,ij->i", S, S)
    chosen = np.empty(n_rows, dtype=np.intp)
    for step in range(n_rows):
        # Rounding makes ties between repeated rows exact, so that the first of them is chosen.
        row = chosen[step] = np.argmax((attraction - repulsion / (step + 1)).round(12))
        repulsion += np.exp((2 * (S @ S[row]) - norms - norms[row]) / width)
        attraction[row] = -np.inf
    return chosen


def _mean_kernel(rows: Matrix, others: Matrix, width: float) -> NDArray[np.float64]:
    """Return each row's mean kernel value with `others`."""
    blocks = row_blocks(len(rows), max(1, BLOCK_ENTRIES // len(others)))
    return np.concatenate([rbf_kernel(rows[b], others, 1 / width).mean(axis=1) for b in blocks])


def _checked(
    source: ArrayLike, target: ArrayLike, width: float | None
) -> tuple[Matrix, Matrix, float]:
    S, T = check_pairwise_arrays(source, target, dtype=np.float64, accept_sparse=False)
    if width is None:
        distances = pdist(T[:: -(-len(T) // ROWS_FOR_WIDTH)], "sqeuclidean")
        width = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    if not 0 < width < np.inf:
        raise ValueError(f"width must be a positive number, or None for the median, not {width}.")
    return S, T, width
