"""Verdicts as CSV, in which text from a flow stays text when a spreadsheet opens the file."""

import io
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from ids_core._utils.text import CONTROLS, escape_controls
from ids_core.cli.alerts.groups import Group
from ids_core.cli.alerts.values import iso_times
from ids_core.data.flows import Flows
from ids_core.io import formats

OWN_COLUMNS = ("row", "prediction", "score", "alert", "reason", "unusual_features")
NOT_IDENTIFYING = (
    formats.DIFFICULTY,
    formats.PAYLOAD,
    formats.REPEAT,
    formats.SECOND_LABEL,
    formats.VERDICT,
)
# A spreadsheet runs a cell that starts like this as a formula, unless it is a number or a dash.
FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"
HARMLESS = r"^(-|[+-]?\d+([.,]\d+)?)$"


def flow_table(flows: Flows, verdicts: pd.DataFrame, rows: NDArray) -> pa.Table:
    """A row for each flow: its number in `rows`, its identifying columns, and its verdict."""
    columns = {"row": pa.array(rows)}
    for name, values in identifying_columns(flows).items():
        heading = str(name)
        while heading.lower() in OWN_COLUMNS or heading in columns:
            heading = f"input_{heading}"
        columns[heading] = _as_text(values.astype("string"))
    columns["prediction"] = _as_text(verdicts["prediction"])
    columns["score"] = pa.array(verdicts["score"].round(6))
    columns["alert"] = pa.array(verdicts["alert"])
    for name in verdicts.columns.intersection(["reason", "unusual_features"]):
        columns[name] = _as_text(verdicts[name])
    return pa.table(columns)


def group_table(groups: list[Group]) -> pa.Table:
    """A row for each group."""
    return pa.table(
        {
            "row": [group.row for group in groups],
            "start": iso_times([group.start for group in groups]),
            "end": iso_times([group.end for group in groups]),
            "source": [group.source for group in groups],
            "prediction": [group.kind for group in groups],
            "flows": [group.n_flows for group in groups],
            "destinations": [len(group.destinations) or None for group in groups],
            "destination": [group.destination for group in groups],
            "destination_ports": [len(group.ports) or None for group in groups],
            "destination_port": [group.port for group in groups],
            "score": [group.score for group in groups],
            "reason": [group.reason for group in groups],
            "features": [_listed(group.features) for group in groups],
        }
    )


def csv_lines(table: pa.Table, *, header: bool, for_terminal: bool) -> bytes:
    """The table's lines, with formulas escaped, and control characters too if `for_terminal`."""

    def escape(text: pa.Array) -> pa.Array:
        if for_terminal and pc.any(pc.match_substring_regex(text, CONTROLS)).as_py():
            text = pa.array([cell and escape_controls(cell) for cell in text.to_pylist()])
        return escape_formulas(text)

    columns = [column.combine_chunks() for column in table.columns]
    columns = [escape(column) if column.type == pa.string() else column for column in columns]
    names, lines = escape(pa.array(table.column_names)).to_pylist(), io.BytesIO()
    csv.write_csv(pa.table(columns, names=names), lines, csv.WriteOptions(include_header=header))
    return lines.getvalue()


def identifying_columns(flows: Flows) -> pd.DataFrame:
    """The columns of `flows.meta` that lead back to a flow: identifiers, addresses and times."""
    return flows.meta.loc[:, [flows.set_aside.get(n) not in NOT_IDENTIFYING for n in flows.meta]]


def escape_formulas(values: Iterable[str]) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    text = _as_text(values)
    is_formula = pc.match_substring_regex(text, FORMULA)
    if not pc.any(is_formula).as_py():
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, HARMLESS))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _as_text(values: Iterable[str]) -> pa.Array:
    text = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    return text.cast(pa.string())


def _listed(features: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_short(value)}" for name, value in features.items())


def _short(value: Any) -> str:
    """A feature's value for a person to read: a fraction has six digits, and a gap is empty."""
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value
    return f"{value:.15g}" if value.is_integer() else f"{value:.6g}"
