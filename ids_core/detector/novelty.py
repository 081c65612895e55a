"""The novelty score: how unlike normal traffic a flow is, and in which features."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom
from sklearn.base import BaseEstimator

from ids_core._utils.blocks import row_blocks
from ids_core.elm.autoencoder import ELMAutoencoder
from ids_core.elm.solver import solve_ridge
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues

BLOCK_ROWS = 8192
MAX_CATEGORIES = 32
# A feature is named as unusual if its squared residual is at least this share of the largest.
MIN_RESIDUAL_SHARE = 0.1
ADDED_VARIANCE = 1e-3  # for each encoded column, so that a constant one can be standardised
ADDED_SHARE = 0.01  # for each bin, so that one very rare value does not decide a flow's rarity
# The weight of a trimmed flow. At 0, rare normal flows can score higher than a plain attack, and
# they set the threshold. Chosen on the development rows of `studies.suite` and on IoT-23 34-1.
RARE_WEIGHT = 0.001
N_PERIODS, MIN_ROWS_FOR_BURSTS = 10, 1000
UNUSUAL = 0.01  # the share of a typical period's flows that count as unusual
BURST = 0.03  # a period has a burst if its share of unusual flows is significantly greater
MAX_IN_BURSTS = 0.1  # a greater share of all flows is taken for a lasting change of traffic


class NoveltyModel(BaseEstimator):
    """An ELM autoencoder of normal flows. A flow's novelty is its reconstruction error.

    Parameters
    ----------
    numeric : the `FlowEncoder` scalings to apply; each gives every number a column. "log" shows
        how far a value is beyond the usual range, and "bins" where it ranks within that range.
    n_hidden, C, random_state : as in `ELMAutoencoder`.
    trim : the share of the flows, those with the highest `rarity`, that `fit` barely learns. A few
        dozen attacks among normal flows would otherwise teach it their kind.

    Attributes
    ----------
    encoders_, autoencoder_ : the fitted parts.
    columns_ : the names of the features.
    departures_ : a matrix that maps an encoded flow to its standardised residuals: how far each
        column is from its linear prediction by the other features.
    """

    trim = 0.0  # for model files from before this parameter

    def __init__(
        self,
        numeric: Sequence[str] = ("log", "bins"),
        n_hidden: int = 1000,
        C: float = 8.0,
        random_state: int | None = None,
        trim: float = 0.0,
    ) -> None:
        self.numeric = numeric
        self.n_hidden = n_hidden
        self.C = C
        self.random_state = random_state
        self.trim = trim

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        """Learn from flows that are all normal."""
        encoded, source = self._fit_encoders(X)._encode(X)
        self.autoencoder_ = ELMAutoencoder(self.n_hidden, self.C, self.random_state)
        if self.trim:
            rare = rarity(X).sum(axis=1).round(9)  # so that the last bit decides no tie
            common = rare <= np.quantile(rare, 1 - self.trim, method="higher")
            self.autoencoder_.fit(encoded, sample_weight=np.where(common, 1, RARE_WEIGHT))
            encoded = encoded[common]
        else:
            self.autoencoder_.fit(encoded)
        self.departures_ = _regressions(encoded - self.autoencoder_.center_, source)
        return self

    def novelty(self, X: pd.DataFrame) -> NDArray:
        """A number from 0 up for each flow. Only its rank among normal flows has a meaning."""
        blocks = (X.iloc[rows] for rows in row_blocks(len(X), BLOCK_ROWS))
        return np.concatenate([np.empty(0), *map(self.errors, blocks)])

    def errors(self, X: pd.DataFrame | ColumnValues) -> NDArray:
        """The `novelty` of a block of flows, which is encoded all at once."""
        return self.autoencoder_.squared_errors(self._encode(X)[0]).sum(axis=1)

    def unusual_features(self, X: pd.DataFrame | ColumnValues) -> NDArray:
        """Name, with commas, each flow's three features furthest from what the others predict.

        The prediction is a linear regression. The autoencoder is not used for this, because one
        unusual value raises its errors on ordinary features too.
        """
        encoded, source = self._encode(X)
        squares = ((encoded - self.autoencoder_.center_) @ self.departures_) ** 2
        residuals = squares @ (source[:, None] == np.arange(len(self.columns_)))
        worst = np.argsort(-residuals, axis=1, kind="stable")[:, :3]
        sizes = np.take_along_axis(residuals, worst, axis=1)
        counts = (sizes >= MIN_RESIDUAL_SHARE * sizes[:, :1]).sum(axis=1)
        names = np.array(self.columns_, dtype=object)[worst].tolist()
        texts = [", ".join(top[:count]) for top, count in zip(names, counts.tolist(), strict=True)]
        return np.array(texts, dtype=object)

    def _fit_encoders(self, X: pd.DataFrame) -> Self:
        self.encoders_ = [
            FlowEncoder(scale, max_categories=MAX_CATEGORIES).fit(X) for scale in self.numeric
        ]
        self.columns_ = self.encoders_[0].columns_
        return self

    def _encode(self, X: pd.DataFrame | ColumnValues) -> tuple[NDArray, NDArray]:
        """The autoencoder's input, and the number of the feature behind each of its columns."""
        first, *others = self.encoders_
        table = first._select(X)
        encoded = first.transform(table)
        parts, sources = [encoded], [first.source_]
        for encoder in others:
            parts.append(encoder.transform(table).compress(~encoder.discrete_, axis=1))
            sources.append(encoder.source_[~encoder.discrete_])
        # An unseen category is all zeros, which is easy to reconstruct, so it gets its own column.
        for name in first.categories_:
            position = first.columns_.index(name)
            parts.append(1 - encoded @ (first.source_ == position)[:, None])
            sources.append(np.array([position]))
        return np.hstack(parts), np.concatenate(sources)


