import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, matthews_corrcoef, recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from ids_core import load_dataset
from ids_core.compare.entrants import STANDARD_NAMES, AlwaysAttack, Entrant, standard_entrants
from ids_core.compare.evaluation import ENCODINGS, _encoder, evaluate, split_gap, tune
from ids_core.compare.labels import CUP_COSTS
from ids_core.compare.results import TaskResults, tied_with_best
from ids_core.compare.tasks import Task, without_repeats
from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import is_new, row_groups


def narrow(split):
    flows = simulate_dataset("kdd99", split, 500)
    return replace(flows, X=flows.X.iloc[:, [0, 1, 4, 5, 22, 23, 24, 25]])


TRAIN, TEST = narrow("train"), narrow("test")
TREE = Entrant(DecisionTreeClassifier(), {"max_depth": [1, 2, 4, 8]})
ODD = np.arange(len(TEST)) % 2 == 1


@pytest.fixture(scope="module")
def task():
    return Task.official(TRAIN, TEST, seeds=2, subsets={"odd": ODD}, costs=CUP_COSTS)


@pytest.fixture(scope="module")
def outcomes(task):
    entrants = {"tree": TREE, "always attack": Entrant(AlwaysAttack())}
    return pd.DataFrame(
        {"method": name, "run": run} | evaluate(task, entrant, "log", "{}", run)
        for name, entrant in entrants.items()
        for run in range(2)
    )


def test_folds_keep_copies_together_and_never_judge_a_tuning_row():
    task, groups = Task.grouped_folds(TRAIN), row_groups(TRAIN.X)
    for train, held_out in task.runs:
        assert not set(groups[train]) & set(groups[held_out])
        assert set(task.tuning) <= set(train)
    assert sorted([*task.judged, *task.tuning]) == list(range(len(TRAIN)))


def test_a_task_needs_both_kinds_of_flow_and_enough_of_them():
    with pytest.raises(ValueError, match="both normal ones and attacks"):
        Task.official(TRAIN.take(TRAIN.y == "normal"), TEST)
    with pytest.raises(ValueError, match="too few distinct flows"):
        Task.grouped_folds(TRAIN.take(~TRAIN.y.duplicated()))


def test_repeats_and_new_rows_agree_with_pandas():
    assert len(without_repeats(TRAIN)) == len(TRAIN.X.assign(y=TRAIN.y).drop_duplicates())
    head = TRAIN.take(np.arange(100))
    known = TRAIN.X.merge(head.X.drop_duplicates(), how="left", indicator=True)["_merge"] == "both"
    assert is_new(TRAIN.X, head.X).tolist() == (~known).tolist()


def test_tuning_tries_each_encoding_then_settings_and_sees_no_test_row(task):
    trials = tune(replace(task, test=task.test.take(range(0))), TREE, 7)
    assert tuple(trials["encoding"][:4]) == ENCODINGS
    assert set(trials["encoding"][4:]) == {trials["encoding"][trials["mcc"][:4].idxmax()]}
    assert trials["setting"].nunique() == 4
    assert trials.loc[trials["chosen"], "mcc"].tolist() == [trials["mcc"].max()]
    assert_frame_equal(tune(task, TREE, 7), trials)


def test_a_space_may_be_small_and_hold_any_object(task):
    choices = [GaussianNB(), DecisionTreeClassifier(max_depth=1)]
    trials = tune(task, Entrant(BaggingClassifier(n_estimators=2), {"estimator": choices}))
    assert [json.loads(text).get("estimator") for text in trials["setting"][4:]] == [
        *map(repr, choices)
    ]
    assert trials["mcc"][4] != trials["mcc"][5]


@pytest.mark.parametrize("name", [name for name in STANDARD_NAMES if name != "always attack"])
def test_each_entrant_learns_and_takes_its_own_settings(name):
    estimator, space = standard_entrants(size=60)[name]
    assert set(space) <= set(estimator.get_params())
    rng = np.random.default_rng(0)
    y = rng.choice(["normal", "dos"], 300)
    X = rng.normal((y == "dos")[:, None], 0.2, (300, 2))
    assert clone(estimator).fit(X, y).score(X, y) > 0.95


def test_the_gap_opens_when_the_test_file_differs():
    swapped = replace(TRAIN, y=TRAIN.y.map({"normal": "dos"}).fillna("normal"))
    gap = split_gap(
        Task.official(TRAIN, swapped, binary=True), Entrant(LogisticRegression()), "log", "{}"
    )
    assert gap["official_split"] < 0.4 < 0.6 < gap["random_split"]


