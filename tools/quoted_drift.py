"""The tables that docs/drift.md quotes from notebook 48's results."""

import pandas as pd

from studies.shifts import NO_SHIFT
from tools.quoted import _result, _table

COSTLY = 0.05


def _counts(
    name: str, rows: pd.DataFrame, ours: str = "flagged", peer: str = "significant"
) -> dict[str, str]:
    has_size = "large" in rows and ours == "flagged"
    return {
        "Flows": name,
        "Samples": f"{len(rows):,}",
        "Flagged": f"{rows[ours].mean():.1%}",
        "Large": f"{rows['large'].mean():.1%}" if has_size else "–",
        "By a significance test": f"{rows[peer].mean():.1%}",
    }


def flags() -> None:
    """How often each kind of sample is flagged, by the check and by its peer."""
    shifts, quiet = _result("drift_shifts"), _result("drift_unshifted")
    shifts = shifts[(shifts.stage == "final") & ~shifts["shift"].isin(NO_SHIFT)]
    costly, kind = shifts.cost >= COSTLY, quiet["sample"]
    same = quiet[kind.isin(["random", "with replacement"])]
    _table(
        [
            _counts("A shift that costs 5 points or more", shifts[costly]),
            _counts("500 flows of such a shift", shifts[costly], "flagged_500", "significant_500"),
            _counts("A shift that costs less", shifts[~costly]),
            *(_counts(f"No shift, {n:,} flows", rows) for n, rows in same.groupby("flows")),
            _counts("No shift, after training on 200 flows", same[same.training == "200"]),
            _counts("No shift, but only 2% attacks", quiet[kind == "2% attacks"]),
            _counts("No shift, but an odd value in 1% of flows", quiet[kind == "1% odd values"]),
            _counts("2,000 neighbouring rows of the training file", quiet[kind == "neighbours"]),
        ]
    )
