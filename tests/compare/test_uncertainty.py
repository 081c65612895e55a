import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chi2

from ids_core.compare.uncertainty import group_sums, holm, paired_p_value, resampled_totals


def test_single_rows_give_mcnemars_test():
    differences = np.repeat([1, -1, 0], [30, 15, 200])
    assert paired_p_value(differences) == pytest.approx(chi2.sf((30 - 15) ** 2 / 45, df=1))
    assert paired_p_value(np.zeros(5)) == 1


@given(st.lists(st.integers(-1, 1), min_size=1, max_size=30), st.integers(2, 5))
def test_copies_of_every_row_add_no_evidence(differences, copies):
    groups = np.repeat(np.arange(len(differences)), copies)
    sums = group_sums(np.repeat(differences, copies)[:, None], groups)
    assert paired_p_value(sums[:, 0]) == pytest.approx(paired_p_value(np.array(differences)))


def test_the_bootstrap_has_the_binomial_spread():
    totals = resampled_totals(np.column_stack([np.arange(1000) < 200, np.ones(1000)]))
    assert (totals[:, 1] == 1000).all()
    assert totals[:, 0].std() == pytest.approx(np.sqrt(1000 * 0.2 * 0.8), rel=0.1)


def test_holm_by_hand():
    assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])
