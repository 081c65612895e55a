"""How well a detector did. Attack is the positive class, and every score is a fraction."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.data.flows import UNDETERMINED, warn_undetermined


def detection_scores(
    y_true: ArrayLike, y_pred: ArrayLike, *, normal: object = "normal"
) -> dict[str, float]:
    """Accuracy, detection rate, false-positive rate, precision, F1 (eq. 28-33) and MCC.

    Every class but `normal` is an attack, so an attack taken for another counts as detected.
    Rows whose true label is "undetermined" are left out, with a warning that counts them.
    A rate with nothing to count is NaN; MCC is 0 when either side has one class only.
    """
    truth, predicted = _paired(y_true, y_pred)
    attack, alert = truth != normal, predicted != normal
    if attack.all() and alert.all() and len(set(truth)) > 1:
        raise ValueError(
            f"No label is {normal!r}; they are {sorted(set(truth), key=str)[:8]}. "
            "Name the benign class with normal=."
        )
    tn, fp, fn, tp = np.bincount(2 * attack + alert, minlength=4).astype(float).tolist()
    spread = ((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) ** 0.5
    return {
        "accuracy": _ratio(tp + tn, tp + tn + fp + fn),
        "detection_rate": _ratio(tp, tp + fn),
        "false_positive_rate": _ratio(fp, fp + tn),
        "precision": _ratio(tp, tp + fp),
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / spread if spread else 0.0,
    }


def class_recall(y_true: ArrayLike, y_pred: ArrayLike) -> pd.Series:
    """For each class of `y_true`, the share of its rows that were predicted as that class.

    Rows whose true label is "undetermined" are left out, with a warning that counts them.
    """
    truth, predicted = _paired(y_true, y_pred)
    return pd.Series(truth == predicted, name="recall").groupby(truth).mean()


def _paired(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[NDArray, NDArray]:
    truth, predicted = np.asarray(y_true, dtype=object), np.asarray(y_pred, dtype=object)
    if truth.ndim != 1 or truth.shape != predicted.shape or not len(truth):
        raise ValueError(
            f"Give one prediction for each label: the shapes are {truth.shape} and "
            f"{predicted.shape}."
        )
    if pd.isna(truth).any() or pd.isna(predicted).any():
        raise ValueError("Some labels or predictions are missing: leave those rows out.")
    determined = truth != UNDETERMINED
    if not determined.any():
        raise ValueError("Every true label is undetermined: give some normal flows or attacks.")
    if not determined.all():
        warn_undetermined(int((~determined).sum()), len(truth), stacklevel=3)
        truth, predicted = truth[determined], predicted[determined]
    if (predicted == UNDETERMINED).any():
        raise ValueError(
            "Some predictions are 'undetermined', which is neither normal nor an attack. "
            "Train the model on flows.determined()."
        )
    return truth, predicted


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else np.nan
