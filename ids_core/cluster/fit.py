"""Trains an ELM or a Nyström KELM on more rows than fit in memory, by adding partitions' sums."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from ids_core._utils.checks import check_count, require
from ids_core.cluster.grid import connect, on_one_thread
from ids_core.data.flows import UNDETERMINED, warn_undetermined
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.kernel import KELMClassifier
from ids_core.elm.transfer import Sums

require("dask")

from dask import delayed  # noqa: E402

Model = TypeVar("Model", ELMClassifier, KELMClassifier, Pipeline)
MAX_CLASSES = 1000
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
        """Yield (file, table) in order. A table has the features and label, indexed by position.

        Undetermined rows are left out.
        """
        start = self.rows.start
        for piece in self.pieces:
            for table in _read(piece, [*self.features, self.label]):
                table.index = pd.RangeIndex(start, start := start + len(table))
                if table[self.label].isna().any():
                    raise ValueError(
                        f"{piece.file} has rows with no {self.label!r}. Label them, or drop them."
                    )
                undetermined = table[self.label].isin([UNDETERMINED])
                yield piece.file, table[~undetermined] if undetermined.any() else table


def fit_parquet(
    estimator: Model,
    path: str | os.PathLike[str],
    *,
    label: str = "label",
    features: Sequence[str] | None = None,
    scheduler: Any = None,
    sample_rows: int = 50_000,
) -> Model:
    """Return a copy of `estimator`, fitted on every row of a Parquet file or folder.

    One pass draws a sample, which fixes the encoding and the centres. A second adds up HᵀH and
    HᵀT over all rows. The result does not depend on the workers, or on the loss of some.

    Parameters
    ----------
    estimator : an ELMClassifier, a KELMClassifier with `n_centers`, or a Pipeline that ends in
        one. Earlier steps learn from the sample, unless they are in a `FrozenEstimator`.
    path : a file or folder that every worker can see. Folder names like `day=3` are columns.
    label : the column of classes. Rows labelled "undetermined" are left out, with a warning.
    features : the columns to learn from; by default all others.
    scheduler : a Dask scheduler's address, or a Client. None works in this process.
    sample_rows : the size of the sample. If it covers all rows, the result is that of `fit`.
    """
    check_count("sample_rows", sample_rows)
    _final_elm(estimator)  # checked first, because `clone` has a less helpful message
    model = clone(estimator)
    elm = _final_elm(model)
    partitions = _list_partitions(path, label, features)
    n_rows = partitions[-1].rows.stop

    with nullcontext() if scheduler is None else connect(scheduler) as client:

        def task(function: Callable, *arguments: Any) -> Any:
            # Without a wrapper, Dask would search each argument for tasks, and copy it.
            held = [delayed(argument, traverse=False) for argument in arguments]
            if client is None:
                return delayed(function)(*held)
            return delayed(on_one_thread)(function, *held)

        engine = "synchronous" if client is None else client

        def draw_sample(n_wanted: int) -> tuple[pd.DataFrame, int]:
            """Return a sample with every class in it, and the number of undetermined rows."""
            seed = check_random_state(clone(elm).random_state).randint(2**31 - 1)
            rng = np.random.default_rng(seed)
            drawn = np.sort(rng.choice(n_rows, min(n_rows, n_wanted), replace=False))
            starts = [partition.rows.start for partition in partitions[1:]]
            shares = np.split(drawn, np.searchsorted(drawn, starts))
            found = [
                task(_sample_partition, *pair) for pair in zip(partitions, shares, strict=True)
            ]
            tables, counts = zip(*delayed(list)(found).compute(scheduler=engine), strict=True)
            return _with_every_class(pd.concat(tables), drawn, label), sum(counts)

        sample, n_undetermined = draw_sample(sample_rows)
        if n_undetermined == n_rows:
            raise ValueError(f"Every row of {path} is undetermined: there is nothing to train on.")
        if n_undetermined:
            warn_undetermined(n_undetermined, n_rows)
            if sample_rows < n_rows:  # draw more, so that about sample_rows remain without them
                sample, _ = draw_sample(sample_rows * n_rows // (n_rows - n_undetermined))
        model.fit(sample.drop(columns=label), sample[label])

        shared = delayed(model, traverse=False)
        sums = [task(_sum_partition, partition, shared) for partition in partitions]
        while len(sums) > 1:  # a fixed order of addition rounds the same way on any workers
            sums = [delayed(_add)(*sums[at : at + 2]) for at in range(0, len(sums), 2)]
        total = sums[0].compute(scheduler=engine)
    elm._solve(total.gram, total.moments)
    return model


def _final_elm(model: Any) -> Any:
    """Return the model's last step, which must be an ELM that can be trained from sums."""
    elm = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(elm, KELMClassifier) and elm.n_centers is None:
        raise ValueError("An exact KELM needs all rows at once. Set n_centers, to 2000 or so.")
    if not isinstance(elm, ELMClassifier | KELMClassifier):
        raise ValueError(
            "estimator must be an ELMClassifier, a KELMClassifier or a Pipeline that ends in one, "
            f"not a {type(elm).__name__}."
        )
    return elm


def _sample_partition(partition: Partition, drawn: NDArray) -> tuple[pd.DataFrame, int]:
    """Return the drawn rows with the first row of each class, and count the undetermined rows."""
    kept, n_undetermined = [], len(partition.rows)
    classes: set[object] = set()
    for file, table in partition.batches():
        n_undetermined -= len(table)
        labels = table[partition.label]
        first = ~labels.duplicated() & ~labels.isin(classes)
        classes.update(labels[first])
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"{file} has over {MAX_CLASSES:,} classes in {partition.label!r}. Check `label`."
            )
        kept.append(table[first | table.index.isin(drawn)])
    return pd.concat(kept), n_undetermined


def _with_every_class(found: pd.DataFrame, drawn: NDArray, label: str) -> pd.DataFrame:
    """Keep the drawn rows, and one row of each class that the draw missed."""
    labels, is_drawn = found[label], found.index.isin(drawn)
    if len({isinstance(name, str) for name in labels.unique()}) > 1:
        raise ValueError(f"The files hold both numbers and text in {label!r}. Write one kind.")
    return found[is_drawn | (~labels.duplicated() & ~labels.isin(labels[is_drawn]))]


def _sum_partition(partition: Partition, model: Any) -> Sums | None:
    """Return the partition's HᵀH and HᵀT, or None if all of its rows are undetermined."""
    elm, total = _final_elm(model), None
    for file, table in partition.batches():
        if table.empty:
            continue
        X = table[partition.features]
        try:
            if isinstance(model, Pipeline) and len(model) > 1:
                X = model[:-1].transform(X)
            sums = Sums.of(elm, X, table[partition.label].to_numpy(), elm.classes_)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
        total = _add(total, sums)
    return total


def _add(first: Sums | None, second: Sums | None = None) -> Sums | None:
    if first is None or second is None:
        return first or second
    return first + second


def _list_partitions(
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
    features = list(features)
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
