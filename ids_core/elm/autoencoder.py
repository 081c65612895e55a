"""The ELM autoencoder: a random hidden layer, then ridge regression back onto the input."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.checks import check_count, check_positive
from ids_core._utils.rows import check_row_weights, distinct_rows
from ids_core.elm.base import FLOATS
from ids_core.elm.solver import BLOCK_ROWS, solve_ridge


class ELMAutoencoder(BaseEstimator):
    """An autoencoder that reconstructs rows like its training rows well, and others badly.

    All that it keeps of the rows is two sums, so it learns in chunks or across organisations:
    start each from one fitted copy, and sum their increments to `gram_` and `moments_`.

    Parameters
    ----------
    n_hidden : the number of random ReLU neurons. Their weights and biases are uniform on [−1, 1],
        which suits features on a scale of about 1.
    C : the weight of the training error against the size of the output weights.
    random_state : seeds the hidden layer.

    Attributes
    ----------
    center_ : (n_features,), the mean of the first rows seen. It is subtracted from every row, so
        that the neurons switch on and off within the data.
    input_weights_, biases_ : (n_features, n_hidden) and (n_hidden,)
    gram_, moments_ : HᵀH (n_hidden, n_hidden) and HᵀX (n_hidden, n_features), over all rows seen.
    coef_ : (n_hidden, n_features), the output weights.
    """

    def __init__(
        self, n_hidden: int = 1000, C: float = 8.0, random_state: int | None = None
    ) -> None:
        self.n_hidden = n_hidden
        self.C = C
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Draw a hidden layer and solve for the output weights."""
        check_count("n_hidden", self.n_hidden)
        check_positive("C", self.C)
        rows = validate_data(self, X, dtype=FLOATS)
        rng = check_random_state(self.random_state)
        weights = check_row_weights(sample_weight, len(rows))
        self.center_ = np.average(np.asarray(rows, dtype=float), axis=0, weights=weights)
        self.input_weights_ = rng.uniform(-1, 1, (self.n_features_in_, self.n_hidden))
        self.biases_ = rng.uniform(-1, 1, self.n_hidden)
        self.gram_ = np.zeros((self.n_hidden, self.n_hidden))
        self.moments_ = np.zeros((self.n_hidden, self.n_features_in_))
        return self._learn(rows, weights)

    def partial_fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows. The first call fixes the centre; the order of later ones does not matter."""
        if not hasattr(self, "coef_"):
            return self.fit(X, y, sample_weight)
        if not hasattr(self, "gram_"):
            raise ValueError("This model was saved without its training sums: fit it again.")
        rows = validate_data(self, X, dtype=FLOATS, reset=False)
        return self._learn(rows, check_row_weights(sample_weight, len(rows)))

    def squared_errors(self, X: ArrayLike) -> NDArray:
        """The squared reconstruction error of each value, (n_rows, n_features)."""
        check_is_fitted(self)
        return self._squared_errors(validate_data(self, X, dtype=FLOATS, reset=False))

    def score_samples(self, X: ArrayLike) -> NDArray:
        """Minus each row's squared error: as in scikit-learn, the lower, the more abnormal."""
        return -self.squared_errors(X).sum(axis=1)

    def _squared_errors(self, X: NDArray) -> NDArray:
        def of_block(block: slice) -> NDArray:
            centred = X[block] - self.center_
            return (self._hidden(centred) @ self.coef_ - centred) ** 2

        return np.concatenate(list(map_blocks(of_block, row_blocks(len(X), 128))))

    def _sums(self, X: NDArray, weights: NDArray | None = None) -> tuple[NDArray, NDArray]:
        """HᵀH and HᵀX of these rows. Copies of a row within a block are computed once."""

        def of_block(block: slice) -> tuple[NDArray, NDArray]:
            first, group = distinct_rows(X[block])
            root = np.sqrt(np.bincount(group, None if weights is None else weights[block]))[:, None]
            centred = X[block][first] - self.center_
            H = self._hidden(centred)
            H *= root
            return H.T @ H, H.T @ (root * centred)

        gram, moments = np.zeros_like(self.gram_), np.zeros_like(self.moments_)
        for more_gram, more_moments in map_blocks(of_block, row_blocks(len(X), 2 * BLOCK_ROWS)):
            gram += more_gram
            moments += more_moments
        return gram, moments

    def _learn(self, X: NDArray, weights: NDArray | None) -> Self:
        gram, moments = self._sums(X, weights)
        gram += self.gram_
        moments += self.moments_
        self.coef_ = solve_ridge(gram, moments, self.C)
        self.gram_, self.moments_ = gram, moments
        return self

    def _hidden(self, centred: NDArray) -> NDArray:
        Z = centred @ self.input_weights_
        Z += self.biases_
        return np.maximum(Z, 0, out=Z)
