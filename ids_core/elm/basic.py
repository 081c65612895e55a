"""The extreme learning machine: a random hidden layer, then ridge regression (eq. 1-6).

Nothing here is compiled, because loading numba and compiling take longer than most fits.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core._utils.checks import check_count, check_positive
from ids_core.elm.base import (
    FLOATS,
    ClassWeight,
    ScoreClassifier,
    ScoreModel,
    ScoreRegressor,
    check_class_names,
    class_numbers,
)
from ids_core.elm.solver import solve_ridge

# Nine in ten values of one-hot encoded flows are zero. A sparse product is the quicker one
# under this share of non-zeros, and from this number of rows.
SPARSE_UNDER, SPARSE_FROM = 0.15, 256


def _sigmoid(Z: NDArray) -> NDArray:
    """1 / (1 + exp(−Z)), in place. NumPy vectorises tanh on more processors than exp."""
    Z *= 0.5
    np.tanh(Z, out=Z)
    Z += 1
    Z *= 0.5
    return Z


# Each may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[NDArray], NDArray]] = {
    "sigmoid": _sigmoid,
    "tanh": lambda Z: np.tanh(Z, out=Z),
    "relu": lambda Z: np.maximum(Z, 0, out=Z),
}


class BaseELM(ScoreModel):
    """The random hidden layer and its ridge regression, for classes and for numbers alike."""

    def __init__(
        self,
        n_hidden: int = 500,
        C: float = 8.0,
        activation: str = "sigmoid",
        random_state: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.C = C
        self.activation = activation
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Draw a hidden layer and solve for the output weights."""
        self._check_parameters()
        training = self._training(X, y, sample_weight)
        self._make_hidden_layer(*training)
        return self._learn(*training)

    def hidden(self, X: ArrayLike) -> NDArray:
        """The hidden layer's output H, (n_rows, n_hidden)."""
        check_is_fitted(self)
        return self._hidden(validate_data(self, X, dtype=FLOATS, reset=False))

    def _check_parameters(self) -> None:
        check_count("n_hidden", self.n_hidden)
        check_positive("C", self.C)
        if self.activation not in ACTIVATIONS:
            raise ValueError(
                f"activation must be one of {list(ACTIVATIONS)}, not {self.activation!r}."
            )

    def _starts_now(self) -> bool:
        """Whether a call of `partial_fit` is the first."""
        self._check_parameters()
        if hasattr(self, "coef_") and not hasattr(self, "gram_"):
            raise ValueError("This model was saved without its training sums: fit it again.")
        return not hasattr(self, "coef_")

    def _make_hidden_layer(self, X: NDArray, y: NDArray, weights: NDArray | None) -> None:
        """Draw the hidden layer. It depends only on the number of features."""
        rng = check_random_state(self.random_state)
        self.input_weights_ = rng.uniform(-1, 1, (X.shape[1], self.n_hidden))
        self.biases_ = rng.uniform(-1, 1, self.n_hidden)
        self._clear_sums(self.n_hidden)

    def _clear_sums(self, n_hidden: int) -> None:
        self.gram_ = np.zeros((n_hidden, n_hidden))
        self.moments_ = np.zeros((n_hidden, len(self._outputs())))

    def _learn(self, X: NDArray, y: NDArray, weights: NDArray | None) -> Self:
        gram, moments = self._sums(X, y, self._outputs(), weights)
        gram += self.gram_
        self._solve(gram, self.moments_ + moments)
        return self

    def _solve(self, gram: NDArray, moments: NDArray) -> None:
        self.coef_ = solve_ridge(gram, moments, self.C)
        self.gram_, self.moments_ = gram, moments

    def _hidden(self, X: NDArray) -> NDArray:
        sparse = len(X) >= SPARSE_FROM and np.count_nonzero(X) < SPARSE_UNDER * X.size
        Z = (csr_array(X) if sparse else X) @ self.input_weights_
        Z += self.biases_
        return ACTIVATIONS[self.activation](Z)

    def _scores(self, X: NDArray) -> NDArray:
        return self._scores_with(X, self.coef_)

    def _scores_with(self, X: NDArray, coef: NDArray) -> NDArray:
        return self._hidden(X) @ coef


class ELMClassifier(BaseELM, ScoreClassifier):
    """An extreme learning machine, trained in blocks so that memory does not grow with the rows.

    Parameters
    ----------
    n_hidden : the number of random neurons. Their weights and biases are uniform on [−1, 1],
        which suits features on a scale of about 1.
    C : the weight of the training error against the size of the output weights.
    activation : "sigmoid", "tanh" or "relu".
    random_state : seeds the hidden layer. It depends on nothing else but the two sizes.
    class_weight : {class: weight}, which multiplies its rows' `sample_weight`; or "balanced",
        which gives every class the same total.

    Attributes
    ----------
    input_weights_ : (n_features, n_hidden)
    biases_ : (n_hidden,)
    gram_, moments_ : HᵀH (n_hidden, n_hidden) and HᵀT (n_hidden, n_classes), over all rows seen.
    coef_ : (n_hidden, n_classes), the output weights β.
    """

    def __init__(
        self,
        n_hidden: int = 500,
        C: float = 8.0,
        activation: str = "sigmoid",
        random_state: int | None = None,
        *,
        class_weight: ClassWeight = None,
    ) -> None:
        super().__init__(n_hidden, C, activation, random_state)
        self.class_weight = class_weight

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows. The result equals one `fit` on all rows so far, in any order.

        `classes` lists every class that will ever occur; the first call needs it.
        """
        first = self._starts_now()
        if first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if self.class_weight == "balanced":
            raise ValueError('partial_fit sees too few rows for "balanced": give {class: weight}.')
        known = self.classes_ if classes is None else check_class_names(classes)
        if not first and not np.array_equal(known, self.classes_):
            raise ValueError(f"classes {known} differ from the first call's, {self.classes_}.")
        rows, labels = validate_data(self, X, y, dtype=FLOATS, reset=first)
        labels = class_numbers(labels, known)
        weights = self._weigh(labels, known, sample_weight)
        if first:
            self.classes_ = known
            self._make_hidden_layer(rows, labels, weights)
        return self._learn(rows, labels, weights)

    def _layer_arrays(self) -> tuple[NDArray, ...]:
        """The numbers that define the hidden layer."""
        return self.input_weights_, self.biases_

    def _copy_layer(self) -> "ELMClassifier":
        """A model with this hidden layer and no output layer."""
        layer = ELMClassifier(self.n_hidden, activation=self.activation)
        layer.input_weights_, layer.biases_ = self._layer_arrays()
        return layer


class ELMRegressor(BaseELM, ScoreRegressor):
    """An extreme learning machine for one numeric target or several.

    Its parameters and attributes are those of `ELMClassifier`, with `y` in place of ±1 targets.
    """

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows. The result equals one `fit` on all rows so far, in any order."""
        if self._starts_now():
            return self.fit(X, y, sample_weight)
        return self._learn(*self._training(X, y, sample_weight, first=False))
