"""Finding repeated rows: intrusion data is full of them, and each need be computed only once."""

import numpy as np
from numpy.typing import NDArray


def distinct_rows(X: NDArray) -> tuple[NDArray, NDArray]:
    """Return (first, group): where each distinct row first stands, and each row's number in that.

    So `X[first][group]` equals `X`.
    """
    rows = np.ascontiguousarray(X + 0.0)  # adding zero turns -0.0 into 0.0
    as_bytes = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, group = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, group
