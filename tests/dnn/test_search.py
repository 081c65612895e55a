import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from copy import deepcopy
from itertools import count

import numpy as np
import optuna
import pandas as pd
import pytest
from mealpy import WOA
from optuna.samplers import GridSampler, NSGAIISampler, RandomSampler, TPESampler
from sklearn.base import BaseEstimator
from sklearn.datasets import make_moons
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

from ids_core import ELMClassifier, FlowEncoder, KELMClassifier, maximize
from ids_core._utils.digests import fingerprint
from ids_core.detector.model_file import save_model
from ids_core.dnn import PAPER_SPACE, DNNClassifier, bayes_search

X, y = make_moons(300, noise=0.2, random_state=0)
SPACE = {"x": (-2.0, 2.0), "n": (1, 9), "kind": ["a", "b"]}
SAMPLERS = ["gp", "random", "tpe"]
forks = pytest.mark.skipif(sys.platform != "linux", reason="forks and kills processes")
# The children run no JAX, so its warning about threads does not apply.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


class Bowl(BaseEstimator):
    """Best at x = 0.5, n = 6, kind "b"; fails beyond x = `cliff`."""

    def __init__(self, x=0.0, n=1, kind="a", cliff=9.0):
        self.x, self.n, self.kind, self.cliff = x, n, kind, cliff

    def fit(self, X, y):
        if self.x > self.cliff:
            raise FloatingPointError("over the cliff")
        return self

    def score(self, X, y):
        return -((self.x - 0.5) ** 2) - (self.n - 6) ** 2 / 4 - (self.kind == "a")


def search(**changes):
    arguments = {"estimator": Bowl(), "space": SPACE, "X": X, "y": y}
    return bayes_search(**{**arguments, "n_trials": 12, "random_state": 0, **changes})


def history(result):
    return result.trials_[[*SPACE, "score"]]


def start(**changes):
    child = multiprocessing.get_context("fork").Process(target=search, kwargs=changes)
    child.start()
    return child


def test_a_finite_space_gives_grid_searchs_answer():
    space = {"n_neighbors": [1, 5, 25, 125], "p": [1, 2]}
    found = bayes_search(KNeighborsClassifier(), space, X, y, n_initial=3, cv=3, scoring="f1")
    grid = GridSearchCV(KNeighborsClassifier(), space, cv=3, scoring="f1").fit(X, y)
    scores = found.trials_.sort_values(list(space))["score"]
    np.testing.assert_allclose(scores, grid.cv_results_["mean_test_score"])
    assert found.best_score_ == pytest.approx(grid.best_score_)
    assert found.best_estimator_.n_samples_fit_ == len(X)
    assert found.best_estimator_.n_neighbors == found.best_params_["n_neighbors"]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_no_setting_is_tried_twice(sampler):
    found = search(space={"n": (1, 7), "kind": ["a", "b"]}, sampler=sampler, n_trials=40)
    assert len(found.trials_) == len(found.trials_.drop_duplicates(["n", "kind"])) == 14


def test_samplers_share_their_first_trials_and_then_differ():
    gp, *others = (history(search(sampler=sampler)) for sampler in SAMPLERS)
    for other in others:
        assert gp[:10].equals(other[:10]) and not gp[10:].equals(other[10:])
    assert not gp[:10].equals(history(search(n_trials=10, random_state=1)))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_failed_trial_is_marked_and_never_the_best(sampler):
    found = search(estimator=Bowl(cliff=0), sampler=sampler, n_trials=20)
    trials, over = found.trials_, found.trials_["x"] > 0
    assert over.any() and (trials["score"].isna() == over).all()
    assert (trials["error"] == np.where(over, "over the cliff", "")).all()
    assert found.best_params_["x"] <= 0
    if sampler != "random":
        assert (trials["x"][10:] > 0.5).sum() <= 2


def hill_climb(box, population, iterations, rng):
    agents = box.sample(population, rng)
    for _ in range(iterations + 1):
        fitness = yield agents
        agents = agents[fitness.argmax()] + rng.normal(0, 0.1, agents.shape) * box.span


OPTIMIZERS = ["pso", "ga", "gwo", "ba", "de", hill_climb, WOA.OriginalWOA()]
OPTUNAS = [TPESampler(n_startup_trials=4, seed=0), NSGAIISampler(population_size=4, seed=0)]


