"""Intervals and paired tests. Over test rows, identical ones count as one observation.

Intrusion data repeats itself, and a method is right or wrong on all copies of a row at once.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.stats import norm, t

N_RESAMPLES = 400


def margin(runs: pd.Series) -> float:
    """Half the width of the 95% t-interval for the mean of independent runs."""
    return float(t.ppf(0.975, len(runs) - 1) * runs.sem()) if len(runs) > 1 else np.inf


def group_sums(values: NDArray, groups: NDArray) -> NDArray:
    """Add up the rows of `values`, (n_rows, n_columns), within each group."""
    codes = np.unique(groups, return_inverse=True)[1]
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ values.astype(float)


def resampled_totals(sums: NDArray, seed: int = 0) -> NDArray:
    """The column totals of `sums` in each resample of its rows, (N_RESAMPLES, n_columns)."""
    rng, n = np.random.default_rng(seed), len(sums)
    counts = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(N_RESAMPLES))
    return np.array([count.astype(float) @ sums for count in counts])


def paired_p_value(differences: NDArray) -> float:
    """McNemar's two-sided test, in a form that stays valid when a group has several rows.

    `differences` has, for each group, how many more rows one method got right than the other.
    """
    spread = np.sqrt((differences**2).sum())
    return float(2 * norm.sf(abs(differences.sum()) / spread)) if spread else 1.0


def holm(p_values: NDArray) -> NDArray:
    """Holm's correction of p-values for multiple comparisons."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
