"""What every kind of file is reduced to: column names, and blocks of cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

MAX_COLUMNS = 10_000
MAX_FIELD = 2**20  # characters
MAX_LINE = 2**21
PADDING = " \t\n\xa0\ufeff\x1a\x00"  # around a cell, and no part of it
_CELLS_PER_BLOCK = 400_000

NumberedRow = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Block:
    """Consecutive rows. Cells are text, "" if empty; a reader may give numbers as numbers."""

    columns: list[pa.Array]
    places: np.ndarray  # each row's number in the file, for messages
    unit: str = "line"  # what `places` counts
    unterminated: bool = False  # the file ends here, without a line break

    def __len__(self) -> int:
        return len(self.places)

    def where(self, row: int) -> str:
        return f"{self.unit} {self.places[row]:,}"

    def without(self, rows: np.ndarray) -> "Block":
        if not len(rows):
            return self
        keep = np.delete(np.arange(len(self)), rows)
        columns = [column.take(keep) for column in self.columns]
        return Block(columns, self.places[keep], self.unit, self.unterminated)


@dataclass(frozen=True)
class Table:
    names: Sequence[str]
    blocks: Callable[[], Iterator[Block]]  # each call starts again from the first row
    sep: str | None = None
    title: str = ""  # what the file calls its own rows
    # Whoever reads the blocks may say here, as it learns, which columns hold plain numbers.
    expected: dict[int, pa.DataType] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_width(len(self.names))


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"it has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give each flow a line, and each feature a column."
        )


def blocks_of(rows: Iterable[NumberedRow], unit: str = "line") -> Iterator[Block]:
    """Gather rows of equal length into blocks of bounded size."""
    batch: list[NumberedRow] = []
    for row in rows:
        batch.append(row)
        if len(batch) * len(row[1]) >= _CELLS_PER_BLOCK:
            yield _transposed(batch, unit)
            batch = []
    if batch:
        yield _transposed(batch, unit)


def _transposed(rows: list[NumberedRow], unit: str) -> Block:
    places, cells = zip(*rows, strict=True)
    columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
    return Block(columns, np.array(places), unit)


def as_text(column: pa.Array) -> pa.Array:
    return column if pa.types.is_string(column.type) else column.cast(pa.string()).fill_null("")


def shown(values: Iterable[str], limit: int = 8) -> str:
    """Quote a few values for a message, however many or long they are."""
    quoted = [repr(value if len(value) <= 40 else value[:40] + "…") for value in values]
    return ", ".join(quoted[:limit]) + (", …" if len(quoted) > limit else "")
