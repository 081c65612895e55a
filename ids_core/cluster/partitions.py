"""Cuts a Parquet data set into partitions, each of which a worker can read in batches."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

BATCH_ROWS = 16_384
PARTITION_ROWS = 200_000  # summing this many rows takes far longer than sending their sums


class Piece(NamedTuple):
    """Consecutive row groups of a file, and the columns from folder names such as "day=3"."""

    file: str
    row_groups: list[int]
    keys: dict[str, Any]


@dataclass(frozen=True)
class Partition:
    """Consecutive rows of the data set. `rows` gives their positions in the whole of it."""

    pieces: list[Piece]
    rows: range
    features: list[str]
    label: str

    def batches(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield (file, table) in order. A table has the features and label, indexed by position."""
        start, columns = self.rows.start, [*self.features, self.label]
        for piece in self.pieces:
            for table in _read(piece, columns):
                if table[self.label].isna().any():
                    raise ValueError(
                        f"{piece.file} has rows with no {self.label!r}. Label them, or drop them."
                    )
                yield piece.file, table.set_axis(pd.RangeIndex(start, start + len(table)))
                start += len(table)


def list_partitions(
    path: str | os.PathLike[str], label: str, features: Sequence[str] | None = None
) -> list[Partition]:
    """Cut a Parquet file, or a folder of them, between row groups. Only footers are read."""
    source = Path(path).expanduser().resolve()
    if not source.exists():
        raise ValueError(f"There is no {source}. Give a Parquet file, or a folder of them.")
    try:
        dataset = pyarrow.dataset.dataset(source, format="parquet", partitioning="hive")
        files = sorted(dataset.get_fragments(), key=lambda file: file.path)
        names = {file.path: _column_names(file) for file in files}
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} must hold whole Parquet files only: {error}") from None
    if not any(file.metadata.num_rows for file in files):
        raise ValueError(f"{source} holds no rows.")
    if features is None:
        found = dict.fromkeys(name for own in names.values() for name in own)
        features = [name for name in found if name != label]
    features = [features] if isinstance(features, str) else list(features)
    if label in features or not features:
        raise ValueError(f"features must name one column or more, and not the label {label!r}.")

    partitions: list[Partition] = []
    pieces: list[Piece] = []
    start = stop = 0
    for file in files:
        if missing := [name for name in (label, *features) if name not in names[file.path]]:
            raise ValueError(
                f"{file.path} has no column {missing[0]!r}. Name the column of classes with "
                "`label`, and columns that every file has with `features`."
            )
        for group in file.row_groups:
            if not pieces or pieces[-1].file != file.path:
                pieces.append(Piece(file.path, [], _keys(file)))
            pieces[-1].row_groups.append(group.id)
            stop += group.num_rows
            if stop - start >= PARTITION_ROWS:
                partitions.append(Partition(pieces, range(start, stop), features, label))
                pieces, start = [], stop
    if stop > start:
        partitions.append(Partition(pieces, range(start, stop), features, label))
    return partitions


def _keys(file: pyarrow.dataset.ParquetFileFragment) -> dict[str, Any]:
    return pyarrow.dataset.get_partition_keys(file.partition_expression)


def _column_names(file: pyarrow.dataset.ParquetFileFragment) -> list[str]:
    """List the file's columns and those from its folders' names, but not a stored index."""
    schema = file.physical_schema
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in (*schema.names, *_keys(file)) if name not in index]


def _read(piece: Piece, columns: list[str]) -> Iterator[pd.DataFrame]:
    try:
        # With a small buffer, not even a row group has to fit in memory.
        with pyarrow.parquet.ParquetFile(piece.file, pre_buffer=False, buffer_size=2**16) as file:
            stored = [name for name in columns if name not in piece.keys]
            for batch in file.iter_batches(BATCH_ROWS, piece.row_groups, stored, use_threads=False):
                table = batch.to_pandas(use_threads=False, ignore_metadata=True)
                if len(table):
                    yield table.assign(**piece.keys)[columns]
    except FileNotFoundError:
        raise ValueError(
            f"{piece.file} is not there. Every worker must see the files at the same path."
        ) from None
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{piece.file} cannot be read; write it again: {error}") from None
