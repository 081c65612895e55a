import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def copy_checkout():
    """Copy the code, without notebooks or results, to a folder where a test may run commands."""

    def copy_checkout(folder):
        for name in ("ids_core", "tools"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)
        (folder / "notebooks").mkdir()

    return copy_checkout
