"""Checking the labels of training rows, and sampling a table that is too large."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import stratified_sample
from ids_core.detector.novelty import novelty_width
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import GAPS

MAX_CLASSES = 100
MAX_ROWS = 200_000  # by default
MAX_CELLS = 10_000_000  # of the table as given
MAX_ENCODED_CELLS = 64_000_000  # eight bytes each
MAX_WIDTH = 6000  # encoded columns; the novelty score keeps a square matrix of this size


def check_labels(flows: Flows, assume_normal: bool = False) -> pd.Series:
    """The class of each flow. It raises ValueError if a detector cannot learn from them."""
    if not isinstance(flows, Flows):
        raise ValueError(f"Give the Flows that read_flows returns, not a {type(flows).__name__}.")
    if flows.y is None and not assume_normal:
        raise ValueError(
            "The flows have no labels. Name the column that holds them with `label`, and its "
            "value for benign traffic with `normal`. If they are all normal traffic, set "
            "`assume_normal`."
        )
    labels = pd.Series(NORMAL, flows.X.index) if flows.y is None else flows.y
    if assume_normal:
        labels = labels.astype(object).fillna(NORMAL)
    if n_missing := labels.isna().sum():
        raise ValueError(f"{n_missing:,} flows have no label. Label them, or leave them out.")
    classes = sorted(map(str, labels.unique()))
    listed = ", ".join(repr(name[:40]) for name in classes[:6])
    if not classes:
        raise ValueError("There are no flows to learn from.")
    if assume_normal and classes != [NORMAL]:
        raise ValueError(
            f"`assume_normal` is set, but the labels include attacks: the classes are {listed}. "
            "Leave it out to learn from the labels, or read the flows with label=False."
        )
    if NORMAL not in classes:
        raise ValueError(f"No flow is normal; the classes include {listed}. Check `normal`.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The label has {len(classes):,} values ({listed}, ...), and the limit is "
            f"{MAX_CLASSES}. Check `label`, or merge the attacks into families."
        )
    return labels.astype(str)


def without_empty_columns(X: pd.DataFrame) -> pd.DataFrame:
    is_empty = [column.isna().all() or column.isin(GAPS).all() for _, column in X.items()]
    return X.loc[:, ~np.array(is_empty)] if any(is_empty) else X


def sample_within_limits(
    X: pd.DataFrame, labels: pd.Series, encoder: FlowEncoder, max_rows: int, seed: int | None
) -> tuple[pd.DataFrame, NDArray]:
    """Sample at most `max_rows` rows, or fewer of a wide table, and keep their order.

    This fits `encoder`, to learn how wide the encoded table will be.
    """

    def sample(n_rows: int) -> tuple[pd.DataFrame, NDArray]:
        at_least = max(n_rows // (4 * labels.nunique()), 1)
        rows = stratified_sample(labels, n_rows, seed, at_least=at_least)
        return X.iloc[rows], np.array(labels.iloc[rows], dtype=object)

    _check_width(X.shape[1], "features")
    table, y = sample(min(max_rows, MAX_CELLS // max(X.shape[1], 1)))
    width = encoded_width(encoder.fit(table))
    _check_width(width, "columns once they are encoded, with one for each category")
    return sample(MAX_ENCODED_CELLS // width) if len(y) * width > MAX_ENCODED_CELLS else (table, y)


def encoded_width(encoder: FlowEncoder) -> int:
    """The number of encoded columns for the classifier or the novelty score, whichever is more."""
    return max(len(encoder.source_), novelty_width(encoder))


def _check_width(width: int, unit: str) -> None:
    if width > MAX_WIDTH:
        raise ValueError(
            f"The flows have {width:,} {unit}, and the limit is {MAX_WIDTH:,}. Leave out some "
            "columns, or merge rare categories."
        )
