"""Finding repeated rows: intrusion data is full of them, and each need be computed only once."""

import numpy as np
from numpy.typing import NDArray

from ids_core._utils.blocks import row_blocks


def distinct_rows(X: NDArray) -> tuple[NDArray, NDArray]:
    """Return (first, group): where each distinct row first stands, and each row's number in that.

    So `X[first][group]` equals `X`.
    """
    rows = np.ascontiguousarray(X + 0.0)  # adding zero turns -0.0 into 0.0
    as_bytes = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, group = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, group


def first_distinct(X: NDArray, n_wanted: int, order: NDArray | None = None) -> NDArray:
    """The first `n_wanted` distinct rows of `X[order]`, or all there are, without copying X."""
    found = X[:0]
    for rows in row_blocks(len(X if order is None else order), max(n_wanted, 2048)):
        found = np.concatenate([found, X[rows if order is None else order[rows]]])
        found = found[np.sort(distinct_rows(found)[0])]
        if len(found) >= n_wanted:
            break
    return found[:n_wanted]
