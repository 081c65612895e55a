"""What a detector keeps of its training flows, to compare new flows with. It holds no flow.

It keeps each class's histograms, and each numeric feature's scale: quantiles of its values' binary
exponents. Zeros, gaps and infinities have no unit, and are left out of a scale.
"""

from math import log10
from typing import TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.data.flows import NORMAL
from ids_core.detector.drift.histograms import (
    FEWEST_ROWS,
    Bins,
    assign_bins,
    compare,
    count_bins,
    count_codes,
    fit_bins,
)
from ids_core.features.encoding import LARGEST_INPUT, FlowEncoder
from ids_core.features.values import ColumnValues

MAX_ROWS = 50_000
MAX_ATTACKS = 14  # Further kinds of attack share a histogram, as do those under FEWEST_ROWS.
HOLD_OUT_SIZES, N_HOLD_OUTS = (100, 500), 20
MAX_HOLD_OUT_CELLS = 100_000
N_EXPONENTS = 256  # of a float32
LEVELS = np.array([0, 0.1, 0.5, 0.9, 1])  # the quantiles that are kept
LOWEST, LOW, MEDIAN, HIGH, HIGHEST = range(len(LEVELS))
MOVED, BEYOND = 7, 3  # in powers of two: about 100 times and 10 times
MIN_TRAINING_VALUES, MIN_VALUES_FOR_QUANTILES = 30, 100
MIN_VALUES_BEYOND, MIN_SHARE_BEYOND = 10, 0.1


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
        "scales": _fit_scales(flows.numbers(bins["numeric"])),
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


def count_exponents(numbers: NDArray) -> NDArray[np.int64]:
    """Count the values by exponent: (n_features, n_rows) to (n_features, N_EXPONENTS)."""
    counts = count_codes(_exponents(numbers), N_EXPONENTS)
    counts[:, [0, -1]] = 0  # these stand for zero, and for gaps and infinities
    return counts


def _fit_scales(numbers: NDArray) -> NDArray:
    """Each feature's exponents at the `LEVELS`, or NaN if it has too few values."""
    counts = count_exponents(numbers)
    enough = counts.sum(axis=1, keepdims=True) >= MIN_TRAINING_VALUES
    return np.where(enough, _quantiles(counts), np.nan)


def training_scales(summary: TrainingSummary | None, encoder: FlowEncoder) -> NDArray:
    """The scales in `summary`. An older model has only its encoder's least, median and greatest."""
    if summary is not None:
        return summary["scales"]
    fills = encoder.fills_[[name not in encoder.categories_ for name in encoder.columns_]]
    low, median, high = np.where(fills > 0, _exponents(fills), np.nan).T
    scales = np.full((len(fills), len(LEVELS)), np.nan)
    scales[:, LOWEST], scales[:, MEDIAN], scales[:, HIGHEST] = low, median, high
    return np.where(fills[:, :1] >= 0, scales, np.nan)  # a negative value may be larger in size


def changed_scales(scales: NDArray, counts: NDArray, names: list[str]) -> dict[str, int]:
    """The power of ten by which each changed feature's median has moved, the largest first.

    One feature can span eight orders of magnitude, so a run of ordinary flows may well have a
    median far from training's. A far median therefore counts only with a second sign: many values
    lie outside training's range, or the small and the large values have moved with it.
    """
    n_values, found = counts.sum(axis=1), _quantiles(counts)
    moved = found - scales
    # If most values of an older model were zero, its greatest value stands in for their median.
    above_all = np.maximum(found[:, MEDIAN] - scales[:, HIGHEST], 0)
    median = np.where(np.isnan(moved[:, MEDIAN]), above_all, moved[:, MEDIAN])
    changed = {}
    for i in np.flatnonzero((abs(median) >= MOVED) & (n_values >= MIN_VALUES_BEYOND)):
        sign = np.sign(median[i])
        outside = sign * (np.arange(N_EXPONENTS) - scales[i, HIGHEST if sign > 0 else LOWEST])
        n_beyond = counts[i, outside > BEYOND].sum()
        others = [HIGHEST] if np.isnan(scales[i, LOW]) else [LOW, HIGH]
        if n_beyond >= max(MIN_VALUES_BEYOND, MIN_SHARE_BEYOND * n_values[i]) or (
            n_values[i] >= MIN_VALUES_FOR_QUANTILES and (sign * moved[i, others] >= MOVED).all()
        ):
            changed[names[i]] = round(median[i] * log10(2))
    return dict(sorted(changed.items(), key=lambda item: -abs(item[1])))


def _exponents(numbers: NDArray) -> NDArray[np.uint8]:
    # The exponent is the 8 bits above the lowest 23. Reading them is faster than a logarithm.
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return (numbers.astype(np.float32).view(np.uint32) >> 23).astype(np.uint8)


def _quantiles(counts: NDArray) -> NDArray[np.intp]:
    totals = counts.cumsum(axis=1)
    ranks = np.maximum(totals[:, -1:] * LEVELS, 1)
    return (totals[:, None] >= ranks[:, :, None]).argmax(axis=2)
