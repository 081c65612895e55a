"""Reads JSON lines with one object for each flow, as Zeek writes them."""

import json
from collections.abc import Iterator
from typing import Any

from ids_core.io.formats import ZEEK, name_key, recognise
from ids_core.io.source import Source
from ids_core.io.table import NumberedRow, Table, check_width, to_blocks

# Numbers stay text, so that a time or an id is kept as it was written. Arrow's reader would round
# them, and it refuses a field that is a number in one line and text in another.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def open_table(source: Source) -> Table:
    # A line leaves out its unset fields, so we must read the whole file to learn every name.
    seen: dict[str, None] = {}
    for _, record in _records(source):
        seen |= dict.fromkeys(record)
        check_width(len(seen))
    names = list(seen)
    if is_zeek := recognise(names) is ZEEK:
        keys = set(map(name_key, names))
        names += [name for name in ZEEK.features if name_key(name) not in keys]

    def rows() -> Iterator[NumberedRow]:
        for number, record in _records(source):
            values = map(record.get, names)
            yield number, [v if isinstance(v, str) else _cell_text(v, is_zeek) for v in values]

    return Table(names, lambda: to_blocks(rows()))


def _cell_text(value: Any, is_zeek: bool) -> str:
    """Write null, a boolean or a list as text. Zeek's are written as in its tab-separated logs."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value)[0] if is_zeek else str(value).lower()
    # Without its brackets, [1,2] would be read as a number.
    return ",".join(map(str, value)) if is_zeek else f"[{', '.join(map(str, value))}]"


def _records(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in source.lines():
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield number, _flatten(_DECODER.decode(line))
            except (ValueError, AttributeError, RecursionError):
                raise ValueError(
                    f"line {number:,} is not a whole JSON object. Is the file cut short? Each flow "
                    "needs one object on one line, as `jq -c` writes them."
                ) from None


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
