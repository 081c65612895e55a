import importlib
import subprocess
import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import loguniform, t, ttest_rel
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import (
    accuracy_score,
    balanced_accuracy_score,
    f1_score,
    matthews_corrcoef,
    recall_score,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from ids_core import Detector, FlowEncoder, Flows, simulate_dataset
from ids_core.compare import Entrant, Task, leaderboard, public_tasks, standard_entrants
from ids_core.compare.labels import CUP_COSTS
from ids_core.compare.tasks import BUILDERS


def flows_of(x, y, **columns):
    X, y = pd.DataFrame({"x": np.asarray(x, dtype=float)} | columns), pd.Series(y)
    return Flows(X, y, y, X[[]])


def noisy(seed, n_rows=120):
    rng = np.random.default_rng(seed)
    y = rng.choice(["normal", "dos", "probe"], n_rows, p=[0.5, 0.3, 0.2])
    x, z = rng.normal([y == "dos", y == "probe"], 0.5)
    return flows_of(x, y, z=z, protocol=rng.choice(["tcp", "udp"], n_rows))


TRAIN, TEST = noisy(0), noisy(1)
PAIR = {"pair": (TRAIN, TEST)}
TIMES = ["fit_seconds", "predict_seconds"]
FITS = []


def board(entrants, tasks=PAIR, **options):
    defaults = {"n_trials": 1, "checkpoints": False, "progress": False}
    return leaderboard(entrants, tasks, **defaults | options)


class Cut(ClassifierMixin, BaseEstimator):
    """Calls a flow an attack if `x` is above a cut. It has no `classes_` and gives no scores."""

    def __init__(self, cut=0.0, random_state=None):
        self.cut, self.random_state = cut, random_state

    def fit(self, X, y):
        FITS.append((self.cut, self.random_state))

    def predict(self, X):
        return ["dos" if x > self.cut else "normal" for x in pd.DataFrame(X).iloc[:, 0]]


class NumbersOnly(GaussianNB):
    def fit(self, X, y):
        return super().fit(X, np.asarray(y).astype(int))


class Plain:
    def fit(self, X, y):
        self.commonest = pd.Series(y).mode()[0]

    def predict(self, X):
        return np.full(len(X), self.commonest)


class Broken(Cut):
    def fit(self, X, y):
        if X.shape[1] == 1:
            raise ZeroDivisionError("too narrow")


class Signs(Cut):
    def predict(self, X):
        return -np.ones(len(X), dtype=int)


def test_a_case_worked_by_hand():
    # Flows 0 to 4 are normal. A cut at 3.5 is wrong on flow 4, and one at 7.5 on flows 5, 6 and 7.
    test = flows_of(range(10), ["normal"] * 5 + ["dos"] * 5)
    train = flows_of(range(40), ["normal", "dos"] * 20)
    entrants = {"high": Cut(7.5), "low": Cut(3.5)}
    table = board(entrants, (train, test), raw=entrants)
    assert table["method"].tolist() == ["low", "high"]
    expected = {
        "accuracy": [0.9, 0.7],
        "detection_rate": [1, 0.4],
        "false_positive_rate": [0.2, 0],
        "mcc": [20 / np.sqrt(5 * 5 * 6 * 4), 10 / np.sqrt(5 * 5 * 2 * 8)],
        "difference": [0.2, 0],
    }
    assert_allclose(table[list(expected)], pd.DataFrame(expected))
    # The differences are -1, 1, 1, 1 and six zeros: variance 0.4, standard error 0.2, so t = 1.
    low = table.iloc[0]
    assert_allclose([low.difference_high, low.p_value], [0.2 + 2.262157 * 0.2, 0.343436], rtol=1e-5)
    assert (low.reference, low.rows, low.runs, low.simulated) == ("high", 10, 1, False)


def test_figures_agree_with_scikit_learn_and_scipy():
    entrants = {"tree": DecisionTreeClassifier(max_depth=4), "ridge": RidgeClassifier()}
    table = board(entrants, seeds=[7], reference="ridge").set_index("method")
    encoder, right = FlowEncoder("log").fit(TRAIN.X), {}
    for name, model in entrants.items():
        model.set_params(random_state=7).fit(encoder.transform(TRAIN.X), TRAIN.y)
        predicted = model.predict(encoder.transform(TEST.X))
        attack, alert = TEST.y != "normal", predicted != "normal"
        expected = {
            "accuracy": accuracy_score(TEST.y, predicted),
            "f1_macro": f1_score(TEST.y, predicted, average="macro"),
            "balanced_accuracy": balanced_accuracy_score(TEST.y, predicted),
            "mcc": matthews_corrcoef(attack, alert),
            "detection_rate": recall_score(attack, alert),
            "false_positive_rate": 1 - recall_score(~attack, ~alert),
        }
        assert table.loc[name, list(expected)].to_dict() == pytest.approx(expected)
        right[name] = np.asarray(predicted == TEST.y, dtype=float)
    paired = ttest_rel(right["tree"], right["ridge"])
    found = table.loc["tree", ["difference_low", "difference_high", "p_value"]]
    assert_allclose(found.astype(float), [*paired.confidence_interval(), paired.pvalue])


def test_seeds_widen_the_interval_only_of_a_method_that_they_move():
    class Moody(Cut):
        def predict(self, X):
            return np.where(X["x"] > 0.5 + 5 * self.random_state, "dos", "normal")

    entrants = {"base": Cut(-1), "steady": Cut(0.5), "moody": Moody()}
    one, three = (board(entrants, seeds=n, raw=entrants).set_index("method") for n in (1, 3))
    ratio = (three.difference_high - three.difference) / (one.difference_high - one.difference)
    assert ratio["steady"] == pytest.approx(1)
    assert ratio["moody"] > 1.5


def test_each_fold_is_fitted_with_each_seed():
    FITS.clear()
    table = board(Cut(random_state=99), TRAIN, seeds=[5, 8])
    assert [seed for _, seed in FITS[1:]] == [5, 5, 5, 8, 8, 8]
    assert table[["task", "method", "runs"]].to_numpy().tolist() == [["flows", "Cut", 6]]
    twice = Task.official(TRAIN, TEST, seeds=2)
    assert [board(Cut(), twice, seeds=n)["runs"].item() for n in (None, 1, 3)] == [2, 1, 3]


def test_another_metric_ranks_and_gets_the_intervals():
    table = board({"eager": Cut(0.1), "shy": Cut(0.9)}, metric="false_positive_rate")
    shy, eager = table.itertuples()
    assert (shy.method, eager.method) == ("shy", "eager")
    assert shy.difference == pytest.approx(shy.false_positive_rate - eager.false_positive_rate)
    assert eager.false_positive_rate_low < eager.false_positive_rate


@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("f1_macro", partial(f1_score, average="macro")),
        (
            "balanced_accuracy",
            partial(recall_score, average="macro", labels=["dos", "normal", "u2r"]),
        ),
    ],
)
def test_a_class_metric_ranks_and_has_the_jackknifes_interval(metric, score):
    test = replace(TEST, y=TEST.y.replace("probe", "u2r")).take(
        range(30)
    )  # each side lacks a class
    entrants = {"cut": Cut(0.5), "bayes": GaussianNB()}
    table, rows = board(entrants, (TRAIN, test), metric=metric, return_predictions=True)
    called = rows.pivot(index="row", columns="method", values="prediction")

    def lead(kept):
        return score(test.y[kept], called.bayes[kept]) - score(test.y[kept], called.cut[kept])

    assert table[metric].is_monotonic_decreasing
    bayes = table.set_index("method").loc["bayes"]
    assert bayes[metric] == pytest.approx(score(test.y, called.bayes))
    assert bayes[f"{metric}_low"] < bayes[metric] < bayes[f"{metric}_high"]
    error = np.sqrt(29 * np.var([lead(called.index != row) for row in range(30)]))
    assert bayes.difference_high == pytest.approx(lead(called.index) + t.ppf(0.975, 29) * error)


