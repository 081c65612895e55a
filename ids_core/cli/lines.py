"""Verdicts as lines of CSV or JSON, for each flow or each group of alerts.

Text from a flow stays text in a spreadsheet and in a terminal. JSON has the field names of the
Elastic Common Schema (ECS), and others under `ids_core`. A field whose value is unknown is left
out, and each has one type on every line, because a log store fixes the type at the first line.
"""

import io
import ipaddress
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from pyarrow import csv

from ids_core._utils.checks import CONTROLS, escape_controls
from ids_core.cli.attribution import driving_features
from ids_core.cli.groups import Group, seconds_of, values_of
from ids_core.data.flows import Flows
from ids_core.detector.detector import Detector
from ids_core.io import formats
from ids_core.io.endpoints import endpoint_columns, endpoints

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
JSON_VERSION = 1  # raise it if a field changes its meaning
ECS = {"ecs": {"version": "8.17.0"}}
ENDS = ("source_ip", "source_port", "destination_ip", "destination_port", "protocol")
# It escapes all but printable ASCII, so no text can break a line or control a terminal.
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


@dataclass(frozen=True)
class Lines:
    """The form of the output.

    Attributes
    ----------
    format : "csv", or "jsonl", which also names the features behind each alert.
    alerts_only : whether to leave out the flows that raise no alert.
    window : if given, alerts are grouped by source, kind and a window of this many seconds.
    for_terminal : whether to escape control characters in CSV. JSON always escapes them.
    """

    format: str = "csv"
    alerts_only: bool = False
    window: float | None = None
    for_terminal: bool = False

    def of_flows(
        self, detector: Detector, flows: Flows, X: pd.DataFrame, verdicts: pd.DataFrame, row: int
    ) -> bytes:
        """The lines of flows that are numbered from `row`. `X` has the detector's columns."""
        rows = np.arange(len(flows)) + row
        if self.alerts_only:
            alert = verdicts["alert"].to_numpy()
            flows, X, verdicts, rows = flows.take(alert), X[alert], verdicts[alert], rows[alert]
        if self.format == "csv":
            table = flow_table(flows, verdicts, rows)
            return csv_lines(table, header=row == 1, for_terminal=self.for_terminal)
        if not len(flows):
            return b""
        features = driving_features(detector, X, verdicts)
        return _json_lines(_flow_records(flows, verdicts, rows.tolist(), features))

    def of_groups(self, groups: list[Group], *, header: bool = False) -> bytes:
        if self.format == "jsonl":
            return _json_lines(map(_group_record, groups))
        if not groups and not header:
            return b""
        return csv_lines(_group_table(groups), header=header, for_terminal=self.for_terminal)


def flow_table(flows: Flows, verdicts: pd.DataFrame, rows: NDArray) -> pa.Table:
    """A row for each flow: its number in `rows`, its identifying columns, and its verdict."""
    columns = {"row": pa.array(rows)}
    for name, values in _identifying_columns(flows).items():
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


def _group_table(groups: list[Group]) -> pa.Table:
    """A row for each group."""
    return pa.table(
        {
            "row": [group.row for group in groups],
            "start": _iso_times([group.start for group in groups]),
            "end": _iso_times([group.end for group in groups]),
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
    escape = partial(_escape, for_terminal=for_terminal)
    columns = [column.combine_chunks() for column in table.columns]
    columns = [escape(column) if column.type == pa.string() else column for column in columns]
    names, lines = escape(pa.array(table.column_names)).to_pylist(), io.BytesIO()
    csv.write_csv(pa.table(columns, names=names), lines, csv.WriteOptions(include_header=header))
    return lines.getvalue()


def _identifying_columns(flows: Flows) -> pd.DataFrame:
    """The columns of `flows.meta` that lead back to a flow: identifiers, addresses and times."""
    return flows.meta.loc[:, [flows.set_aside.get(n) not in NOT_IDENTIFYING for n in flows.meta]]


def _escape(text: pa.Array, for_terminal: bool) -> pa.Array:
    if for_terminal and pc.any(pc.match_substring_regex(text, CONTROLS)).as_py():
        text = pa.array([cell and escape_controls(cell) for cell in text.to_pylist()])
    is_formula = pc.match_substring_regex(text, FORMULA)
    if not pc.any(is_formula).as_py():
        return text
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, HARMLESS))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _as_text(values: pd.Series) -> pa.Array:
    return pa.array(values, from_pandas=True).cast(pa.string())


