"""Reads Zeek's tab-separated logs, and the labels that IoT-23 adds to them."""

import re
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from ids_core.io import formats
from ids_core.io.file_types.delimited import table_below
from ids_core.io.header import Header
from ids_core.io.source import Source
from ids_core.io.table import NUMBER, SYMBOL, BadLine, Block, Incomplete, Table

_DIRECTIVE = re.compile(r"(?im)^#(fields|types|path|unset_field|empty_field)(\W.*\S)")
_COMMENT = re.compile(r"\n#(?!fields).*")
_USUAL_MARKERS = {"unset_field": "-", "empty_field": "(empty)"}
_TYPES = dict.fromkeys(("count", "int", "double", "interval"), NUMBER)
_TYPES |= {"time": formats.TIME, "addr": formats.ADDRESS, "subnet": formats.ADDRESS}
_TYPES |= {"port": formats.PORT}
_HEAD_LINES = 1000
_JOINED_NAMES = re.compile(r"tunnel_parents\s+label\s+\S+", re.IGNORECASE)


def open_table(source: Source) -> Table:
    said: dict[str, str] = {}  # Each value starts with the separator.
    skip = 0
    for number, line in islice(source.lines(), _HEAD_LINES):
        if skip and line.strip() and line[0] != "#":
            break
        said = {name.lower(): value for name, value in _DIRECTIVE.findall(line)} | said
        skip = number if "fields" in said and not skip else skip
    if not skip:
        raise Incomplete("this Zeek log has no #fields line. Is it cut short?")
    sep = said["fields"][0]
    header = Header([name.strip() for name in said["fields"].strip(sep).split(sep)], skip)

    def rewrite(chunk: str) -> str:
        """Blank the comments, and write unset and empty fields in the usual way."""
        for name, usual in _USUAL_MARKERS.items():
            if (marker := said.get(name, sep + usual)[1:]) != usual:
                other = f"[^{re.escape(sep)}\n]"
                chunk = re.sub(f"(?<!{other}){re.escape(marker)}(?!{other})", usual, chunk)
        return _COMMENT.sub("\n", "\n" + chunk)[1:] if "#" in chunk else chunk

    types = said.get("types", "").split(sep)[1:]
    declared = {i: _TYPES.get(name.strip(), SYMBOL) for i, name in enumerate(types)}
    title = "Zeek's " + said["path"][1:] if "path" in said else ""
    return replace(table_below(header, source, sep, "", rewrite), title=title, declared=declared)


def split_iot23_labels(table: Table) -> Table:
    """Split the last column into three, if IoT-23's two labels are joined to it with spaces."""
    if not table.names or not _JOINED_NAMES.fullmatch(table.names[-1]):
        return table

    def split(block: Block) -> Block:
        parts = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(block.columns[-1]), max_splits=2)
        rows = np.flatnonzero(pc.not_equal(pc.list_value_length(parts), 3)).tolist()
        cut = [BadLine(block.row_numbers[i], f"{block.where(i)} lacks its labels") for i in rows]
        block = replace(block, columns=[*block.columns[:-1], parts]).without(rows, cut)
        three = [pc.list_element(block.columns[-1], i) for i in range(3)]
        return replace(block, columns=[*block.columns[:-1], *three])

    return replace(table.map(split), names=[*table.names[:-1], *table.names[-1].split()])
