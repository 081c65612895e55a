"""A pytest plugin that tells nbval what to ignore, and how far a number may move.

`pyproject.toml` loads it, so it applies to any `pytest --nbval` on a notebook in this checkout.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Generator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from ids_core.lab.folders import BUILD, NOTEBOOKS, PROVENANCE, RESULTS, ROOT
from tools.tolerance import TOLERANCE, check_result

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