@pytest.mark.parametrize("sampler", OPTIMIZERS)
def test_an_optimiser_tries_the_points_that_it_would_in_maximize(sampler):
    points = []

    def score(position):
        points.append(4 * position[0])
        return Bowl(points[-1]).score(X, y)

    maximize(score, [(-0.5, 0.5)], method=sampler, population=5, iterations=3, random_state=0)
    found = search(space={"x": (-2.0, 2.0)}, sampler=sampler, population=5, n_trials=20)
    distinct = pd.unique(np.round(points, 10))
    assert found.trials_["x"][: len(distinct)].tolist() == pytest.approx(distinct)
    assert found.trials_["x"].nunique() == 20


def test_an_optuna_sampler_tries_what_it_would_in_a_study():
    study = optuna.create_study(sampler=deepcopy(OPTUNAS[0]), direction="maximize")
    study.optimize(lambda trial: Bowl(trial.suggest_float("x", -2, 2)).score(X, y), 12)
    found = search(space={"x": (-2.0, 2.0)}, sampler=OPTUNAS[0])
    assert found.trials_["x"].tolist() == [trial.params["x"] for trial in study.trials]


@pytest.mark.parametrize("sampler", ["gwo", WOA.OriginalWOA(), OPTUNAS[1]])
def test_any_sampler_resumes_on_a_mixed_space_with_failures(tmp_path, sampler):
    options = {"estimator": Bowl(cliff=1), "sampler": sampler, "population": 5, "n_trials": 14}
    calls = count()

    def interrupt(model):
        if next(calls) == 6:
            raise KeyboardInterrupt
        return {}

    with pytest.raises(KeyboardInterrupt):
        search(storage=tmp_path / "s.db", diagnose=interrupt, **options)
    resumed, whole = search(storage=tmp_path / "s.db", **options), search(**options)
    assert history(resumed).equals(history(whole))
    assert list(whole.trials_) == list(search(n_trials=1).trials_)
    assert whole.trials_["score"].isna().equals(whole.trials_["x"] > 1)


def test_a_lengthened_swarm_goes_on_and_another_population_is_refused(tmp_path):
    options = {"sampler": "pso", "population": 3, "storage": tmp_path / "s.db"}
    search(n_trials=5, **options)
    assert history(search(**options)).equals(history(search(**options | {"storage": None})))
    with pytest.raises(ValueError, match="other sampler"):
        search(**options | {"population": 4})


def test_an_unseeded_optuna_sampler_is_shown_the_stored_trials(tmp_path):
    seen = []

    class Watching(RandomSampler):
        def before_trial(self, study, trial):
            seen.append({t.value for t in study.trials})

    first = search(sampler=Watching(), n_trials=4, storage=tmp_path / "s.db")
    search(sampler=Watching(), n_trials=6, storage=tmp_path / "s.db")
    assert seen[-1] >= set(first.trials_["score"])


@pytest.mark.parametrize(
    "sampler", [*OPTIMIZERS, *OPTUNAS, GridSampler({"n": [1, 2], "kind": ["a"]})]
)
def test_a_sampler_that_repeats_itself_still_covers_a_finite_space(sampler):
    found = search(space={"n": (1, 4), "kind": ["a", "b"]}, sampler=sampler, population=5)
    assert len(found.trials_.drop_duplicates(["n", "kind"])) == len(found.trials_) == 8


def test_a_score_that_is_not_finite_is_never_the_best():
    found = search(scoring=lambda model, X, y: np.inf if model.x > 0 else model.x)
    assert found.best_score_ <= 0 and "the score is inf" in found.trials_["error"].tolist()


def test_if_every_trial_fails_the_cause_is_given():
    with pytest.raises(ValueError, match="all 12 trials failed; the first: over the cliff"):
        search(estimator=Bowl(cliff=-9))


def test_it_tunes_the_network_and_survives_divergence():
    space = {**PAPER_SPACE, "n_layers": [2], "n_units": (10, 48), "activation": ["relu"]}
    space["learning_rate"] = (1e-3, 1e8, "log")
    first, again = (search(estimator=DNNClassifier(epochs=10), space=space) for _ in range(2))
    assert first.trials_["error"].str.contains("diverged").any()
    assert first.best_estimator_.score(X, y) > 0.8
    assert first.trials_["score"].equals(again.trials_["score"])


def test_it_tunes_an_elm_in_a_pipeline_on_a_table(tmp_path):
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "proto": ["tcp", "udp"] * 150})[::-1]
    labels = pd.Series(np.where(y, "dos", "normal"))[::-1]
    space = {"elmclassifier__n_hidden": (2, 60), "elmclassifier__C": (1e-3, 1e6, "log")}
    pipeline = make_pipeline(FlowEncoder("standard"), ELMClassifier())
    found = search(estimator=pipeline, space=space, X=table, y=labels, storage=tmp_path / "s.db")
    assert found.best_estimator_.score(table, labels) > 0.93


