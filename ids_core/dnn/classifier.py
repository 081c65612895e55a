"""The paper's network as a scikit-learn classifier."""

from collections.abc import Callable
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core._utils.blocks import row_blocks
from ids_core._utils.checks import require

Layers = list[tuple[np.ndarray, np.ndarray]]  # each layer's weights (n_in, n_out) and biases

ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda z: np.maximum(z, 0),
    "sigmoid": lambda z: 0.5 * np.tanh(0.5 * z) + 0.5,
    "tanh": np.tanh,
}
BLOCK_ROWS = 2048
# An epoch on a few hundred rows is only a step or two, so early stopping also counts steps.
MIN_PLATEAU_STEPS = 100
# Guessing has a loss of about 1. Far above that, a network has diverged even with finite weights.
DIVERGED_LOSS = 1e4


class DNNClassifier(ClassifierMixin, BaseEstimator):
    """A dense network with dropout, trained on cross-entropy with early stopping.

    Two classes share one sigmoid output; more get a softmax. Scale the features first, as
    `FlowEncoder` does. `fit` needs JAX, and raises ValueError if training diverges; a fitted
    network predicts with NumPy alone.

    Parameters
    ----------
    n_layers, n_units : int
        Hidden layers, and the units in each. The paper searches 1-3 and 10-100.
    dropout : float in [0, 1)
        The share of each hidden layer's outputs that is dropped in training.
    activation : "relu", "sigmoid" or "tanh"
    optimizer : "adam" or "sgd"
    learning_rate : float
    epochs : int
        The largest number of passes over the training rows.
    batch_size : int
    random_state : int, RandomState or None
        Seeds the validation rows, the initial weights, the shuffles and the dropout.
    validation_fraction : float in [0, 1)
        The share of each class, rounded down, that is held out for early stopping. The epoch with
        the lowest loss on those rows is kept. If no rows are held out, the last epoch is kept.
    patience : int
        Stop after this many epochs (and at least 100 steps) without a lower validation loss.

    Attributes
    ----------
    classes_ : array (n_classes,)
    coefs_, intercepts_ : lists of arrays (n_in, n_out) and (n_out,), one for each layer
    loss_curve_ : array (n_epochs_,), the mean training loss of each epoch, under dropout
    validation_curve_ : array (n_epochs_,), the validation loss; empty without validation rows
    n_epochs_, best_epoch_ : the number of epochs run, and the one kept, counted from 1
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_layers": [Interval(Integral, 1, None, closed="left")],
        "n_units": [Interval(Integral, 1, None, closed="left")],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "activation": [StrOptions(set(ACTIVATIONS))],
        "optimizer": [StrOptions({"adam", "sgd"})],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "epochs": [Interval(Integral, 1, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "validation_fraction": [Interval(Real, 0, 1, closed="left")],
        "patience": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        n_layers: int = 2,
        n_units: int = 100,
        dropout: float = 0.1,
        activation: str = "relu",
        optimizer: str = "adam",
        learning_rate: float = 0.003,
        epochs: int = 50,
        batch_size: int = 128,
        random_state: int | np.random.RandomState | None = None,
        *,
        validation_fraction: float = 0.1,
        patience: int = 5,
    ) -> None:
        self.n_layers = n_layers
        self.n_units = n_units
        self.dropout = dropout
        self.activation = activation
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.random_state = random_state
        self.validation_fraction = validation_fraction
        self.patience = patience

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on X, (n_rows, n_features), and labels y of any type."""
        require("dnn")
        from ids_core.dnn.training import Trainer

        self._validate_params()
        rows, labels = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"y has one class only, '{classes[0]}': add rows of another class")

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        train, validation = _hold_out(codes, self.validation_fraction, rng)
        held_out = rows[validation], codes[validation]
        n_outputs = 1 if len(classes) == 2 else len(classes)
        layers = _initial_layers([rows.shape[1], *[self.n_units] * self.n_layers, n_outputs], rng)
        trainer = Trainer(layers, rows, codes, self.get_params())
        steps_per_epoch = -(-len(train) // self.batch_size)

        losses: list[float] = []
        validation_losses: list[float] = []
        best_epoch = 0
        for epoch in range(1, self.epochs + 1):
            losses.append(trainer.epoch(rng.permutation(train), int(rng.integers(2**32))))
            latest = trainer.layers()
            if not all(np.isfinite(array).all() for layer in latest for array in layer):
                raise self._diverged(epoch)
            if len(validation):
                validation_losses.append(self._loss(latest, *held_out))
            if not len(validation) or np.argmin(validation_losses) == epoch - 1:
                layers, best_epoch = latest, epoch
            if len(validation) and self.should_stop(validation_losses, steps_per_epoch):
                break
        sample = train[:: 1 + len(train) // 1000]  # enough rows to detect divergence
        if not self._loss(layers, rows[sample], codes[sample]) < DIVERGED_LOSS:
            raise self._diverged(best_epoch)

        self.classes_ = classes
        self.coefs_ = [weights for weights, _ in layers]
        self.intercepts_ = [biases for _, biases in layers]
        self.loss_curve_, self.validation_curve_ = np.array(losses), np.array(validation_losses)
        self.n_epochs_, self.best_epoch_ = len(losses), best_epoch
        return self

    def should_stop(self, losses: list[float], steps_per_epoch: int) -> bool:
        """Say whether training ends, given each epoch's validation loss. Subclasses may differ."""
        waited = len(losses) - 1 - int(np.argmin(losses))
        return waited >= self.patience and waited * steps_per_epoch >= MIN_PLATEAU_STEPS

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log of `predict_proba`, without rounding probabilities to 0 or 1."""
        check_is_fitted(self, "coefs_")
        rows = validate_data(self, X, dtype=(np.float64, np.float32), reset=False)
        layers = list(zip(self.coefs_, self.intercepts_, strict=True))
        return self._log_probabilities(layers, rows, np.float64)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each row's probability of each class, (n_rows, n_classes)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _log_probabilities(self, layers: Layers, X: np.ndarray, dtype: type) -> np.ndarray:
        """Return log P(class | row), (n_rows, n_classes): sigmoid for one output, else softmax."""
        layers = [(weights.astype(dtype), biases.astype(dtype)) for weights, biases in layers]
        *hidden, (out_weights, out_biases) = layers
        logits = np.empty((len(X), len(out_biases)))
        for rows in row_blocks(len(X), BLOCK_ROWS):
            h: np.ndarray = X[rows].astype(dtype, copy=False)
            for weights, biases in hidden:
                h = ACTIVATIONS[self.activation](h @ weights + biases)
            logits[rows] = h @ out_weights + out_biases
        if len(out_biases) == 1:
            return log_expit(np.hstack([-logits, logits]))
        return log_softmax(logits, axis=1)

    def _loss(self, layers: Layers, X: np.ndarray, codes: np.ndarray) -> float:
        """Return the mean of −log P(true class | row), without dropout (eq. 4)."""
        with np.errstate(over="ignore", invalid="ignore"):  # the caller checks for divergence
            log_p = self._log_probabilities(layers, X, np.float32)
        return float(-log_p[np.arange(len(X)), codes].mean())

    def _diverged(self, epoch: int) -> ValueError:
        return ValueError(
            f"training diverged by epoch {epoch}: lower learning_rate (now "
            f"{self.learning_rate:g}), or scale the features, for example with FlowEncoder"
        )


def _initial_layers(sizes: list[int], rng: np.random.Generator) -> Layers:
    """Draw Glorot-uniform weights, with zero biases."""
    layers = []
    for n_in, n_out in pairwise(sizes):
        weights = np.sqrt(6 / (n_in + n_out)) * rng.uniform(-1, 1, (n_in, n_out))
        layers.append((weights.astype(np.float32), np.zeros(n_out, np.float32)))
    return layers


def _hold_out(
    codes: np.ndarray, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Split row numbers within each class, so that a rare class always stays in training."""
    held = np.zeros(len(codes), bool)
    for code in range(codes.max() + 1):
        members = np.flatnonzero(codes == code)
        held[rng.choice(members, int(fraction * len(members)), replace=False)] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
