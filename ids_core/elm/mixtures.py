"""Mixtures of kernels of a distance d: Σ weights[s] · exp(−d(u, v) / widths[s]).

The paper's Gaussians (eq. 24) have d = ‖u − v‖². Laplace kernels have d = ‖u − v‖₁.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from ids_core.elm.exponentials import mix_in_place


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


def laplace_mixture(U: NDArray, V: NDArray, weights: NDArray, widths: NDArray) -> NDArray:
    """The (len(U), len(V)) kernel matrix."""
    kernel = cdist(U, V, "cityblock")
    mix_in_place(kernel, weights, widths)
    return kernel


MIXTURES = {"gaussian": gaussian_mixture, "laplace": laplace_mixture}


def check_mixture(weights: ArrayLike | None, widths: ArrayLike) -> tuple[NDArray, NDArray]:
    """Return one weight and one width a kernel. Without weights, they are equal and sum to 1."""
    widths = np.array(widths, dtype=float, ndmin=1)
    if widths.ndim != 1 or not len(widths) or not (np.isfinite(widths) & (widths > 0)).all():
        raise ValueError(f"widths must be one or more finite numbers above 0, not {widths}.")
    if weights is None:
        return np.full(len(widths), 1 / len(widths)), widths
    weights = np.array(weights, dtype=float, ndmin=1)
    if weights.shape != widths.shape:
        raise ValueError(
            f"There are {weights.size} weights for {len(widths)} widths: give one for each."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"weights must be finite and not negative, not {weights}.")
    return weights, widths
