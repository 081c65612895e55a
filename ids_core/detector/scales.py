"""Finding a feature whose values are orders of magnitude from training's, as when its unit changed.

Values are counted by their binary exponent. Zeros, gaps and infinities have no unit, and are left
out. A feature's scale is a few quantiles of its exponents.
"""

import warnings
from collections.abc import Iterator, Mapping
from math import log10
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.detector.histograms import count_codes, numeric_features
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues

N_EXPONENTS = 256  # of a float32
LEVELS = np.array([0, 0.1, 0.5, 0.9, 1])  # the quantiles that are kept
LOWEST, LOW, MEDIAN, HIGH, HIGHEST = range(len(LEVELS))
MOVED, BEYOND = 7, 3  # in powers of two: about 100 times and 10 times
MIN_TRAINING_VALUES, MIN_VALUES_FOR_QUANTILES = 30, 100
MIN_VALUES_BEYOND, MIN_SHARE_BEYOND = 10, 0.1
ROWS_CHECKED = 2000  # by `warn_of_scales`
N_NAMED = 5


class ScaleWarning(UserWarning):
    """A feature's values are orders of magnitude from those of training."""


def warn_of_scales(
    summary: Mapping[str, Any] | None, encoder: FlowEncoder, X: pd.DataFrame
) -> None:
    """Issue a `ScaleWarning` if it is due. `X` has the columns that `encoder` was fitted on."""
    if len(X) < MIN_VALUES_BEYOND:
        return
    if len(X) > ROWS_CHECKED:
        X = X.iloc[np.random.default_rng(0).choice(len(X), ROWS_CHECKED, replace=False)]
    names = numeric_features(encoder)
    counts = count_exponents(ColumnValues(X).numbers(names))
    for text in describe_scales(changed_scales(training_scales(summary, encoder), counts, names)):
        warnings.warn(text, ScaleWarning, stacklevel=3)


def describe_scales(changed: dict[str, int]) -> Iterator[str]:
    """One message about all the changed features, if there are any."""
    if parts := [
        f"{name!r} is about {_power(abs(power))} times {'larger' if power > 0 else 'smaller'}"
        for name, power in changed.items()
    ]:
        more = f", and {len(parts) - N_NAMED} more differ as much" * (len(parts) > N_NAMED)
        yield (
            f"Some values are orders of magnitude from training's: {', '.join(parts[:N_NAMED])}"
            f"{more}. If the exporter or a unit has changed, the verdicts cannot be trusted. "
            "Convert the values, or train on flows from this exporter."
        )


def _power(power: int) -> str:
    return f"{10**power:,}" if power <= 9 else f"1e{power}"


def count_exponents(numbers: NDArray) -> NDArray[np.int64]:
    """Count the values by exponent: (n_features, n_rows) to (n_features, N_EXPONENTS)."""
    counts = count_codes(_exponents(numbers), N_EXPONENTS)
    counts[:, [0, -1]] = 0  # these stand for zero, and for gaps and infinities
    return counts


def fit_scales(numbers: NDArray) -> NDArray:
    """Each feature's exponents at the `LEVELS`, or NaN if it has too few values."""
    counts = count_exponents(numbers)
    enough = counts.sum(axis=1, keepdims=True) >= MIN_TRAINING_VALUES
    return np.where(enough, _quantiles(counts), np.nan)


def training_scales(summary: Mapping[str, Any] | None, encoder: FlowEncoder) -> NDArray:
    """The scales in `summary`. An older model has only its encoder's least, median and greatest."""
    if summary is not None:
        return np.asarray(summary["scales"])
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