def test_choices_can_be_any_object(tmp_path):
    space = {
        "standardscaler": [StandardScaler(), MinMaxScaler()],
        "kelmclassifier__widths": [(1e9,), (0.1, 1.0)],
    }
    pipeline = make_pipeline(StandardScaler(), KELMClassifier())
    for _ in range(2):  # the second time from the store
        found = search(estimator=pipeline, space=space, storage=tmp_path / "s.db")
        assert found.best_params_["kelmclassifier__widths"] == (0.1, 1.0)


def test_a_precomputed_kernel_is_split_by_rows_and_columns():
    options = {"space": {"C": [0.1, 10.0]}, "cv": 3}
    given = search(estimator=SVC(kernel="precomputed"), X=X @ X.T, **options)
    computed = search(estimator=SVC(kernel="linear"), **options)
    assert given.trials_["score"].equals(computed.trials_["score"])


def test_it_tunes_a_regressor():
    found = search(estimator=Ridge(), space={"alpha": (1e-3, 1e6, "log")}, y=X @ [2.0, -1.0])
    assert found.best_score_ > 0.999


def test_copies_of_a_training_row_are_not_validated_on():
    noise = np.tile(np.random.default_rng(0).integers(2, size=len(X)), 4)
    rows = np.tile(X, (4, 1))
    found = search(estimator=KNeighborsClassifier(), space={"n_neighbors": [1]}, X=rows, y=noise)
    assert found.best_score_ < 0.7


@pytest.mark.parametrize("sampler", ["gp", "tpe"])
def test_a_diagnosis_is_recorded_and_does_not_affect_the_search(sampler):
    watched = search(sampler=sampler, diagnose=lambda model: {"test": -100 * model.x})
    np.testing.assert_allclose(watched.trials_["test"], -100 * watched.trials_["x"])
    assert history(watched).equals(history(search(sampler=sampler)))


@forks
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_search_that_is_killed_and_resumed_equals_an_uninterrupted_one(tmp_path, sampler):
    options = {"estimator": Bowl(cliff=1.5), "sampler": sampler, "n_trials": 9, "n_initial": 4}
    fitted = []

    def count(model):
        fitted.append(model)
        return {}

    uninterrupted = search(**options)
    fatal = uninterrupted.trials_["x"][6]

    def die(model):
        return os.kill(os.getpid(), signal.SIGKILL) if model.x == fatal else {}

    child = start(**options, storage=tmp_path / "s.db", diagnose=die)
    child.join()
    assert child.exitcode == -signal.SIGKILL
    resumed = search(**options, storage=tmp_path / "s.db", diagnose=count)
    assert history(resumed).equals(history(uninterrupted))
    assert len(fitted) == uninterrupted.trials_["score"][6:].count()


def test_an_interrupted_search_resumes_with_the_seed_that_it_drew(tmp_path):
    seen = []

    def interrupt(model):
        seen.append(model.x)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return {}

    options = {"storage": tmp_path / "s.db", "random_state": None, "n_trials": 4}
    with pytest.raises(KeyboardInterrupt):
        search(**options, diagnose=interrupt)
    assert search(**options).trials_["x"][:3].tolist() == seen


def test_a_stored_search_can_be_lengthened_or_read_in_part(tmp_path):
    path = tmp_path / "new folder" / "50% {o'clock}?.db"
    short = search(storage=path, n_trials=5)
    assert history(search(storage=str(path))).equals(history(search()))
    assert search(storage=path, n_trials=5).trials_.equals(short.trials_)
    assert [file.name for file in path.parent.iterdir() if file.is_file()] == [path.name]


@forks
def test_processes_share_one_search(tmp_path):
    def log_trial(model):
        """Wait in the first trial until all three have one."""
        with (tmp_path / f"{os.getpid()}.log").open("a") as log:
            print(model.x, file=log)
        deadline = time.monotonic() + 60
        while len(list(tmp_path.glob("*.log"))) < 3 and time.monotonic() < deadline:
            time.sleep(0.02)
        return {"process": os.getpid()}

    options = {"storage": tmp_path / "s.db", "n_trials": 8, "n_initial": 4, "diagnose": log_trial}
    children = [start(**options) for _ in range(3)]
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
    trials = search(**options).trials_
    assert set(trials["process"]) == {child.pid for child in children}
    run = [float(x) for log in tmp_path.glob("*.log") for x in log.read_text().split()]
    assert sorted(run) == sorted(trials["x"]) and len(trials.drop_duplicates(list(SPACE))) == 8


