"""What the reader of every file type is given and returns: options, limits and blocks of cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

PADDING = " \t\n\xa0\ufeff\x1a\x00"  # These characters are stripped from both ends of a cell.
NUMBER, SYMBOL = "number", "symbol"  # what a file may declare a column to hold
PAUSE = None  # A reader yields this where a pipe's writer paused.
# The limits are far above real files. They stop a small file from expanding hugely.
MAX_LINE, MAX_COLUMNS, _MAX_BAD_START = 2**21, 10_000, 1000
_CELLS_PER_BLOCK = 400_000

NumberedRow = tuple[int, Sequence[str]]


class Options(NamedTuple):
    """The parameters of `iter_flows` that say how to split a file and what its columns are."""

    label: str | bool | None = None
    normal: Collection[str] | None = None
    sep: str | None = None
    decimal: str | None = None
    skiprows: int | None = None
    symbolic: Collection[str] = ()
    numeric: Collection[str] = ()
    names: Sequence[str] | None = None
    live: bool = False


class Incomplete(ValueError):
    """The input stops before a whole flow. If it is a pipe, the rest may still arrive."""


class NoFlows(Incomplete):
    """The input is sound, but it is empty or holds something else than flows."""


class BadLine(NamedTuple):
    """A line that should be a flow, but cannot be read."""

    number: int
    reason: str  # It starts with the line's number.
    advice: str
    file: str = ""

    def __str__(self) -> str:
        return printable(f"{self.file}: {self.reason}")

    def refuse(self) -> NoReturn:
        raise ValueError(f"{self.reason}. {self.advice}")


@dataclass(frozen=True)
class Block:
    """Consecutive rows. A column holds either numbers, or text with "" for an empty cell."""

    columns: list[pa.Array]
    row_numbers: np.ndarray  # where each row is in the file, for messages
    unit: str = "line"  # what `row_numbers` counts
    unterminated: bool = False  # whether the file ends with the last row, without a line break

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, row: int) -> str:
        return f"{self.unit} {self.row_numbers[row]:,}"

    def without(self, rows: Collection[int]) -> "Block":
        if not len(rows):
            return self
        keep = np.delete(np.arange(len(self)), list(rows))
        return Block([each.take(keep) for each in self.columns], self.row_numbers[keep], self.unit)


@dataclass(frozen=True)
class Table:
    """A file's column names and rows."""

    names: Sequence[str]
    blocks: Callable[[], Iterator[Block | BadLine | None]]  # Each call starts at the first row.
    sep: str | None = None
    title: str = ""  # the name that the file gives to its rows
    # The caller may note here, by position, the columns that it needs and the types that it
    # expects. A reader can then parse numbers directly, which is faster than making text first.
    needed: dict[int, pa.DataType] = field(default_factory=dict)
    # What the file says of its columns, by position: NUMBER, SYMBOL or a reason to set it aside.
    declared: Mapping[int, str] = field(default_factory=dict)

    def map(self, change: Callable[[Block], Block]) -> "Table":
        """Return the table with a change to each block."""
        return replace(
            self, blocks=lambda: (change(b) if isinstance(b, Block) else b for b in self.blocks())
        )

    def preview(self) -> Iterator[Block]:
        """Yield the blocks of flows: on a pipe, only until the first pause after a flow."""
        first_bad, n_bad, has_flows = None, 0, False
        for item in self.blocks():
            if isinstance(item, BadLine):
                first_bad, n_bad = first_bad or item, n_bad + 1
            elif item:
                has_flows = True
                yield item
            elif item is PAUSE and (has_flows or n_bad > _MAX_BAD_START):
                break
        if not has_flows:
            raise first_bad.refuse() if first_bad else NoFlows("it has a header but no flows.")


def to_blocks(
    rows: Iterable[NumberedRow | BadLine | None], unit: str = "line", unterminated: bool = False
) -> Iterator[Block | BadLine | None]:
    """Gather rows of equal length into blocks of limited size. Pass on bad lines and pauses."""
    batch: list[NumberedRow] = []
    for row in chain(rows, [()]):  # The empty row marks the end.
        if row and not isinstance(row, BadLine):
            batch.append(row)
        if batch and (not row or len(batch) * len(batch[0][1]) >= _CELLS_PER_BLOCK):
            numbers, cells = zip(*batch, strict=True)
            columns = [text_array(each) for each in zip(*cells, strict=True)]
            yield Block(columns, np.array(numbers), unit, unterminated)
            batch = []
        if row is PAUSE or isinstance(row, BadLine):
            yield row


def text_array(cells: Sequence[str]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # JSON and Python can hold half of a surrogate pair.
        return pa.array([cell.encode(errors="replace") for cell in cells], pa.string())


def as_text(column: pa.Array) -> pa.Array:
    return column if pa.types.is_string(column.type) else column.cast(pa.string()).fill_null("")


def check_limit(size: int, limit: int, unit: str, fix: str) -> None:
    if size > limit:
        raise ValueError(f"it has more than the limit of {limit:,} {unit}. {fix}.")


def check_width(n_columns: int) -> None:
    check_limit(n_columns, MAX_COLUMNS, "columns or keys", "Give each flow a line of its own")


def check_expansion(unpacked: int, packed: int, ratio: int = 500, free: int = 2**25) -> None:
    """KDD99, the most repetitive of the public data sets, reaches a ratio of 53."""
    unit, fix = "unpacked bytes for each packed one", "If it is sound, save it as plain CSV"
    check_limit(unpacked // max(packed, 1) if unpacked > free else 0, ratio, unit, fix)


def check_sparsity(n_cells: int, n_values: int) -> None:
    fix = "Save the table of flows alone, as CSV"
    check_limit((n_cells - 2_000_000) // max(n_values, 1), 100, "cells for each value", fix)


def quote_values(values: Iterable[str], limit: int = 8) -> str:
    """Quote the first few values for a message, and shorten long ones."""
    quoted = [repr(value if len(value) <= 40 else value[:40] + "…") for value in values]
    return ", ".join(quoted[:limit]) + (", …" if len(quoted) > limit else "")


def printable(message: str) -> str:
    """Escape the characters that a terminal would obey, because a file may have supplied them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in message)
