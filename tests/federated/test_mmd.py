import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ids_core.federated import mmd
from ids_core.federated.mmd import select_by_mmd, squared_mmd


def dense_mmd(S, T, width):
    def mean_kernel(A, B):
        return np.exp(-((A[:, None] - B[None]) ** 2).sum(axis=2) / width).mean()

    return mean_kernel(S, S) + mean_kernel(T, T) - 2 * mean_kernel(S, T)


def test_two_points_by_hand():
    assert squared_mmd([[0.0]], [[2.0]], width=4) == pytest.approx(2 - 2 / np.e)


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 40), st.floats(0.1, 20))
def test_blocks_agree_with_the_dense_formula(seed, n_source, n_target, width):
    rng = np.random.default_rng(seed)
    S, T = rng.normal(size=(n_source, 3)), rng.normal(0.5, size=(n_target, 3))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mmd, "BLOCK_ENTRIES", 50)
        assert squared_mmd(S, T, width=width) == pytest.approx(dense_mmd(S, T, width))
        assert squared_mmd(S, S[::-1], width=width) == pytest.approx(0, abs=1e-12)


def test_the_default_width_is_the_median_squared_distance_in_the_target():
    S, T = np.array([[5.0], [6.0]]), np.array([[0.0], [1.0], [3.0]])
    assert squared_mmd(S, T) == pytest.approx(dense_mmd(S, T, 4))
    assert squared_mmd(S, np.zeros((3, 1))) == pytest.approx(dense_mmd(S, np.zeros((3, 1)), 1))


@given(st.integers(0, 1000))
def test_each_step_takes_the_row_that_leaves_the_smallest_mmd(seed):
    rng = np.random.default_rng(seed)
    S, T = rng.normal(size=(15, 2)), rng.normal(1, size=(8, 2))
    expected = []
    for _ in range(6):
        rest = [row for row in range(len(S)) if row not in expected]
        expected.append(min(rest, key=lambda row: dense_mmd(S[[*expected, row]], T, 2)))
    assert select_by_mmd(S, T, 6, width=2).tolist() == expected


def test_the_selection_takes_the_targets_proportions():
    rng = np.random.default_rng(0)
    S = rng.normal(np.repeat([0, 10, 20], 300)[:, None], size=(900, 2))
    T = rng.normal(np.repeat([0, 10], [150, 50])[:, None], size=(200, 2))
    counts = np.bincount(select_by_mmd(S, T, 100) // 300, minlength=3)
    assert counts == pytest.approx([75, 25, 0], abs=2)


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (np.ones((3, 2)), {"n_rows": 5}, "n_rows"),
        (np.ones((3, 2)), {"n_rows": 2, "width": 0}, "width"),
        (np.ones((3, 1)), {"n_rows": 2}, "dimension"),
        (np.full((3, 2), np.nan), {"n_rows": 2}, "NaN"),
    ],
)
def test_bad_input_is_refused(target, options, cause):
    with pytest.raises(ValueError, match=cause):
        select_by_mmd(np.ones((4, 2)), target, **options)