def test_predictions_have_a_row_for_each_method_run_and_test_row():
    flows = TRAIN.take(range(20, 120))
    entrants = {"cut": Cut(0.5), "bayes": GaussianNB()}
    table, rows = board(entrants, flows, seeds=[3, 5], raw="cut", return_predictions=True)
    assert list(rows) == ["task", "method", "run", "seed", "row", "label", "prediction", "odds"]
    assert len(rows) == 2 * 2 * table["rows"][0] == len(rows.drop_duplicates(list(rows)[:5]))
    assert rows.groupby("run")["seed"].first().tolist() == [3, 3, 3, 5, 5, 5]
    assert rows["label"].tolist() == flows.y[rows["row"]].tolist()
    cut = rows[rows.method == "cut"]
    assert cut["prediction"].tolist() == Cut(0.5).predict(flows.X.loc[cut["row"]])
    assert ((cut["odds"] > 1) == (cut["prediction"] != "normal")).all()
    accuracy = (rows.label == rows.prediction).groupby(rows.method).mean()
    assert_allclose(accuracy[table["method"]], table["accuracy"])


class Previous(Cut):
    """Calls a flow an attack if the one `cut` rows before it has an `x` of 1."""

    def predict(self, X):
        return np.where(X["x"].shift(self.cut) == 1, "dos", "normal")


