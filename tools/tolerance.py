"""Comparing a recomputed result table with the stored one, within a tolerance."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ids_core.lab.tables import read_result

# How far a recomputed score may lie from the stored one: 0.05 percentage points. Processors round
# differently, which can change a few predictions. Seeds typically differ by 0.1 to 1 point.
TOLERANCE = 0.0005

# Columns that differ in every run, and so are not compared.
MEASUREMENT = re.compile(r"(^|_)(seconds|mb|speedup)$")
# Columns whose values can be far smaller than the tolerance, and so are compared by their ratio.
SMALL_QUANTITY = re.compile(r"(^|_)(p_value|error|change|shortfall|mmd|learning_rate)$")


def check_result(path: Path, stored_path: Path, varies: Collection[str]) -> None:
    """Raise an AssertionError unless both files hold the same table, within the tolerance.

    Measurements and the columns in `varies` are not compared.
    """
    if not stored_path.exists():
        raise AssertionError(f"There is no stored {path.name} to compare with. Run make reproduce.")
    new, stored = (
        table.drop(columns=[c for c in table if c in varies or MEASUREMENT.search(c)])
        for table, _ in map(read_result, (path, stored_path))
    )
    if list(new) != list(stored) or len(new) != len(stored):
        raise AssertionError(
            f"Recomputed {path.name} has {len(new)} rows of {list(new)}, "
            f"but the stored file has {len(stored)} rows of {list(stored)}."
        )
    for column in stored:
        if len(rows := np.flatnonzero(~_same_values(new[column], stored[column]))):
            raise AssertionError(
                f"Recomputed {path.name} differs in column {column!r}, in {len(rows)} of its "
                f"{len(new)} rows. Line {rows[0] + 2} has {new[column][rows[0]]}, "
                f"but the stored file has {stored[column][rows[0]]}."
            )


def _same_values(new: pd.Series, stored: pd.Series) -> pd.Series:
    """Return, for each row, whether text is equal and numbers are within the tolerance."""
    same = (new == stored) | (new.isna() & stored.isna())
    if new.dtype.kind in "iuf" and stored.dtype.kind in "iuf":
        # The tolerance is absolute below `smallest_scale` and relative above it.
        smallest_scale = TOLERANCE if SMALL_QUANTITY.search(str(stored.name)) else 1
        same |= (new - stored).abs() / stored.abs().clip(lower=smallest_scale) <= TOLERANCE
    return same