def test_scores_agree_with_scikit_learn(task, outcomes):
    scores = TaskResults(task, outcomes).scores().set_index(["subset", "method"])
    row, odd = scores.loc["odd", "tree"], np.tile(ODD, 2)
    truth = np.tile(TEST.y.to_numpy(), 2)[odd]
    predicted = np.concatenate([np.asarray(run) for run in outcomes["predicted"][:2]])[odd]
    attack, alert = truth != "normal", predicted != "normal"
    unseen = ~np.isin(np.tile(TEST.attack.to_numpy(), 2)[odd], TRAIN.attack)
    expected = {
        "rows": ODD.sum(),
        "accuracy": accuracy_score(truth, predicted),
        "mcc": matthews_corrcoef(attack, alert),
        "detection_rate": recall_score(attack, alert),
        "false_positive_rate": 1 - recall_score(~attack, ~alert),
        "unseen_recall": alert[unseen].mean(),
        "cost": np.mean([CUP_COSTS.loc[pair] for pair in zip(truth, predicted, strict=True)]),
    }
    assert_allclose(row[list(expected)].astype(float), list(expected.values()))
    assert row["accuracy_low"] < row["accuracy"] < row["accuracy_high"]
    assert scores.loc[("all", "always attack"), ["detection_rate", "mcc"]].tolist() == [1, 0]


def test_classes_curves_and_pairs(task, outcomes):
    results = TaskResults(task, outcomes)
    always = results.classes().query("method == 'always attack'").set_index("class")
    assert always["rows"].to_dict() == TEST.y.value_counts().to_dict()
    assert always["recall"].to_dict() == {"dos": 1, "normal": 0, "probe": 0, "r2l": 0, "u2r": 0}
    chance = results.curves().query("method == 'always attack'")
    assert_allclose(chance["detection_rate"], chance["false_positive_rate"])
    scores, pairs = (t[t["subset"] == "all"] for t in (results.scores(), results.pairs()))
    assert pairs["difference"].item() == pytest.approx(-scores["accuracy"].diff().iloc[1])
    assert tied_with_best(scores, pairs) == {"tree"}
    assert tied_with_best(scores, pairs.assign(p_value=0.3)) == {"tree", "always attack"}


def test_the_difficulty_column_picks_out_kddtest_21(data_dir):
    whole, hard = (load_dataset("nsl-kdd", split) for split in ("test", "test-21"))
    picked = whole.take(whole.meta["difficulty"] != "21")
    assert len(picked) == len(hard)
    assert not is_new(picked.X, hard.X).any()


def test_a_path_in_place_of_flows_is_refused():
    with pytest.raises(ValueError, match="what read_flows gives, not a str"):
        Task.official("train.csv", "test.csv")


def test_a_task_leaves_out_undetermined_flows_and_keeps_its_subsets_in_step():
    day = simulate_dataset("luflow", "2021-01-05", 200)
    options = {"binary": True, "subsets": {"odd": day.X.index % 2 == 1}}
    for make, files in ((Task.official, [day, day]), (Task.grouped_folds, [day])):
        with pytest.warns(UserWarning, match="74 of 200 flows are undetermined"):
            task = make(*files, **options)
        assert len(task.train) == len(task.test) == 126
        assert set(task.labels(task.test)) == {"normal", "attack"}
        assert np.array_equal(task.subsets["odd"], task.test.X.index % 2 == 1)
    with pytest.raises(ValueError, match="Subset 'odd' must be a mask"):
        Task.grouped_folds(day, subsets=task.subsets)
    with pytest.raises(ValueError, match="both normal ones and attacks"):
        Task.grouped_folds(day.take(day.y != "malicious"))


@pytest.mark.parametrize("error", [-2e-16, 0, 2e-16])
def test_the_middle_of_a_ramp_is_zero_however_the_logarithm_rounds(monkeypatch, error):
    log1p = np.log1p
    monkeypatch.setattr(np, "log1p", lambda x: log1p(x) + np.where(x == 1, error, 0))
    encode = _encoder("ramps", pd.DataFrame({"packets": [0.0, 3.0] * 5}))
    assert encode(pd.DataFrame({"packets": [0.0, 1.0, 3.0]})).ravel().tolist() == [-0.5, 0, 0.5]
