"""Reads Parquet files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ids_core.io.source import Source
from ids_core.io.table import Block, Table

_BLOCK_ROWS = 16_384


def open_table(source: Source) -> Table:
    def blocks() -> Iterator[Block]:
        with source.open_seekable() as stream:
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
            n_read = 0
            for batch in filter(len, file.iter_batches(_BLOCK_ROWS)):
                columns = [_numbers_or_text(column) for column in batch.columns]
                yield Block(columns, n_read + 1 + np.arange(len(batch)), "row")
                n_read += len(batch)

    with source.open_seekable() as stream:
        return Table(pyarrow.parquet.read_schema(stream).names, blocks)


def _numbers_or_text(column: pa.Array) -> pa.Array:
    """Keep numbers, convert durations to seconds, and convert everything else to text."""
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
