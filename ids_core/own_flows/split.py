"""Which flows to learn from, and which to be judged on."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.formats import TIME
from ids_core.data.splits import grouped_split
from ids_core.detector import check_labels, match_columns

TEST_SHARE = 0.25
SPLITS = ("grouped", "time", "order")
OTHERWISE = 'If the file is in order of time, use split "order"; otherwise "grouped".'


class Split(NamedTuple):
    train: Flows
    test: Flows
    kind: str  # one of SPLITS, or "file"
    description: str  # of the test rows


def split_flows(
    flows: Flows, how: str = "grouped", second: Flows | None = None, seed: int = 0
) -> Split:
    """Hold out a quarter of `flows`, or test on the `second` file and train on all of the first."""
    if how not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {how!r}.")
    labels = check_labels(flows)
    if second is not None:
        if how != "grouped":
            raise ValueError(f"Give either a test file or split {how!r}, not both.")
        if second.y is None:
            raise ValueError("The test file has no labels. To score unlabelled flows, use detect.")
        test = replace(second, X=match_columns(second, list(flows.X.columns)))
        return _checked(Split(flows, test, "file", "a second file"))
    if how == "grouped":
        rows = grouped_split(flows.X, labels, TEST_SHARE, random_state=seed)[1]
        held_out = np.isin(np.arange(len(flows)), rows)
        description = "a random quarter, with identical rows kept on one side"
    elif how == "order":
        held_out = np.arange(len(flows)) >= (1 - TEST_SHARE) * len(flows)
        description = "the last quarter of the file"
    else:
        column = _time_column(flows)
        ranks = _time_ranks(flows.meta[column])
        held_out = (ranks > (1 - TEST_SHARE) * len(flows)).to_numpy()
        description = f"the latest quarter, by {column!r}"
        if re.fullmatch(r"[\d ]+:[\d: ]+", str(flows.meta[column].iloc[0])):
            description += " (a time of day, so right only if the flows are of one day)"
    return _checked(Split(flows.take(~held_out), flows.take(held_out), how, description))


def _checked(split: Split) -> Split:
    for side, flows in (("training", split.train), ("test", split.test)):
        normal = np.asarray(flows.y == NORMAL)
        if normal.all() or not normal.any():
            lacking = "attacks" if normal.any() else "normal flows"
            mend = 'use split "grouped"' if split.kind in ("time", "order") else "add some"
            raise ValueError(
                f"With {split.description} as the test, the {side} rows have no {lacking}, and "
                f"both kinds are needed: {mend}."
            )
    return split


def _time_column(flows: Flows) -> str:
    names = [name for name in flows.meta if flows.set_aside.get(name) == TIME]
    if not names:
        raise ValueError(f"There is no column of times to split by. {OTHERWISE}")
    return next((name for name in names if re.search("(?i)start|first|stime", name)), names[0])


def _time_ranks(column: pd.Series) -> pd.Series:
    """Rank numbers or times. Equal times share a rank, so they stay on one side."""
    text = column.astype("string").str.strip()
    for times in (
        pd.to_numeric(text.str.replace(",", "."), errors="coerce"),
        pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce"),
        pd.to_datetime(text, format="%H:%M:%S", errors="coerce"),
    ):
        if times.notna().all():
            return times.rank(method="min").astype(float)
    readings = [
        pd.to_datetime(text, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
        for dayfirst in (True, False)
    ]
    if (unread := readings[0].isna()).any():
        row = int(unread.argmax())
        value = text.fillna("").iloc[row][:40]
        raise ValueError(
            f"Row {row + 1:,} of {column.name!r} is not a time: {value!r}. {OTHERWISE}"
        )
    # A number above 12 can only be a day, which settles the order of day and month for all rows.
    numbers = text.str.extract(r"^(\d\d?)[./-](\d\d?)[./-]").astype(float).max()
    ranks = [times.rank(method="min") for times in readings]
    if (numbers[0] > 12) != (numbers[1] > 12):
        return ranks[0] if numbers[0] > 12 else ranks[1]
    if not ranks[0].equals(ranks[1]):
        raise ValueError(
            f"Dates in {column.name!r}, such as {text.iloc[0]!r}, could have the day or the month "
            f"first. Write them like 2017-07-06. {OTHERWISE}"
        )
    return ranks[0]
