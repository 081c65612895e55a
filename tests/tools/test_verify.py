"""The tolerance on a notebook's text. test_batch.py shows that nbval applies it."""

import pytest

from tools.verify import same_text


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
