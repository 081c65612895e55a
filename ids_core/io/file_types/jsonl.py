"""Reads JSON with one object for each flow: one on each line, as sensors write, or in an array."""

import json
import re
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ids_core.io.formats import TABLE, ZEEK, name_key, recognise
from ids_core.io.limits import MAX_BAD_START, MAX_KEY, MAX_LINE, check, check_sparsity, check_width
from ids_core.io.source import Pipe, Source
from ids_core.io.table import (
    PAUSE,
    BadLine,
    Block,
    Incomplete,
    NoFlows,
    NumberedRow,
    Table,
    quote_values,
    to_blocks,
)

Record = dict[str, Any]
# Numbers stay text, so that a time or an id is kept as it was written. Arrow's reader would round
# them, and it refuses a field that is a number in one line and text in another.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_CONTENT = re.compile(r"[^\s\ufeff\x1a\0,\[\]]")  # what starts after the end of an object
# A log of several kinds of event is read for the first of these that it has.
_FLOW_EVENTS = ("flow", "netflow", "conn", "flows", None)
_MEDIATOR_RECORDS = ("flows", "stats", "tombstone")  # super_mediator puts each under one such key


def open_table(source: Source) -> Table:
    event, names = _survey(source)
    format, present = recognise(names), set(map(name_key, names))
    names += [name for name in format.optional if name_key(name) not in present]
    known = set(names)

    def row(number: int, record: Record | BadLine) -> NumberedRow | BadLine:
        if isinstance(record, BadLine):
            return record
        flat = _flatten(record)
        if format is TABLE and not known.issuperset(flat):  # Only a pipe can bring new keys.
            new = quote_values(sorted(flat.keys() - known))
            message = f"Line {number:,} has keys that the first flows lacked, and they are left out"
            warnings.warn(f"{message}: {new}.", stacklevel=1)
            known.update(flat)
            check_width(len(known))
        values = map(flat.get, names)
        return number, [v if type(v) is str else _cell_text(v, format is ZEEK) for v in values]

    def blocks() -> Iterator[Block]:
        for records in _records(source):
            kept = (row(n, r) for n, r in records if isinstance(r, BadLine) or _event(r) == event)
            yield from to_blocks(kept) if records else [PAUSE]

    return Table(names, blocks)


def _survey(source: Source) -> tuple[str | None, list[str]]:
    """Choose the kind of event, and list its keys. A record leaves out those that are unset."""
    keys: dict[str | None, Record] = {event: {} for event in _FLOW_EVENTS}
    others: set[str] = set()
    bad_lines: list[BadLine] = []
    n_records = n_values = number = 0
    for number, record in (each for records in _records(source) for each in records):  # noqa: B007
        if isinstance(record, BadLine):
            bad_lines += [] if n_records else [record]
            if len(bad_lines) > MAX_BAD_START:
                bad_lines[0].refuse()
        elif (event := _event(record)) not in keys:
            others |= {str(event)} if len(others) < 10 else set()
        else:
            keys[event] |= (flat := _flatten(last := record))
            n_records, n_values = n_records + 1, n_values + len(flat)
            check_width(len(keys[event]))
            check_sparsity(n_records * len(keys[event]), n_values)
    if n_records == 1 and _holds_a_table(last):
        raise ValueError(
            "it is one JSON object that holds a whole table. Write one object for each flow, as "
            "`jq -c` or pandas' to_json(orient='records', lines=True) does."
        )
    for event, names in keys.items():
        if names and not (event is None and others):
            return event, list(names)
    if isinstance(pipe := source.content, Pipe) and others:  # They may go on for long.
        pipe.head = pipe.head.split(b"\n", max(number - 1 - pipe.n_dropped, 0))[-1]
        pipe.n_dropped = max(number - 1, pipe.n_dropped)
        pipe.bad_dropped = [line for line in bad_lines if line.number < number]
    if bad_lines and not others:
        raise Incomplete(f"{bad_lines[0].reason}. {bad_lines[0].advice}")
    found = f", only other events ({quote_values(sorted(others))})" if others else ""
    raise NoFlows(f"it holds no flows{found}. Give Suricata's flow events, or Zeek's conn log.")


def _event(record: Record) -> str | None:
    """Return the kind that a record of Suricata, Zeek or super_mediator names, or else None."""
    if len(record) == 1 and (key := next(iter(record))) in _MEDIATOR_RECORDS:
        return key if isinstance(record[key], dict) else None
    if isinstance(kind := record.get("event_type"), str) and isinstance(record.get(kind), dict):
        return kind
    return kind if isinstance(kind := record.get("_path"), str) and "ts" in record else None


def _holds_a_table(record: Record) -> bool:
    """Whether an object has a list of rows, or nothing but columns, as pandas writes by default."""
    lists = [value for value in record.values() if isinstance(value, list) and value]
    has_rows = any(isinstance(value[0], dict | list) for value in lists) and not _event(record)
    indexed = [v for v in record.values() if isinstance(v, dict) and all(map(str.isdigit, v))]
    return has_rows or 0 < len(record) == len(lists) + len(indexed)


def _cell_text(value: Any, is_zeek: bool) -> str:
    """Write null, a boolean or a list as text. Zeek's are written as in its tab-separated logs."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value)[0] if is_zeek else str(value).lower()
    # Without its brackets, [1,2] would be read as a number.
    return ",".join(map(str, value)) if is_zeek else f"[{', '.join(map(str, value))}]"


def _records(source: Source) -> Iterator[list[tuple[int, Record | BadLine]]]:
    """Yield each chunk's objects and bad lines, with their first lines' numbers. A pause is []."""
    number, rest = 1, ""  # `rest` is an object that continues in the next chunk.
    if isinstance(pipe := source.content, Pipe) and pipe.n_dropped:
        number += pipe.n_dropped
        yield [(line.number, line) for line in pipe.bad_dropped]
    for chunk in chain(source.chunks(), [] if source.is_partial else [None]):
        text, rest, end = rest + (chunk or ""), "", 0
        records: list[tuple[int, Record | BadLine]] = []
        while content := _CONTENT.search(text, end):
            number += text.count("\n", end, start := content.start())
            try:
                record, end = _DECODER.raw_decode(text, start) if content[0] == "{" else (None, 0)
            except (json.JSONDecodeError, RecursionError) as error:
                record = None
                if chunk is not None and getattr(error, "pos", 0) == len(text) < start + MAX_LINE:
                    rest, end = text[start:], len(text)
                    break
            if not isinstance(record, dict):
                record, end = _not_an_object(number), text.find("\n", start) + 1 or len(text)
            records.append((number, record))
            number += text.count("\n", start, end)
        number += text.count("\n", end)
        if records or chunk == "":
            yield records


def _not_an_object(number: int) -> BadLine:
    advice = "Is the file cut short? Each flow needs one object, as `jq -c` writes them."
    return BadLine(number, f"line {number:,} is not a whole JSON object", advice)


def _flatten(record: Record, prefix: str = "") -> Record:
    """Join nested keys with points."""
    if len(prefix) + max(map(len, record), default=0) > MAX_KEY or prefix.count(".") > 100:
        check(False, f"{MAX_KEY:,} characters or 100 levels in a key", "Shorten it")
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for name, value in record.items():
        if type(value) is dict:
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
