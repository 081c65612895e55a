"""The paper's kernel (eq. 24): Σ weights[s] · exp(−‖u − v‖² / widths[s])."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray


@njit(inline="always", fastmath={"contract"})
def fast_exp(x: float) -> float:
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
    """Replace each squared distance of a (n_rows, n_columns) array by the kernel's value."""
    total = np.empty(distances.shape[1])
    for i in range(len(distances)):
        row = distances[i]  # indexed, not iterated, so that the compiler knows it is contiguous
        total[:] = 0.0
        for s in range(len(weights)):
            if weights[s] > 0:
                weight, rate = weights[s], -1.0 / widths[s]
                for j in range(len(row)):
                    total[j] += weight * fast_exp(rate * abs(row[j]))  # rounding can pass 0
        for j in range(len(row)):
            row[j] = total[j]


def gaussian_mixture(U: NDArray, V: NDArray, weights: NDArray, widths: NDArray) -> NDArray:
    """The (len(U), len(V)) kernel matrix."""
    # One matrix product gives ‖u‖² − 2u·v + ‖v‖². Centring limits what it loses to rounding.
    centre = V.mean(axis=0, dtype=float)
    U, V = U - centre, V - centre
    left = np.column_stack([-2 * U, np.einsum("ij,ij->i", U, U), np.ones(len(U))])
    right = np.column_stack([V, np.ones(len(V)), np.einsum("ij,ij->i", V, V)])
    kernel = left @ right.T
    mix_in_place(kernel, weights, widths)
    return kernel


def check_mixture(weights: ArrayLike | None, widths: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return one weight and one width a Gaussian. Without weights, they are equal and sum to 1."""
    widths = np.array(widths, dtype=float, ndmin=1)
    if widths.ndim != 1 or not len(widths) or not (np.isfinite(widths) & (widths > 0)).all():
        raise ValueError(f"widths must be one or more finite numbers above 0, not {widths}.")
    if weights is None:
        return np.full(len(widths), 1 / len(widths)), widths
    weights = np.array(weights, dtype=float, ndmin=1)
    if weights.shape != widths.shape:
        raise ValueError(
            f"There are {weights.size} weights for {len(widths)} widths: give one each."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"weights must be finite and not negative, not {weights}.")
    return weights, widths
