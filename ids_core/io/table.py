"""What the reader of every file type is given and returns: options, and blocks of named columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from ids_core.io.limits import check_width

PADDING = " \t\n\xa0\ufeff\x1a\x00"  # These characters are stripped from both ends of a cell.
NUMBER, SYMBOL = "number", "symbol"  # what a file may declare a column to hold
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
    advice: str = "Correct or delete that line."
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
    bad_lines: Sequence[BadLine] = ()  # those that were left out; a block may have nothing else
    unterminated: bool = False  # whether the file ends with the last row, without a line break

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, row: int) -> str:
        return f"{self.unit} {self.row_numbers[row]:,}"

    def without(self, rows: Collection[int], bad_lines: Iterable[BadLine] = ()) -> "Block":
        if not len(rows):
            return self
        keep = np.delete(np.arange(len(self)), list(rows))
        columns = [column.take(keep) for column in self.columns]
        return Block(columns, self.row_numbers[keep], self.unit, [*self.bad_lines, *bad_lines])


# A reader yields this where a pipe's writer paused, so that the flows so far are passed on.
PAUSE = Block([], np.arange(0))


@dataclass(frozen=True)
class Table:
    """A file's column names and rows."""

    names: Sequence[str]
    blocks: Callable[[], Iterator[Block]]  # Each call starts at the first row.
    sep: str | None = None
    title: str = ""  # the name that the file gives to its rows
    # The caller may note here, by position, the columns that it needs and the types that it
    # expects. A reader can then parse numbers directly, which is faster than making text first.
    needed: dict[int, pa.DataType] = field(default_factory=dict)
    # What the file says of its columns, by position: NUMBER, SYMBOL or a reason to set it aside.
    declared: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_width(len(self.names))

    def map(self, change: Callable[[Block], Block]) -> "Table":
        """Return the table with a change to each block that has rows."""
        return replace(self, blocks=lambda: (change(b) if b else b for b in self.blocks()))


def to_blocks(rows: Iterable[NumberedRow | BadLine], unit: str = "line") -> Iterator[Block]:
    """Gather rows of equal length into blocks of limited size."""
    rows = iter(rows)
    for first in rows:
        batch = [first, *islice(rows, _CELLS_PER_BLOCK // max(len(first[1]), 1))]
        bad_lines = [row for row in batch if isinstance(row, BadLine)]
        good = [row for row in batch if not isinstance(row, BadLine)]
        columns = [text_array(each) for each in zip(*(cells for _, cells in good), strict=True)]
        yield Block(columns, np.array([number for number, _ in good], int), unit, bad_lines)


def text_array(cells: Sequence[str]) -> pa.Array:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # JSON and Python can hold half of a surrogate pair.
        return pa.array([cell.encode(errors="replace") for cell in cells], pa.string())


def as_text(column: pa.Array) -> pa.Array:
    return column if pa.types.is_string(column.type) else column.cast(pa.string()).fill_null("")


def quote_values(values: Iterable[str], limit: int = 8) -> str:
    """Quote the first few values for a message, and shorten long ones."""
    quoted = [repr(value if len(value) <= 40 else value[:40] + "…") for value in values]
    return ", ".join(quoted[:limit]) + (", …" if len(quoted) > limit else "")


def printable(message: str) -> str:
    """Escape the characters that a terminal would obey, because a file may have supplied them."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in message)