@forks
def test_another_process_takes_over_the_trial_of_a_process_that_dies(tmp_path):
    stuck = multiprocessing.get_context("fork").Event()
    options = {"storage": tmp_path / "s.db", "n_trials": 3}
    child = start(**options, diagnose=lambda model: stuck.set() or time.sleep(60))
    assert stuck.wait(60)
    order = []

    def kill_after_two(model):
        order.append(model.x)
        if len(order) == 2:
            child.kill()
        return {}

    trials = search(**options, diagnose=kill_after_two).trials_
    child.join()
    assert order == trials["x"][[1, 2, 0]].tolist()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "s.db"
    search(storage=path, n_trials=2)
    return path


@pytest.mark.parametrize(
    "aspect, change",
    [
        ("data", {"X": X + (np.arange(len(X)) == 150)[:, None] * 1e-9}),
        ("data", {"y": y[::-1]}),
        ("space", {"space": {**SPACE, "n": (1, 10)}}),
        ("estimator", {"estimator": Bowl(cliff=1)}),
        ("sampler", {"sampler": "tpe"}),
        ("sampler", {"acquisition": "pi"}),
        ("random_state", {"random_state": 1}),
        ("cv", {"cv": 2}),
        ("scoring", {"scoring": lambda model, X, y: 0}),
    ],
)
def test_a_store_made_with_other_arguments_is_refused_and_kept(store, aspect, change):
    before = store.read_bytes()
    with pytest.raises(ValueError, match=f"search with other {aspect}. Give another"):
        search(storage=store, **change)
    assert store.read_bytes() == before


def test_a_file_that_is_not_a_search_is_refused_and_kept(tmp_path, store):
    (tmp_path / "text").write_text("duration,label\n" * 100)
    (tmp_path / "cut").write_bytes(store.read_bytes()[:5000])
    with closing(sqlite3.connect(tmp_path / "other")) as database:
        database.execute("CREATE TABLE flows (label)")
    for path in [tmp_path / name for name in ("text", "cut", "other")]:
        before = path.read_bytes()
        with pytest.raises(ValueError, match="damaged or is not a stored search"):
            search(storage=path)
        assert path.read_bytes() == before


def test_a_store_from_a_newer_version_is_refused(tmp_path, store):
    path = shutil.copy(store, tmp_path / "s.db")
    study = optuna.load_study(study_name="bayes_search", storage=f"sqlite:///{path}")
    study.set_user_attr("search", study.user_attrs["search"] | {"format": 2})
    with pytest.raises(ValueError, match="format 2: upgrade"):
        search(storage=path)


def test_fingerprints_depend_on_content_and_not_on_layout():
    assert fingerprint(np.asfortranarray(X)) == fingerprint(X)
    assert fingerprint(lambda: 1) != fingerprint(lambda: 2)
    assert fingerprint(make_scorer(lambda y, p: 1)) != fingerprint(make_scorer(lambda y, p: 2))
    one, again, other = (FrozenEstimator(Ridge().fit(X, target)) for target in (y, y, 1 - y))
    assert fingerprint(one) == fingerprint(again) != fingerprint(other)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"sampler": "grid"}, "sampler must be one of"),
        ({"sampler": TPESampler}, "an instance"),
        ({"sampler": "pso", "population": 1}, "population"),
        ({"acquisition": "ucb"}, "acquisition must be one of"),
        ({"n_trials": 0}, "n_trials must be"),
        ({"space": {}}, "space must map"),
        ({"space": {"depth": (1, 3)}}, r"space names \['depth'\]"),
        ({"y": y[:-1]}, "inconsistent numbers of samples"),
        ({"storage": "."}, "path of a file"),
        ({"storage": "sqlite:///s.db"}, "path of a file"),
        ({"diagnose": lambda model: {"score": 1}}, "choose other names"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        search(**change)


def test_without_the_extra_a_model_predicts_and_training_says_what_to_install(tmp_path):
    model = DNNClassifier(n_units=24, random_state=0).fit(X, y)
    save_model(model, tmp_path / "model.ids")
    script = """if True:
        import sys
        sys.modules.update(jax=None, optuna=None)
        from ids_core import dnn, load_model
        model = load_model(sys.argv[1])
        print(model.predict_proba([[0, 1]])[0, 1])
        for use in (lambda: model.fit([[0], [1]], [0, 1]), lambda: dnn.bayes_search):
            try:
                use()
            except ImportError as error:
                print(error)
    """
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model.ids"])
    probability, *errors = output.decode().splitlines()
    assert float(probability) == pytest.approx(model.predict_proba([[0, 1]])[0, 1])
    assert ["-m pip install" in error and "jax>=" in error for error in errors] == [True, True]
