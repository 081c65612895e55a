"""Comparing new flows with training a chunk at a time, in memory that does not grow."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.detector.drift.histograms import (
    N_BINS,
    assign_bins,
    compare,
    count_bins,
    numeric_features,
)
from ids_core.detector.drift.result import (
    ALERTS_CHANGED,
    MIN_FLOWS,
    MORE_ATTACKS,
    NORMAL_CHANGED,
    Drift,
    ScaleWarning,
    describe_scales,
)
from ids_core.detector.drift.summary import (
    MIN_VALUES_BEYOND,
    N_EXPONENTS,
    TrainingSummary,
    changed_scales,
    count_exponents,
    training_scales,
)
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues

# A feature has shifted if this share of the flows has moved, and the evidence is this many times
# that of any training hold-out. Notebook 48 shows the shifts on which both were chosen.
SMALLEST_SHIFT, MARGIN = 0.05, 1.5
# The flows without an alert always differ a little from training's, since they lack the oddest.
SMALLEST_QUIET_SHIFT = 0.1
LEAST_CHANCE = 1.0  # for training flows so alike that their hold-outs never differ
ROWS_CHECKED = 2000  # by `warn_of_scales`
CANNOT_CHECK = (
    "This detector cannot check drift, because it has no summary of its training flows. Older "
    "model files lack one. Train it again to get one."
)


class DriftMonitor:
    """Counts flows as they are scored. The result does not depend on how they are cut in chunks.

    `summary` and `encoder` are a detector's `training_summary_` and `encoder_`. An older detector
    has None for a summary, and then only the scales are checked.
    """

    def __init__(self, summary: TrainingSummary | None, encoder: FlowEncoder) -> None:
        self._summary, self._numeric = summary, numeric_features(encoder)
        self._scales = training_scales(summary, encoder)
        self._exponents = np.zeros((len(self._numeric), N_EXPONENTS), np.int64)
        self._counts = np.zeros((2, len(encoder.columns_), N_BINS), np.int64)  # no alert, alert

    def add(self, X: pd.DataFrame, alert: ArrayLike) -> None:
        """Count flows that have the detector's columns. `alert` is its verdict on each."""
        flows = ColumnValues(X)
        self._exponents += count_exponents(flows.numbers(self._numeric))
        if self._summary is not None:
            codes = assign_bins(flows, self._summary["bins"])
            self._counts += count_bins(codes, np.asarray(alert, dtype=bool), 2)

    def scale_warnings(self) -> list[str]:
        """The warning about changed units, if it is due on the flows so far."""
        return [f"Warning: {message}" for message in describe_scales(self.rescaled())]

    def summary(self, first_step: str) -> Iterator[str]:
        """As `Drift.summary`, but for an older detector too."""
        if self._summary is None:
            return iter([*self.scale_warnings(), CANNOT_CHECK])
        return self.result().summary(first_step)

    def result(self) -> Drift:
        """The comparison of the flows so far. It raises ValueError for an older detector."""
        if (summary := self._summary) is None:
            raise ValueError(CANNOT_CHECK)
        sizes, counts = summary["counts"][:, 0].sum(axis=1), self._counts.sum(axis=0)
        n_flows, before = int(counts[0].sum()), float(1 - sizes[0] / sizes.sum())
        table, now = _compare(summary, counts, SMALLEST_SHIFT)
        rescaled, cause = self.rescaled(), None
        if rescaled or table["shifted"].any():
            quiet, _ = _compare(summary, self._counts[0], SMALLEST_QUIET_SHIFT)
            mostly_quiet = 2 * self._counts[0, 0].sum() > n_flows
            cause = NORMAL_CHANGED if mostly_quiet and quiet["shifted"].any() else ALERTS_CHANGED
        elif n_flows >= MIN_FLOWS and now - before > SMALLEST_SHIFT + n_flows**-0.5:
            cause = MORE_ATTACKS
        table.loc[list(rescaled), "shifted"] = True
        table = table.sort_values(["shifted", "effect_size"], ascending=False)
        return Drift(table, cause, now, before, n_flows, int(sizes.sum()), rescaled)

    def rescaled(self) -> dict[str, int]:
        """As `Drift.rescaled`. This works for an older detector too."""
        return changed_scales(self._scales, self._exponents, self._numeric)


def warn_of_scales(summary: TrainingSummary | None, encoder: FlowEncoder, X: pd.DataFrame) -> None:
    """Issue a `ScaleWarning` if it is due. `X` has the columns that `encoder` was fitted on."""
    if len(X) < MIN_VALUES_BEYOND:
        return
    if len(X) > ROWS_CHECKED:
        X = X.iloc[np.random.default_rng(0).choice(len(X), ROWS_CHECKED, replace=False)]
    names = numeric_features(encoder)
    counts = count_exponents(ColumnValues(X).numbers(names))
    for text in describe_scales(changed_scales(training_scales(summary, encoder), counts, names)):
        warnings.warn(text, ScaleWarning, stacklevel=3)


def _compare(
    summary: TrainingSummary, counts: NDArray, smallest: float
) -> tuple[pd.DataFrame, float]:
    """The `Drift.table` of these counts, and their share of attacks."""
    names = pd.Index([*summary["bins"]["numeric"], *summary["bins"]["symbols"]], name="feature")
    sizes, evidence, shares = np.full((3, len(names)), np.nan)
    if n_flows := counts[0].sum():
        sizes, evidence, shares = compare(summary["counts"], counts)
    evidence = evidence / max(summary["chance"], LEAST_CHANCE)
    shifted = (sizes >= smallest) & (evidence > MARGIN) & (n_flows >= MIN_FLOWS)
    columns = {"effect_size": sizes, "evidence": evidence, "shifted": shifted}
    return pd.DataFrame(columns, names), float(1 - shares[0])
