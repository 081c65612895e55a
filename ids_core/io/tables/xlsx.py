"""Excel workbooks with one table of flows."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from ids_core.io.tables.header import (
    HEAD_ROWS,
    drop_non_flows,
    filled,
    find_header,
    fitted_blocks,
)
from ids_core.io.tables.source import open_bytes
from ids_core.io.tables.table import Block, NumberedRow, Table, shown

_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def open_xlsx(path: Path, skiprows: int | None) -> Table:
    skip = skiprows or 0
    with _workbook(path) as book:
        heads = {
            sheet.title: list(islice(_rows(sheet, skip), HEAD_ROWS))
            for sheet in book.worksheets
            if sheet.sheet_state == "visible"
        }
    # A sheet of notes is passed over; a second table is not.
    tables = [
        title for title, head in heads.items() if sum(len(filled(row)) > 1 for _, row in head) > 1
    ]
    if len(tables) > 1:
        raise ValueError(
            f"this workbook has tables on several sheets ({shown(tables)}). "
            "Hide the others, or save the one with the flows by itself."
        )
    if not tables:
        raise ValueError("no visible sheet holds a header and flows.")
    header = find_header(heads[tables[0]], guess=skiprows is None, in_sheet=True)
    blanks = [""] * len(header.names)

    def blocks() -> Iterator[Block]:
        with _workbook(path) as book:
            rows = (
                (place, [*cells, *blanks[len(cells) :]])
                for place, cells in _rows(book[tables[0]], header.skip)
            )
            for block in fitted_blocks(rows, header, "row"):
                if len(flows := drop_non_flows(block, header)):
                    yield flows

    return Table(header.names, blocks)


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    with open_bytes(path) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which we do not read
        try:
            book = openpyxl.load_workbook(io.BytesIO(stream.read()), read_only=True, data_only=True)
        except (KeyError, TypeError):
            raise ValueError(
                "it is not a whole Excel workbook. Save it again, or as CSV."
            ) from None
    with closing(book):
        yield book


def _rows(sheet: Any, skip: int) -> Iterator[NumberedRow]:
    sheet.reset_dimensions()  # some writers state too few rows
    for place, values in islice(enumerate(sheet.values, 1), skip, None):
        cells = [_cell(value) for value in values]
        if any(cells):
            yield place, cells


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    # Among decimal commas, a stored 1.234 would pass for 1234. As 1.2340 it cannot.
    return text + "0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
