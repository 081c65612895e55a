"""Row weights, and repeated rows. Flows have many repeats, which one computation can serve."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ids_core._utils.blocks import row_blocks


def distinct_rows(X: NDArray) -> tuple[NDArray, NDArray]:
    """Return `(first, group)`, such that `X[first][group]` equals `X`.

    `first` holds the position of each distinct row's first copy. `group` says, for each row of `X`,
    which distinct row it is a copy of.
    """
    rows = np.ascontiguousarray(X + 0.0)  # adding zero turns -0.0 into 0.0
    as_bytes = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    # This is np.unique, without its three further copies of the rows.
    order, is_first = as_bytes.argsort(kind="stable"), np.ones(len(rows), dtype=bool)
    for block in row_blocks(len(rows) - 1, 2048):
        is_first[1:][block] = as_bytes[order[1:][block]] != as_bytes[order[block]]
    group = np.empty(len(rows), np.intp)
    group[order] = is_first.cumsum() - 1
    return order[is_first], group


def first_distinct(X: NDArray, n_wanted: int, order: NDArray | None = None) -> NDArray:
    """Return up to `n_wanted` distinct rows, the first in `X[order]`, without copying all of X."""
    found = X[:0]
    for rows in row_blocks(len(X if order is None else order), max(n_wanted, 2048)):
        found = np.concatenate([found, X[rows if order is None else order[rows]]])
        found = found[np.sort(distinct_rows(found)[0])]
        if len(found) >= n_wanted:
            break
    return found[:n_wanted]


def check_row_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray | None:
    """Return one finite, non-negative weight for each row, or None if rows are unweighted."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row: at least one must be above zero.")
    return weights
