"""Checking what a detector is given: its labels, its columns, and the size of its table."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.data.flows import NORMAL, UNDETERMINED, Flows, warn_undetermined
from ids_core.data.splits import stratified_sample
from ids_core.detector.novelty import novelty_width
from ids_core.features.encoding import FlowEncoder, select_columns
from ids_core.features.values import GAPS
from ids_core.io.formats import TABLE, name_key
from ids_core.io.labels import BENIGN, standard_label

MAX_CLASSES = 100
MAX_ROWS = 200_000  # by default
MAX_CELLS = 10_000_000  # of the table as given
MAX_ENCODED_CELLS = 64_000_000  # eight bytes each
MAX_WIDTH = 6000  # encoded columns; the novelty score keeps a square matrix of this size
NOT_ATTACKS = {*BENIGN, UNDETERMINED, "0", "false", ""}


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


def check_new_labels(labelled: Flows, known: NDArray) -> NDArray:
    """The classes of the determined flows, for adapting a detector that has the `known` classes."""
    if not isinstance(labelled, Flows):
        raise ValueError(
            "labelled must be Flows with labels, such as pool.take(positions), not a "
            f"{type(labelled).__name__}."
        )
    if labelled.y is None:
        raise ValueError("The labelled flows have no labels. Give each a class in `y`.")
    if n_missing := pd.isna(labelled.y).sum():
        raise ValueError(f"{n_missing:,} flows have no label. Label them, or leave them out.")
    undetermined = labelled.undetermined
    if undetermined.all():
        raise ValueError("No flow is labelled as normal or as an attack. Label at least one.")
    if undetermined.any():
        warn_undetermined(int(undetermined.sum()), len(labelled), stacklevel=3)
    y = np.array([str(label) for label in labelled.y], dtype=object)[~undetermined]
    new = sorted(set(y) - {*known})
    # Labels of one class are allowed, so nothing else would show that these were read as attacks.
    if misspelt := [name for name in new if standard_label(name) in NOT_ATTACKS]:
        raise ValueError(
            f"The label {misspelt[0]!r} would name a new kind of attack. Label benign flows "
            f"{NORMAL!r}, and those that you cannot judge {UNDETERMINED!r}."
        )
    if len(new) > MAX_CLASSES:
        raise ValueError(
            f"The labels name {len(new):,} new kinds of attack, and the limit is {MAX_CLASSES}. "
            "Check that they are labels, or merge the attacks into families."
        )
    return y


def check_positions(exclude: Iterable[int], n_rows: int) -> NDArray[np.intp]:
    if isinstance(exclude, str | bytes | pd.DataFrame) or not np.iterable(exclude):
        raise ValueError(
            f"exclude must list positions in the pool, not a {type(exclude).__name__}."
        )
    positions = list(exclude)
    for position in positions:
        whole = isinstance(position, Integral) and not isinstance(position, bool)
        if not whole or not 0 <= position < n_rows:
            raise ValueError(
                f"exclude holds {position!r}, which is not a position in this pool of {n_rows:,} "
                "flows. Give whole numbers from 0, as suggest returned them for the same pool."
            )
    return np.array(positions, dtype=np.intp)


def match_columns(
    flows: Flows | pd.DataFrame, wanted: list[str], trained_on: str | None = None
) -> pd.DataFrame:
    """The `wanted` columns, matched by name while ignoring case, spaces and punctuation.

    `trained_on` is the format of the training flows, if it is known. The flows of another exporter
    are then refused, even if they have columns with the `wanted` names.
    """
    table = flows.X if isinstance(flows, Flows) else flows
    if not isinstance(table, pd.DataFrame):
        raise ValueError("Give the Flows that read_flows returns, or a DataFrame.")
    theirs = flows.format if isinstance(flows, Flows) else TABLE.name
    if trained_on and trained_on != theirs and TABLE.name not in (trained_on, theirs):
        raise ValueError(
            f"The model was trained on flows from {trained_on}, but these are from {theirs}. One "
            "exporter's features are not another's, even where their names are alike. Train a "
            "model on flows like these, or export this traffic as the training flows were exported."
        )
    if table.columns.tolist() == wanted:
        return table
    if isinstance(flows, Flows):
        # A column that was a feature in the training file may have been set aside in this one.
        set_aside = flows.meta.drop(columns=table.columns, errors="ignore")
        table = pd.concat([table, set_aside.set_axis(table.index)], axis=1)
    given = [str(name) for name in table.columns]
    absent = {name_key(name): name for name in wanted if name not in given}
    names = [name if name in wanted else absent.get(name_key(name), name) for name in given]
    try:
        return select_columns(table.set_axis(names, axis=1), wanted)
    except ValueError as lacking:
        if trained_on in (None, TABLE.name, theirs):
            raise
        raise ValueError(f"The model was trained on flows from {trained_on}. {lacking}") from None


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
