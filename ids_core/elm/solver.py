"""Ridge regression, which is the whole of an ELM's training. A classifier's targets are ±1."""

from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve, solve

from ids_core._utils.blocks import blas, map_blocks, row_blocks
from ids_core._utils.checks import check_positive
from ids_core._utils.rows import distinct_rows

BLOCK_ROWS = 2048
MERGE_FROM = 200_000  # rows; with fewer, searching for repeats costs more time than it saves
# A smaller system is solved on one thread. BLAS's threads keep spinning after it, which slows the
# next fit of a search by more than they gain.
THREADS_FROM = 2500
# The transfer ELM's penalties are here so that an aggregator can load them without an estimator.
# Chosen on hold-outs of KDDTrain+; docs/fltrelm.md has the reasons. The paper keeps C1 in [0, 1].
DEFAULT_C1, DEFAULT_C2 = 10.0, 8.0


def check_penalties(C1: float, C2: float) -> None:
    if not isinstance(C1, Real) or not 0 <= C1 < float("inf"):
        raise ValueError(f"C1 must be a finite number, 0 or more, not {C1!r}.")
    check_positive("C2", C2)


def signed_targets(labels: NDArray, n_classes: int) -> NDArray:
    """The (n_rows, n_classes) matrix T: +1 in the column of each row's class number, else −1."""
    return np.where(labels[:, None] == np.arange(n_classes), 1.0, -1.0)


def target_matrix(y: NDArray, n_outputs: int) -> NDArray:
    """T as a new array, from class numbers (n_rows,) or a regression's (n_rows, n_outputs)."""
    return signed_targets(y, n_outputs) if y.ndim == 1 else y.astype(float)


def normal_equations(
    hidden: Callable[[NDArray], NDArray],
    X: NDArray,
    y: NDArray,
    n_outputs: int,
    sample_weight: NDArray | None = None,
) -> tuple[NDArray, NDArray]:
    """Return (HᵀH, HᵀT) for H = hidden(X), without ever holding all of H.

    `y` is as in `target_matrix`. `hidden` must return a new array, which may be overwritten.
    """

    def of_block(rows: slice) -> tuple[NDArray, NDArray]:
        block, values = X[rows], y[rows]
        weights = None if sample_weight is None else sample_weight[rows]
        if len(X) >= MERGE_FROM and _has_many_repeats(block):
            block, values, weights = merge_repeats(block, values, weights)
        H, T = hidden(block), target_matrix(values, n_outputs)
        if weights is not None:
            root = np.sqrt(weights[:, None])
            H *= root
            T *= root
        return H.T @ H, H.T @ T

    return add_blocks(of_block, row_blocks(len(X), BLOCK_ROWS))


def add_blocks(
    sums: Callable[[slice], tuple[NDArray, NDArray]], blocks: list[slice]
) -> tuple[NDArray, NDArray]:
    """Add up each block's HᵀH and HᵀT, which are computed on threads."""
    terms = map_blocks(sums, blocks)
    gram, moments = next(terms)
    for more_gram, more_moments in terms:
        gram += more_gram
        moments += more_moments
    return gram, moments


def merge_repeats(
    X: NDArray, labels: NDArray, weights: NDArray | None
) -> tuple[NDArray, NDArray, NDArray]:
    """Each distinct labelled row once, with the summed weight of its copies, in a fixed order."""
    first, group = distinct_rows(np.column_stack([labels, X]))
    totals = np.bincount(group, weights).astype(float)
    return X[first[totals > 0]], labels[first[totals > 0]], totals[totals > 0]


def _has_many_repeats(X: NDArray) -> bool:
    """A quick test: rows with different sums cannot be copies."""
    return len(np.unique(X.sum(axis=1))) <= 0.9 * len(X)


def solve_in_place(
    matrix: NDArray, ridge: float | NDArray, targets: NDArray, *, definite: bool = True
) -> NDArray:
    """Solve (matrix + diag(ridge)) β = targets, reading the lower triangle and destroying it.

    Cholesky's method is the quickest, but needs a matrix that is known to be positive `definite`.
    """
    matrix[np.diag_indices_from(matrix)] += ridge
    try:
        # The transpose of a C-ordered array is in LAPACK's order, so nothing is copied.
        if definite:
            with blas().limit(limits=1 if len(matrix) < THREADS_FROM else None):
                factor = cho_factor(matrix.T, lower=False, overwrite_a=True, check_finite=False)
                solution = cho_solve(factor, targets, check_finite=False)
        else:
            solution = solve(matrix.T, targets, overwrite_a=True, assume_a="sym")
        if np.isfinite(solution).all():
            return solution
    except LinAlgError:
        pass
    raise ValueError(
        "The ridge system is singular to machine precision. Lower C, or scale the features."
    )


def solve_ridge(gram: NDArray, moments: NDArray, C: float) -> NDArray:
    """β = (I/C + HᵀH)⁻¹ HᵀT (eq. 6), from `gram` = HᵀH and `moments` = HᵀT.

    The ridge never falls below the rounding error of `gram`, where it would do nothing.
    """
    ridge = max(1 / C, np.finfo(float).eps * np.trace(gram))
    return solve_in_place(np.array(gram, dtype=float, order="C"), ridge, moments)
