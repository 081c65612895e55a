"""JSON lines: one object a flow, as Zeek writes them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ids_core.io.formats import ZEEK, key, recognise
from ids_core.io.tables.source import open_text, read_lines
from ids_core.io.tables.table import Block, Table, blocks_of, check_width

# Numbers stay text, so that a time or an id is kept as it was written.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def open_jsonl(path: Path) -> Table:
    # An unset field is left out of its line, so only the whole file shows every name.
    seen: dict[str, None] = {}
    for _, record in _records(path):
        seen |= dict.fromkeys(record)
        check_width(len(seen))
    names = list(seen)
    cell = _cell
    if recognise(names) is ZEEK:
        keys = set(map(key, names))
        names += [name for name in ZEEK.features if key(name) not in keys]
        cell = _zeek_cell

    def blocks() -> Iterator[Block]:
        return blocks_of(
            (place, [v if isinstance(v, str) else cell(v) for v in map(record.get, names)])
            for place, record in _records(path)
        )

    return Table(names, blocks)


def _cell(value: bool | list | None) -> str:
    if isinstance(value, list):  # without its brackets, [1,2] would pass for a number
        return f"[{', '.join(map(str, value))}]"
    return {True: "true", False: "false", None: ""}[value]


def _zeek_cell(value: bool | list | None) -> str:
    """As Zeek's tab-separated logs write it."""
    if isinstance(value, list):
        return ",".join(map(str, value))
    return {True: "T", False: "F", None: ""}[value]


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path) as text:
        for place, line in enumerate(read_lines(text), 1):
            if not (line := line.strip().lstrip("\ufeff")):
                continue
            try:
                record = _flattened(_DECODER.decode(line))
            except (ValueError, AttributeError, RecursionError):
                raise ValueError(
                    f"line {place:,} is not a whole JSON object. Is the file cut short? Each flow "
                    "needs one object on one line, as `jq -c` writes them."
                ) from None
            yield place, record


def _flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
