"""Scoring a file of any length into a CSV of verdicts."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ids_core._utils.files import atomic_path
from ids_core.data.flows import Flows
from ids_core.detector.detector import Detector
from ids_core.io import formats
from ids_core.io.read import iter_flows

CHUNK_ROWS = 50_000
OWN_COLUMNS = ("row", "prediction", "score", "alert", "reason", "unusual_features")
NOT_IDENTIFYING = (
    formats.DIFFICULTY,
    formats.PAYLOAD,
    formats.REPEAT,
    formats.SECOND_LABEL,
    formats.VERDICT,
)
# A spreadsheet runs a cell that starts like this, unless it is a plain number or a lone dash.
FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
HARMLESS = r"^(-|[+-]?\d+([.,]\d+)?)$"


@dataclass
class Tally:
    """What a file of verdicts holds: flows by prediction, and repairs by (column, kind)."""

    predictions: Counter[str] = field(default_factory=Counter)
    repairs: Counter[tuple[str, str]] = field(default_factory=Counter)


def read_for(detector: Detector, path: str | os.PathLike[str], **options: Any) -> Iterator[Flows]:
    """A file in chunks, without labels, and with the columns that were symbols in training as text.

    `options` are `sep`, `decimal` and `skiprows`, as in `read_flows`.
    """
    symbolic = list(detector.encoder_.categories_)
    return iter_flows(path, label=False, symbolic=symbolic, chunk_rows=CHUNK_ROWS, **options)


def write_verdicts(
    detector: Detector, chunks: Iterable[Flows], path: str | os.PathLike[str]
) -> Tally:
    """Write a line for each flow: its row from 1, its identifying columns, and the verdict.

    One chunk is in memory at a time, and `path` is replaced only when all have been scored.
    """
    tally = Tally()
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        for flows in chunks:
            verdicts = detector.predict(flows)
            table = _table(flows, verdicts, first_row=tally.predictions.total() + 1)
            csv.write_csv(table, stream, csv.WriteOptions(include_header=not stream.tell()))
            tally.predictions.update(verdicts["prediction"].value_counts().to_dict())
            tally.repairs += Counter(detector.count_repairs(flows).stack().to_dict())
    return tally


def _table(flows: Flows, verdicts: pd.DataFrame, first_row: int) -> pa.Table:
    columns = {"row": pa.array(np.arange(len(flows)) + first_row)}
    for name, values in flows.meta.items():
        if flows.set_aside.get(name) not in NOT_IDENTIFYING:
            heading = str(name)
            while heading.lower() in OWN_COLUMNS or heading in columns:
                heading = f"input_{heading}"
            columns[heading] = _inert(values.astype("string"))
    columns["prediction"] = _inert(verdicts["prediction"])
    columns["score"] = pa.array(verdicts["score"].round(6))
    columns["alert"] = pa.array(verdicts["alert"])
    for name in verdicts.columns.intersection(["reason", "unusual_features"]):
        columns[name] = _inert(verdicts[name])
    return pa.table(list(columns.values()), names=_inert(list(columns)).to_pylist())


def _inert(values: Iterable[str]) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    text = pa.array(values, from_pandas=True).cast(pa.string())
    live = pc.and_not(
        pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, HARMLESS)
    )
    return pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text)
