import builtins

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ids_core import LeafELMClassifier, TransferELMClassifier, load_model, save_model
from ids_core.elm import leaf
from ids_core.federated import fit_pooled

X, numbers = make_classification(1500, 8, n_informative=5, n_classes=3, random_state=0)
y = np.array(["flood", "normal", "scan"])[numbers]


@pytest.fixture(scope="module")
def model():
    return LeafELMClassifier(20, 8, random_state=0, attack_ratio=0.2).fit(X[:600], y[:600])


@parametrize_with_checks([LeafELMClassifier(10, 4, C=1, random_state=0)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@given(st.integers(2, 64), st.integers(0, 99))
def test_rows_share_a_leaf_just_where_lightgbm_says_so(n_leaves, seed):
    rows = X.round(1)  # so that values tie, and some are 0
    trees = LGBMClassifier(num_leaves=n_leaves, n_estimators=3, min_child_samples=2, verbose=-1)
    trees.set_params(n_jobs=1, random_state=seed, colsample_bytree=0.5).fit(rows, y == "normal")
    splits = leaf.list_splits(
        [t["tree_structure"] for t in trees.booster_.dump_model()["tree_info"]]
    )
    on_a_split = np.tile(rows[0], (len(splits), 1))
    on_a_split[np.arange(len(splits)), splits["feature"]] = splits["threshold"]
    on_a_split[np.abs(on_a_split) < 1e-30] = 0  # as LightGBM reads them
    rows = np.vstack([rows, on_a_split])
    theirs = trees.booster_.predict(rows, pred_leaf=True).T
    for our, their in zip(leaf.find_leaves(rows, splits), theirs, strict=True):
        assert len(set(zip(our, their, strict=True))) == len(set(our)) == len(set(their))


@pytest.mark.parametrize("labels", [y, numbers, y == "normal"])
def test_equals_ridge_on_the_leaves(labels):
    weights = np.random.default_rng(0).uniform(0, 3, len(X))
    model = LeafELMClassifier(12, 8, C=0.5, random_state=0).fit(X, labels, weights)
    H = model.hidden(X)
    assert set(H.sum(axis=1)) == {12}
    ridge = RidgeClassifier(alpha=2, fit_intercept=False).fit(H, labels, weights)
    assert_allclose(model.decision_function(X), ridge.decision_function(H), atol=1e-8)


def test_attacks_weigh_the_stated_ratio_of_normal_rows(model):
    attack, H = y[:600] != "normal", model.hidden(X[:600])
    weight = 0.2 * (~attack).sum() / attack.sum()
    shift = leaf.SHIFT * (1 - weight) / (1 + weight) * np.array([1, -1, 1])
    targets = np.where(y[:600, None] == model.classes_, 1, -1) + shift
    ridge = Ridge(1 / 0.03, fit_intercept=False).fit(H, targets, np.where(attack, weight, 1))
    assert_allclose(model.coef_, ridge.coef_.T, atol=1e-10)


@pytest.mark.parametrize("encrypted", [False, True])
def test_pooled_sums_equal_further_training(model, encrypted):
    parties = [(X[600:1000], y[600:1000]), (X[1000:], y[1000:])]
    pooled = fit_pooled(model, parties, encrypted=encrypted, warm_start=True)
    further = clone(model).fit(X[:600], y[:600]).partial_fit(X[600:], y[600:])
    assert_allclose(pooled.decision_function(X), further.decision_function(X), atol=1e-6)
    with pytest.raises(ValueError, match="fitted on public rows"):
        fit_pooled(clone(model), parties, encrypted=False)


def test_transfer_keeps_the_trees_and_can_be_saved(model, tmp_path):
    moved = TransferELMClassifier(model, C1=0, C2=0.03).fit(X[:600], y[:600])
    save_model(moved, tmp_path / "moved.ids")
    found = load_model(tmp_path / "moved.ids").decision_function(X)
    assert_allclose(found, model.decision_function(X), atol=1e-9)


def test_columns_that_never_vary_give_the_commonest_class():
    assert LeafELMClassifier().fit(np.ones((9, 2)), [0] * 3 + [1] * 6).predict([[1, 1]]) == [1]


def test_damaged_trees_are_refused_and_not_followed(model):
    splits = model.splits_.copy()
    splits["feature"][0] = 8
    with pytest.raises(ValueError, match="damaged"):
        leaf.find_leaves(X, splits)


def test_too_many_leaves_are_refused():
    with pytest.raises(ValueError, match=r"n_trees × n_leaves 10,000. They are 31 and 400 × 31"):
        LeafELMClassifier(400).fit(X, y)


def test_a_missing_openmp_is_named(monkeypatch):
    def fail(*arguments):
        raise OSError("libgomp.so.1: cannot open shared object file")

    with monkeypatch.context() as patch, pytest.raises(ImportError, match="Install libgomp1"):
        patch.setattr(builtins, "__import__", fail)
        try:
            leaf.import_lightgbm()
        finally:
            patch.undo()
