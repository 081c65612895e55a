"""The multiple-kernel ELM (Algorithm 2): search for a mixture of kernels, then fit a KELM."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from ids_core._utils.checks import check_count, check_positive
from ids_core._utils.rows import first_distinct
from ids_core.data.splits import stratified_folds, stratified_sample
from ids_core.elm.alignment import KernelAlignment
from ids_core.elm.base import ClassWeight, ScoreClassifier
from ids_core.elm.kernel import KELMClassifier
from ids_core.metaheuristics import Optimizer
from ids_core.metaheuristics.loop import maximize

LOG2_WIDTHS = (-10.0, 10.0)
SEARCH_ROWS = {"alignment": 30_000, "accuracy": 3_000}
EXACT_ROWS, AUTO_CENTERS = 15_000, 2_000
ERROR_GROUPS = 10

KernelFitness = Callable[[NDArray, NDArray], float]


def kernel_bounds(n_kernels: int) -> list[tuple[float, float]]:
    """The search space of Table 1: the weights, then the widths' logarithms to base 2."""
    return [(0.0, 1.0)] * n_kernels + [LOG2_WIDTHS] * n_kernels


def decode_kernel(position: NDArray) -> tuple[NDArray, NDArray]:
    """(weights, widths) at a position. Weights sum to 1, since their scale would only rescale C."""
    weights, log2_widths = position.reshape(2, -1)
    return weights / (weights.sum() or 1.0), 2.0**log2_widths


class MKELMClassifier(ScoreClassifier):
    """A kernel ELM whose mixture of kernels is found by a metaheuristic.

    Parameters
    ----------
    n_kernels : the kernels in the mixture. Widths are searched in [2⁻¹⁰, 2¹⁰], which suits
        features on a scale of about 1.
    optimizer, population, iterations : the search, as in `maximize`.
    C : the KELM's weight on the training error.
    random_state : seeds the search and every sample.
    fitness : "alignment" with the ideal kernel, which needs no classifier; or "accuracy" of a KELM
        fitted on half of the search rows and scored on the other half.
    search_rows : the most rows that the search sees, stratified by class. By default 30,000
        for alignment and 3,000 for accuracy. The final KELM always learns from all rows.
    n_centers : as in `KELMClassifier`. "auto" is exact up to 15,000 distinct rows, then 2,000.
    kernel : "gaussian", as in the paper, or "laplace".
    class_weight : as in `ELMClassifier`. Rows have their weights in the search too.

    Attributes
    ----------
    weights_, widths_ : (n_kernels,), the kernel found. The weights sum to 1.
    alignment_ : its alignment on the search rows.
    alignment_error_ : its standard error as an estimate for all rows; 0 if the search saw all.
    history_ : (iterations + 1,), the best fitness so far.
    kelm_ : the fitted `KELMClassifier`.
    """

    kernel = "gaussian"  # stored models may lack it

    def __init__(
        self,
        n_kernels: int = 4,
        optimizer: str | Optimizer = "pso",
        population: int = 25,
        iterations: int = 20,
        C: float = 8.0,
        random_state: int | None = None,
        *,
        fitness: str = "alignment",
        search_rows: int | None = None,
        n_centers: int | str | None = "auto",
        kernel: str = "gaussian",
        class_weight: ClassWeight = None,
    ) -> None:
        self.n_kernels = n_kernels
        self.optimizer = optimizer
        self.population = population
        self.iterations = iterations
        self.C = C
        self.random_state = random_state
        self.fitness = fitness
        self.search_rows = search_rows
        self.n_centers = n_centers
        self.kernel = kernel
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for the kernel, then fit a KELM with it."""
        self._check_parameters()
        rows, labels, given = self._training(X, y, sample_weight)
        row_weights = np.ones(len(rows)) if given is None else given
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)

        used, n_rows = np.flatnonzero(row_weights), self.search_rows or SEARCH_ROWS[self.fitness]
        sample = used[stratified_sample(labels[used], n_rows, seed, at_least=2)]

        def aligned(part: NDArray) -> KernelAlignment:
            return KernelAlignment(rows[part], labels[part], self.kernel, row_weights[part])

        alignment = aligned(sample)
        fitness: KernelFitness = alignment
        if self.fitness == "accuracy":
            fitness = self._accuracy(rows[sample], labels[sample], row_weights[sample], seed)
        found = maximize(
            lambda position: fitness(*decode_kernel(position)),
            kernel_bounds(self.n_kernels),
            method=self.optimizer,
            population=self.population,
            iterations=self.iterations,
            random_state=seed,
        )
        weights, widths = decode_kernel(found.x)
        self.kelm_ = KELMClassifier(
            self.C, widths, weights, self._centers_for(rows), seed, kernel=self.kernel
        ).fit(rows, labels, given)
        self.weights_, self.widths_, self.history_ = weights, widths, found.history
        self.alignment_ = alignment(weights, widths)
        self.alignment_error_ = _sampling_error(
            lambda part: aligned(sample[part])(weights, widths), labels[sample], len(used), seed
        )
        return self

    def _check_parameters(self) -> None:
        check_count("n_kernels", self.n_kernels)
        check_positive("C", self.C)
        if self.fitness not in SEARCH_ROWS:
            raise ValueError(f"fitness must be one of {list(SEARCH_ROWS)}, not {self.fitness!r}.")
        if self.search_rows is not None:
            check_count("search_rows", self.search_rows, least=4)
        if self.n_centers not in ("auto", None):
            check_count("n_centers", self.n_centers)

    def _centers_for(self, X: NDArray) -> int | None:
        if not isinstance(self.n_centers, str):
            return self.n_centers
        return AUTO_CENTERS if len(first_distinct(X, EXACT_ROWS + 1)) > EXACT_ROWS else None

    def _accuracy(
        self, X: NDArray, y: NDArray, row_weights: NDArray, seed: int | None
    ) -> KernelFitness:
        """The classifier-dependent fitness: fit a KELM on half of the rows and score the rest."""
        train = np.isin(np.arange(len(y)), stratified_sample(y, len(y) // 2, seed))
        if train.all():
            raise ValueError(
                'fitness="accuracy" needs a class with two rows or more, to hold one out.'
            )

        def accuracy(weights: NDArray, widths: NDArray) -> float:
            if not weights.any():
                return -1.0
            model = KELMClassifier(self.C, widths, weights, kernel=self.kernel)
            model.fit(X[train], y[train], row_weights[train])
            right = model.predict(X[~train]) == y[~train]
            return float(np.average(right, weights=row_weights[~train]))

        return accuracy

    def _scores(self, X: NDArray) -> NDArray:
        return self.kelm_._scores(X)


def _sampling_error(
    alignment_of: Callable[[NDArray], float], y: NDArray, n_all: int, seed: int | None
) -> float:
    """Estimate the standard error from the variance between random groups of a sample, `y`."""
    if len(y) == n_all:
        return 0.0
    n_groups = min(ERROR_GROUPS, len(y) // 2)
    folds = stratified_folds(y, n_groups, np.random.default_rng(seed))
    values = [alignment_of(folds == fold) for fold in range(n_groups)]
    return float(np.sqrt(np.var(values, ddof=1) / n_groups * (1 - len(y) / n_all)))
