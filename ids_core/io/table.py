"""The table that the reader of every file type returns: column names, and blocks of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pyarrow as pa

MAX_COLUMNS = 10_000
PADDING = " \t\n\xa0\ufeff\x1a\x00"  # These characters are stripped from both ends of a cell.
_CELLS_PER_BLOCK = 400_000

NumberedRow = tuple[int, Sequence[str]]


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

    def without(self, rows: np.ndarray) -> "Block":
        if not len(rows):
            return self
        keep = np.delete(np.arange(len(self)), rows)
        columns = [column.take(keep) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[keep])


@dataclass(frozen=True)
class Table:
    """A file's column names and rows."""

    names: Sequence[str]
    blocks: Callable[[], Iterator[Block]]  # Each call starts at the first row. No block is empty.
    sep: str | None = None
    title: str = ""  # the name that the file gives to its rows
    # The caller may note here, by position, the columns that it expects to hold plain numbers.
    # A reader can then parse them directly, which is faster than making text first.
    number_types: dict[int, pa.DataType] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_width(len(self.names))


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"it has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give each flow a line, and each feature a column."
        )


def to_blocks(rows: Iterable[NumberedRow], unit: str = "line") -> Iterator[Block]:
    """Gather rows of equal length into blocks of limited size."""
    rows = iter(rows)
    for first in rows:
        batch = [first, *islice(rows, _CELLS_PER_BLOCK // max(len(first[1]), 1))]
        row_numbers, cells = zip(*batch, strict=True)
        columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
        yield Block(columns, np.array(row_numbers), unit)


def as_text(column: pa.Array) -> pa.Array:
    return column if pa.types.is_string(column.type) else column.cast(pa.string()).fill_null("")


def quote_values(values: Iterable[str], limit: int = 8) -> str:
    """Quote the first few values for a message, and shorten long ones."""
    quoted = [repr(value if len(value) <= 40 else value[:40] + "…") for value in values]
    return ", ".join(quoted[:limit]) + (", …" if len(quoted) > limit else "")
