"""The transfer ELM: output weights fitted to a few local rows, and drawn towards a source model's.

Our copy of the FLTrELM paper has lost its equations, so the objective is **our reconstruction**
from the prose of section 3.3.1. For each class, with targets y = ±1, source weights βs, and the
weights β̃ that the local rows give alone:

    minimise  ½‖β‖² + (C1/2)‖β − βs‖² + (C2/2)‖Hβ − y‖²
    so that   yᵀHβ ≥ yᵀHβ̃        (no negative transfer)
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_factor, cho_solve
from sklearn.frozen import FrozenEstimator
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import validate_data

from ids_core.elm.base import FLOATS, ClassWeight, ScoreClassifier
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.solver import DEFAULT_C1, DEFAULT_C2, check_penalties, solve_ridge


@dataclass(frozen=True)
class Sums:
    """All that an ELM needs to know of some labelled rows."""

    gram: NDArray  # HᵀH, (n_hidden, n_hidden)
    moments: NDArray  # HᵀT, (n_hidden, n_classes)
    counts: NDArray  # rows of each class that have any weight, (n_classes,)

    @classmethod
    def of(
        cls,
        layer: ELMClassifier,
        X: ArrayLike,
        y: ArrayLike,
        classes: NDArray,
        weights: NDArray | None = None,
    ) -> Self:
        """Sum rows through a fitted ELM's hidden layer, with its class weights times `weights`."""
        rows, labels = validate_data(layer, X, y, dtype=FLOATS, reset=False)
        if unknown := set(labels.tolist()) - set(classes.tolist()):
            raise ValueError(
                f"y has {sorted(unknown, key=str)[:5]}, but the shared classes are "
                f"{classes.tolist()}. Use those names, or list every class when the cloud model "
                "is trained: `partial_fit(X, y, classes=[...])`, or `cloud --classes`."
            )
        numbers = np.searchsorted(classes, labels)
        if layer._class_weights is not None:
            known = dict(zip(layer.classes_.tolist(), layer._class_weights, strict=True))
            factors = np.array([known.get(name, 1.0) for name in classes.tolist()])
            weights = factors[numbers] * (1 if weights is None else weights)
        gram, moments = layer._sums(rows, numbers, classes, weights)
        counted = numbers if weights is None else numbers[weights > 0]
        return cls(gram, moments, np.bincount(counted, minlength=len(classes)))

    def __add__(self, more: Self) -> Self:
        return type(self)(
            self.gram + more.gram, self.moments + more.moments, self.counts + more.counts
        )

    def __sub__(self, part: Self) -> Self:
        return type(self)(
            self.gram - part.gram, self.moments - part.moments, self.counts - part.counts
        )

    def weighted(self, factor: float) -> Self:
        """The sums if every row weighed `factor` times as much."""
        return type(self)(factor * self.gram, factor * self.moments, self.counts)


class TransferSolver:
    """The transfer update for one party's rows, from any source's weights.

    With A = (1 + C1)I + C2 HᵀH and u = Hᵀy, the minimum is β = A⁻¹(C1 βs + C2 u + λu), where λ is
    the least non-negative number that meets the constraint. Neither A nor β̃ depends on the source,
    so a party factors A and finds β̃ once for all the rounds of a federation.
    """

    def __init__(self, sums: Sums, C1: float, C2: float) -> None:
        self.sums, self.C1, self.C2 = sums, C1, C2
        self._alone = solve_ridge(sums.gram, sums.moments, C2)
        # This is A / C2, with `solve_ridge`'s floor on the ridge. That call has just succeeded with
        # no larger a ridge, so the matrix is positive definite.
        matrix, C = np.array(sums.gram, dtype=float, order="C"), C2 / (1 + C1)
        matrix[np.diag_indices_from(matrix)] += max(1 / C, np.finfo(float).eps * np.trace(matrix))
        self._factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)

    def solve(self, source: NDArray) -> tuple[NDArray, NDArray]:
        """Return β, (n_hidden, n_classes), and the constraint's multiplier λ for each class."""
        u = self.sums.moments
        targets = np.hstack([self.C1 * source + self.C2 * u, u])
        solved = cho_solve(self._factor, targets, check_finite=False) / self.C2
        if not np.isfinite(solved).all():
            raise ValueError("The transfer update is not finite. Lower C1, or refit the source.")
        free, step = np.hsplit(solved, 2)
        shortfall, gain = (u * (self._alone - free)).sum(axis=0), (u * step).sum(axis=0)
        # A class without local rows keeps the source's weights, or the model would forget it.
        seen = self.sums.counts > 0
        binding = seen & (shortfall > 0) & (gain > 0)
        multipliers = np.divide(shortfall, gain, out=np.zeros_like(gain), where=binding)
        return np.where(seen, free + multipliers * step, source), multipliers


