"""The promises of release b26182d: its programs keep working, and its files keep opening.

These tests use only what the release made public, so they pass on the release itself. If one fails,
fix the package: never change the test or write a fixture again.
"""

import runpy
import signal
import sys
import warnings

import pytest

from tests.released.support import ROOT


@pytest.fixture
def no_data(monkeypatch, tmp_path_factory):
    """An empty data folder, and no downloads."""
    folder = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("IDS_DATA_DIR", str(folder))
    monkeypatch.setenv("IDS_OFFLINE", "1")
    return folder


@pytest.fixture
def small_build(no_data):
    """The folder that small experiments write to. The tests' files are removed afterwards."""
    folder = ROOT / "build" / "small"
    yield folder
    for part in ("data", "figures"):
        for path in list((folder / part).rglob("released_*")):
            path.unlink()


@pytest.fixture
def python_m(monkeypatch, capsys):
    """Run `python -m module arguments` in this process, to import the libraries only once."""

    def run(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module, *map(str, arguments)])
        status = 0
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*found in sys.modules", RuntimeWarning)
                runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
        printed = "".join(capsys.readouterr())
        return (1, printed + status) if isinstance(status, str) else (status, printed)

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
