"""What the DNN notebooks share: the paper's scores, read both ways."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ids_core.metrics import detection_scores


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
