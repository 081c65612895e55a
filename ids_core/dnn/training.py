"""One epoch of minibatch training as one compiled JAX call.

Compiling takes as long as ten epochs, so we avoid it where we can. The dropout and learning rates,
the activation and the optimiser are arguments of the compiled code. Rows, features and units are
padded to a few sizes. The paper's search space then needs six programs: three depths by two widths.
"""

import math
import os
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ids_core.dnn.network import Layers
from ids_core.dnn.products import affine, ordered_options

# XLA takes its number of threads from PJRT_NPROC, but joblib sets only OMP_NUM_THREADS.
if "OMP_NUM_THREADS" in os.environ:
    os.environ.setdefault("PJRT_NPROC", os.environ["OMP_NUM_THREADS"])

ADAM = optax.scale_by_adam()


class Settings(NamedTuple):
    """The settings that can change from one network to the next without recompiling."""

    n_units: int
    dropout: float
    relu: bool
    sigmoid: bool
    adam: bool
    learning_rate: float


class Trainer:
    """Keeps a network, its optimiser's state and its training rows on the device."""

    def __init__(
        self, layers: Layers, X: np.ndarray, codes: np.ndarray, batch_size: int, settings: Settings
    ) -> None:
        self.shapes = [weights.shape for weights, _ in layers]
        n_rows, n_features = padded_rows(len(X)), _round_up(X.shape[1], 16)
        self.batch_size, self.settings = min(batch_size, n_rows), settings
        self.X = jax.device_put(_pad(X, n_rows, n_features))
        self.codes = jax.device_put(_pad(codes.astype(np.int32), n_rows))
        hidden = [padded_units(settings.n_units)] * (len(layers) - 1)
        sizes = [n_features, *hidden, self.shapes[-1][1]]
        self.padded = [
            (_pad(weights, n_in, n_out), _pad(biases, n_out))
            for (weights, biases), n_in, n_out in zip(layers, sizes[:-1], sizes[1:], strict=True)
        ]
        # The zeros come from NumPy, because ADAM.init would compile a tiny program for every shape.
        self.state = jax.tree.map(
            lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(ADAM.init, self.padded)
        )

    def epoch(self, order: np.ndarray, seed: int) -> float:
        """Train on the rows at `order`, with dropout drawn from `seed`; return their mean loss."""
        batches = np.full((-(-len(self.X) // self.batch_size), self.batch_size), -1, np.int32)
        batches.ravel()[: len(order)] = order
        self.padded, self.state, loss = compiled_epoch()(
            self.padded, self.state, self.X, self.codes, batches, np.uint32(seed), self.settings
        )
        return float(loss) / len(order)

    def layers(self) -> Layers:
        """Copy the network from the device, without its padding."""
        return [
            (np.asarray(weights)[:n_in, :n_out].copy(), np.asarray(biases)[:n_out].copy())
            for (weights, biases), (n_in, n_out) in zip(self.padded, self.shapes, strict=True)
        ]


def padded_units(n_units: int) -> int:
    """Round up to 48, to 112, or beyond that to a multiple of 16."""
    return 48 if n_units <= 48 else max(112, _round_up(n_units, 16))


def padded_rows(n_rows: int) -> int:
    """Round up to a power of two, but add fewer than 2¹⁷ rows, to limit the memory used."""
    return min(max(4096, 1 << (n_rows - 1).bit_length()), _round_up(n_rows, 1 << 17))


@cache
def compiled_epoch() -> Callable[..., tuple[Any, Any, jax.Array]]:
    """Compile `run_epoch` on first use, because finding the options starts JAX's threads."""
    return jax.jit(run_epoch, compiler_options=ordered_options())


def run_epoch(
    layers: Any,
    state: Any,
    X: jax.Array,
    codes: jax.Array,
    batches: jax.Array,
    seed: jax.Array,
    settings: Settings,
) -> tuple[Any, Any, jax.Array]:
    """Take a step for each row of `batches`, which lists row numbers and is padded with −1."""

    def step(i: jax.Array, carry: tuple[Any, Any, jax.Array]) -> tuple[Any, Any, jax.Array]:
        layers, state, total = carry
        rows = batches[i]
        x, target = (jnp.take(array, rows, axis=0, mode="clip") for array in (X, codes))
        step_seed = _hash(seed + i.astype(jnp.uint32))

        def batch_loss(layers: Any) -> tuple[jax.Array, jax.Array]:
            logits = _logits(layers, x, step_seed, settings)
            loss = jnp.where(rows >= 0, _cross_entropy(logits, target), 0).sum()
            return loss / (rows >= 0).sum(dtype=jnp.float32), loss

        gradient, loss = jax.grad(batch_loss, has_aux=True)(layers)
        scaled, state = ADAM.update(gradient, state)
        layers = jax.tree.map(
            lambda w, adam, sgd: w - settings.learning_rate * jnp.where(settings.adam, adam, sgd),
            layers,
            scaled,
            gradient,
        )
        return layers, state, total + loss

    n_steps = (batches[:, 0] >= 0).sum()
    return jax.lax.fori_loop(0, n_steps, step, (layers, state, jnp.float32(0)))


def _logits(layers: Any, h: jax.Array, seed: jax.Array, settings: Settings) -> jax.Array:
    for weights, biases in layers[:-1]:
        z = affine(h, weights, biases)
        # sigmoid(z) = tanh(z / 2) / 2 + 1 / 2, so one tanh serves both.
        scale = jnp.where(settings.sigmoid, 0.5, 1.0)
        h = jnp.where(settings.relu, jax.nn.relu(z), scale * jnp.tanh(scale * z) + (1 - scale))
        seed = _hash(seed + 1)
        h = h * dropout_mask(h.shape, seed, settings)
    return affine(h, *layers[-1])


def dropout_mask(shape: tuple[int, ...], seed: jax.Array, settings: Settings) -> jax.Array:
    """Return 0 for dropped units and for padding, and 1 / (1 − dropout) for the others.

    The draws are a hash of each unit's position, which costs far less than `jax.random`.
    """
    row, unit = (jax.lax.broadcasted_iota(jnp.int32, shape, axis) for axis in (0, 1))
    position = (row * settings.n_units + unit).astype(jnp.uint32)
    uniform = (_hash(seed + position) >> 8).astype(jnp.int32).astype(jnp.float32) / 2**24
    kept = (uniform >= settings.dropout) & (unit < settings.n_units)
    return jnp.where(kept, 1 / (1 - settings.dropout), 0.0)


def _hash(bits: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser: each input bit flips about half of the output bits."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def _cross_entropy(logits: jax.Array, codes: jax.Array) -> jax.Array:
    if logits.shape[1] == 1:
        return optax.sigmoid_binary_cross_entropy(logits[:, 0], codes.astype(jnp.float32))
    return optax.softmax_cross_entropy_with_integer_labels(logits, codes)


def _round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple


def _pad(array: np.ndarray, *shape: int) -> np.ndarray:
    """Pad with zeros, starting on a 64-byte boundary: JAX then takes the array without a copy."""
    n_bytes = math.prod(shape) * array.itemsize
    memory = np.zeros(n_bytes + 64, np.uint8)
    padded = memory[-memory.ctypes.data % 64 :][:n_bytes].view(array.dtype).reshape(shape)
    padded[tuple(slice(n) for n in array.shape)] = array
    return padded