class TransferELMClassifier(ScoreClassifier):
    """An ELM for a domain with few labels, which starts from an ELM trained on another.

    It shares the source's hidden layer. A class that the local rows lack keeps the source's
    weights, and a class that the source lacks is learned from the local rows alone.

    Parameters
    ----------
    source : a fitted ELMClassifier. `clone` unfits it, so wrap it in
        `sklearn.frozen.FrozenEstimator` for cross-validation or a search. With None there is
        nothing to transfer, and the result is that of `ELMClassifier(C=C2, random_state=0)`.
    C1 : the pull towards the source's weights. Where the local rows say nothing, C1 / (1 + C1) of
        them remains; 0 gives the local-only ELM.
    C2 : the weight of the error on the local rows, like an ELM's C.
    class_weight : as in `ELMClassifier`, for the local rows. By default they get the source's.

    Attributes
    ----------
    classes_ : the source's classes and the local ones.
    coef_ : (n_hidden, n_classes), the output weights β.
    multipliers_ : (n_classes,), above 0 where the constraint against negative transfer binds.
    """

    def __init__(
        self,
        source: ELMClassifier | FrozenEstimator | None = None,
        C1: float = DEFAULT_C1,
        C2: float = DEFAULT_C2,
        *,
        class_weight: ClassWeight = None,
    ) -> None:
        self.source = source
        self.C1 = C1
        self.C2 = C2
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the local rows, which may be all of one class."""
        check_penalties(self.C1, self.C2)
        _, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        if self.source is None:
            source = ELMClassifier(C=self.C2, random_state=0, class_weight=self.class_weight)
            source.fit(X, labels, sample_weight)
            return self._adopt(
                source, source.classes_, source.coef_, np.zeros(len(source.classes_))
            )
        source = self._fitted_source()
        if not set(labels.tolist()) & set(source.classes_.tolist()):
            raise ValueError(
                f"y has none of the source's classes, {source.classes_.tolist()}: it has "
                f"{np.unique(labels)[:5].tolist()}. Name the classes as the source does."
            )
        classes = unique_labels(source.classes_, labels)
        weights = self._weigh(np.searchsorted(classes, labels), classes, sample_weight)
        if self.class_weight is not None:
            source = copy(source)
            source._class_weights = None
        solver = TransferSolver(Sums.of(source, X, labels, classes, weights), self.C1, self.C2)
        return self._fit_with(solver, classes)

    def _fit_with(self, solver: TransferSolver, classes: NDArray) -> Self:
        source = self._fitted_source()
        prior = np.zeros_like(solver.sums.moments)
        prior[:, np.searchsorted(classes, source.classes_)] = source.coef_
        return self._adopt(source, classes, *solver.solve(prior))

    def _adopt(
        self, layer: ELMClassifier, classes: NDArray, coef: NDArray, multipliers: NDArray
    ) -> Self:
        # A copy, so that refitting the source later cannot change this model.
        self.layer_ = layer._copy_layer()
        self.n_features_in_ = layer.n_features_in_
        if hasattr(layer, "feature_names_in_"):
            self.feature_names_in_ = layer.feature_names_in_
        self.classes_, self.coef_, self.multipliers_ = classes, coef, multipliers
        return self

    def _fitted_source(self) -> ELMClassifier:
        source = self.source.estimator if isinstance(self.source, FrozenEstimator) else self.source
        if not isinstance(source, ELMClassifier) or not hasattr(source, "coef_"):
            raise ValueError(
                f"source must be a fitted ELMClassifier, not {source!r}. If it was fitted and then "
                "cloned, as in a search, wrap it in sklearn.frozen.FrozenEstimator."
            )
        return source

    def _scores(self, X: NDArray) -> NDArray:
        return self.layer_._scores_with(X, self.coef_)
