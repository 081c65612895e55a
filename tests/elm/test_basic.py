import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from ids_core import ELMClassifier, ELMRegressor
from ids_core.elm import solver

X, y = make_classification(5000, 8, n_informative=5, n_classes=3, random_state=0)


@parametrize_with_checks([ELMClassifier(40, random_state=0), ELMRegressor(100, random_state=0)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "activation"), [("sigmoid", expit), ("tanh", np.tanh), ("relu", lambda z: z * (z > 0))]
)
@pytest.mark.parametrize("labels", [y, y == 1])
def test_equals_ridge_on_the_hidden_layer(name, activation, labels):
    weights = np.random.default_rng(0).uniform(0, 3, len(X))
    model = ELMClassifier(30, C=2, activation=name, random_state=0).fit(X, labels, weights)
    H = activation(X @ model.input_weights_ + model.biases_)
    ridge = RidgeClassifier(alpha=0.5, fit_intercept=False).fit(H, labels, weights)
    assert_allclose(model.decision_function(X), ridge.decision_function(H), atol=1e-8)


@given(st.lists(st.integers(1, 299), max_size=4, unique=True), st.integers(0, 99))
def test_partial_fit_in_any_order_equals_one_fit(cuts, seed):
    whole = ELMClassifier(20, random_state=1).fit(X[:300], y[:300])
    parts = ELMClassifier(20, random_state=1)
    for rows in np.split(np.random.default_rng(seed).permutation(300), sorted(cuts)):
        parts.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_allclose(parts.coef_, whole.coef_, atol=1e-8)


def test_a_refused_batch_leaves_the_model_as_it_was():
    model = ELMClassifier(20, random_state=0).partial_fit(X, y, classes=[0, 1, 2])
    gram = model.gram_.copy()
    with pytest.raises(ValueError, match=r"y has \[3\]"):
        model.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="differ from the first"):
        model.partial_fit(X, y, classes=[0, 1, 2, 3])
    np.testing.assert_array_equal(model.gram_, gram)


def test_memory_does_not_follow_the_hidden_layer_of_all_rows():
    def peak(copies):
        rows, labels = np.tile(X, (copies, 1)), np.tile(y, copies)
        tracemalloc.start()
        ELMClassifier(200).fit(rows, labels)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    with threadpool_limits(1):
        peak(1)
        assert peak(10) < 1.15 * peak(1)


def test_the_number_of_threads_changes_nothing():
    grams = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            grams.append(ELMClassifier(30, random_state=0).fit(X, y).gram_)
    np.testing.assert_array_equal(*grams)


def test_huge_inputs_and_no_regularisation_stay_finite():
    model = ELMClassifier(200, C=1e300, random_state=0).fit(X[:50] * 1e30, y[:50])
    assert model.score(X[:50] * 1e30, y[:50]) == 1


@pytest.mark.parametrize(
    "bad", [{"n_hidden": 0}, {"n_hidden": 2.5}, {"C": 0}, {"C": np.nan}, {"activation": "step"}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        ELMClassifier(**bad).fit(X, y)


@given(st.integers(0, 999), st.integers(1, 30), st.floats(0, 0.6), st.sampled_from(["f4", "f8"]))
def test_skipping_zeros_changes_nothing(seed, n_features, share, dtype):
    rng = np.random.default_rng(seed)
    rows = (rng.normal(size=(300, n_features)) * (rng.random((300, n_features)) < share)).astype(
        dtype
    )
    rows[0] = 1
    model = ELMRegressor(13, random_state=seed).fit(rows, rows[:, 0])
    expected = expit(rows @ model.input_weights_ + model.biases_)
    assert_allclose(model.hidden(rows), expected, atol=1e-12)


def test_a_plain_elm_loads_no_compiler():
    program = """
import sys, ids_core
ids_core.ELMClassifier(5).fit([[0], [1]], [0, 1]).predict([[0]])
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("weighted", [False, True])
def test_merging_repeated_rows_changes_nothing(monkeypatch, weighted):
    rng = np.random.default_rng(0)
    rows, weights = X[rng.integers(50, size=len(y))], rng.random(len(y)) if weighted else None
    plain = ELMClassifier(30, random_state=0).fit(rows, y, weights)
    monkeypatch.setattr(solver, "MERGE_FROM", 1)
    assert len(solver.merge_repeats(rows, y, weights)[0]) == 50 * 3
    folded = ELMClassifier(30, random_state=0).fit(rows, y, weights)
    assert_allclose(folded.gram_, plain.gram_)
    assert_allclose(folded.moments_, plain.moments_)


def test_predicting_holds_little_beside_its_answer():
    model = ELMClassifier(10, random_state=0).fit(X, y.astype(np.int8))
    rows = np.tile(X, (60, 1))
    tracemalloc.start()
    with threadpool_limits(1):
        model.predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(rows)  # less than one score a row


@pytest.mark.parametrize("targets", [X[:, 0] ** 2, X[:, :1], X[:, :3] * y[:, None]])
def test_the_regressor_is_ridge_regression_on_its_hidden_layer_in_one_call_or_two(targets):
    weights = np.random.default_rng(0).random(len(X))
    model = ELMRegressor(30, C=2.0, random_state=0).fit(X, targets, weights)
    H = expit(X @ model.input_weights_ + model.biases_)
    expected = Ridge(alpha=0.5, fit_intercept=False).fit(H, targets, weights).predict(H)
    assert model.predict(X).shape == targets.shape
    assert_allclose(model.predict(X).squeeze(), expected.squeeze(), atol=1e-7)
    in_parts = ELMRegressor(30, C=2.0, random_state=0)
    for part in (slice(900), slice(900, None)):
        in_parts.partial_fit(X[part], targets[part], weights[part])
    assert_allclose(in_parts.coef_, model.coef_, atol=1e-7)
    with pytest.raises(ValueError, match="columns differ"):
        in_parts.partial_fit(X, X[:, :2])
