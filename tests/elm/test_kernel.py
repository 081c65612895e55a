import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel, sigmoid_kernel
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from ids_core import KELMClassifier, KELMRegressor
from ids_core.elm import kernel, solver


def repeated_rows(seed, n_rows=400):
    """Rows on a coarse grid, so that many repeat, some with conflicting labels."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 6, (n_rows, 3)) / 5
    y = np.where(
        rng.random(n_rows) < 0.2, rng.integers(0, 3, n_rows), (X.sum(axis=1) % 3).astype(int)
    )
    return X, y, 2.0 * np.eye(3)[y] - 1


class HeldToScores(KELMClassifier):
    """Without the tag `poor_score`, so that scikit-learn also checks how well it classifies."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = False
        return tags


@parametrize_with_checks(
    [
        KELMClassifier(),
        HeldToScores(widths=[1, 1000], n_centers=60, random_state=0),
        HeldToScores(widths=[1, 100], kernel="laplace"),
        KELMClassifier(kernel="precomputed"),
        KELMRegressor(),
    ],
    expected_failed_checks=lambda model: (
        {"check_decision_proba_consistency": "it passes rows where a kernel matrix is due"}
        if model.kernel == "precomputed"
        else {}
    ),
)
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@given(st.floats(0, 700))
def test_the_compiled_exponential_is_exp(distance):
    value = np.array([[distance]])
    kernel.mix_in_place(value, np.ones(1), np.ones(1))
    assert value[0, 0] == pytest.approx(np.exp(-distance), rel=1e-11, abs=1e-34)


@given(st.integers(0, 99), st.floats(-10, 10), st.floats(-3, 8), st.booleans())
def test_merged_rows_give_kernel_ridge(seed, log_width, log_c, weighted):
    X, y, T = repeated_rows(seed)
    rng = np.random.default_rng(seed)
    weights = rng.integers(0, 4, len(X)).astype(float) if weighted else None
    model = KELMClassifier(2**log_c, 2**log_width).fit(X, y, weights)
    reference = KernelRidge(alpha=2**-log_c, kernel="rbf", gamma=2**-log_width).fit(X, T, weights)
    new = np.vstack([X[:20], rng.random((20, 3))])
    assert len(model.centers_) <= 6**3 < len(X)
    assert_allclose(model.decision_function(new), reference.predict(new), atol=1e-6)


def test_a_mixture_uses_its_weights_as_given():
    X, y, T = repeated_rows(0)
    K = 3 * rbf_kernel(X, gamma=2) + 0.2 * rbf_kernel(X, gamma=1 / 8)
    model = KELMClassifier(8, widths=[0.5, 8], weights=[3, 0.2]).fit(X, y)
    expected = K @ np.linalg.solve(K + np.eye(len(X)) / 8, T)
    assert_allclose(model.decision_function(X), expected, atol=1e-8)


def test_a_large_offset_does_not_swamp_small_distances():
    X, y, _ = repeated_rows(0)
    near, far = (KELMClassifier().fit(X + o, y).decision_function(X + o) for o in (0, 1e7))
    assert_allclose(far, near, atol=1e-6)


def test_nystrom_equals_scikit_learns_on_the_same_distinct_centres():
    X, y, T = repeated_rows(1, 5000)
    model = KELMClassifier(8, 0.2, n_centers=40, random_state=0).fit(X, y)
    assert len(np.unique(model.centers_, axis=0)) == 40
    features = Nystroem(gamma=5, n_components=40).fit(model.centers_).transform(X)
    expected = Ridge(1 / 8, fit_intercept=False).fit(features, T).predict(features)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)


@pytest.mark.parametrize("width", [2.0**-10, 1, 2.0**10])
def test_nystrom_on_every_row_is_stable_and_near_exact(width):
    X, y, _ = repeated_rows(2)
    exact, nystrom = (KELMClassifier(8, width, n_centers=n).fit(X, y) for n in (None, 1000))
    assert_allclose(nystrom.decision_function(X), exact.decision_function(X), atol=2e-3)


def test_the_order_of_sums_does_not_move_an_ill_conditioned_nystrom_fit(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 4))
    y = np.sin(6 * X).sum(axis=1) + rng.normal(0, 0.3, len(X)) > 0

    def scores(block_rows):
        monkeypatch.setattr(solver, "BLOCK_ROWS", block_rows)
        model = KELMClassifier(1000, 4, n_centers=300, random_state=0).fit(X, y)
        return model.decision_function(X)

    assert_allclose(scores(97), scores(2048), atol=1e-5)
    monkeypatch.setattr(kernel, "SHRINK", 1.0)  # without the preconditioner
    assert np.abs(scores(97) - scores(2048)).max() > 1e-4


