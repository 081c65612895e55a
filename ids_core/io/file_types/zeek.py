"""Reads Zeek's tab-separated logs, and the labels that IoT-23 adds to them."""

import re
from dataclasses import replace
from functools import partial

import pyarrow.compute as pc

from ids_core.io.file_types.delimited import read_blocks
from ids_core.io.header import Header
from ids_core.io.source import Source
from ids_core.io.table import Block, Table

_JOINED_NAMES = re.compile(r"tunnel_parents\s+label\s+\S+", re.IGNORECASE)


def open_table(source: Source) -> Table:
    # Joined logs repeat their header. If it changed, values would land in the wrong columns.
    first_seen: dict[str, int] = {}
    for number, line in source.lines():
        if line[0] == "#" and line.casefold().startswith("#fields") and line[7:].strip():
            first_seen.setdefault(line[7:].rstrip(), number)
    if not first_seen:
        raise ValueError("this Zeek log has no #fields line. Is it cut short?")
    if len(first_seen) > 1:
        raise ValueError("it joins Zeek logs with different #fields. Read them as separate files.")
    [(fields, number)] = first_seen.items()
    sep = fields[0]
    header = Header([name.strip() for name in fields[1:].strip().split(sep)], number, comment="#")
    return Table(header.names, partial(read_blocks, source, header, sep, None, {}))


def split_iot23_labels(table: Table) -> Table:
    """Split the last column into three, if IoT-23's two labels are joined to it with spaces."""
    if not table.names or not _JOINED_NAMES.fullmatch(table.names[-1]):
        return table

    def split(block: Block) -> Block:
        parts = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(block.columns[-1]), max_splits=2)
        if (row := pc.index(pc.equal(pc.list_value_length(parts), 3), False).as_py()) >= 0:
            raise ValueError(f"{block.where(row)} lacks its labels. Is the file cut short?")
        three = [pc.list_element(parts, i) for i in range(3)]
        return replace(block, columns=[*block.columns[:-1], *three])

    names = [*table.names[:-1], *table.names[-1].split()]
    return replace(table, names=names, blocks=lambda: map(split, table.blocks()))
