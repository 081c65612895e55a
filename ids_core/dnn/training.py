"""One epoch of minibatch training as one compiled JAX call.

Compiling takes as long as several epochs, so we avoid it where we can. The dropout and learning
rates, the activation and the optimiser are arguments of the compiled code. Rows, features and units
are padded to a few sizes. The paper's search space then needs six programs: three depths by two
widths.

XLA compiles a small routine for each array that a step computes, and each costs about the same. So
all weights and biases lie in one vector, which the optimiser updates at once, and NumPy works out
whatever stays the same from step to step.
"""

import math
import os
from collections.abc import Callable, Mapping
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ids_core.dnn.products import affine, ordered_options

# XLA takes its number of threads from PJRT_NPROC, but joblib sets only OMP_NUM_THREADS.
if "OMP_NUM_THREADS" in os.environ:
    os.environ.setdefault("PJRT_NPROC", os.environ["OMP_NUM_THREADS"])

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8  # Adam's usual constants


class Constants(NamedTuple):
    """What a step needs of the settings. These can change without recompiling."""

    positions: Any  # (batch_size, padded units): a number for each unit of each row
    gains: Any  # (padded units,): 1 / (1 − dropout), and 0 for padding
    dropout: float
    relu: bool
    scale: float  # scale · tanh(scale · z) + shift is tanh(z), or with halves sigmoid(z)
    shift: float
    adam: bool
    learning_rate: float


class State(NamedTuple):
    """What a step changes: all parameters in one vector, and Adam's two running means."""

    parameters: Any
    mean: Any
    mean_square: Any
    n_steps: Any


