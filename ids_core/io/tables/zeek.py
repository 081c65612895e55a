"""Zeek's tab-separated logs, and IoT-23's habit of joining its labels on with spaces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow.compute as pc

from ids_core.io.tables.delimited import delimited_blocks
from ids_core.io.tables.header import HEAD_ROWS, Header
from ids_core.io.tables.source import open_text, read_lines
from ids_core.io.tables.table import Block, Table

_JOINED = re.compile(r"tunnel_parents\s+label\s+\S+", re.IGNORECASE)


def open_zeek(path: Path) -> Table:
    with open_text(path) as text:
        for place, line in enumerate(islice(read_lines(text), HEAD_ROWS), 1):
            if line.casefold().startswith("#fields") and line[7:].strip():
                sep = line[7]
                names = [name.strip() for name in line[8:].strip().split(sep)]
                header = Header(names, place, comment="#")
                return Table(names, partial(_blocks, path, header, sep))
    raise ValueError("this Zeek log has no #fields line. Is it cut short?")


def _blocks(path: Path, header: Header, sep: str) -> Iterator[Block]:
    # Joined logs repeat their header. Were it to change, values would land in the wrong columns.
    with open_text(path) as text:
        fields = {line.strip() for line in read_lines(text) if line.startswith("#fields")}
    if len(fields) > 1:
        raise ValueError("it joins Zeek logs with different #fields. Read them as separate files.")
    yield from delimited_blocks(path, header, sep, quote=None, expected={})


def split_joined_labels(table: Table) -> Table:
    """Part the last column into its three, in a log or in any table converted from one."""
    if not table.names or not _JOINED.fullmatch(table.names[-1]):
        return table

    def blocks() -> Iterator[Block]:
        for block in table.blocks():
            parts = pc.utf8_split_whitespace(
                pc.utf8_trim_whitespace(block.columns[-1]), max_splits=2
            )
            row = pc.index(pc.equal(pc.list_value_length(parts), 3), False).as_py()
            if row >= 0:
                raise ValueError(f"{block.where(row)} lacks its labels. Is the file cut short?")
            three = [pc.list_element(parts, i) for i in range(3)]
            yield replace(block, columns=[*block.columns[:-1], *three])

    return replace(table, names=[*table.names[:-1], *table.names[-1].split()], blocks=blocks)