def sequence(seed, n_rows=200):
    x = pd.Series(np.random.default_rng(seed).integers(2, size=n_rows))
    return flows_of(x, np.where(x.shift(1) == 1, "dos", "normal"), z=np.arange(n_rows) % 7.0)


def test_a_model_that_reads_the_previous_flow_scores_as_it_does_alone():
    assert board(Previous(1), (sequence(0), sequence(1)), raw="Previous")["accuracy"].item() == 1


@pytest.mark.parametrize("consecutive", [False, True])
@pytest.mark.parametrize("folds", [False, True])
def test_a_model_gets_the_rows_of_every_step_in_order_and_with_their_copies(folds, consecutive):
    seen = []

    class Witness(Previous):
        def fit(self, X, y):
            seen.append(X.index.tolist())

        def predict(self, X):
            seen.append(X.index.tolist())
            return super().predict(X)

    make = Task.grouped_folds if folds else partial(Task.official, sequence(0, 600))
    task = make(sequence(1, 600), consecutive=consecutive)
    entrant = Entrant(Witness(3), {"cut": [2, 1]})
    row = board(entrant, task, raw="Witness", n_trials=3).iloc[0]
    assert all(rows == sorted(rows) for rows in seen)
    assert sorted(seen[0] + seen[1]) == task.tuning.tolist()
    assert all(rows.tolist() in seen for run in task.runs for rows in run)
    if consecutive:
        assert all(np.diff(seen[0] + seen[1]) == 1)
        assert row.setting == '{"cut": 1}'
        assert row.accuracy > 0.99  # the first flow of a fold has none before it


def test_entrants_of_every_kind():
    by_name = make_column_transformer((StandardScaler(), ["x", "z"]))
    named = {
        "own encoder": make_pipeline(FlowEncoder("log"), GaussianNB()),
        "by name": make_pipeline(by_name, GaussianNB()),
        "tuned": Entrant(DecisionTreeClassifier(), {"max_depth": [2, 3]}),
    }
    bare = [
        GaussianNB(),
        NumbersOnly(),
        Plain(),
        make_pipeline(StandardScaler(), RidgeClassifier()),
    ]
    table = pd.concat([board([*bare, "always attack"]), board(named)]).set_index("method")
    assert table.loc[["own encoder", "by name"], "encoding"].tolist() == ["none", "none"]
    assert table.loc[["GaussianNB", "NumbersOnly", "own encoder"], "mcc"].nunique() == 1
    assert table.loc["Plain", "accuracy"] == np.mean(TEST.y == "normal")
    assert table.loc["always attack", "detection_rate"] == 1
    assert table.loc[["RidgeClassifier", "by name", "tuned"], "accuracy"].min() > 0.55


def test_an_encoding_that_an_entrant_refuses_is_passed_over():
    assert board(MultinomialNB(), n_trials=2)["encoding"].item() == "log"  # ramps are negative


def test_choices_that_read_alike_are_told_apart():
    class Rule(Cut):
        def predict(self, X):
            return np.where(self.cut(X["x"]), "dos", "normal")

    rules = [lambda x: x < 0.5, lambda x: x > 0.5]
    row = board({"rule": Entrant(Rule(rules[0]), {"cut": rules})}, raw="rule", n_trials=3).iloc[0]
    assert "choice 1" in row.setting
    assert row.accuracy == np.mean(np.where(TEST.X["x"] > 0.5, "dos", "normal") == TEST.y)


def test_subsets_costs_and_simulated_flows_show_in_the_table():
    odd = np.arange(len(TEST)) % 2 == 1
    tasks = {
        "real": Task.official(TRAIN, TEST, subsets={"odd": odd}, costs=CUP_COSTS),
        "made up": (TRAIN, replace(TEST, simulated=True)),
    }
    table = board(GaussianNB(), tasks)
    assert table[["task", "subset", "rows", "simulated"]].to_numpy().tolist() == [
        ["real", "all", 120, False],
        ["real", "odd", 60, False],
        ["made up", "all", 120, True],
    ]
    assert table["cost"].notna().tolist() == [True, True, False]


def test_every_public_task_can_be_simulated():
    tasks = public_tasks(*BUILDERS, load=lambda *file: simulate_dataset(*file, 60))
    assert all(task.simulated and len(task.judged) for task in tasks.values())
    assert not any(task.binary for name, task in tasks.items() if "classes" in name)


