import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.utils.estimator_checks import parametrize_with_checks

from ids_core import KELMClassifier, KernelAlignment, MKELMClassifier
from ids_core.data.splits import stratified_sample
from ids_core.elm import multikernel

X, y = make_circles(300, noise=0.08, factor=0.5, random_state=0)
y = np.array(["normal", "attack"])[y]
QUICK = {"population": 6, "iterations": 4, "random_state": 0}


@parametrize_with_checks([MKELMClassifier(**QUICK)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


def test_one_kernel_finds_the_width_that_a_fine_grid_does():
    alignment = KernelAlignment(X, y)
    best = max(alignment([1], [width]) for width in 2 ** np.linspace(-10, 10, 2001))
    assert MKELMClassifier(1, random_state=0).fit(X, y).alignment_ == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("fitness", ["alignment", "accuracy"])
def test_it_is_a_kelm_with_the_kernel_that_it_reports(fitness):
    model = MKELMClassifier(fitness=fitness, **QUICK).fit(X, y)
    kelm = KELMClassifier(8, model.widths_, model.weights_).fit(X, y)
    assert model.weights_.sum() == pytest.approx(1)
    assert model.alignment_ == pytest.approx(KernelAlignment(X, y)(model.weights_, model.widths_))
    np.testing.assert_allclose(model.decision_function(X), kelm.decision_function(X))
    assert model.score(X, y) > 0.97


def test_the_accuracy_fitness_scores_rows_that_it_did_not_fit():
    noise = np.random.default_rng(0).integers(2, size=len(X))
    model = MKELMClassifier(C=1e6, fitness="accuracy", **QUICK).fit(X, noise)
    assert 0.45 < model.history_[-1] < 0.7  # a narrow kernel would score 1 on its own rows


def test_many_distinct_rows_switch_to_centres(monkeypatch):
    monkeypatch.setattr(multikernel, "EXACT_ROWS", 100)
    monkeypatch.setattr(multikernel, "AUTO_CENTERS", 30)
    repeated = np.tile(np.arange(50), 6)
    assert len(MKELMClassifier(**QUICK).fit(X, y).kelm_.centers_) == 30
    assert len(MKELMClassifier(**QUICK).fit(X[repeated], y[repeated]).kelm_.centers_) == 50
    assert len(MKELMClassifier(n_centers=None, **QUICK).fit(X, y).kelm_.centers_) == 300


@pytest.mark.parametrize(
    "bad", [{"n_kernels": 0}, {"fitness": "f1"}, {"search_rows": 1}, {"n_centers": "all"}]
)
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        MKELMClassifier(**bad).fit(X, y)


def test_the_stated_sampling_error_is_the_spread_over_samples():
    rows, labels = make_circles(3000, noise=0.08, factor=0.5, random_state=0)
    models = [MKELMClassifier(1, search_rows=1500, n_centers=10, **QUICK) for _ in range(4)]
    models = [m.set_params(random_state=seed).fit(rows, labels) for seed, m in enumerate(models)]
    samples = [stratified_sample(labels, 1500, seed) for seed in range(30)]
    alignments = [KernelAlignment(rows[s], labels[s]) for s in samples]
    spread = np.mean([np.std([align([1], m.widths_) for align in alignments]) for m in models])
    assert np.mean([m.alignment_error_ for m in models]) == pytest.approx(spread, rel=0.4)
    assert MKELMClassifier(**QUICK).fit(X, y).alignment_error_ == 0
    assert MKELMClassifier(search_rows=100, **QUICK).fit(X, y).alignment_error_ > 0


@pytest.mark.parametrize("fitness", ["alignment", "accuracy"])
def test_a_laplace_search_ends_in_a_laplace_kelm(fitness):
    model = MKELMClassifier(kernel="laplace", fitness=fitness, **QUICK).fit(X, y)
    kernel = model.weights_, model.widths_
    assert model.alignment_ == pytest.approx(KernelAlignment(X, y, "laplace")(*kernel))
    kelm = KELMClassifier(8, model.widths_, model.weights_, kernel="laplace").fit(X, y)
    assert model.decision_function(X) == pytest.approx(kelm.decision_function(X))
    with pytest.raises(ValueError, match="Alignment needs a kernel from"):
        MKELMClassifier(kernel="precomputed").fit(X, y)
