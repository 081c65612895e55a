"""Reads tables whose columns already have types: Parquet files and pandas DataFrames."""

import io
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io.header import HEAD_ROWS, check_names, headerless_names, is_numbering
from ids_core.io.limits import check_expansion
from ids_core.io.source import Source
from ids_core.io.table import SYMBOL, Block, Table, as_text, text_array

_BLOCK_ROWS = 16_384


def open_parquet(source: Source) -> Table:
    from pyarrow import parquet  # It is slow to import, and most files do not need it.

    with source.open_seekable() as stream:
        size, footer = stream.seek(0, io.SEEK_END), parquet.read_metadata(stream)
    groups = map(footer.row_group, range(footer.num_row_groups))
    parts = [group.column(i) for group in groups for i in range(group.num_columns)]
    # A run of equal values takes no room, so each counts as the 8 bytes that it will take.
    check_expansion(sum(max(p.total_uncompressed_size, 8 * p.num_values) for p in parts), size)
    # One long text can stand for many cells, so it stays encoded until it has been measured.
    # Arrow cannot do that for a column in which any part is delta-encoded.
    names = footer.schema.to_arrow_schema().names
    delta = {part.path_in_schema for part in parts if "DELTA" in "".join(part.encodings)}
    encoded = set(names).intersection(part.path_in_schema for part in parts) - delta

    def blocks() -> Iterator[Block]:
        with source.open_seekable() as stream:
            file = parquet.ParquetFile(
                stream, read_dictionary=encoded, pre_buffer=False, buffer_size=2**16
            )
            n_read = n_bytes = 0
            for batch in file.iter_batches(_BLOCK_ROWS):
                check_expansion(n_bytes := n_bytes + sum(map(_decoded_size, batch.columns)), size)
                columns = [_numbers_or_text(column) for column in batch.columns]
                yield Block(columns, n_read + 1 + np.arange(len(batch)), "row")
                n_read += len(batch)

    return Table(names, blocks)


def open_frame(frame: pd.DataFrame, names: Sequence[str] | None) -> Table:
    """Read a DataFrame as a file of the same table would be read. The index is left out."""

    def blocks() -> Iterator[Block]:
        for start in range(0, len(frame), _BLOCK_ROWS):
            part = frame.iloc[start : start + _BLOCK_ROWS]
            columns = [_from_pandas(column) for _, column in part.items()]
            yield Block(columns, start + 1 + np.arange(len(part)), "row")

    if frame.empty:
        raise ValueError("it is empty.")
    own = [str(name).strip() for name in frame.columns]
    if not names and is_numbering(own):  # as pandas numbers the columns of a file without a header
        head = [as_text(column[:HEAD_ROWS]).to_pylist() for column in next(blocks()).columns]
        names = headerless_names(list(enumerate(zip(*head, strict=True), 1)))
    declared = {i: SYMBOL for i, kind in enumerate(frame.dtypes) if kind == "category"}
    return Table(check_names(names or own, len(own)), blocks, declared=declared)


def _decoded_size(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        lengths = pc.binary_length(as_text(_numbers_or_text(column.dictionary)))
        return pc.sum(lengths.take(column.indices), min_count=0).as_py()
    return column.nbytes


def _from_pandas(column: pd.Series) -> pa.Array:
    try:
        return _numbers_or_text(pa.table([column], [""]).column(0).combine_chunks())
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):  # values of mixed types
        return text_array(list(map(str, column.astype(object).where(column.notna(), ""))))


def _numbers_or_text(column: pa.Array) -> pa.Array:
    """Keep numbers, convert durations to seconds, and convert everything else to text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
    if pa.types.is_duration(column.type):
        return pa.array(column.to_pandas().dt.total_seconds())
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists, structures and raw bytes
        return pa.array(["" if value is None else str(value) for value in column.to_pylist()])
