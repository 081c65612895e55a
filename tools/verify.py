"""A pytest plugin that makes nbval compare results, and ignore what differs from run to run."""

import os
import shutil
import tempfile
from functools import partial
from typing import Any

import pytest

from ids_core.lab.folders import BUILD, NOTEBOOKS, ROOT

NUMBER = r"\d[\d,]*(\.\d+)?"
IGNORED = {
    rf"{NUMBER}( ± {NUMBER})? (µs|ms|s|min|h)\b": "<time>",
    rf"{NUMBER}( ± {NUMBER})? [kMG]B\b": "<memory>",
    rf"{NUMBER}×": "<ratio>",
    r"(?m)^ +| +$": "",  # a timing's width moves a table's columns
    r" +": " ",
}


def pytest_configure(config: pytest.Config) -> None:
    """Have the kernels compute afresh, into a folder of their own."""
    if config.getoption("nbval", default=False):
        BUILD.mkdir(exist_ok=True)
        folder = tempfile.mkdtemp(prefix="verify-", dir=BUILD)
        config.add_cleanup(partial(shutil.rmtree, folder, ignore_errors=True))
        os.environ["IDS_OUTPUT_DIR"] = folder
        os.environ.pop("IDS_CHECKPOINT_DIR", None)
        if not config.getoption("nbval_kernel_name"):
            config.option.nbval_current_env = True  # this Python, not a user's own kernel


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Compare saved tables too, unless it is a user's own copy: that has other parameters."""
    if item.config.getoption("nbval", default=False):
        ours = item.path.resolve().parent in (ROOT / NOTEBOOKS, BUILD / "small" / NOTEBOOKS)
        os.environ["IDS_VERIFY"] = "1" if ours else ""
        if ours and _was_never_run(item):
            pytest.fail(
                f"{item.name} of {item.path.name} was cleared or never run, so there is no output "
                "to compare with. Restore the notebook, or run `make reproduce`.",
                pytrace=False,
            )


def _was_never_run(item: Any) -> bool:
    """nbval passes such a cell whatever it prints."""
    return item.cell.execution_count is None and bool(item.cell.source.strip())


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Leave out progress bars, which go to stderr, and measurements."""
    if hasattr(collector, "skip_compare") and hasattr(collector, "sanitize_patterns"):
        collector.skip_compare += ("stderr",)
        collector.sanitize_patterns.update(IGNORED)
