"""The pool of unlabelled flows: its distinct flows, their copies, their encoding and old scores."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from ids_core.detector.classifiers import default_encoder
from ids_core.detector.combined_score import SUREST
from ids_core.detector.inputs import encoded_width
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues

MAX_FLOWS = 20_000  # distinct flows; a larger pool is sampled
MAX_CELLS = 10_000_000  # a very wide table is sampled further
OLD_SCORES = np.dtype([("score", "f8"), ("margin", "f8"), ("opinion", "f8"), ("attack", "i8")])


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
    old : the sample's scores before any adaptation, as `old_scores` gives them.
    """

    keys: NDArray[np.uint64]
    positions: NDArray[np.intp]
    weights: NDArray
    encoder: FlowEncoder
    encoded: NDArray
    variances: NDArray
    old: NDArray


def read_pool(
    X: pd.DataFrame,
    trained: FlowEncoder,
    score: Callable[[pd.DataFrame], NDArray],
    seed: int | None,
    *,
    encoder: FlowEncoder | None = None,
    labelled: pd.DataFrame | None = None,
) -> Pool:
    """Sample, score and encode flows that have a detector's columns.

    `trained` and `score` are the detector's `encoder_` and `old_scores`. The sample does not depend
    on the order of the rows. Without an `encoder`, one is fitted to the sample and to any
    `labelled` flows that are not in the pool.
    """
    if not len(X):
        raise ValueError("The pool has no flows. Give a sample of the new traffic.")
    keys = flow_keys(X, trained)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    size = min(MAX_FLOWS, MAX_CELLS // encoded_width(trained))
    order, weights = priority_sample(counts, size, np.random.default_rng(seed))
    sample = known = _with_trained_types(X.iloc[first[order[:size]]], trained)
    if labelled is not None:
        outside = labelled[~pd.Index(flow_keys(labelled, trained)).isin(keys)][:size]
        known = pd.concat([sample, _with_trained_types(outside, trained)])
    if encoder is None:
        encoder = default_encoder("kelm", X.shape[1]).fit(known)
    encoded, old = encoder.transform(known), score(sample)
    return Pool(
        keys, first[order], weights, encoder, encoded[: len(sample)], encoded.var(axis=0), old
    )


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


def old_scores(
    score: NDArray, threshold: float, classifier: NDArray | None, attack: NDArray
) -> NDArray:
    """What adaptation needs of the old detector, with a record for each flow.

    `classifier` is its classifier's score if it has one, and `attack` is the position of its
    likeliest attack. The margin is in log-odds above the threshold.
    """
    odds, least = (logit(np.clip(p, 1 - SUREST, SUREST)) for p in (score, threshold))
    old = np.empty(len(score), OLD_SCORES)
    old["score"], old["margin"], old["attack"] = score, odds - least, attack
    old["opinion"] = np.tanh(old["margin"] / 4)
    if classifier is not None:
        old["opinion"] = (old["opinion"] + (2.5 * (classifier - 0.5)).clip(-1, 1)) / 2
    return old
