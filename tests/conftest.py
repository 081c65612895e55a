"""Tests never download, and those that need real files skip without them."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ["IDS_OFFLINE"] = "1"

ROOT = Path(__file__).parents[1]
FOLDERS = ("nsl-kdd", "kdd99", "kyoto", "unsw-nb15", "cic-ids2017", "iot23", "netflow", "luflow")


def _skip_or_fail(reason):
    (pytest.fail if os.environ.get("IDS_REQUIRE_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data_dir():
    folder = Path(os.environ.get("IDS_DATA_DIR") or ROOT / "data" / "raw")
    if os.environ.get("IDS_DATA_DIR") and not folder.is_dir():
        pytest.fail(f"IDS_DATA_DIR names {folder}, which is not a folder")
    if not all(any((folder / name).glob("*")) for name in FOLDERS):
        _skip_or_fail("needs the real data: run `make data` or set IDS_DATA_DIR")
    return folder


@pytest.fixture(scope="session")
def samples_dir(data_dir):
    folder = data_dir.parent / "samples"
    if not folder.is_dir():
        _skip_or_fail("needs the excerpts of public files, in `samples` beside the data folder")
    return folder


@pytest.fixture
def write(tmp_path):
    def write(content, name="flows.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