def _listed(features: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_short(value)}" for name, value in features.items())


def _short(value: Any) -> str:
    """A feature's value for a person to read: a fraction has six digits, and a gap is empty."""
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value
    return f"{value:.15g}" if value.is_integer() else f"{value:.6g}"


def _flow_records(
    flows: Flows, verdicts: pd.DataFrame, rows: list[int], features: list[dict[str, Any]]
) -> Iterator[dict[str, Any]]:
    ends = endpoints(flows)
    times, others = _iso_times(seconds_of(ends)), _other_identifiers(flows, ends)
    places = zip(*(values_of(ends, name) for name in ENDS), strict=True)
    outcomes = (values_of(verdicts, name) for name in ("alert", "prediction", "score", "reason"))
    for i, (place, alert, kind, score, reason) in enumerate(zip(places, *outcomes, strict=True)):
        protocol = place[4] or ""
        field = "iana_number" if protocol.isdecimal() else "transport"
        yield {
            "@timestamp": times[i],
            "event": _event(rows[i], score, (reason or "classifier") if alert else None),
            "rule": {"name": kind} if alert else None,
            "source": _end(*place[:2]),
            "destination": _end(*place[2:4]),
            "network": {field: protocol} if protocol else None,
            "ids_core": _own(features[i], input=others[i] or None),
        }


def _group_record(group: Group) -> dict[str, Any]:
    start, end = _iso_times([group.start, group.end])
    event = _event(group.row, group.score, group.reason)
    return {
        "@timestamp": start,
        "event": event | _known({"start": start, "end": end}),
        "rule": {"name": group.kind},
        "source": _end(group.source, None),
        "destination": _end(group.destination, group.port),
        "ids_core": _own(
            group.features,
            flows=group.n_flows,
            destinations=len(group.destinations) or None,
            destination_ports=len(group.ports) or None,
        ),
    }


def _other_identifiers(flows: Flows, ends: pd.DataFrame) -> list[dict[str, str]]:
    """Each flow's identifying columns that no ECS field holds, as the input wrote them."""
    table = _identifying_columns(flows).astype("string")
    roles = {name: role for role, names in endpoint_columns(flows).items() for name in names}
    records: list[dict[str, str]] = [{} for _ in range(len(flows))]
    for name in table:
        # A time or a port that could not be read is kept here.
        is_held = values_of(ends, roles.get(name, ""))
        for record, text, held in zip(records, values_of(table, name), is_held, strict=True):
            if held is None and text not in (None, "", "-"):
                record[str(name)] = text
    return records


def _event(row: int, score: float, reason: str | None) -> dict[str, Any]:
    event = {
        "kind": "alert" if reason else "event",
        "category": ["intrusion_detection" if reason else "network"],
        "sequence": row,
        "risk_score": round(score, 6),
        "reason": reason,
    }
    return _known(event)


def _end(address: str | None, port: int | None) -> dict[str, Any] | None:
    return _known({_address_field(address): address, "port": port}) or None


@lru_cache(10_000)
def _address_field(address: str | None) -> str:
    """ECS allows only an IP address in `ip`, and some files have names or numbers in its place."""
    try:
        ipaddress.ip_address(address or "")
    except ValueError:
        return "address"
    return "ip"


def _own(features: dict[str, Any], **others: Any) -> dict[str, Any]:
    # JSON has no infinity, and text in its place would change the field's type.
    values = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in features.items()
    }
    return _known(others | {"features": values or None, "version": JSON_VERSION})


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _json_lines(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(f"{_encode(_known(ECS | record))}\n" for record in records).encode()


def _iso_times(seconds: ArrayLike) -> list[str | None]:
    """Seconds since 1970 as text in UTC, such as 2018-12-21T14:50:14.404224Z."""
    times = (np.asarray(seconds, dtype=float) * 1e6).round().astype("datetime64[us]")
    return [None if text == "NaT" else f"{text}Z" for text in np.datetime_as_string(times)]
