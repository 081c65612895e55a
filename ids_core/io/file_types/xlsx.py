"""Reads Excel workbooks that have one table of flows."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from ids_core.io.header import HEAD_ROWS, drop_non_flows, find_header, fit_to_header, non_empty
from ids_core.io.source import Source
from ids_core.io.table import Block, NumberedRow, Table, quote_values, to_blocks

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def open_table(source: Source) -> Table:
    heads = {}
    with _open_workbook(source) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                head = list(islice(_rows(sheet, source.skiprows or 0), HEAD_ROWS))
                if sum(len(non_empty(cells)) > 1 for _, cells in head) > 1:  # not just notes
                    heads[sheet.title] = head
    if len(heads) > 1:
        raise ValueError(
            f"this workbook has tables on several sheets ({quote_values(heads)}). "
            "Hide the others, or save the one with the flows by itself."
        )
    if not heads:
        raise ValueError("no visible sheet holds a header and flows.")
    [(title, head)] = heads.items()
    header = find_header(head, allow_titles=source.skiprows is None, in_sheet=True)

    def blocks() -> Iterator[Block]:
        with _open_workbook(source) as book:
            rows = fit_to_header(_rows(book[title], header.skip, len(header.names)), header)
            yield from filter(len, (drop_non_flows(b, header) for b in to_blocks(rows, "row")))

    return Table(header.names, blocks)


@contextmanager
def _open_workbook(source: Source) -> Iterator[Any]:
    import openpyxl  # It is slow to import, and most files do not need it.

    with source.open_seekable() as stream:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (KeyError, TypeError):
            raise ValueError("it is a damaged workbook. Save it again, or as CSV.") from None
        with closing(book):
            yield book


def _rows(sheet: Any, skip: int, width: int = 0) -> Iterator[NumberedRow]:
    """Yield the rows that are not empty, as text, padded to `width` cells."""
    sheet.reset_dimensions()  # Some programs declare too few rows.
    for number, values in islice(enumerate(sheet.values, 1), skip, None):
        if any(cells := [_cell_text(value) for value in values]):
            yield number, cells + [""] * (width - len(cells))


def _cell_text(value: object) -> str:
    text = "" if value is None else str(value)
    # Among decimal commas, a stored 1.234 would be read as 1234. Writing 1.2340 prevents that.
    return text + "0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
