import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from ids_core.elm.basic import ELMClassifier
from ids_core.elm.transfer import TransferELMClassifier

CENTRES = np.array([[0.0, 0, 0], [3, 0, 0], [0, 3, 0]])
NAMES = np.array(["dos", "normal", "probe"])


def domain(n_rows, shift=0.0, seed=0):
    X, y = make_blobs(n_rows, centers=CENTRES + shift, cluster_std=0.7, random_state=seed)
    return X, NAMES[y]


def source_model(n_hidden=12):
    return ELMClassifier(n_hidden, random_state=0).fit(*domain(300))


def solve_as_qp(H, y, prior, C1, C2):
    """The documented objective, handed to a general solver."""
    alone = Ridge(alpha=1 / C2, fit_intercept=False).fit(H, y).coef_
    result = minimize(
        lambda b: (b @ b + C1 * np.sum((b - prior) ** 2) + C2 * np.sum((H @ b - y) ** 2)) / 2,
        np.zeros(len(prior)),
        jac=lambda b: b + C1 * (b - prior) + C2 * H.T @ (H @ b - y),
        constraints=LinearConstraint(y @ H, lb=y @ H @ alone),
        method="SLSQP",
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    return result.x


@pytest.mark.parametrize(("C1", "binds"), [(1.0, False), (10.0, True)])
def test_equals_a_general_qp_solver_whether_or_not_the_constraint_binds(C1, binds):
    source, (X, y) = source_model(), domain(15, seed=1)
    if binds:
        source.coef_ = np.roll(source.coef_, 1, axis=1)  # a source that misleads
    model = TransferELMClassifier(source, C1, C2=0.5).fit(X, y)
    assert (model.multipliers_ > 0).tolist() == [binds] * 3
    for column, name in enumerate(NAMES):
        targets = np.where(y == name, 1.0, -1.0)
        expected = solve_as_qp(source.hidden(X), targets, source.coef_[:, column], C1, 0.5)
        assert model.coef_[:, column] == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 999), st.floats(-3, 3), st.floats(0, 1e4), st.floats(0.01, 100))
def test_the_margin_never_falls_below_the_local_only_models(seed, shift, C1, C2):
    source, (X, y) = source_model(), domain(20, shift, seed)
    H, T = source.hidden(X), np.where(y[:, None] == NAMES, 1, -1)
    alone = ELMClassifier(12, C=C2, random_state=0).fit(X, y)
    model = TransferELMClassifier(source, C1, C2).fit(X, y)
    gain = (T * (H @ model.coef_)).sum(axis=0) - (T * (H @ alone.coef_)).sum(axis=0)
    assert (gain > -1e-8).all()
    assert gain * model.multipliers_ == pytest.approx(0, abs=1e-5)


def test_without_pull_it_is_the_local_only_elm():
    X, y = domain(40, 1.0)
    model = TransferELMClassifier(source_model(), C1=0, C2=3).fit(X, y)
    assert model.coef_ == pytest.approx(ELMClassifier(12, C=3, random_state=0).fit(X, y).coef_)


def test_a_class_that_the_local_rows_lack_is_still_detected():
    source, (X, y), (unseen, truth) = source_model(50), domain(90, seed=1), domain(300, seed=2)
    for kept in (y != "probe", y == "normal"):
        model = TransferELMClassifier(source).fit(X[kept], y[kept])
        assert np.array_equal(model.coef_[:, 2], source.coef_[:, 2])
        assert model.score(unseen[truth == "probe"], truth[truth == "probe"]) > 0.8


def test_a_class_that_the_source_lacks_is_learned():
    X, y = domain(300)
    source = ELMClassifier(50, random_state=0).fit(X[y != "dos"], y[y != "dos"])
    model = TransferELMClassifier(source).fit(*domain(90, seed=1))
    assert model.classes_.tolist() == NAMES.tolist()
    assert model.score(*domain(300, seed=2)) > 0.9


def test_refitting_the_source_leaves_the_model_alone():
    source, (X, y) = source_model(), domain(30)
    model = TransferELMClassifier(source).fit(X, y)
    before = model.decision_function(X)
    source.set_params(random_state=1, activation="relu").fit(X, y)
    assert np.array_equal(model.decision_function(X), before)


def test_a_frozen_source_survives_a_search_and_a_bare_one_is_refused():
    source, (X, y) = source_model(), domain(60, 0.5)
    search = GridSearchCV(TransferELMClassifier(FrozenEstimator(source)), {"C1": [1, 10]}, cv=3)
    direct = TransferELMClassifier(source, **search.fit(X, y).best_params_).fit(X, y)
    assert np.array_equal(search.best_estimator_.coef_, direct.coef_)
    with pytest.raises(ValueError, match="FrozenEstimator"):
        clone(direct).fit(X, y)


def test_bad_input_is_refused():
    X, y = domain(30)
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    source = ELMClassifier(12, random_state=0).fit(table, y)
    for options, rows, labels, cause in [
        ({"C1": -1}, table, y, "C1"),
        ({"C2": 0}, table, y, "C2"),
        ({}, table[["b", "a", "c"]], y, "feature names"),
        ({}, table, np.char.upper(y), "none of the source's classes"),
        ({}, table, np.arange(30) % 3, "none of the source's classes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            TransferELMClassifier(source, **options).fit(rows, labels)


def test_follows_scikit_learn():
    check_estimator(TransferELMClassifier(), on_skip=None)
