"""Reads Excel workbooks that have one table of flows."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ids_core.io import limits
from ids_core.io.header import HEAD_ROWS, Body, find_header, non_empty
from ids_core.io.source import Source
from ids_core.io.table import Block, NumberedRow, Table, to_blocks

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_DAMAGE = (LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError)  # in openpyxl


def open_table(source: Source) -> Table:
    import openpyxl  # It is slow to import, and most files do not need it.

    stream = source.copy(source.pieces())
    size = stream.seek(0, io.SEEK_END)
    unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
    limits.check_expansion(unpacked, size, is_workbook=True)
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    except _DAMAGE as error:
        raise OSError(str(error)) from None
    heads = {}
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        head = list(islice(_rows(sheet, size, source.options.skiprows or 0), HEAD_ROWS))
        if sum(len(non_empty(cells)) > 1 for _, cells in head) > 1:  # not just notes
            heads[sheet] = head
    if len(heads) != 1:
        raise ValueError(
            f"{len(heads)} of its visible sheets hold a table. Leave only the flows' sheet visible."
        )
    [(sheet, head)] = heads.items()
    header = find_header(head, source.options, in_sheet=True)

    def blocks() -> Iterator[Block]:
        rows = _rows(sheet, size, header.skip, len(header.names))
        return to_blocks(Body(header, table.needed).flows(rows), "row")

    table = Table(header.names, blocks)
    return table


def _rows(sheet: Any, size: int, skip: int, width: int = 0) -> Iterator[NumberedRow]:
    """Yield the rows that are not empty, as text, padded to `width` cells.

    pandas.read_excel would first pad all rows to the farthest cell, which may be gigabytes away.
    """
    n_cells = n_values = n_characters = 0
    sheet.reset_dimensions()  # Some programs declare too few rows.
    try:
        for number, values in enumerate(sheet.values, 1):
            n_values += (n_filled := len(values) - values.count(None))
            n_cells += max(len(values), width if n_filled else 1)
            limits.check_sparsity(n_cells, n_values)
            if n_filled and number > skip and non_empty(cells := list(map(_cell_text, values))):
                n_characters += sum(map(len, cells))  # Many cells can share one text.
                limits.check_expansion(n_characters, size)
                yield number, cells + [""] * (width - len(cells))
    except _DAMAGE as error:
        raise OSError(str(error)) from None


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # Among decimal commas, a stored 1.234 would be read as 1234. Writing 1.2340 prevents that.
    return text + "0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
