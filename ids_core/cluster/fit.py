"""Trains an ELM or a Nyström KELM on more rows than fit in memory, by adding partitions' sums."""

import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from ids_core._utils.checks import check_count, require
from ids_core.cluster.jobs import Scheduler, connect, on_one_thread
from ids_core.cluster.partitions import Partition, list_partitions
from ids_core.data.flows import UNDETERMINED, warn_undetermined
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.kernel import KELMClassifier
from ids_core.elm.transfer import Sums

require("dask")

from dask import delayed  # noqa: E402

Model = TypeVar("Model", ELMClassifier, KELMClassifier, Pipeline)
MAX_CLASSES = 1000


def fit_parquet(
    estimator: Model,
    path: str | os.PathLike[str],
    *,
    label: str = "label",
    features: Sequence[str] | None = None,
    scheduler: Scheduler | None = None,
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
    partitions = list_partitions(path, label, features)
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
            drawn = _draw(n_rows, n_wanted, clone(elm).random_state)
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


def _draw(n_rows: int, n_wanted: int, random_state: Any) -> NDArray:
    """Draw sorted row numbers, without making an array of all of them."""
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    return np.sort(rng.choice(n_rows, min(n_rows, n_wanted), replace=False))


def _sample_partition(partition: Partition, drawn: NDArray) -> tuple[pd.DataFrame, int]:
    """Return the drawn rows with the first row of each class, and count the undetermined rows."""
    kept, n_undetermined = [], 0
    classes: set[object] = set()
    for file, batch in partition.batches():
        table = _determined(batch, partition.label)
        n_undetermined += len(batch) - len(table)
        labels = table[partition.label]
        first = ~labels.duplicated() & ~labels.isin(classes)
        classes.update(labels[first])
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"{file} has over {MAX_CLASSES:,} classes in {partition.label!r}. Check `label`."
            )
        kept.append(table[first | table.index.isin(drawn)])
    return pd.concat(kept), n_undetermined


def _determined(table: pd.DataFrame, label: str) -> pd.DataFrame:
    undetermined = table[label].isin([UNDETERMINED])
    return table[~undetermined] if undetermined.any() else table


def _with_every_class(found: pd.DataFrame, drawn: NDArray, label: str) -> pd.DataFrame:
    """Keep the drawn rows, and one row of each class that the draw missed."""
    labels, is_drawn = found[label], found.index.isin(drawn)
    if len({isinstance(name, str) for name in labels.unique()}) > 1:
        raise ValueError(f"The files hold both numbers and text in {label!r}. Write one kind.")
    return found[is_drawn | (~labels.duplicated() & ~labels.isin(labels[is_drawn]))]


def _sum_partition(partition: Partition, model: Any) -> Sums | None:
    """Return the partition's HᵀH and HᵀT, or None if all of its rows are undetermined."""
    elm, total = _final_elm(model), None
    for file, batch in partition.batches():
        table = _determined(batch, partition.label)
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
