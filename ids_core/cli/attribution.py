"""The features that drove an alert.

A classifier's alert is explained against a typical normal flow r. With f for the log-odds of an
attack, feature j of the flow x contributes

    ½ [f(x) − f(x with r's value of j)] + ½ [f(r with x's value of j) − f(r)].

The first term finds features that matter only together, and the second those of which any one is
enough. This is the Shapley value if features interact at most in pairs, and it costs two
predictions for each feature where the Shapley value costs one for each subset.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from ids_core._utils.blocks import row_blocks
from ids_core.data.splits import distinct_flows
from ids_core.detector.combined_score import SUREST
from ids_core.detector.detector import Detector
from ids_core.features.values import ColumnValues

N_FEATURES = 3
MIN_SHARE = 0.1  # a feature is named if it contributes at least this share of the greatest
BLOCK_CELLS = 500_000
UNSEEN = "(unseen)"


def driving_features(
    detector: Detector, X: pd.DataFrame, verdicts: pd.DataFrame
) -> list[dict[str, Any]]:
    """For each flow, up to three features and their values, strongest first; none if no alert.

    `X` has the detector's columns. A novelty alert gets its `unusual_features`.
    """
    names: list[list[str]] = [[] for _ in range(len(X))]
    known = verdicts["alert"].to_numpy()
    if "reason" in verdicts:
        known = (verdicts["reason"] == "classifier").to_numpy()
        names = [text.split(", ") if text else [] for text in verdicts["unusual_features"]]
    if known.any():
        distinct, copy_of = distinct_flows(X[known])
        strongest = [_strongest(row, X.columns) for row in contributions(detector, distinct)]
        for position, copy in zip(np.flatnonzero(known), copy_of, strict=True):
            names[position] = strongest[copy]
    values = {name: _as_read(detector, X[name]) for name in set().union(*names) if name in X}
    return [{n: values[n][row] for n in own if n in values} for row, own in enumerate(names)]


def contributions(detector: Detector, X: pd.DataFrame) -> NDArray:
    """Each feature's contribution to the classifier's log-odds, (n_rows, n_features)."""
    typical = typical_flow(detector)
    blocks = row_blocks(len(X), BLOCK_CELLS // X.shape[1] ** 2 + 1)
    return np.vstack([_contributions(detector, X.iloc[rows], typical) for rows in blocks])


def typical_flow(detector: Detector) -> dict[str, Any]:
    """The median or the commonest category of each feature, among the normal training flows.

    An adapted detector takes them from its pool. None stands for a category that it does not know.
    """
    if detector.training_summary_ is not None:
        return detector.training_summary_["typical"]
    # An older model file, or a federation's model that has seen no local flows, has only its
    # encoders. Unless they are those of a novelty score, their medians count attacks too.
    novelty = detector.novelty_
    encoder = detector.encoder_ if novelty is None else novelty.encoders_[0]
    flow: dict[str, Any] = dict(zip(encoder.columns_, encoder.fills_[:, 1], strict=True))
    for name, categories in encoder.categories_.items():
        flow[name] = None
        if novelty is not None and categories:
            own = np.flatnonzero(encoder.source_ == encoder.columns_.index(name))
            flow[name] = categories[novelty.autoencoder_.center_[own].argmax()]
    return flow


def _as_read(detector: Detector, column: pd.Series) -> list[str | None] | list[float]:
    """The column's values as text or as floats, as in training, however this chunk was read."""
    values, name = ColumnValues(column.to_frame()), str(column.name)
    if name not in detector.encoder_.categories_:
        return values.numbers([name])[0].tolist()
    codes, symbols = values.symbols(name)
    return [symbols[code] or None for code in codes]


def _contributions(detector: Detector, X: pd.DataFrame, typical: dict[str, Any]) -> NDArray:
    # A flow is written as the position of each of its values among those of the feature.
    columns = [_distinct_values(X[name], typical[name]) for name in X]
    positions = np.column_stack([own for own, _ in columns])
    flows, reference = positions[:-1], positions[-1]
    rows, features = np.nonzero(flows != reference)
    without = flows[rows]
    without[np.arange(len(rows)), features] = reference[features]
    # Many flows share a value, and the typical flow with that value is scored only once.
    pairs, pair_of = np.unique(
        features * len(positions) + flows[rows, features], return_inverse=True
    )
    alone = np.tile(reference, (len(pairs), 1))
    alone[np.arange(len(pairs)), pairs // len(positions)] = pairs % len(positions)

    probes = np.vstack([positions, without, alone]).T
    table = {
        name: values.take(own) for name, (_, values), own in zip(X, columns, probes, strict=True)
    }
    f = logit(detector.classifier_score(pd.DataFrame(table)).clip(1 - SUREST, SUREST))
    f_flows, f_typical, f_without, f_alone = np.split(f, np.cumsum([len(X), 1, len(rows)]))
    result = np.zeros(X.shape)
    result[rows, features] = (f_flows[rows] - f_without + f_alone[pair_of] - f_typical) / 2
    return result


def _distinct_values(column: pd.Series, typical: Any) -> tuple[NDArray, Any]:
    """Factorise the column's values, followed by the typical one."""
    values, name = ColumnValues(column.to_frame()), str(column.name)
    if isinstance(typical, float):
        return pd.factorize(np.append(values.numbers([name]), typical), use_na_sentinel=False)
    codes, symbols = values.symbols(name)
    symbols = [*symbols, UNSEEN if typical is None else typical]
    positions, distinct = pd.factorize(np.array(symbols, dtype=object))
    return positions[np.append(codes, -1)], pd.Categorical(distinct)


def _strongest(contribution: NDArray, names: pd.Index) -> list[str]:
    rounded = contribution.round(6)  # so that the last bit does not decide between two that tie
    order = np.argsort(-rounded, kind="stable")[:N_FEATURES]
    return [names[j] for j in order if rounded[j] > 0 and rounded[j] >= MIN_SHARE * rounded.max()]
