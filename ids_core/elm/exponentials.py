"""Compiled loops over exp, which NumPy does not vectorise in double precision on most processors.

They share a file because numba's cache notices a change only in a function's own file.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(inline="always", fastmath={"contract"})
def _exp(x: float) -> float:
    """exp(x) for x up to 40, to 12 digits, as plain arithmetic that the compiler can vectorise.

    It is a Taylor series of exp(x / 256), squared eight times. Results stop falling at exp(−80),
    which keeps slow subnormal numbers out of the factorisation that follows.
    """
    r = (x if x > -80.0 else -80.0) * (1 / 256)
    r2 = r * r
    r4 = r2 * r2
    # Grouped so that the processor can work on the three parts at once.
    low = (1 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    series = low + r4 * (middle + r4 * high)
    for _ in range(8):
        series *= series
    return series


@njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
def mix_in_place(distances: NDArray, weights: NDArray, widths: NDArray) -> None:
    """Replace each distance of a (n_rows, n_columns) array by the kernel's value."""
    total = np.empty(distances.shape[1])
    for i in range(len(distances)):
        row = distances[i]  # indexed, not iterated, so that the compiler knows it is contiguous
        total[:] = 0.0
        for s in range(len(weights)):
            if weights[s] > 0:
                weight, rate = weights[s], -1.0 / widths[s]
                for j in range(len(row)):
                    total[j] += weight * _exp(rate * abs(row[j]))  # rounding can pass 0
        for j in range(len(row)):
            row[j] = total[j]


@njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
def sigmoid_in_place(Z: NDArray) -> NDArray:
    """Replace each z of a two-dimensional array by 1 / (1 + exp(−z))."""
    for i in range(Z.shape[0]):
        for j in range(Z.shape[1]):
            Z[i, j] = 1.0 / (1.0 + _exp(-Z[i, j] if Z[i, j] > -40.0 else 40.0))
    return Z