def test_a_fit_too_large_for_memory_is_refused_before_allocating(monkeypatch):
    monkeypatch.setattr(kernel, "_free_bytes", lambda: 16e9)
    X = np.arange(100_000.0)[:, None]
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"100,000 distinct rows needs 80\.0 GB.*n_centers"):
        KELMClassifier().fit(X, X[:, 0] % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"widths": [1, 0]}, "widths must"),
        ({"widths": [1, 2], "weights": [1]}, "1 weights for 2 widths"),
        ({"weights": [-1]}, "not negative"),
        ({"weights": [0]}, "all zero"),
        ({"n_centers": 0}, "n_centers must"),
    ],
)
def test_a_bad_parameter_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        KELMClassifier(**bad).fit(*repeated_rows(0)[:2])


def test_centres_of_very_many_rows_come_from_all_over_them(monkeypatch):
    monkeypatch.setattr(kernel, "DRAWS", 200)
    X = np.arange(1000.0)[:, None]
    centers = KELMClassifier(n_centers=100, random_state=0).fit(X, X[:, 0] > 500).centers_
    assert len(np.unique(centers)) == 100
    assert np.histogram(centers, 4, (0, 1000))[0].min() > 10


def laplace(U, V):
    return 3 * laplacian_kernel(U, V, gamma=2) + 0.2 * laplacian_kernel(U, V, gamma=1 / 8)


@given(st.integers(0, 99))
def test_a_kernel_by_name_by_function_and_by_matrix_is_kernel_ridge(seed):
    X, y, T = repeated_rows(seed, 80)
    weights, new = np.random.default_rng(seed).integers(0, 4, len(X)) / 2, X[:9] + 0.1
    kept = weights > 0
    ridge = KernelRidge(alpha=1 / 8, kernel="precomputed")
    ridge.fit(laplace(X[kept], X[kept]), T[kept], weights[kept])
    expected = ridge.predict(laplace(new, X[kept]))
    for settings, rows, probe in [
        ({"kernel": "laplace", "widths": [0.5, 8], "weights": [3, 0.2]}, X, new),
        ({"kernel": laplace}, X, new),
        ({"kernel": laplace, "n_centers": 80}, X, new),
        ({"kernel": "precomputed"}, laplace(X, X), laplace(new, X)),
    ]:
        scores = KELMClassifier(**settings).fit(rows, y, weights).decision_function(probe)
        assert_allclose(scores, expected, atol=1e-7)
        regressor = KELMRegressor(**settings).fit(rows, 3 * T, weights)
        assert_allclose(regressor.predict(probe), 3 * expected, atol=1e-7)


def test_a_kernel_need_not_be_positive_definite():
    X, y, _ = repeated_rows(0, 60)
    K = sigmoid_kernel(X, gamma=3, coef0=-2)
    assert np.linalg.eigvalsh(K).min() < -1
    expected = K @ np.linalg.solve(K + np.eye(60) / 8, y)
    by_function = KELMRegressor(kernel=lambda U, V: sigmoid_kernel(U, V, gamma=3, coef0=-2))
    assert_allclose(by_function.fit(X, y).predict(X), expected, atol=1e-8)
    assert_allclose(KELMRegressor(kernel="precomputed").fit(K, y).predict(K), expected, atol=1e-8)


def test_cross_validation_cuts_a_precomputed_kernel_both_ways():
    X, y, _ = repeated_rows(0, 90)
    by_matrix = cross_val_predict(KELMRegressor(kernel="precomputed"), rbf_kernel(X, gamma=1), y)
    assert_allclose(by_matrix, cross_val_predict(KELMRegressor(), X, y), atol=1e-8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "rbf"}, "kernel must be one of"),
        ({"kernel": "precomputed"}, "needs the square kernel matrix"),
        ({"kernel": lambda U, V: U.sum()}, r"must give a \(len\(U\), len\(V\)\) array"),
    ],
)
def test_a_bad_kernel_is_named(settings, message):
    X, y, _ = repeated_rows(0, 20)
    with pytest.raises(ValueError, match=message):
        KELMClassifier(**settings).fit(X, y)
