"""What the DNN notebooks share: the paper's scores, and accidents of encoding a test file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ids_core import FlowEncoder
from ids_core.metrics import detection_scores

MOVES = ("none", "services", "services and flags", "nearly all")


def score_both_ways(
    model: Any, X: Mapping[str, Any], y: Mapping[str, ArrayLike]
) -> list[dict[str, Any]]:
    """Score each test set with attack as the positive class, and again with normal.

    The paper says that it does the first, and its figures fit only the second.
    """
    predictions = {test: model.predict(X[test]) for test in ("KDDTest+", "KDDTest-21")}
    return [
        {"test": test, "positive": positive} | detection_scores(y[test], predicted, normal=negative)
        for test, predicted in predictions.items()
        for positive, negative in [("attack", "normal"), ("normal", "attack")]
    ]


def encoded_alone(rows: np.ndarray, encoder: FlowEncoder, moved: str, ranges: str) -> np.ndarray:
    """Return what a network would read, had these encoded rows been encoded on their own.

    The symbols that they lack lose their columns, the others close the gaps, and zeros pad the end.
    Which columns that moves, one of `MOVES`, depends on their order. `ranges` is "training", or
    "own" to scale each column by its own minimum and maximum.
    """
    if ranges == "own":
        span = np.ptp(rows, axis=0)
        rows = (rows - rows.min(axis=0)) / np.where(span > 0, span, 1)
    if moved == "none":
        return rows
    come_last: dict[str, ArrayLike] = {
        "services": [name.startswith("service=") for name in encoder.get_feature_names_out()],
        "services and flags": encoder.discrete_,
        "nearly all": np.zeros(rows.shape[1]),
    }
    order = np.argsort(come_last[moved], kind="stable")
    kept = order[(~encoder.discrete_ | rows.any(axis=0))[order]]
    shifted = np.zeros_like(rows)
    shifted[:, order[: len(kept)]] = rows[:, kept]
    return shifted
