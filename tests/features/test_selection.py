from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ids_core import ELMClassifier, FlowEncoder, MetaheuristicSelector, load_model, save_model
from ids_core.metaheuristics.loop import METHODS

QUICK = {"population": 3, "iterations": 1, "random_state": 0}


@pytest.fixture
def rows():
    """Six features, of which only 1 and 4 decide the class."""
    X = np.random.default_rng(0).normal(size=(150, 6))
    return X, (X[:, 1] + X[:, 4] > 0).astype(int)


def visiting(*positions):
    """An optimiser that tries these positions."""

    def optimizer(box, population, iterations, rng):
        yield np.array(positions, dtype=float)

    return optimizer


def folds_seen(X, y, **options):
    """The first column of each fold's training and held-out rows, as the estimator gets them."""
    seen = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.train_ = X[:, 0]
            return self

        def score(self, X, y):
            seen.append((self.train_, X[:, 0]))
            return 1.0

    options = {"method": visiting(np.ones(X.shape[1])), "random_state": 0} | options
    MetaheuristicSelector(Spy(), **options).fit(X, y)
    return seen


@parametrize_with_checks(
    [
        MetaheuristicSelector(population=2, iterations=1, cv=2),
        MetaheuristicSelector(GaussianNB(), "de", 2, 0, n_features_to_select=2, cv=2),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_pair_that_an_exhaustive_search_does(rows, method):
    X, y = rows
    scores = {
        pair: cross_val_score(GaussianNB(), X[:, pair], y, cv=KFold(2)).mean()
        for pair in combinations(range(6), 2)
    }
    selector = MetaheuristicSelector(
        GaussianNB(), method, random_state=0, n_features_to_select=2, cv=KFold(2)
    ).fit(X, y)
    assert tuple(selector.get_support(indices=True)) == max(scores, key=scores.get) == (1, 4)
    assert selector.score_ == pytest.approx(scores[1, 4])
    assert selector.history_[-1] == pytest.approx(scores[1, 4] - 0.01 * 2 / 6)
    assert selector.n_subsets_ <= len(scores) < 500 < selector.n_evaluations_


@pytest.mark.parametrize(("penalty", "kept"), [(0, [1, 4]), (5, [1])])
def test_the_penalty_trades_score_for_size(rows, penalty, kept):
    method = visiting([0, 1, 0, 0, 0, 0], [0, 0.6, 0.4, 0, 1, 0])
    selector = MetaheuristicSelector(GaussianNB(), method, penalty=penalty).fit(*rows)
    assert_array_equal(selector.get_support(indices=True), kept)


def test_a_subset_is_never_empty_and_never_larger_than_the_table(rows):
    low = visiting([0, 0.1, 0.3, 0, 0.2, 0])
    assert_array_equal(MetaheuristicSelector(method=low).fit(*rows).get_support(True), [2])
    assert MetaheuristicSelector(n_features_to_select=9, **QUICK).fit(*rows).support_.all()


def test_ties_do_not_favour_the_first_columns(rows):
    options = {"method": visiting(np.ones(6)), "n_features_to_select": 1}
    selectors = [MetaheuristicSelector(random_state=seed, **options) for seed in range(5)]
    assert len({selector.fit(*rows).support_.argmax() for selector in selectors}) > 1


def test_a_subset_is_scored_once(rows):
    assert len(folds_seen(*rows, method=visiting([1] * 6, [0.9] * 6, [0.6] * 6))) == 3


def test_identical_rows_share_a_fold_and_a_lone_row_is_always_learnt():
    X, y = np.tile(np.arange(21.0), 4)[:, None], np.tile([0] * 18 + [1, 1, 2], 4)
    folds = folds_seen(X, y)
    for train, held in folds:
        assert not set(train) & set(held)
        assert set(y[train.astype(int)]) == {0, 1, 2}
    assert sorted(np.concatenate([held for _, held in folds])) == sorted(X[y != 2, 0])


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
def test_the_sample_has_its_size_and_keeps_a_rare_class(cv):
    X, y = np.arange(2000.0)[:, None], np.arange(2000) < 6
    for train, held in folds_seen(X, y, search_rows=100, cv=cv):
        assert len({*train, *held}) == 100
        assert {*train, *held} >= set(range(6))


def test_scoring_decides_whether_a_rare_class_counts():
    y = np.repeat([0, 1, 2], [45, 45, 6])
    X = np.column_stack([y == 1, y == 2]).astype(float)
    X[:9, 0] = 1  # The first feature parts the large classes imperfectly.
    X[45:60, 1] = 2  # The second finds the rare class, and a third of a large one.
    options = {"method": visiting([1, 0], [0, 1]), "cv": [(np.arange(96), np.arange(96))]}
    for scoring, kept in {None: 0, "balanced_accuracy": 1}.items():
        selector = MetaheuristicSelector(scoring=scoring, **options).fit(X, y)
        assert_array_equal(selector.get_support(indices=True), [kept])


def test_the_seed_reaches_an_estimator_that_has_none(rows):
    model = make_pipeline(ExtraTreeClassifier())
    first, second = (MetaheuristicSelector(model, **QUICK).fit(*rows) for _ in range(2))
    assert_array_equal(first.history_, second.history_)
    assert model[0].random_state is None


def test_a_regressor_can_judge(rows):
    X, _ = rows
    selector = MetaheuristicSelector(LinearRegression(), "random", 60, 1, 0, n_features_to_select=2)
    assert_array_equal(selector.fit(X, X[:, 0] - X[:, 3]).get_support(indices=True), [0, 3])


def test_raw_columns_are_selected_by_name_and_the_pipeline_can_be_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"bytes": rng.random(60), "service": pd.Categorical(rng.choice(["dns", "ssh"], 60))},
        index=rng.permutation(60),
    )
    X.loc[3, "bytes"] = np.nan
    y = np.where(X.service == "ssh", "attack", "normal")
    judge = make_pipeline(FlowEncoder(), ELMClassifier(10))
    selector = MetaheuristicSelector(judge, "random", 8, 3, 0)
    model = make_pipeline(selector, FlowEncoder(), ELMClassifier(10, random_state=0)).fit(X, y)
    save_model(model, tmp_path / "model.ids")
    loaded = load_model(tmp_path / "model.ids")
    assert_array_equal(loaded.predict(X), y)
    assert list(loaded[0].get_feature_names_out()) == ["service"]
    pd.testing.assert_frame_equal(
        selector.set_output(transform="pandas").transform(X), X[["service"]]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "pso"}, "estimator must be"),
        ({"method": "ants"}, "method must be"),
        ({"population": 1}, "population must be"),
        ({"n_features_to_select": 0.5}, "n_features_to_select must be"),
        ({"penalty": -1}, "penalty must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": []}, "No fold has"),
        ({"search_rows": 0}, "search_rows must be"),
        ({"scoring": ["accuracy", "f1"]}, "'scoring' parameter"),
        ({"scoring": lambda model, X, y: np.nan}, "NaN"),
    ],
)
def test_a_bad_parameter_is_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        MetaheuristicSelector(**QUICK | options).fit(*rows)


def test_rows_that_cannot_be_split_are_refused():
    with pytest.raises(ValueError, match="more distinct rows"):
        MetaheuristicSelector(**QUICK).fit(np.tile(np.eye(2), (5, 1)), [0, 1] * 5)
