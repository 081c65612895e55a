"""The classes and attack types of labelled flows, and what the KDD Cup charges for a mistake."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.data.flows import Flows

_CLASSES = ["normal", "probe", "dos", "u2r", "r2l"]
# A row for the true class, and a column for the decision.
CUP_COSTS = pd.DataFrame(
    [[0, 1, 2, 2, 2], [1, 0, 2, 2, 2], [2, 1, 0, 2, 2], [3, 2, 2, 0, 2], [4, 2, 2, 2, 0]],
    _CLASSES,
    _CLASSES,
)


def classes_of(flows: Flows) -> pd.Series:
    """The class of each flow. Unlabelled flows raise a ValueError."""
    if flows.y is None:
        raise ValueError("The flows have no labels. Give read_flows their `label` and `normal`.")
    return flows.y


def types_of(flows: Flows) -> pd.Series:
    """The attack type of each flow, or its class if the file gives no types."""
    return classes_of(flows) if flows.attack is None else flows.attack


def row_costs(y_true: ArrayLike, y_pred: ArrayLike, costs: pd.DataFrame = CUP_COSTS) -> NDArray:
    """What each decision costs."""
    truth, predicted = _positions(y_true, costs.index), _positions(y_pred, costs.columns)
    return costs.to_numpy(dtype=float)[truth, predicted]


def cheapest_class(votes: pd.DataFrame, costs: pd.DataFrame = CUP_COSTS) -> NDArray:
    """For each row, the decision with the least expected cost. A negative vote counts as 0."""
    of_classes = costs.to_numpy(dtype=float)[_positions(votes.columns, costs.index)]
    return costs.columns.to_numpy()[(votes.to_numpy().clip(0) @ of_classes).argmin(axis=1)]


def cup_decisions(votes: pd.DataFrame, alert: ArrayLike, novel_class: str) -> NDArray:
    """The cheapest class; but where that is normal and there is an alert, `novel_class`."""
    cheapest = cheapest_class(votes)
    return np.where((cheapest == "normal") & np.asarray(alert), novel_class, cheapest)


def _positions(labels: ArrayLike, known: pd.Index) -> NDArray:
    positions = known.get_indexer(np.asarray(labels))
    if (positions < 0).any():
        unknown = np.asarray(labels, dtype=object)[positions < 0][0]
        raise ValueError(f"No cost is given for class {unknown!r}; the classes are {list(known)}.")
    return positions
