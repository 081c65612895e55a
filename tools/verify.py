"""A pytest plugin that tells nbval what to ignore and how far a number may move, in outputs and
in saved tables. `pyproject.toml` loads it for any `pytest --nbval` in this checkout.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Generator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from ids_core.lab.folders import BUILD, NOTEBOOKS, PROVENANCE, RESULTS, ROOT
from ids_core.lab.tables import read_result

CHECKED = pytest.StashKey[set[Path]]()  # a notebook's tables that have been compared
MEASURED = r"\d[\d,]*(\.\d+)?"
# nbval makes these replacements in both outputs before it compares them.
IGNORED = {
    rf"{MEASURED}( ± {MEASURED})? (µs|ms|s|min|h)\b": "<time>",
    rf"{MEASURED}( ± {MEASURED})? [kMG]B\b": "<memory>",
    rf"{MEASURED}×": "<ratio>",
    r"(?m)^ +| +$": "",  # the width of a number moves a table's columns
    r" +": " ",
}
# The numbers that may move. Plain whole numbers, as in "seed 3" or "KDD99", are compared as words.
NUMBER = re.compile(
    r"""
    (?<![\w.])                                  # not the end of a name or a version
    (
        [-+]?
        (?: \d+ (?:\.\d+)? e[-+]\d+             # 2e-09
          | \d{1,3} (?:,\d{3})+ (?:\.\d+)?      # 22,544
          | \d+ \.\d+                           # 99.56
          | \d+ (?=%)                           # 49%
        )
    )
    (?!\.?\d)                                   # not the start of a version
    """,
    re.VERBOSE,
)
# How far a recomputed score may lie from the stored one: 0.05 percentage points. Processors round
# differently, which can change a few predictions. Seeds typically differ by 0.1 to 1 point.
TOLERANCE = 0.0005

# Columns that differ in every run, and so are not compared.
MEASUREMENT = re.compile(r"(^|_)(seconds|mb|speedup)$")
# Columns whose values can be far smaller than the tolerance, and so are compared by their ratio.
SMALL_QUANTITY = re.compile(r"(^|_)(p_value|error|change|shortfall|mmd|learning_rate)$")


def same_text(stored: str, recomputed: str) -> bool:
    """Return whether two outputs have the same words, and the same numbers within the tolerance."""
    # Splitting on a group gives words at the even positions and numbers at the odd ones.
    old, new = NUMBER.split(stored), NUMBER.split(recomputed)
    return old[::2] == new[::2] and all(map(_same_number, old[1::2], new[1::2]))


def _same_number(stored: str, recomputed: str) -> bool:
    old, new = (Decimal(text.replace(",", "")) for text in (stored, recomputed))
    decimals = -int(old.as_tuple().exponent)
    if decimals > 2 and abs(old) < Decimal("0.01"):  # a small quantity, such as an error
        scale = abs(old)
    elif decimals > 2:  # a score as a fraction
        scale = max(abs(old), Decimal(1))
    else:  # a score in percent, or a count
        scale = max(abs(old), Decimal(100))
    last_digit = Decimal(10) ** -decimals
    return abs(new - old) <= max(Decimal(str(TOLERANCE)) * scale, last_digit)


class _Output(str):
    """A cell's output. nbval has no option for a tolerance, but tests `stored != recomputed`."""

    def __ne__(self, other: object) -> bool:
        return not (isinstance(other, str) and same_text(self, other))


def pytest_configure(config: pytest.Config) -> None:
    """Make the notebooks compute everything again, and write to a temporary folder."""
    if config.getoption("nbval", default=False):
        folder = tempfile.mkdtemp(prefix="verify-")
        config.add_cleanup(partial(shutil.rmtree, folder, ignore_errors=True))
        os.environ["IDS_OUTPUT_DIR"] = folder
        os.environ.pop("IDS_CHECKPOINT_DIR", None)
        if not config.getoption("nbval_kernel_name"):
            config.option.nbval_current_env = True  # use this Python, not a user's own kernel


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Ignore measurements, and progress bars, which go to stderr."""
    if hasattr(collector, "skip_compare") and hasattr(collector, "sanitize_patterns"):
        collector.skip_compare += ("stderr",)
        collector.sanitize_patterns.update(IGNORED)


def pytest_itemcollected(item: Any) -> None:
    """Compare each cell's text with `same_text`."""
    if sanitize := getattr(item, "sanitize", None):
        item.sanitize = lambda text: _Output(sanitize(text)) if isinstance(text, str) else text


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: Any) -> None:
    """Refuse a cell of ours that was never run, which nbval would pass whatever it prints."""
    if _is_ours(item) and item.cell.execution_count is None and item.cell.source.strip():
        pytest.fail(
            f"{item.name} of {item.path.name} was cleared or never run, so there is no output "
            "to compare with. Restore the notebook, or run `make reproduce`.",
            pytrace=False,
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: Any) -> Generator[None, None, None]:
    """After each cell of ours, compare the tables that it has saved with the stored ones.

    A user's own notebook has no stored run, so only its text is compared.
    """
    try:
        return (yield)
    finally:
        record = PROVENANCE / f"{item.path.stem}.json"
        if _is_ours(item) and ((stored := item.path.resolve().parents[1]) / record).exists():
            new = Path(os.environ["IDS_OUTPUT_DIR"], item.path.stem)
            checked = item.parent.stash.setdefault(CHECKED, set())
            for path in sorted(set((new / RESULTS).glob("*.csv")) - checked):
                checked.add(path)
                varies = json.loads((new / record).read_bytes())["varies"].get(path.stem, ())
                check_result(path, stored / RESULTS / path.name, varies)


def _is_ours(item: Any) -> bool:
    """Return whether the item is a cell of a notebook in notebooks/, or of a small run of one."""
    folders = (ROOT / NOTEBOOKS, BUILD / "small" / NOTEBOOKS)
    is_cell = hasattr(item, "cell") and item.config.getoption("nbval")
    return is_cell and item.path.resolve().parent in folders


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
