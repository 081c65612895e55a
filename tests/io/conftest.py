import pandas as pd
import pytest

from ids_core import read_flows


@pytest.fixture
def read(write):
    return lambda content, name="flows.csv", **options: read_flows(write(content, name), **options)


@pytest.fixture(scope="session")
def assert_same():
    def assert_same(flows, expected):
        pd.testing.assert_frame_equal(flows.X, expected.X, check_exact=True)
        pd.testing.assert_series_equal(flows.y, expected.y)
        pd.testing.assert_series_equal(flows.attack, expected.attack)

    return assert_same


@pytest.fixture
def small_blocks(monkeypatch):
    """Put block boundaries every few rows, so that small files cross them."""
    monkeypatch.setattr("ids_core.io.inputs._PIECE", 73)
    monkeypatch.setattr("ids_core.io.table._CELLS_PER_BLOCK", 60)
    monkeypatch.setattr("ids_core.io.file_types._BLOCK_ROWS", 3)
