"""XW + b, skipping zeros: nine in ten values of one-hot encoded flows are zero."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

SPARSE_UNDER = 0.25  # the share of non-zeros past which BLAS is as quick


def project(X: NDArray, weights: NDArray, biases: NDArray) -> NDArray:
    """X @ weights + biases, as a new (n_rows, n_hidden) array."""
    matches = weights.shape == (X.shape[1], len(biases))  # the compiled loop checks no bounds
    if matches and np.count_nonzero(X) < SPARSE_UNDER * X.size:
        Z = np.empty((len(X), len(biases)))
        _add_used_weights(np.ascontiguousarray(X, dtype=float), weights, biases, Z)
    else:
        Z = X @ weights
        Z += biases
    return Z


@njit(nogil=True, cache=True, fastmath={"contract"})
def _add_used_weights(X: NDArray, weights: NDArray, biases: NDArray, Z: NDArray) -> None:
    used, values = np.zeros(X.shape[1] + 4, np.int64), np.zeros(X.shape[1] + 4)
    for i in range(len(X)):
        n_used, z = 0, Z[i]
        for feature in range(X.shape[1]):
            used[n_used], values[n_used] = feature, X[i, feature]
            n_used += X[i, feature] != 0
        for spare in range(n_used, n_used + 4):
            values[spare] = 0.0
        for j in range(len(z)):
            z[j] = biases[j]
        for k in range(0, n_used, 4):  # four at a time, so that z is rewritten less often
            a, b, c, d = values[k], values[k + 1], values[k + 2], values[k + 3]
            u, v = weights[used[k]], weights[used[k + 1]]
            w, x = weights[used[k + 2]], weights[used[k + 3]]
            for j in range(len(z)):
                z[j] = z[j] + a * u[j] + b * v[j] + c * w[j] + d * x[j]
