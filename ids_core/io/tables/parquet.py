"""Parquet files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ids_core.io.tables.source import open_bytes
from ids_core.io.tables.table import Block, Table

PARQUET_MAGIC = b"PAR1"
_BLOCK_ROWS = 16_384


def open_parquet(path: Path) -> Table:
    with _reader(path) as file:
        names = file.schema_arrow.names

    def blocks() -> Iterator[Block]:
        done = 0
        with _reader(path) as file:
            for batch in file.iter_batches(_BLOCK_ROWS):
                places = done + 1 + np.arange(len(batch))
                done += len(batch)
                if len(batch):
                    yield Block([_plain(column) for column in batch.columns], places, "row")

    return Table(names, blocks)


@contextmanager
def _reader(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        if file.read(4) != PARQUET_MAGIC:  # packed, and Parquet is read out of order
            file = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(stack.enter_context(open_bytes(path)), file)
        yield pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16)


def _plain(column: pa.Array) -> pa.Array:
    """Numbers as they are, durations in seconds, and everything else as text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if pa.types.is_duration(column.type):
        return pa.array(column.to_pandas().dt.total_seconds())
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists, structures and raw bytes
        return pa.array(["" if value is None else str(value) for value in column.to_pylist()])