def test_a_public_task_by_name_gives_the_committed_score(data_dir, pytestconfig):
    row = board("always attack", "Kyoto").iloc[0]
    committed = pd.read_csv(pytestconfig.rootpath / "data/results/leaderboard.csv")
    expected = committed.query("task == 'Kyoto' and method == 'always attack'").iloc[0]
    columns = ["rows", "accuracy", "accuracy_low", "accuracy_high"]
    assert row[columns].to_dict() == pytest.approx(expected[columns].to_dict())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entrants": {}}, "no entrant"),
        ({"entrants": ["elm"]}, "no method 'elm': choose from ELM"),
        ({"entrants": [Cut(), Cut(1)]}, "Two entrants have the same name"),
        ({"entrants": [Cut(), StandardScaler()]}, "'StandardScaler' must be an instance"),
        ({"entrants": Entrant(Cut(), {"cut": 1})}, "a list or a distribution"),
        ({"tasks": (TRAIN.X, TRAIN.y)}, "what read_flows gives, not a DataFrame"),
        ({"tasks": TRAIN.take(range(10))}, "too few distinct flows"),
        ({"tasks": []}, "no task"),
        ({"tasks": "flows.csv"}, "no public task 'flows.csv'.*read_flows"),
        ({"tasks": TRAIN.X}, "not a DataFrame"),
        ({"tasks": [TRAIN, TEST]}, r"one task: \(train, test\)"),
        ({"tasks": PAIR | {"b": replace(TRAIN, y=None)}}, "Task 'b' cannot be used.*no labels"),
        ({"tasks": (TRAIN, replace(TEST, X=TEST.X[["x"]]))}, "lack.*'z', 'protocol'"),
        ({"tasks": Task.official(TRAIN, TEST, subsets={"s": TEST.y == ""})}, "no flow"),
        ({"seeds": 0}, "seeds must be a whole number"),
        ({"seeds": [1, 1]}, "different numbers"),
        ({"seeds": [0.5]}, "Each seed"),
        ({"metric": "auc"}, "metric must be one of"),
        ({"reference": "ELM"}, r"names {'ELM'}: choose from \['Cut'\]"),
        ({"raw": ["cut"]}, "names {'cut'}"),
        ({"resume": ["cut"]}, "names {'cut'}"),
        ({"entrants": Cut(lambda: 0), "resume": "Cut"}, "must be picklable"),
        ({"n_trials": 0}, "n_trials"),
        ({"checkpoints": __file__}, "cannot be written"),
    ],
)
def test_bad_input_is_refused_before_any_fit(options, message):
    FITS.clear()
    with pytest.raises(ValueError, match=message):
        board(**{"entrants": Cut()} | options)
    assert not FITS


def test_a_failure_names_the_entrant_and_the_task():
    tasks = PAIR | {"narrow": replace(TRAIN, X=TRAIN.X[["x"]])}
    with pytest.raises(ValueError, match=r"'mine' failed on task 'narrow'. ZeroDivisionError: too"):
        board({"fine": Cut(), "mine": Broken()}, tasks)
    with pytest.raises(ValueError, match="class -1, but was trained on"):
        board(Signs())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entrants": GaussianNB}, "must be an instance"),
        ({"entrants": Ridge()}, "failed.*must return the labels"),
        ({"entrants": IsolationForest(n_estimators=5)}, "failed.*must return the labels"),
        ({"entrants": Detector()}, "'Detector' failed"),
        ({"entrants": Entrant(Cut(), {"cutt": [1]}), "n_trials": 5}, "Invalid parameter 'cutt'"),
        ({"entrants": Entrant(Plain(), {"cut": [1]})}, "set_params"),
        ({"tasks": (TRAIN, replace(TEST, X=TEST.X.assign(z="a")))}, "'z'"),
        ({"tasks": Task.official(TRAIN, TEST, binary=True, costs=CUP_COSTS)}, "No cost"),
    ],
)
def test_what_cannot_be_fitted_or_scored_gives_an_error_and_no_table(options, message):
    with pytest.raises(ValueError, match=message):
        board(**{"entrants": GaussianNB()} | options)


