"""The tolerance on a notebook's text and tables. test_batch.py shows that nbval applies it."""

import numpy as np
import pandas as pd
import pytest

from ids_core.lab.folders import RESULTS, ROOT
from ids_core.lab.tables import read_result, write_result
from tools.verify import check_result, same_text


@pytest.mark.parametrize(
    ("stored", "within", "beyond"),
    [
        ("99.56 ± 0.10", "99.61 ± 0.07", "99.62 ± 0.10"),
        ("<td>0.32</td>", "<td>0.28</td>", "<td>0.42</td>"),
        ("80.0 [79.4–80.5]", "79.9 [79.3–80.6]", "80.2 [79.4–80.5]"),
        ("It scores 9.9.", "It scores 10.0.", "It scores 10.1."),
        ("+0.01 points", "-0.02 points", "-0.10 points"),
        ("0.2442", "0.2447", "0.2448"),
        ("49% of flows", "50% of flows", "51% of flows"),
        ("22,544 rows", "22,540 rows", "22,500 rows"),
        ("an error of 0.0006", "an error of 0.0007", "an error of 0.0008"),
        ("p = 2e-09", "p = 3e-09", "p = 2e-06"),
    ],
)
def test_a_number_may_move_by_the_tolerance_or_its_last_digit(stored, within, beyond):
    assert same_text(stored, within)
    assert not same_text(stored, beyond)


@pytest.mark.parametrize(
    ("stored", "recomputed"),
    [
        ("KELM wins, at 99.56", "ELM wins, at 99.56"),
        ("★ 80.0", "80.0"),
        ("12 rounds", "13 rounds"),
        ("1 November 2006", "1 November 2007"),
        ("KDD99", "KDD98"),
        ("version 1.0.10", "version 1.1.10"),
        ("version 1.0.10", "version 1.0.11"),
        ("0.50", "nan"),
        ("0.50 0.50", "0.50"),
    ],
)
def test_words_and_plain_whole_numbers_must_match_exactly(stored, recomputed):
    assert same_text(stored, stored)
    assert not same_text(stored, recomputed)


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
