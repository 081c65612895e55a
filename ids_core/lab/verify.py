"""A pytest plugin that makes nbval compare results, and ignore what differs from run to run."""

import os
import shutil
import tempfile
from functools import partial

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
        os.environ.update(IDS_OUTPUT_DIR=folder, JUPYTER_PREFER_ENV_PATH="1")
        os.environ.pop("IDS_CHECKPOINT_DIR", None)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    """Compare saved tables too, unless it is a user's own copy: that has other parameters."""
    if item.config.getoption("nbval", default=False):
        ours = item.path.resolve().parent in (ROOT / NOTEBOOKS, BUILD / "small" / NOTEBOOKS)
        os.environ["IDS_VERIFY"] = "1" if ours else ""


def pytest_collectstart(collector: pytest.Collector) -> None:
    """Leave out progress bars, which go to stderr, and measurements."""
    if hasattr(collector, "skip_compare") and hasattr(collector, "sanitize_patterns"):
        collector.skip_compare += ("stderr",)
        collector.sanitize_patterns.update(IGNORED)