def test_only_new_work_is_done_and_any_change_is_new_work(tmp_path):
    def fits(entrants, tasks=PAIR, **options):
        before = len(FITS)
        resume = list(entrants) if isinstance(entrants, dict) else "Cut"
        board(entrants, tasks, checkpoints=tmp_path, resume=resume, **options)
        return FITS[before:]

    assert fits(Cut(0.5)) == [(0.5, 0), (0.5, 0)]  # one trial, and one run
    assert fits({"renamed": Cut(0.5)}, {"this too": (TRAIN, TEST)}) == []
    assert fits({"new": Cut(0.6), "old": Cut(0.5)}) == [(0.6, 0), (0.6, 0)]
    assert fits(Cut(0.5), seeds=[4, 0]) == [(0.5, 4)]
    assert len(fits(Cut(0.5), raw="Cut")) == 2
    nudged, relabelled = TEST.X.copy(), TRAIN.y.copy()
    nudged.loc[3, "z"] += 1e-9
    relabelled[relabelled.eq("dos").idxmax()] = "probe"
    assert fits(Cut(0.5), (TRAIN, replace(TEST, X=nudged)))
    assert fits(Cut(0.5), (replace(TRAIN, y=relabelled), TEST))
    board(GaussianNB(), checkpoints=tmp_path)
    binary = Task.official(TRAIN, TEST, binary=True)
    resumed, fresh = (board(GaussianNB(), binary, checkpoints=c) for c in (tmp_path, False))
    assert resumed["accuracy"].item() == fresh["accuracy"].item()


def test_a_damaged_checkpoint_is_computed_again(tmp_path):
    first = board(ExtraTreeClassifier(), checkpoints=tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:40])
    again = board(ExtraTreeClassifier(), checkpoints=tmp_path)
    assert_frame_equal(again.drop(columns=TIMES), first.drop(columns=TIMES))


@cache
def cached():
    """Pickle gives only the name of a function that is wrapped like this."""


def test_library_code_is_resumed_and_the_users_code_is_not(tmp_path):
    def saved(entrant):
        board(entrant, checkpoints=tmp_path)
        loguniform(1, 2).rvs()  # a SciPy distribution holds the global random state
        return len(list(tmp_path.iterdir()))

    assert saved(Cut()) == 0
    assert saved(make_pipeline(FunctionTransformer(lambda X: X), GaussianNB())) == 0
    for own in (Plain(), cached):
        assert saved(Entrant(GaussianNB(), {"priors": [None, own]})) == 0
    spaces = [{"var_smoothing": loguniform(1e-9, high)} for high in (1, 1, 2)]
    assert [saved(Entrant(GaussianNB(), space)) for space in spaces] == [2, 2, 4]
    assert saved("always attack") == 6


def test_workers_run_a_module_as_it_is_after_a_reload(tmp_path, monkeypatch):
    source = "class Mine:\n  def fit(s, X, y): pass\n  def predict(s, X): return [{!r}] * len(X)"
    monkeypatch.syspath_prepend(tmp_path)
    for answer in ["dos", "normal"]:
        (tmp_path / "my_models.py").write_text(source.format(answer))
        module = importlib.reload(importlib.import_module("my_models"))
        table = board(module.Mine(), checkpoints=tmp_path / "kept", n_jobs=2)
        assert table["accuracy"].item() == np.mean(TEST.y == answer)


SCRIPT = """
import os, sys
from scipy.stats import loguniform
from sklearn.tree import ExtraTreeClassifier
from ids_core import simulate_dataset
from ids_core.compare import Entrant, leaderboard

class Mine(ExtraTreeClassifier):
    def fit(self, X, y):
        assert self.criterion in {"gini", "entropy", "log_loss"}
        print("fit", self.random_state, flush=True)
        if sys.argv[1] == str(self.random_state):
            os._exit(9)
        return super().fit(X, y)

files = tuple(simulate_dataset("kyoto", month, 80) for month in ("2015-01", "2015-02"))
entrants = [Entrant(Mine(), {"ccp_alpha": loguniform(0.001, 0.1)}), "always attack"]
table = leaderboard(entrants, files, seeds=3, n_trials=1, checkpoints="kept", resume="Mine")
heavy = {"jax", "tenseal", "lightgbm", "dask", "matplotlib", "IPython"} & set(sys.modules)
print(len(table), table.simulated.all(), heavy)
"""


def test_a_script_resumes_after_a_kill_and_loads_no_heavy_library(tmp_path, pytestconfig):
    def run(fatal_seed):
        start = f"import sys; sys.path.insert(0, {str(pytestconfig.rootpath)!r})"
        command = [sys.executable, "-c", start + SCRIPT, fatal_seed]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    killed, resumed = run("1"), run("none")
    assert (killed.returncode, killed.stdout) == (9, "fit 0\nfit 0\nfit 1\n"), killed.stderr
    assert resumed.stdout == "fit 1\nfit 2\n2 True set()\n", resumed.stderr
    assert "6/6" in resumed.stderr


def test_standard_entrants_come_in_the_order_asked_for():
    assert list(standard_entrants("KELM", "ELM")) == ["KELM", "ELM"]
