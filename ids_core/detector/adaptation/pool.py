"""The pool of unlabelled flows: its distinct flows, how often each occurs, and their encoding."""

from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.detector.classifiers import default_encoder
from ids_core.detector.training_rows import encoded_width
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues

if TYPE_CHECKING:
    from ids_core.detector.detector import Detector

MAX_FLOWS = 20_000  # distinct flows; a larger pool is sampled
MAX_CELLS = 10_000_000  # a very wide table is sampled further


@dataclass(frozen=True)
class Pool:
    """A pool, and a sample of its distinct flows that stands for it.

    Attributes
    ----------
    keys : the `flow_keys` of all its rows.
    positions : the first row of each distinct flow. The sampled flows come first.
    weights : how many rows each sampled flow stands for.
    encoder : ramps that were fitted to the sample.
    encoded : the sample, as that encoder gives it.
    variances : the variance of each encoded column.
    old : the sample's scores before any adaptation, as `process.old_scores` gives them.
    """

    keys: NDArray[np.uint64]
    positions: NDArray[np.intp]
    weights: NDArray
    encoder: FlowEncoder
    encoded: NDArray
    variances: NDArray
    old: NDArray


def read_pool(
    detector: "Detector",
    X: pd.DataFrame,
    *,
    encoder: FlowEncoder | None = None,
    labelled: pd.DataFrame | None = None,
) -> Pool:
    """Sample, score and encode flows that have the detector's columns.

    The sample does not depend on the order of the rows. Without an `encoder`, one is fitted to the
    sample and to any `labelled` flows that are not in the pool.
    """
    trained = detector.encoder_
    keys = flow_keys(X, trained)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    size = min(MAX_FLOWS, MAX_CELLS // encoded_width(trained))
    order, weights = priority_sample(counts, size, np.random.default_rng(seed_of(detector)))
    sample = known = _with_trained_types(X.iloc[first[order[:size]]], trained)
    if labelled is not None:
        outside = labelled[~pd.Index(flow_keys(labelled, trained)).isin(keys)][:size]
        known = pd.concat([sample, _with_trained_types(outside, trained)])
    if encoder is None:
        encoder = default_encoder("kelm", X.shape[1]).fit(known)
    encoded, old = encoder.transform(known), detector._old_scores(sample)
    return Pool(
        keys, first[order], weights, encoder, encoded[: len(sample)], encoded.var(axis=0), old
    )


def seed_of(detector: "Detector") -> int | None:
    """The detector's seed. A `RandomState` is copied, because drawing from it would change it."""
    seed: object = detector.random_state
    if isinstance(seed, np.random.RandomState):
        return deepcopy(seed).randint(2**31 - 1)
    return detector.random_state


def flow_keys(X: pd.DataFrame, encoder: FlowEncoder) -> NDArray[np.uint64]:
    """A hash of each flow's values, whatever the types of the columns that hold them."""
    keys = np.ones(len(X), np.uint64)
    for name in encoder.columns_:
        column = ColumnValues(X[[name]])
        if name in encoder.categories_:
            codes, symbols = column.symbols(name)
            bits = pd.util.hash_array(np.array(symbols, dtype=object))[codes]
        else:
            numbers = column.numbers([name])[0] + 0.0  # adding zero turns -0.0 into 0.0
            bits = np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)
        keys = pd.util.hash_array(keys ^ bits)
    return keys


def priority_sample(
    weights: NDArray, size: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Order items at random, heavy ones tending first, and reweigh the first `size` of them.

    Sums over the reweighed items are unbiased for sums over all, and a very heavy item is never
    missed. This is Duffield, Lund and Thorup's priority sampling.
    """
    priority = weights / (1 - rng.random(len(weights)))
    order = np.argsort(-priority, kind="stable")
    least = priority[order[size]] if size < len(order) else 0.0
    return order, np.maximum(weights[order[:size]], least)


def _with_trained_types(X: pd.DataFrame, encoder: FlowEncoder) -> pd.DataFrame:
    """Numbers as floats and symbols as text, so that a new encoder takes each column as before."""
    values, columns = ColumnValues(X), {}
    for name in encoder.columns_:
        if name in encoder.categories_:
            codes, symbols = values.symbols(name)
            columns[name] = np.array(symbols, dtype=object)[codes]
        else:
            columns[name] = values.numbers([name])[0]
    return pd.DataFrame(columns)
