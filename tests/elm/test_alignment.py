import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ids_core import FlowEncoder, KernelAlignment, load_dataset


def dense(X, y, weights, widths):
    distances = cdist(X, X, "sqeuclidean")
    K = sum(w * np.exp(-distances / width) for w, width in zip(weights, widths, strict=True))
    ideal = np.where(y[:, None] == y, 1.0, -1.0)
    return (K * ideal).sum() / np.sqrt((K * K).sum() * (ideal * ideal).sum())


def test_two_rows_by_hand():
    k = np.exp(-4 / 2)
    expected = (2 - 2 * k) / np.sqrt((2 + 2 * k**2) * 4)
    assert KernelAlignment([[0], [2]], ["a", "b"])([1], [2]) == pytest.approx(expected)


@given(
    st.integers(0, 999),
    st.integers(1, 700),
    st.sampled_from([1e-3, 1, 30]),
    st.booleans(),
    st.lists(st.tuples(st.floats(0.01, 1), st.floats(-10, 10)), min_size=1, max_size=4),
)
def test_equals_the_dense_formula(seed, n_rows, scale, repeats, kernels):
    rng = np.random.default_rng(seed)
    X = 1e4 + scale * (rng.integers(0, 4, (n_rows, 3)) if repeats else rng.random((n_rows, 3)))
    y = rng.integers(0, 4, n_rows)
    weights, widths = np.array(kernels)[:, 0], 2 ** np.array(kernels)[:, 1]
    expected = dense(X, y, weights, widths)
    assert KernelAlignment(X, y)(weights, widths) == pytest.approx(expected, abs=1e-6)


def test_equals_the_dense_formula_on_real_rows_in_several_shares(data_dir):
    flows = load_dataset("nsl-kdd", "train-20").take(np.arange(4300))
    X, y = FlowEncoder(categorical="codes").fit_transform(flows.X), flows.y.factorize()[0]
    alignment = KernelAlignment(X, y)
    for kernel in [([1], [2.0**-10]), ([0.3, 0.7], [0.5, 6])]:
        assert alignment(*kernel) == pytest.approx(dense(X, y, *kernel), abs=1e-7)


def test_the_scale_of_the_weights_is_ignored_and_zero_is_worst():
    alignment = KernelAlignment(np.arange(10.0)[:, None], np.arange(10) // 5)
    assert alignment([1e-200, 3e-200], [1, 9]) == pytest.approx(alignment([1, 3], [1, 9]))
    assert alignment([0, 0], [1, 9]) == -1


def test_missing_values_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        KernelAlignment([[0], [np.nan]], [0, 1])


@pytest.mark.parametrize(
    ("kernel", "metric"), [("gaussian", "sqeuclidean"), ("laplace", "cityblock")]
)
def test_weighted_rows_count_as_copies_under_either_kernel(kernel, metric):
    rng = np.random.default_rng(0)
    X, y, copies = (
        rng.random((200, 4)).round(1),
        rng.integers(3, size=200),
        rng.integers(4, size=200),
    )
    rows, labels = X.repeat(copies, axis=0), y.repeat(copies)
    distances, ideal = cdist(rows, rows, metric), np.where(labels[:, None] == labels, 1, -1)
    K = 0.3 * np.exp(-distances / 0.2) + 0.7 * np.exp(-distances / 3)
    expected = (K * ideal).sum() / np.linalg.norm(K) / np.linalg.norm(ideal)
    found = KernelAlignment(X, y, kernel, copies / 7)([0.3, 0.7], [0.2, 3])
    assert found == pytest.approx(expected, abs=1e-6)
