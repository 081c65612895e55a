"""Noticing, without labels, that new flows differ from those of training.

`summarise` keeps each class's histograms, and no flow. A `DriftMonitor` counts new flows a chunk at
a time, in memory that does not grow, and gives a `Drift`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.data.flows import NORMAL
from ids_core.detector.histograms import (
    FEWEST_ROWS,
    N_BINS,
    Bins,
    assign_bins,
    compare,
    count_bins,
    fit_bins,
    numeric_features,
)
from ids_core.detector.scales import (
    N_EXPONENTS,
    changed_scales,
    count_exponents,
    describe_scales,
    fit_scales,
    training_scales,
)
from ids_core.features.encoding import LARGEST_INPUT, FlowEncoder
from ids_core.features.values import ColumnValues

MAX_ROWS = 50_000
MAX_ATTACKS = 14  # Further kinds of attack share a histogram, as do those under FEWEST_ROWS.
HOLD_OUT_SIZES, N_HOLD_OUTS = (100, 500), 20
MAX_HOLD_OUT_CELLS = 100_000
MIN_FLOWS = 100
FEW_FLOWS = 500  # Below this, the message says that only a large change would show.
N_NAMED = 3
NORMAL_CHANGED, ALERTS_CHANGED, MORE_ATTACKS = "normal traffic", "alerts", "more attacks"
# Below this effect size the detectors of the design shifts still worked, and above it none did.
LARGE_SHIFT = 0.5
ADVICE = {
    NORMAL_CHANGED: (
        "The flows that raise no alert have changed. Either normal traffic is different, so that "
        "the false-alarm rate may not hold, or attacks are being missed. Label a few flows"
    ),
    ALERTS_CHANGED: (
        "The change lies mostly in the flows that raise alerts, so look at those. They may be "
        "attacks unlike those of training. If they are normal traffic, label a few flows"
    ),
}
# A feature has shifted if this share of the flows has moved, and the evidence is this many times
# that of any training hold-out. Notebook 48 shows the shifts on which both were chosen.
SMALLEST_SHIFT, MARGIN = 0.05, 1.5
# The flows without an alert always differ a little from training's, since they lack the oddest.
SMALLEST_QUIET_SHIFT = 0.1
LEAST_CHANCE = 1.0  # for training flows so alike that their hold-outs never differ
CANNOT_CHECK = (
    "This detector cannot check drift, because it has no summary of its training flows. Older "
    "model files lack one. Train it again to get one."
)


class TrainingSummary(TypedDict):
    """Plain values and arrays, so that a model file needs no further type.

    Attributes
    ----------
    bins : the bins of each feature.
    counts : the histograms, as (n_classes, n_features, n_bins). The first class is normal.
    chance : the greatest `Comparison.evidence` that a hold-out of the training rows reached.
    scales : quantiles of each numeric feature's binary exponent.
    typical : each feature's median or commonest symbol among the normal flows, to explain alerts.
    """

    bins: Bins
    counts: NDArray[np.int64]
    chance: float
    scales: NDArray[np.float64]
    typical: dict[str, float | str | None]


def summarise(X: pd.DataFrame, y: ArrayLike, encoder: FlowEncoder) -> TrainingSummary:
    """Summarise flows that have the columns of the fitted `encoder`, and the classes `y`."""
    rng, y = np.random.default_rng(0), np.asarray(y, dtype=object)
    if len(y) > MAX_ROWS:
        rows = np.sort(rng.choice(len(y), MAX_ROWS, replace=False))
        X, y = X.iloc[rows], y[rows]
    flows = ColumnValues(X.set_axis(encoder.columns_, axis=1))
    bins, groups = fit_bins(flows, encoder), _group_classes(y)
    codes = assign_bins(flows, bins)
    counts = count_bins(codes, groups, groups.max() + 1)
    return {
        "bins": bins,
        "counts": counts,
        "chance": _calibrate(codes, groups, counts, rng),
        "scales": fit_scales(flows.numbers(bins["numeric"])),
        "typical": _typical(flows, groups == groups.min(), bins, encoder),
    }


def _typical(
    flows: ColumnValues, rows: NDArray, bins: Bins, encoder: FlowEncoder
) -> dict[str, float | str | None]:
    typical: dict[str, float | str | None] = {}
    for name, values in zip(bins["numeric"], flows.numbers(bins["numeric"]), strict=True):
        finite = values[rows & np.isfinite(values)].clip(-LARGEST_INPUT, LARGEST_INPUT)
        typical[name] = float(np.median(finite)) if len(finite) else np.nan
    for name, known in encoder.categories_.items():
        codes, symbols = flows.symbols(name)
        commonest = symbols[np.bincount(codes[rows]).argmax()]
        typical[name] = commonest if commonest in known else None
    return typical


def _group_classes(y: NDArray) -> NDArray[np.intp]:
    """0 for a normal flow, a number for each common kind of attack, and one for all the others."""
    codes, names = pd.factorize(y)
    sizes = np.bincount(codes) * (names != NORMAL)
    common = np.argsort(-sizes, kind="stable")[:MAX_ATTACKS]
    common = common[sizes[common] >= FEWEST_ROWS]
    groups = np.where(names == NORMAL, 0, len(common) + 1)
    groups[common] = np.arange(len(common)) + 1
    return groups[codes]


def _calibrate(codes: NDArray, groups: NDArray, counts: NDArray, rng: np.random.Generator) -> float:
    """Compare random hold-outs with the other rows, as new flows will be compared with all."""
    largest, most = 0.0, min(len(groups) // 2, MAX_HOLD_OUT_CELLS // len(codes))
    for size in np.repeat(HOLD_OUT_SIZES, N_HOLD_OUTS) if most else ():
        rows = rng.choice(len(groups), min(size, most), replace=False)
        held_out = count_bins(codes[:, rows], groups[rows], len(counts))
        largest = max(largest, compare(counts - held_out, held_out.sum(axis=0)).evidence.max())
    return float(largest)


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """What `Detector.drift` returns. Printing it gives the finding in words, and the next step.

    Attributes
    ----------
    shifted : whether the flows differ from training by more than chance. A different share of the
        attacks that training had is no shift.
    large : whether a feature has shifted in half of the flows or more, so that adapting is advised.
    features : the names of all the features, worst first.
    table : a row for each, in that order. `effect_size` is the share of the flows that would have
        to change their value's bin to match training. `evidence` is 1 for the largest difference
        that a hold-out of training had by chance. A feature has `shifted` if both are large, or if
        it is in `rescaled`.
    effect_size : that of the worst feature.
    cause : for a shift, "normal traffic" if most flows raise no alert and those have changed, and
        otherwise "alerts". Without a shift, "more attacks" if known ones are commoner, or None.
    attack_share, training_attack_share : the share of attacks in the mixture of training's classes
        that is closest to the flows, and in training. After a shift, the first means little.
    n_flows, n_training_flows : the numbers compared. With under 100 flows, only `rescaled` can
        show a shift.
    rescaled : the power of ten by which a feature moved, for those that seem to have a new unit.
    """

    table: pd.DataFrame
    cause: str | None
    attack_share: float
    training_attack_share: float
    n_flows: int
    n_training_flows: int
    rescaled: dict[str, int]

    @property
    def shifted(self) -> bool:
        return bool(self.table["shifted"].any())

    @property
    def features(self) -> list[str]:
        return self.table.index.tolist()

    @property
    def effect_size(self) -> float:
        return float(self.table["effect_size"].iloc[0])

    @property
    def large(self) -> bool:
        return bool(self.table.query("shifted")["effect_size"].max() >= LARGE_SHIFT)

    def summary(self, first_step: str = "call `suggest`") -> Iterator[str]:
        """The finding in a few lines. Only a `large` shift is a warning, with advice to adapt."""
        yield from (f"Warning: {message}" for message in describe_scales(self.rescaled))
        moved = self.table["effect_size"][self.table["shifted"]].drop(list(self.rescaled))
        if self.n_flows < MIN_FLOWS:
            yield f"Drift was not checked: that needs {MIN_FLOWS} flows or more."
        elif len(moved):
            names = ", ".join(f"{name!r} ({size:.0%})" for name, size in moved[:N_NAMED].items())
            most = f"The features that moved most, with the share of the flows that moved: {names}."
            if self.large:
                yield f"Warning: these flows have drifted far from those of training. {most}"
                yield f"{ADVICE[str(self.cause)]} and adapt the detector: {first_step}"
            else:
                yield f"These flows differ a little from training's, as real traffic does. {most}"
        elif not self.shifted:
            yield "No drift from the training flows was found."
            if min(self.n_flows, self.n_training_flows) < FEW_FLOWS:
                yield (
                    f"With {self.n_flows:,} flows here and {self.n_training_flows:,} in training, "
                    "only a large change would show."
                )
            if self.cause == MORE_ATTACKS:
                yield (
                    f"Attacks like those of training are more common: about {self.attack_share:.0%}"
                    f" of the flows, against {self.training_attack_share:.0%}. Look at the alerts."
                )

    def __repr__(self) -> str:
        return "\n".join(self.summary())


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
