"""What all the classifiers share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import recall_score
from sklearn.utils.class_weight import compute_sample_weight

from ids_core import (
    ELMClassifier,
    KELMClassifier,
    LeafELMClassifier,
    MKELMClassifier,
    TransferELMClassifier,
)
from ids_core.cluster import fit_parquet
from ids_core.federated import fit_pooled

X, numbers = make_classification(
    600, 4, n_informative=4, n_redundant=0, n_classes=3, weights=[0.2, 0.72], random_state=0
)
X, y = X / 3, np.array(["dos", "normal", "u2r"])[numbers]
WEIGHTS = {"u2r": 9.0, "normal": 0.5}
SOURCE = FrozenEstimator(ELMClassifier(30, random_state=0).fit(X[:100], y[:100]))
MODELS = [
    ELMClassifier(30, random_state=0),
    KELMClassifier(1.0),
    KELMClassifier(1.0, n_centers=40, random_state=0),
    MKELMClassifier(population=4, iterations=2, C=0.5, random_state=0),
    MKELMClassifier(population=4, iterations=2, C=0.5, random_state=0, fitness="accuracy"),
    LeafELMClassifier(10, 4, random_state=0),
    TransferELMClassifier(SOURCE),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("class_weight", [WEIGHTS, "balanced"])
def test_class_weights_are_scikit_learns_row_weights_and_help_a_rare_class(model, class_weight):
    weighted = clone(model).set_params(class_weight=class_weight).fit(X, y)
    by_row = clone(model).fit(X, y, sample_weight=compute_sample_weight(class_weight, y))
    assert_allclose(weighted.decision_function(X), by_row.decision_function(X), atol=1e-6)
    plain, better = (
        recall_score(y == "u2r", m.predict(X) == "u2r") for m in (clone(model).fit(X, y), weighted)
    )
    assert better > plain


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[3], MODELS[-1]])
def test_a_weighted_row_counts_as_copies_of_it_when_classes_are_balanced(model):
    model = clone(model).set_params(class_weight="balanced")
    copies = np.random.default_rng(0).integers(3, size=len(y))
    expected = clone(model).fit(X.repeat(copies, axis=0), y.repeat(copies)).decision_function(X)
    assert_allclose(model.fit(X, y, copies).decision_function(X), expected, atol=1e-6)


def test_class_weights_hold_however_the_rows_arrive(tmp_path):
    elm = ELMClassifier(30, random_state=0, class_weight=WEIGHTS)
    expected = clone(elm).fit(X, y).coef_
    first = clone(elm).partial_fit(X[:200], y[:200], classes=np.unique(y))
    pooled = fit_pooled(
        first, [(X[200:400], y[200:400]), (X[400:], y[400:])], encrypted=False, warm_start=True
    )
    assert_allclose(pooled.coef_, expected, atol=1e-4)
    assert_allclose(first.partial_fit(X[200:], y[200:]).coef_, expected, atol=1e-7)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_parquet(tmp_path / "flows.parquet")
    from_file = fit_parquet(elm, tmp_path / "flows.parquet", sample_rows=50)
    assert_allclose(from_file.coef_, expected, atol=1e-7)


def test_a_transfer_has_its_own_class_weights_or_else_its_sources():
    source = ELMClassifier(30, random_state=0, class_weight=WEIGHTS).fit(X[:100], y[:100])
    inherited, same, other = (
        TransferELMClassifier(source, class_weight=given).fit(X, y).coef_
        for given in (None, WEIGHTS, {})
    )
    assert_allclose(inherited, same)
    assert not np.allclose(inherited, other)


@pytest.mark.parametrize(
    ("class_weight", "message"),
    [
        ({"U2R": 2}, "names {'U2R'}"),
        ({"u2r": -1}, "finite and not negative"),
        ("auto", "must be a dict"),
        (dict.fromkeys(y, 0), "every row with a weight of zero"),
    ],
)
def test_bad_class_weights_are_refused(class_weight, message):
    with pytest.raises(ValueError, match=message):
        ELMClassifier(class_weight=class_weight).fit(X, y)


@pytest.mark.parametrize("model", [ELMClassifier(30, random_state=0), KELMClassifier(1.0, 4.0)])
def test_probabilities_are_near_the_true_ones(model):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (2000, 2))
    truth = expit(4 * rows[:, 0])
    model.fit(rows[:1500], rng.random(1500) < truth[:1500])
    assert np.abs(model.predict_proba(rows[1500:])[:, 1] - truth[1500:]).mean() < 0.06


def test_partial_fit_cannot_balance_classes():
    with pytest.raises(ValueError, match="too few rows"):
        ELMClassifier(class_weight="balanced").partial_fit(X, y, classes=np.unique(y))
