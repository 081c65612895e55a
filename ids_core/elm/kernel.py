"""The kernel ELM (eq. 7-8): kernel ridge regression, with alpha = 1/C.

Its kernel is a mixture Σ weights[s] · exp(−d(u, v) / widths[s]). The paper's Gaussians (eq. 24)
have d = ‖u − v‖². Laplace kernels have d = ‖u − v‖₁.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import psutil
from numba import njit
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist
from sklearn.utils import Tags, check_random_state

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.checks import check_count, check_positive
from ids_core._utils.rows import distinct_rows, first_distinct
from ids_core.elm.base import ClassWeight, ScoreClassifier, ScoreModel, ScoreRegressor
from ids_core.elm.solver import normal_equations, solve_in_place, solve_ridge, target_matrix

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
DRAWS = 1_000_000  # the most rows searched for centres, so that memory does not grow with them
N_DIRECTIONS, SHRINK = 32, 0.01  # of the preconditioner: how many directions, and by what factor

Kernel = str | Callable[[NDArray, NDArray], ArrayLike]


def squared_distances(U: NDArray, V: NDArray) -> NDArray:
    """‖u‖² − 2u·v + ‖v‖² from one matrix product. Centring limits what it loses to rounding."""
    centre = V.mean(axis=0, dtype=float)
    U, V = U - centre, V - centre
    left = np.column_stack([-2 * U, np.einsum("ij,ij->i", U, U), np.ones(len(U))])
    right = np.column_stack([V, np.ones(len(V)), np.einsum("ij,ij->i", V, V)])
    return left @ right.T


DISTANCES = {"gaussian": squared_distances, "laplace": lambda U, V: cdist(U, V, "cityblock")}


@njit(inline="always", fastmath={"contract"})
def _exp(x: float) -> float:
    """exp(x) for x up to 0, to 12 digits, as arithmetic that any processor can vectorise.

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


