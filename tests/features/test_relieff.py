import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from ids_core import ReliefF


def equations_9_and_10(X, y, k, discrete, sample):
    span = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    weights = np.zeros(X.shape[1])
    for i in sample:
        diff = np.where(discrete, X[i] != X, np.abs(X - X[i]) / span)
        order = [j for j in np.argsort(diff.sum(axis=1), kind="stable") if j != i]
        for label in set(y):
            if near := [j for j in order if y[j] == label][:k]:
                factor = -1 if label == y[i] else np.mean(y == label) / np.mean(y != y[i])
                weights += factor * diff[near].mean(axis=0) / len(sample)
    return weights


@parametrize_with_checks([ReliefF(), ReliefF(3, 1, n_samples=9, random_state=0)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def test_four_rows_by_hand():
    # Each row's hit differs in the second feature only, and its nearest miss in the first only.
    relieff = ReliefF(1, 1).fit([[0, 0], [0, 1], [5, 0], [5, 1]], [0, 0, 1, 1])
    assert relieff.feature_importances_.tolist() == [1, -1]
    assert relieff.transform([[7, 8]]).tolist() == [[7]]


@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from([12, 70, 530]))
def test_equals_the_equations_with_mixed_features_and_tiny_classes(seed, k, n_rows):
    rng = np.random.default_rng(seed)
    # Eighths are exact in binary, so that ties are ties in any precision.
    X = np.column_stack(
        [rng.integers(0, 9, (n_rows, 3)), rng.integers(0, 4, n_rows) / 7, np.ones(n_rows)]
    )
    X[:2, :3] = [[0], [8]]
    y = np.append([2, 3, 3], rng.integers(0, 2, n_rows - 3))
    discrete = np.array([False, False, True, True, False])
    relieff = ReliefF(k, n_samples=30, discrete=discrete, random_state=seed).fit(X, y)
    sample = np.random.RandomState(seed).permutation(n_rows)[:30]
    expected = equations_9_and_10(X, y, k, discrete, sample)
    np.testing.assert_allclose(relieff.feature_importances_, expected, atol=1e-12)


def test_it_finds_a_pair_that_matters_only_together():
    X = pd.DataFrame(np.random.default_rng(0).random((600, 6)), columns=list("abcdef"))
    relieff = ReliefF(n_features_to_select=2).fit(X, (X.b > 0.5) ^ (X.e > 0.5))
    assert relieff.get_feature_names_out().tolist() == ["b", "e"]


def test_discrete_as_mask_positions_or_names():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (80, 3)), columns=list("abc"))
    mask, positions, names, none = (
        ReliefF(discrete=form).fit(X, X.b % 2).feature_importances_.tolist()
        for form in ([False, True, False], [1], ["b"], [])
    )
    assert mask == positions == names != none
    for bad in (["z"], [3], [True]):
        with pytest.raises(ValueError, match="discrete must be"):
            ReliefF(discrete=bad).fit(X, X.b % 2)
