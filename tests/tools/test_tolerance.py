"""The tolerance on saved tables: differences from rounding pass, and real changes fail."""

import numpy as np
import pandas as pd
import pytest

from ids_core.lab.folders import RESULTS, ROOT
from ids_core.lab.tables import read_result, write_result
from tools.tolerance import check_result


@pytest.fixture
def compare(tmp_path):
    def compare(stored, new, varies=()):
        for name, table in [("stored.csv", stored), ("new.csv", new)]:
            write_result(pd.DataFrame(table), tmp_path / name, simulated=False)
        check_result(tmp_path / "new.csv", tmp_path / "stored.csv", varies)

    return compare


@pytest.mark.parametrize(
    ("column", "stored", "within", "beyond"),
    [
        ("accuracy", 0.9924, 0.9928, 0.9930),
        ("accuracy", 0.9924, 0.9920, np.nan),
        ("accuracy", np.nan, np.nan, 0.9924),
        ("false_positive_rate", 0, 1 / 9711, 6 / 9711),
        ("width", 1024.0, 1024.4, 1025.0),
        ("width", np.inf, np.inf, 1e9),
        ("true_positives", 22544, 22540, 22500),
        ("rounds", 12, 12, 13),
        ("p_value", 1e-4, 1.0004e-4, 2e-4),
        ("p_value", 1e-300, 3e-299, 1e-6),
        ("standard_error", 0.0015, 0.0015005, 0.0016),
        ("shortfall", 2e-6, 2.01e-6, 4e-6),
        ("method", "KELM", "KELM", "ELM"),
        ("met", True, True, False),
    ],
)
def test_a_value_may_move_only_within_the_tolerance(compare, column, stored, within, beyond):
    compare({"seed": [0], column: [stored]}, {"seed": [0], column: [within]})
    with pytest.raises(AssertionError, match=f"differs in column '{column}'.* Line 2 has"):
        compare({"seed": [0], column: [stored]}, {"seed": [0], column: [beyond]})


def test_measurements_and_columns_that_vary_are_not_compared(compare):
    compare({"a": [1], "fit_seconds": [1], "b": [1]}, {"a": [1], "fit_seconds": [7], "b": [2]}, "b")


@pytest.mark.parametrize("new", [{"a": [1, 1]}, {"b": [1]}, {"a": [1], "b": [1]}])
def test_other_rows_or_columns_fail(compare, new):
    with pytest.raises(AssertionError, match=r"the stored file has 1 rows of \['a'\]"):
        compare({"a": [1]}, new)


def test_the_scores_of_another_seed_fail(compare):
    """These accuracies, near 99.5%, are among those that vary least between seeds."""
    table, _ = read_result(ROOT / RESULTS / "mkelm_baselines.csv")
    first, *others = (rows[["method", "accuracy"]] for _, rows in table.groupby("seed"))
    assert others
    for other in others:
        with pytest.raises(AssertionError, match="accuracy"):
            compare(first, other)
