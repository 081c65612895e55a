"""Intervals and paired tests. Over test rows, identical ones count as one observation.

Intrusion data repeats itself, and a method is right or wrong on all copies of a row at once.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import t

N_RESAMPLES = 400
ROUNDING = 1e-12  # two scores that are closer than this are equal


def margin(runs: pd.Series, overlap: float = 0) -> float:
    """Half the width of the 95% t-interval for the mean of runs.

    Folds or resplits of one sample share rows, so they vary less than independent runs would. For
    those, `overlap` is the ratio of test rows to training rows, which Nadeau and Bengio's
    correction adds to 1/n.
    """
    n = len(runs)
    return float(t.ppf(0.975, n - 1) * runs.std() * np.sqrt(1 / n + overlap)) if n > 1 else np.inf


def group_sums(values: NDArray | csr_array, groups: NDArray) -> NDArray | csr_array:
    """Add up the rows of `values`, (n_rows, n_columns), within each group."""
    codes = np.unique(groups, return_inverse=True)[1]
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values.astype(float)


def resampled_totals(sums: NDArray | csr_array) -> NDArray:
    """The column totals of `sums` in each resample of its rows, (N_RESAMPLES, n_columns)."""
    rng, n = np.random.default_rng(0), sums.shape[0]
    counts = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(N_RESAMPLES))
    return np.array([count.astype(float) @ sums for count in counts])


def paired_test(difference: float, left_out: NDArray, by_seed: NDArray) -> tuple[float, float]:
    """Half the width of a 95% interval for a difference between two methods, and its p-value.

    `left_out` has the difference without each group of test rows in turn, and `by_seed` has it for
    each seed. The jackknife's variance and that of the mean over seeds are added, with Welch and
    Satterthwaite's degrees of freedom. For accuracy on distinct rows, with one seed, this is the
    paired t-test.
    """
    if len(left_out) < 2:
        return np.nan, np.nan
    parts = [(left_out.var() * (len(left_out) - 1), len(left_out) - 1)]
    if len(by_seed) > 1:
        parts.append((by_seed.var(ddof=1) / len(by_seed), len(by_seed) - 1))
    variances, freedoms = np.array(parts).T
    if (error := np.sqrt(variances.sum())) < ROUNDING:
        return 0.0, float(abs(difference) < ROUNDING)
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    p_value = 2 * t.sf(abs(difference) / error, freedom)
    return float(t.ppf(0.975, freedom) * error), float(p_value)


def holm(p_values: NDArray) -> NDArray:
    """Holm's correction of p-values for multiple comparisons."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