class Trainer:
    """Keeps a network, its optimiser's state and its training rows on the device.

    `settings` holds the parameters of a `DNNClassifier`.
    """

    def __init__(
        self, layers: list[Any], X: np.ndarray, codes: np.ndarray, settings: Mapping[str, Any]
    ) -> None:
        self.shapes = [weights.shape for weights, _ in layers]
        n_features, n_units = _round_up(X.shape[1], 16), self.shapes[0][1]
        width = 48 if n_units <= 48 else max(112, _round_up(n_units, 16))
        # A power of two, but with fewer than 2¹⁷ rows added, to limit the memory used.
        n_rows = min(max(4096, 1 << (len(X) - 1).bit_length()), _round_up(len(X), 1 << 17))
        self.batch_size = min(int(settings["batch_size"]), n_rows)
        row, unit = np.ogrid[: self.batch_size, :width]
        dropout = float(settings["dropout"])
        scale = 0.5 if settings["activation"] == "sigmoid" else 1.0
        with np.errstate(divide="ignore"):  # a rate may round to 1, and then no unit is kept
            gains = np.where(unit[0] < n_units, 1 / (1 - np.float32(dropout)), np.float32(0))
        self.constants = Constants(
            positions=(row * n_units + unit).astype(np.uint32),
            gains=gains,
            dropout=dropout,
            relu=bool(settings["activation"] == "relu"),
            scale=scale,
            shift=1 - scale,
            adam=bool(settings["optimizer"] == "adam"),
            learning_rate=float(settings["learning_rate"]),
        )
        self.X = jax.device_put(_pad(X, n_rows, n_features))
        self.codes = jax.device_put(_pad(codes.astype(np.int32), n_rows))
        self.sizes = (n_features, *[width] * (len(layers) - 1), self.shapes[-1][1])
        padded = [
            (_pad(weights, n_in, n_out), _pad(biases, n_out))
            for (weights, biases), (n_in, n_out) in zip(layers, pairwise(self.sizes), strict=True)
        ]
        parameters = np.concatenate([array.ravel() for layer in padded for array in layer])
        zeros = np.zeros_like(parameters)
        self.state = State(parameters, zeros, zeros, np.int32(0))

    def epoch(self, order: np.ndarray, seed: int) -> float:
        """Train on the rows at `order`, with dropout drawn from `seed`; return their mean loss."""
        batches = np.full((-(-len(self.X) // self.batch_size), self.batch_size), -1, np.int32)
        batches.ravel()[: len(order)] = order
        rows = self.X, self.codes, batches, len(order)
        self.state, loss = compiled_epoch()(
            self.sizes, self.state, *rows, np.uint32(seed), self.constants
        )
        return float(loss) / len(order)

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Copy the network from the device, without its padding."""
        padded = _as_layers(np.asarray(self.state.parameters), self.sizes)
        return [
            (weights[:n_in, :n_out].copy(), biases[:n_out].copy())
            for (weights, biases), (n_in, n_out) in zip(padded, self.shapes, strict=True)
        ]


@cache
def compiled_epoch() -> Callable[..., tuple[State, jax.Array]]:
    """Compile `run_epoch` on first use, because finding the options starts JAX's threads."""
    return jax.jit(run_epoch, static_argnames="sizes", compiler_options=ordered_options())


def run_epoch(
    sizes: tuple[int, ...],
    state: State,
    X: jax.Array,
    codes: jax.Array,
    batches: jax.Array,
    n_rows: jax.Array,
    seed: jax.Array,
    constants: Constants,
) -> tuple[State, jax.Array]:
    """Take a step for each row of `batches`, which lists `n_rows` row numbers and then −1s."""
    batch_size, earlier_steps = batches.shape[1], state.n_steps

    def unfinished(carry: tuple[State, jax.Array]) -> jax.Array:
        return (carry[0].n_steps - earlier_steps) * batch_size < n_rows

    def step(carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        state, total = carry
        i = state.n_steps - earlier_steps
        rows, n_real = batches[i], jnp.minimum(n_rows - i * batch_size, batch_size)
        x, target = (jnp.take(array, rows, axis=0, mode="clip") for array in (X, codes))
        step_seed = _hash(seed + i.astype(jnp.uint32))

        def batch_loss(layers: Any) -> tuple[jax.Array, jax.Array]:
            logits = _logits(layers, x, step_seed, constants)
            loss = jnp.where(rows >= 0, _cross_entropy(logits, target), 0).sum()
            return loss / n_real.astype(jnp.float32), loss

        gradients, loss = jax.grad(batch_loss, has_aux=True)(_as_layers(state.parameters, sizes))
        gradient = jnp.concatenate([array.ravel() for layer in gradients for array in layer])
        return _update(state, gradient, constants), total + loss

    return jax.lax.while_loop(unfinished, step, (state, jnp.zeros((), jnp.float32)))


def _as_layers(parameters: Any, sizes: tuple[int, ...]) -> list[tuple[Any, Any]]:
    """Cut the vector into each layer's weights and biases."""
    layers, start = [], 0
    for n_in, n_out in pairwise(sizes):
        middle, end = start + n_in * n_out, start + (n_in + 1) * n_out
        layers.append((parameters[start:middle].reshape(n_in, n_out), parameters[middle:end]))
        start = end
    return layers


def _update(state: State, gradient: jax.Array, constants: Constants) -> State:
    """Take one step of Adam, or of plain gradient descent."""
    n_steps = state.n_steps + 1
    mean = (1 - BETA_1) * gradient + BETA_1 * state.mean
    mean_square = (1 - BETA_2) * gradient**2 + BETA_2 * state.mean_square
    # Both means start at zero, and these factors make up for that. The barrier stops XLA from
    # multiplying by a reciprocal instead of dividing, which would round differently.
    first, second = 1 - np.array([BETA_1, BETA_2], np.float32) ** n_steps.astype(jnp.float32)
    second = jax.lax.optimization_barrier(jnp.broadcast_to(second, gradient.shape))
    adam = mean / (first * (jnp.sqrt(mean_square / second) + EPSILON))
    change = constants.learning_rate * jnp.where(constants.adam, adam, gradient)
    return State(state.parameters - change, mean, mean_square, n_steps)


def _logits(layers: Any, h: jax.Array, seed: jax.Array, constants: Constants) -> jax.Array:
    for weights, biases in layers[:-1]:
        z = affine(h, weights, biases)
        smooth = constants.scale * jnp.tanh(constants.scale * z) + constants.shift
        seed = _hash(seed + 1)
        h = jnp.where(constants.relu, jax.nn.relu(z), smooth) * dropout_mask(seed, constants)
    return affine(h, *layers[-1])


def dropout_mask(seed: jax.Array, constants: Constants) -> jax.Array:
    """Return 0 for dropped units and for padding, and 1 / (1 − dropout) for the others.

    The draws are a hash of each unit's position, which costs far less than `jax.random`.
    """
    bits = _hash(seed + constants.positions) >> 8
    uniform = bits.astype(jnp.int32).astype(jnp.float32) / 2**24
    return jnp.where(uniform >= constants.dropout, constants.gains, 0.0)


def _hash(bits: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser: each input bit flips about half of the output bits."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def _cross_entropy(logits: jax.Array, codes: jax.Array) -> jax.Array:
    """Return −log P(true class) for each row."""
    if logits.shape[1] == 1:
        return jax.nn.softplus(jnp.where(codes == 1, -logits[:, 0], logits[:, 0]))
    true_logits = jnp.take_along_axis(logits, codes[:, None], axis=1)[:, 0]
    return jax.nn.logsumexp(logits, axis=1) - true_logits


def _round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple


def _pad(array: np.ndarray, *shape: int) -> np.ndarray:
    """Pad with zeros, starting on a 64-byte boundary: JAX then takes the array without a copy."""
    n_bytes = math.prod(shape) * array.itemsize
    memory = np.zeros(n_bytes + 64, np.uint8)
    padded = memory[-memory.ctypes.data % 64 :][:n_bytes].view(array.dtype).reshape(shape)
    padded[tuple(slice(n) for n in array.shape)] = array
    return padded
