"""Reads Weka's ARFF, which is a list of attributes followed by comma-separated rows."""

import re
from dataclasses import replace
from itertools import islice

from ids_core.io import formats
from ids_core.io.file_types.delimited import table_below
from ids_core.io.header import Header
from ids_core.io.limits import check_width
from ids_core.io.source import Source
from ids_core.io.table import NUMBER, SYMBOL, Incomplete, Table

_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w*)", re.IGNORECASE)
# A quoted value, a comment, or a row's weight.
_SPECIAL = re.compile(rf"(?<![^,\s])({_QUOTED})|%.*|, ?\{{[\d.]+\}}")
_TYPES = {"{": SYMBOL, "string": SYMBOL, "date": formats.TIME}
_HEAD_LINES = 100_000


def open_table(source: Source) -> Table:
    names: list[str] = []
    declared = {}
    lines = islice(source.lines(), _HEAD_LINES)
    for number, line in lines:
        if attribute := _ATTRIBUTE.match(line):
            declared[len(names)] = _TYPES.get(attribute[2].casefold(), NUMBER)
            names.append(_unquote(attribute[1]))
            check_width(len(names))
        elif line.partition("%")[0].strip().casefold() == "@data" and names:
            header = Header(names, number)
            break
    else:
        raise Incomplete("this ARFF file lacks its attributes or @data. Is it cut short?")
    first_row = next((line for _, line in lines if line.strip()[:1] not in ("", "%")), "")
    if first_row.lstrip().startswith("{"):
        raise ValueError("this ARFF file is sparse. Save it with Weka's SparseToNonSparse filter.")
    sep = "\t" if "\t" in first_row and "," not in first_row else ","
    return replace(table_below(header, source, sep, '"', _as_csv), declared=declared)


def _as_csv(chunk: str) -> str:
    """Remove comments and weights, and quote values as CSV does."""

    def rewrite(match: re.Match[str]) -> str:
        return '"' + _unquote(match[1]).replace('"', '""') + '"' if match[1] else ""

    return _SPECIAL.sub(rewrite, chunk) if any(mark in chunk for mark in "'\"%{") else chunk


def _unquote(text: str) -> str:
    """Remove the quotes and the escapes. An escaped tab or line break becomes a space."""
    if text[0] not in "'\"":
        return text
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "tnr" else escape[1], text[1:-1])
