"""Verdicts as JSON lines, with the field names of the Elastic Common Schema (ECS).

Fields for which ECS has no name are under `ids_core`. A field whose value is unknown is left out.
A field has one type on every line, because a log store fixes the type at the first line.
"""

import ipaddress
import json
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import pandas as pd

from ids_core.cli.alerts.csv_format import identifying_columns
from ids_core.cli.alerts.groups import Group
from ids_core.cli.alerts.values import iso_times, seconds_of, values_of
from ids_core.data.flows import Flows
from ids_core.io.endpoints import endpoint_columns, endpoints

VERSION = 1  # raise it if a field changes its meaning
ECS = {"ecs": {"version": "8.17.0"}}
ENDS = ("source_ip", "source_port", "destination_ip", "destination_port", "protocol")
# It escapes all but printable ASCII, so no text can break a line or control a terminal.
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def flow_lines(
    flows: Flows, verdicts: pd.DataFrame, rows: Iterable[int], features: list[dict[str, Any]]
) -> bytes:
    """A line for each flow. `rows` are their numbers, and `features` their `driving_features`."""
    ends = endpoints(flows)
    times, places = (
        iso_times(seconds_of(ends)),
        zip(*(values_of(ends, n) for n in ENDS), strict=True),
    )
    outcomes = (values_of(verdicts, name) for name in ("alert", "prediction", "score", "reason"))
    columns = rows, times, places, _other_identifiers(flows, ends), features, *outcomes
    return _lines(map(_flow_record, *columns))


def group_lines(groups: list[Group]) -> bytes:
    """A line for each group."""
    return _lines(map(_group_record, groups))


def _flow_record(
    row: int,
    time: str | None,
    ends: tuple[Any, ...],
    others: dict[str, str],
    features: dict[str, Any],
    alert: bool,
    kind: str,
    score: float,
    reason: str | None,
) -> dict[str, Any]:
    return {
        "@timestamp": time,
        "event": _event(row, score, (reason or "classifier") if alert else None),
        "rule": {"name": kind} if alert else None,
        "source": _end(*ends[:2]),
        "destination": _end(*ends[2:4]),
        "network": _network(ends[4]),
        "ids_core": _own(features, input=others or None),
    }


def _group_record(group: Group) -> dict[str, Any]:
    start, end = iso_times([group.start, group.end])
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
    table = identifying_columns(flows).astype("string")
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


def _network(protocol: str | None) -> dict[str, str] | None:
    if not protocol:
        return None
    return {"iana_number" if protocol.isdecimal() else "transport": protocol}


def _own(features: dict[str, Any], **others: Any) -> dict[str, Any]:
    # JSON has no infinity, and text in its place would change the field's type.
    values = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in features.items()
    }
    return _known(others | {"features": values or None, "version": VERSION})


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _lines(records: Iterable[dict[str, Any]]) -> bytes:
    return "".join(f"{_encode(_known(ECS | record))}\n" for record in records).encode()
