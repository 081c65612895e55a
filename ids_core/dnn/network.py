"""A dense network as plain NumPy arrays: its initial weights, its outputs and its loss."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.special import log_expit, log_softmax

from ids_core._utils.blocks import row_blocks

Layers = list[tuple[np.ndarray, np.ndarray]]
"""The (weights, biases) of each layer, with shapes (n_in, n_out) and (n_out,)."""

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 0.5 * np.tanh(0.5 * z) + 0.5,
    "tanh": np.tanh,
}
BLOCK_ROWS = 2048


def initial_layers(sizes: list[int], rng: np.random.Generator) -> Layers:
    """Draw Glorot-uniform weights, with zero biases."""
    layers = []
    for n_in, n_out in pairwise(sizes):
        weights = np.sqrt(6 / (n_in + n_out)) * rng.uniform(-1, 1, (n_in, n_out))
        layers.append((weights.astype(np.float32), np.zeros(n_out, np.float32)))
    return layers


def log_probabilities(layers: Layers, activation: str, X: np.ndarray, dtype: type) -> np.ndarray:
    """Return log P(class | row), (n_rows, n_classes): a sigmoid for one output, else softmax."""
    layers = [(weights.astype(dtype), biases.astype(dtype)) for weights, biases in layers]
    *hidden, (out_weights, out_biases) = layers
    logits = np.empty((len(X), len(out_biases)))
    for rows in row_blocks(len(X), BLOCK_ROWS):
        h: np.ndarray = X[rows].astype(dtype, copy=False)
        for weights, biases in hidden:
            h = ACTIVATIONS[activation](h @ weights + biases)
        logits[rows] = h @ out_weights + out_biases
    if len(out_biases) == 1:
        return log_expit(np.hstack([-logits, logits]))
    return log_softmax(logits, axis=1)


def cross_entropy(layers: Layers, activation: str, X: np.ndarray, codes: np.ndarray) -> float:
    """Return the mean of −log P(true class | row), without dropout (eq. 4)."""
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks for divergence
        log_p = log_probabilities(layers, activation, X, np.float32)
    return float(-log_p[np.arange(len(X)), codes].mean())
