"""The ELM autoencoder: a random hidden layer, then ridge regression back onto the input."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.rows import check_row_weights, distinct_rows
from ids_core.elm.base import FLOATS
from ids_core.elm.solver import BLOCK_ROWS, add_blocks, solve_ridge


class ELMAutoencoder(BaseEstimator):
    """An autoencoder that reconstructs rows like its training rows well, and others badly.

    Parameters
    ----------
    n_hidden : the number of random ReLU neurons. Their weights and biases are uniform on [−1, 1],
        which suits features on a scale of about 1.
    C : the weight of the training error against the size of the output weights.
    random_state : seeds the hidden layer.

    Attributes
    ----------
    center_ : (n_features,), the mean of the training rows. It is subtracted from every row, so
        that the neurons switch on and off within the data.
    input_weights_, biases_ : (n_features, n_hidden) and (n_hidden,)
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
        rows = validate_data(self, X, dtype=FLOATS)
        rng = check_random_state(self.random_state)
        weights = check_row_weights(sample_weight, len(rows))
        self.center_ = np.average(np.asarray(rows, dtype=float), axis=0, weights=weights)
        self.input_weights_ = rng.uniform(-1, 1, (self.n_features_in_, self.n_hidden))
        self.biases_ = rng.uniform(-1, 1, self.n_hidden)
        self.coef_ = solve_ridge(*self.sums(rows, weights), self.C)
        return self

    def sums(self, X: NDArray, weights: NDArray | None = None) -> tuple[NDArray, NDArray]:
        """HᵀH and HᵀX of these rows. Copies of a row within a block are computed once."""

        def of_block(block: slice) -> tuple[NDArray, NDArray]:
            first, group = distinct_rows(X[block])
            copies = np.bincount(group, None if weights is None else weights[block])
            centred, root = X[block][first] - self.center_, np.sqrt(copies)[:, None]
            H = self._hidden(centred)
            H *= root
            return H.T @ H, H.T @ (root * centred)

        return add_blocks(of_block, row_blocks(len(X), 2 * BLOCK_ROWS))

    def squared_errors(self, X: NDArray) -> NDArray:
        """The squared reconstruction error of each value, (n_rows, n_features)."""

        def of_block(block: slice) -> NDArray:
            centred = X[block] - self.center_
            return (self._hidden(centred) @ self.coef_ - centred) ** 2

        return np.concatenate(list(map_blocks(of_block, row_blocks(len(X), 128))))

    def _hidden(self, centred: NDArray) -> NDArray:
        Z = centred @ self.input_weights_
        Z += self.biases_
        return np.maximum(Z, 0, out=Z)
