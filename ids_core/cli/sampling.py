"""Reading a sample of the training file and of the test file, each of which may lack labels."""

import io
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ids_core.data.flows import NORMAL, Flows
from ids_core.detector.inputs import MAX_CELLS, MAX_CLASSES, MAX_ROWS
from ids_core.io.formats import SECOND_LABEL, name_key
from ids_core.io.inputs import FlowSource
from ids_core.io.labels import BENIGN, standard_label
from ids_core.io.read import iter_flows

# A column of a few values that include one of these words holds labels, whatever it is called.
LABEL_WORDS = BENIGN | {
    *("attack", "malicious", "malware", "anomaly", "anomalous", "intrusion", "legitimate"),
    *("dos", "ddos", "bot", "botnet", "scan", "portscan", "bruteforce"),
}
CHUNK_ROWS = 50_000
ROWS_OF_EACH_CLASS = 100


class Sample(NamedTuple):
    """The flows that were kept of a file, and how many it has in all and of the undetermined."""

    flows: Flows
    n_flows: int
    n_undetermined: int


def read_inputs(
    data: FlowSource | Flows,
    test: str | Path | None = None,
    *,
    assume_normal: bool = False,
    seed: int = 0,
    label: str | None = None,
    normal: Any = None,
    symbolic: Any = None,
    **layout: Any,
) -> list[Sample]:
    """The flows to train on, and those of the `test` file if there is one.

    With `assume_normal`, `label` and `normal` apply only to the files that have that column.
    `layout` holds the other options of `read_flows`.
    """
    unlabelled = []
    if assume_normal and label and test and not isinstance(data, Flows):
        if hasattr(data, "read"):
            data = io.BytesIO(data.read())  # a pipe cannot be read a second time
        unlabelled = [source for source in (data, test) if not _has_column(source, label, layout)]

    def read(source: FlowSource | Flows, symbolic: Any, keep: Any) -> Sample:
        # If both files lack the label column, the reader is left to raise the error.
        is_unlabelled = len(unlabelled) == 1 and unlabelled[0] is source
        options = layout if is_unlabelled else layout | {"label": label, "normal": normal}
        if isinstance(source, Flows):
            chunks: Iterable[Flows] = [source]
        else:
            chunks = iter_flows(
                source, symbolic=symbolic, chunk_rows=CHUNK_ROWS, live=False, **options
            )
        sample = sample_flows(chunks, seed)
        if sample.flows.y is None:
            return sample._replace(flows=_set_labels_aside(sample.flows, keep))
        return sample

    symbolic = [symbolic] if isinstance(symbolic, str) else symbolic or ()
    samples = [read(data, symbolic, keep=symbolic)]
    if test:
        X = samples[0].flows.X
        samples.append(read(test, list(X.select_dtypes(exclude="number")), keep=X.columns))
    return samples


def sample_flows(
    chunks: Iterable[Flows], seed: int, max_rows: int = MAX_ROWS, wanted: Collection[int] = ()
) -> Sample:
    """As many flows as a detector learns from, in their order, and in memory that does not grow.

    Normal flows and attacks are each sampled evenly, so that rates on the sample are those of the
    file. The rarer side keeps up to a quarter of the rows, and every class keeps a few. The flows
    whose index is in `wanted` are kept too.
    """
    rng, n_flows, n_undetermined = np.random.default_rng(seed), 0, 0
    kept: list[Flows] = []
    keys = np.empty(0)  # a random number for each kept row; the smallest stay
    for chunk in chunks:
        n_flows += len(chunk)
        n_undetermined += int(chunk.undetermined.sum())
        flows = chunk.determined(warn=False)
        names = [name for name in ("X", "y", "attack", "meta") if getattr(flows, name) is not None]
        joined = {name: pd.concat([getattr(f, name) for f in (*kept, flows)]) for name in names}
        flows = replace(flows, **joined)
        keys = np.append(keys, rng.random(len(flows) - len(keys)))
        if len(flows) > (size := min(max_rows, MAX_CELLS // max(flows.X.shape[1], 1))):
            y = np.full(len(flows), NORMAL) if flows.y is None else np.asarray(flows.y)
            draws = pd.Series(keys)
            rows = (draws.rank() <= size) | (draws.groupby(y == NORMAL).rank() <= size // 4)
            if len(set(y)) <= MAX_CLASSES:  # otherwise training refuses the labels
                rows |= draws.groupby(y).rank() <= ROWS_OF_EACH_CLASS
            rows |= flows.X.index.isin(wanted)
            flows, keys = flows.take(rows), keys[rows]
        kept = [flows]
    return Sample(kept[0], n_flows, n_undetermined)


def _has_column(path: FlowSource, name: str, layout: dict[str, Any]) -> bool:
    first = next(iter_flows(path, label=False, chunk_rows=1, **layout))
    if isinstance(path, io.BytesIO):
        path.seek(0)
    return name_key(name) in map(name_key, [*first.X, *first.set_aside])


def _set_labels_aside(flows: Flows, keep: Any) -> Flows:
    """Set aside columns whose values look like labels, except those in `keep`.

    The reader cannot do this, because it recognises a label column only by its name.
    """
    kept, found = set(map(name_key, keep)), []
    for name, column in flows.X.select_dtypes(exclude="number").items():
        values = column.dropna().unique()
        is_candidate = len(values) <= MAX_CLASSES and name_key(name) not in kept
        if is_candidate and not LABEL_WORDS.isdisjoint(map(standard_label, values)):
            found.append(name)
    return replace(
        flows,
        X=flows.X.drop(columns=found),
        meta=flows.meta.join(flows.X[found]),
        set_aside={**flows.set_aside, **dict.fromkeys(found, SECOND_LABEL)},
    )