class BaseKELM(ScoreModel):
    """The kernel and its ridge regression, for classes and for numbers alike."""

    kernel: Kernel = "gaussian"  # stored models may lack it

    def __init__(
        self,
        C: float = 8.0,
        widths: ArrayLike = 1.0,
        weights: ArrayLike | None = None,
        n_centers: int | None = None,
        random_state: int | None = None,
        *,
        kernel: Kernel = "gaussian",
    ) -> None:
        self.C = C
        self.widths = widths
        self.weights = weights
        self.n_centers = n_centers
        self.random_state = random_state
        self.kernel = kernel

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve for the output weights."""
        check_positive("C", self.C)
        if not callable(self.kernel) and self.kernel not in (names := [*DISTANCES, "precomputed"]):
            raise ValueError(f"kernel must be one of {names} or a function, not {self.kernel!r}.")
        if self.n_centers is not None:
            check_count("n_centers", self.n_centers)
        mixture = check_mixture(self.weights, self.widths)
        if not mixture[0].any():
            raise ValueError("weights are all zero: at least one must be positive.")
        rows, values, row_weights = self._training(X, y, sample_weight)
        if self.kernel == "precomputed":
            self._learn_from_matrix(rows, values, row_weights)
            return self
        if row_weights is not None and not (kept := row_weights > 0).all():
            rows, values, row_weights = rows[kept], values[kept], row_weights[kept]
        self.weights_, self.widths_ = mixture
        learn = self._learn_exactly if self.n_centers is None else self._learn_on_centers
        learn(rows, values, row_weights)
        return self

    def _kernel(self, U: NDArray, V: NDArray) -> NDArray:
        if not callable(self.kernel):
            matrix = DISTANCES[self.kernel](U, V)
            mix_in_place(matrix, self.weights_, self.widths_)
            return matrix
        matrix = np.array(self.kernel(U, V), dtype=float)
        if matrix.shape != (len(U), len(V)) or not np.isfinite(matrix).all():
            raise ValueError("kernel(U, V) must give a (len(U), len(V)) array of finite numbers.")
        return matrix

    def _hidden(self, X: NDArray) -> NDArray:
        return self._kernel(X, self.centers_)

    def _learn_from_matrix(self, K: NDArray, y: NDArray, row_weights: NDArray | None) -> None:
        if K.shape[0] != K.shape[1] or self.n_centers is not None:
            raise ValueError(
                'kernel="precomputed" needs the square kernel matrix of the training rows, and no '
                f"n_centers. X has shape {K.shape}, and n_centers is {self.n_centers}."
            )
        weights = np.ones(len(K)) if row_weights is None else row_weights
        kept, targets = weights > 0, target_matrix(y, len(self._outputs()))
        matrix, coef = K[np.ix_(kept, kept)].astype(float, copy=False), np.zeros_like(targets)
        ridge = 1 / (self.C * weights[kept])
        coef[kept] = solve_in_place(matrix, ridge, targets[kept], definite=False)
        self.coef_ = coef

    def _learn_exactly(self, X: NDArray, y: NDArray, row_weights: NDArray | None) -> None:
        """Merge equal rows into one with their mean target and a ridge of 1/(C·count): exact."""
        first, group = distinct_rows(X)
        centers = X[first].astype(float)
        _refuse_if_too_large(len(centers))
        weights = np.ones(len(X)) if row_weights is None else row_weights
        counts, columns = np.bincount(group, weights), target_matrix(y, len(self._outputs())).T
        targets = np.column_stack([np.bincount(group, weights * t) / counts for t in columns])

        kernel = np.zeros((len(centers), len(centers)))

        def fill_lower(rows: slice) -> None:
            kernel[rows, : rows.stop] = self._kernel(centers[rows], centers[: rows.stop])

        list(map_blocks(fill_lower, row_blocks(len(centers), 128)))
        ridge = 1 / (self.C * counts)
        self.coef_ = solve_in_place(kernel, ridge, targets, definite=not callable(self.kernel))
        self.centers_ = centers

    def _learn_on_centers(self, X: NDArray, y: NDArray, row_weights: NDArray | None) -> None:
        assert self.n_centers is not None
        rng = check_random_state(self.random_state)
        order = rng.permutation(len(X)) if len(X) <= DRAWS else rng.randint(len(X), size=DRAWS)
        centers = first_distinct(X, self.n_centers, order).astype(float)
        _refuse_if_too_large(len(centers), copies=6)
        self.centers_ = centers
        kernel = self._hidden(centers)
        # One step of subspace iteration approximates the leading eigenvectors.
        self.directions_ = np.linalg.qr(kernel @ kernel[:, :N_DIRECTIONS])[0]
        del kernel
        self._solve(*self._sums(X, y, self._outputs(), row_weights))

    def _sums(
        self, X: NDArray, y: NDArray, outputs: NDArray, weights: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        """(HP)ᵀ(HP) and (HP)ᵀT, where H = K(X, centres) and P is the preconditioner."""
        return normal_equations(
            lambda rows: self._precondition(self._hidden(rows)), X, y, len(outputs), weights
        )

    def _solve(self, gram: NDArray, moments: NDArray) -> None:
        """Solve (HᵀH + K(centres, centres)/C + εI) β = HᵀT, in the form β = Pγ.

        Centres that are close together make the system singular, and the small ridge ε repairs it.
        """
        penalty, Q = self._hidden(self.centers_) / self.C, self.directions_
        trace_of_gram = np.trace(gram) + (SHRINK**-2 - 1) * np.vdot(Q, gram @ Q)  # that of HᵀH
        ridge = np.finfo(float).eps * (trace_of_gram + np.trace(penalty))
        penalty[np.diag_indices_from(penalty)] += ridge
        gamma = solve_ridge(
            gram + self._precondition(self._precondition(penalty).T), moments, np.inf
        )
        self.coef_ = np.ascontiguousarray(self._precondition(gamma.T).T)

    def _precondition(self, rows: NDArray) -> NDArray:
        """Multiply by P, which shrinks the kernel's few leading directions. It overwrites `rows`.

        Those directions make up nearly all of HᵀH, and their rounding errors would swamp the other
        directions. P does not change the solution, but without it predictions vary by processor.
        """
        rows -= ((1 - SHRINK) * (rows @ self.directions_)) @ self.directions_.T
        return rows

    def _scores(self, X: NDArray) -> NDArray:
        if self.kernel == "precomputed":
            return X @ self.coef_
        first, group = distinct_rows(X)
        return (self._hidden(X[first]) @ self.coef_)[group]


class KELMClassifier(BaseKELM, ScoreClassifier):
    """A kernel ELM, by default with the kernel Σ weights[s] · exp(−‖u − v‖² / widths[s]).

    Parameters
    ----------
    C : the weight of the training error. Scaling all `weights` has the same effect.
    widths : one number or several; each is the inverse of scikit-learn's gamma.
    weights : one for each width, used as given. By default they are equal and sum to 1.
    n_centers : None solves exactly, in memory that grows with the square of the distinct rows.
        A number solves on that many distinct rows drawn at random (Nyström): every row still
        counts, time is linear in the rows, and memory does not grow with them.
    random_state : seeds the draw of centres.
    kernel : "gaussian"; "laplace", with ‖u − v‖₁ in place of ‖u − v‖²; a symmetric function of two
        arrays of rows, which gives their kernel matrix; or "precomputed", where X is the kernel
        between its rows and the training rows. The last two ignore `widths` and `weights`, and
        need be positive definite only with `n_centers`.
    class_weight : as in `ELMClassifier`.

    Attributes
    ----------
    centers_ : (n_centers, n_features), the rows against which the kernel is evaluated.
    coef_ : (n_centers, n_classes)
    weights_, widths_ : (n_kernels,)
    directions_ : with `n_centers`, the basis of the preconditioner that training used.
    """

    def __init__(
        self,
        C: float = 8.0,
        widths: ArrayLike = 1.0,
        weights: ArrayLike | None = None,
        n_centers: int | None = None,
        random_state: int | None = None,
        *,
        kernel: Kernel = "gaussian",
        class_weight: ClassWeight = None,
    ) -> None:
        super().__init__(C, widths, weights, n_centers, random_state, kernel=kernel)
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn checks class weights on features with a spread of 20, where a kernel of
        # width 1 sees only the nearest row, and a KELM has no intercept to fall back on.
        tags.classifier_tags.poor_score = True
        return tags


class KELMRegressor(BaseKELM, ScoreRegressor):
    """A kernel ELM for one numeric target or several. Like `KernelRidge`, it has no intercept.

    Its parameters and attributes are those of `KELMClassifier`, with `y` in place of ±1 targets.
    """


def _free_bytes() -> float:
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().available, np.inf if limit == "max" else int(limit))


def _refuse_if_too_large(n_rows: int, copies: int = 1) -> None:
    needed, free = 8 * copies * n_rows**2, _free_bytes()
    if needed > 0.9 * free:
        raise ValueError(
            f"A kernel on {n_rows:,} distinct rows needs {needed / 1e9:,.1f} GB, and "
            f"{free / 1e9:,.1f} GB are free. Set n_centers (2000 is a good start) to fit on "
            "fewer centres."
        )
