"""Result tables on disk: small CSV files, labelled if the traffic behind them is simulated."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from ids_core._utils.files import atomic_path

LABEL = "simulated_traffic"
MEASUREMENT = re.compile(r"(^|_)(seconds|mb|speedup)$")  # columns that no two runs share


def write_result(table: pd.DataFrame, path: Path, *, simulated: bool) -> None:
    """Write the columns, and the index if it is named, to eight digits."""
    flat = table.reset_index() if any(table.index.names) else table
    with atomic_path(path) as temporary:
        (flat.assign(**{LABEL: True}) if simulated else flat).to_csv(
            temporary, index=False, float_format="%.8g", lineterminator="\n"
        )


def read_result(path: Path) -> tuple[pd.DataFrame, bool]:
    """The table, and whether it comes from simulated traffic."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""])
    return table.drop(columns=LABEL, errors="ignore"), LABEL in table


def check_result(path: Path, reference: Path, varies: Collection[str]) -> None:
    """Fail unless both files hold the same table, apart from measurements and `varies`."""
    ours, theirs = (
        table.drop(columns=[c for c in table if c in varies or MEASUREMENT.search(c)])
        for table, _ in map(read_result, (path, reference))
    )
    pd.testing.assert_frame_equal(
        ours, theirs, check_dtype=False, rtol=1e-5, atol=1e-6, obj=f"Recomputed {path.name}"
    )
