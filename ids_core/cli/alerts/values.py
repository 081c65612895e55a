"""Columns and times as the plain values that a line of output holds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def values_of(table: pd.DataFrame, name: str) -> list[Any]:
    """A column as plain values, with None for a gap, and for every row if it is absent."""
    if name not in table:
        return [None] * len(table)
    return table[name].astype(object).where(table[name].notna(), None).tolist()


def seconds_of(ends: pd.DataFrame) -> NDArray:
    """The times of `endpoints` as seconds since 1970, with NaN where they are unknown."""
    if "time" not in ends:
        return np.full(len(ends), np.nan)
    times = ends["time"].dt.tz_localize(None).to_numpy("datetime64[us]")
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def iso_times(seconds: ArrayLike) -> list[str | None]:
    """Seconds since 1970 as text in UTC, such as 2018-12-21T14:50:14.404224Z."""
    times = (np.asarray(seconds, dtype=float) * 1e6).round().astype("datetime64[us]")
    return [None if text == "NaT" else f"{text}Z" for text in np.datetime_as_string(times)]