def _regressions(centred: NDArray, source: NDArray) -> NDArray:
    """Regress each feature on all the others, through the inverse covariance matrix P.

    The residual of the feature that has the columns j is P[j, j]⁻¹ (P x)[j].
    """
    covariance = centred.T @ centred / len(centred)
    precision = np.linalg.inv(covariance + ADDED_VARIANCE * np.eye(len(source)))
    departures = np.empty_like(precision)
    for own in pd.Series(source).groupby(source).indices.values():
        root = np.linalg.cholesky(precision[np.ix_(own, own)])
        departures[:, own] = np.linalg.solve(root, precision[own]).T
    return departures


def rarity(X: pd.DataFrame) -> NDArray:
    """For each value, −log of the share of the flows in its bin, as (n_rows, n_features).

    A flow's sum is the histogram-based outlier score. Attacks are usually rare in many features at
    once, and a rare normal service in only a few.
    """
    values = FlowEncoder("bins", "codes").fit_transform(X)
    for column in values.T:
        _, own_bin, counts = np.unique(column, return_inverse=True, return_counts=True)
        column[:] = -np.log(counts / len(X) + ADDED_SHARE)[own_bin]
    return values


def in_bursts(flows: pd.DataFrame, seed: int | None) -> NDArray:
    """A mask of the flows that come in a burst and are unlike those of other times.

    One flow does not show whether it is a rare attack or a rare normal service. But services
    recur, and most attacks come in bursts.

    The flows are assumed to be in order of time, and are cut into periods. Each period is scored
    by an autoencoder that was trained on all periods except that one and its two neighbours.
    """
    no_burst = np.zeros(len(flows), dtype=bool)
    if len(flows) < MIN_ROWS_FOR_BURSTS:
        return no_burst
    X, _ = NoveltyModel()._fit_encoders(flows)._encode(flows)
    periods = np.array_split(X, N_PERIODS)
    model = ELMAutoencoder(500, random_state=seed).fit(X[:: len(X) // MIN_ROWS_FOR_BURSTS])
    grams, moments = zip(*map(model.sums, periods), strict=True)
    errors = []
    for number, period in enumerate(periods):
        others = [i for i in range(N_PERIODS) if abs(i - number) > 1]
        gram, moment = (np.sum([sums[i] for i in others], axis=0) for sums in (grams, moments))
        model.coef_ = solve_ridge(gram, moment, model.C)
        errors.append(model.squared_errors(period).sum(axis=1))
    limit = np.median([np.quantile(own, 1 - UNUSUAL) for own in errors])
    unusual = [own > limit for own in errors]
    found = np.concatenate(
        [own & (own.sum() > binom.isf(0.05, len(own), BURST)) for own in unusual]
    )
    return found if found.mean() <= MAX_IN_BURSTS else no_burst


def novelty_width(encoder: FlowEncoder) -> int:
    """An upper bound on a default `NoveltyModel`'s columns, for the flows that `encoder` saw."""
    symbolic = [min(len(own), MAX_CATEGORIES) + 1 for own in encoder.categories_.values()]
    return 2 * (encoder.n_features_in_ - len(symbolic)) + sum(symbolic)
