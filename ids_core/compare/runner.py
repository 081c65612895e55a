"""`leaderboard`, which compares any classifiers on any flows, and its steps for notebook 41."""

import io
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
import pooch
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from ids_core._utils.checks import check_count
from ids_core._utils.digests import digest, file_digest, fingerprint, versions
from ids_core.cluster.grid import run_grid
from ids_core.compare.entrants import STANDARD_NAMES, Entrant, standard_entrants
from ids_core.compare.evaluation import ENCODINGS, RAW, evaluate, tune
from ids_core.compare.results import CLASS_METRICS, TaskResults
from ids_core.compare.tasks import Task, public_tasks
from ids_core.data.flows import Flows
from ids_core.features.encoding import FlowEncoder

METRICS = ("accuracy", "mcc", "detection_rate", "false_positive_rate", *CLASS_METRICS)
# Calls a function on each combination of keyword arguments, as `Experiment.map` does.
Grid = Callable[..., pd.DataFrame]
_PACKAGE = Path(__file__).parents[1]
# This is hashed on import, so that it describes the code that runs, even if a file is edited later.
_OUR_CODE = digest([file_digest(path) for path in sorted(_PACKAGE.rglob("*.py"))], versions())


def leaderboard(
    entrants: Any,
    tasks: Any,
    *,
    seeds: Any = None,
    metric: str = "accuracy",
    reference: str | None = None,
    n_trials: int = 10,
    raw: Any = (),
    checkpoints: str | os.PathLike[str] | bool = True,
    n_jobs: int = 1,
    scheduler: Any = None,
    progress: bool = True,
    resume: Any = (),
    return_predictions: bool = False,
) -> Any:
    """Tune, fit and test each entrant on each task, on the same rows and with the same budget.

    Parameters
    ----------
    entrants
        A mapping from names to scikit-learn classifiers, `Entrant`s or names of
        `standard_entrants`. A list of these, or just one, will do too.
    tasks
        A mapping from names to `Flows` (which are cross-validated), (train, test) pairs of `Flows`,
        `Task`s or names of `public_tasks`. A list of these, or just one, will do too.
    seeds
        A count, or a list of seeds. Each split or fold is fitted once with each seed, which
        replaces every `random_state` in an estimator. None keeps each task's own runs.
    metric
        The score that ranks the entrants and gets the intervals. "accuracy", "f1_macro" and
        "balanced_accuracy" are over the task's classes. "mcc", "detection_rate" and
        "false_positive_rate" take all attacks as one class.
    reference
        The entrant that the others are compared with. By default it is the first.
    n_trials
        Each entrant's tuning budget on each task. Four trials try the encodings, and the rest draw
        from an `Entrant`'s space. No test row takes part.
    raw
        The names of entrants that take the flows as a DataFrame, not encoded. A pipeline that
        starts with a `FlowEncoder` or a `ColumnTransformer` does so without being named.
    checkpoints
        A folder for finished fits, True for one in the user's cache, or False for none. A later
        call reuses a fit only if its estimator, data, seed and libraries are unchanged.
        The files are pickles, so use only a folder that you trust.
    n_jobs, scheduler
        The number of fits to run at once (-1 for one on each core), or the address of a Dask
        scheduler to run them on. Each fit uses one core.
    progress
        Whether to show progress bars, on stderr.
    resume
        The names of entrants whose fits are reused although they hold your own classes or
        functions. An edit to those is not noticed, so by default they are fitted in every call.
    return_predictions
        Whether to return (table, predictions).

    Returns
    -------
    A row for each `task`, `subset` of its test rows and `method`, with the best method first.
    Scores are fractions, and `_low` and `_high` bound 95% intervals. `difference` is this method's
    `metric` less that of the `reference`, on the same rows. Its interval allows for both the test
    rows and the seeds, and its `p_value` has Holm's correction. `simulated` marks made-up flows.
    The other columns are the other metrics; `unseen_recall`, the share detected among attacks of
    types that training lacks; the mean `cost`, if a task has costs; `fit_seconds` and, for 100,000
    rows, `predict_seconds`, in CPU time; the chosen `encoding` and `setting`; and the numbers of
    test `rows` and of `runs`. A rare class can skew the interval of a mean over classes.

    The predictions have a row for each `task`, `method`, `run` and test `row`, which is the flow's
    index. Their other columns are the run's `seed`, the true `label`, the `prediction`, and the
    model's `odds` of an attack.

    Raises
    ------
    ValueError
        For a bad argument, or if an entrant fails, naming it and the task.
    """
    entrants = {name: _as_entrant(name, one) for name, one in _named("entrant", entrants).items()}
    reference = next(iter(entrants)) if reference is None else reference
    raw, resume = ({names} if isinstance(names, str) else set(names) for names in (raw, resume))
    if unknown := {reference, *raw, *resume} - set(entrants):
        raise ValueError(f"reference, raw or resume names {unknown}: choose from {list(entrants)}.")
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {list(METRICS)}, not {metric!r}.")
    check_count("n_trials", n_trials)
    raw |= {name for name, entrant in entrants.items() if _encodes(entrant.estimator)}
    place = Path(pooch.os_cache("ids-core"), "leaderboard") if checkpoints is True else checkpoints
    folder = Path(place).expanduser().absolute() if place else None
    if folder:
        with _naming("Checkpoints cannot be written: give another folder, or False."):
            folder.mkdir(parents=True, exist_ok=True)
    seeds = _as_seeds(seeds)
    tasks = {name: _as_task(name, one, seeds) for name, one in _named("task", tasks).items()}

    # A job is saved under a hash of all that its result depends on, so any change is a new job.
    hashes = {name: _entrant_hash(entrant, name in resume) for name, entrant in entrants.items()}
    data = {
        name: fingerprint((t.train.X, t.train.X.dtypes.astype(str), t.train.y, t.test.X, t.binary))
        for name, t in tasks.items()
    }

    def key(method: str, task: str, *parts: object) -> str | None:
        return hashes[method] and joblib.hash((_OUR_CODE, hashes[method], data[task], parts))

    def tuning_key(method: str, task: str) -> str | None:
        rows = tasks[task].tuning, tasks[task].consecutive
        return key(method, task, rows, n_trials, method in raw)

    def fit_key(method: str, task_run: tuple[str, int]) -> str | None:
        name, run = task_run
        task, trial = tasks[name], list(chosen.loc[name, method])
        costs = None if task.costs is None else task.costs.to_csv()
        return key(method, name, task.runs[run], costs, task.seed(run), trial)

    def grid(key: Callable[..., str | None], function: Any, **axes: list) -> pd.DataFrame:
        options: Any = {"n_jobs": n_jobs, "scheduler": scheduler, "progress": progress}
        return run_grid(function, axes, checkpoints=folder, key=lambda job: key(**job), **options)

    # The caller's own entrants go first, so that a fault in one shows early.
    queue = dict(sorted(entrants.items(), key=lambda item: item[0] in STANDARD_NAMES))
    if n_jobs != 1 and (resume or not all(hashes.values())):
        get_reusable_executor().shutdown()  # idle workers may hold an older copy of the user's code
    chosen = best_trials(tune_all(queue, tasks, n_trials, partial(grid, tuning_key), raw))
    results = evaluate_all(queue, tasks, chosen, partial(grid, fit_key))
    table = stack(results, partial(_ranked, metric=metric, reference=reference))
    table = table.join(chosen, on=["task", "method"])[
        [
            *("task", "subset", "method", metric, f"{metric}_low", f"{metric}_high"),
            *("reference", "difference", "difference_low", "difference_high", "p_value"),
            *(other for other in METRICS if other != metric),
            *("unseen_recall", *["cost"] * ("cost" in table), "fit_seconds", "predict_seconds"),
            *("encoding", "setting", "rows", "runs", "simulated"),
        ]
    ]
    return (table, stack(results, TaskResults.predictions)) if return_predictions else table


def tune_all(
    entrants: Mapping[str, Entrant],
    tasks: Mapping[str, Task],
    n_trials: int,
    grid: Grid,
    raw: Collection[str] = (),
) -> pd.DataFrame:
    """Return the trials of `tune` for each `task` and `method`. Those in `raw` get no encoding."""

    def tuning(method: str, task: str) -> pd.DataFrame:
        with _naming(f"Entrant {method!r} failed on task {task!r}."):
            encodings = [RAW] if method in raw else ENCODINGS
            return tune(tasks[task], entrants[method], n_trials, encodings)

    trials = grid(tuning, method=list(entrants), task=list(tasks))
    by_task = trials.set_index("task").loc[list(tasks)]
    return by_task.reset_index()


def best_trials(trials: pd.DataFrame) -> pd.DataFrame:
    """Return the chosen `encoding` and `setting`, indexed by task and method."""
    return trials[trials["chosen"]].set_index(["task", "method"])[["encoding", "setting"]]


def evaluate_all(
    entrants: Mapping[str, Entrant], tasks: Mapping[str, Task], chosen: pd.DataFrame, grid: Grid
) -> dict[str, TaskResults]:
    """Fit each entrant as `best_trials` chose, in each run of each task, and test it."""

    def fitting(method: str, task_run: tuple[str, int]) -> dict:
        task, run = task_run
        with _naming(f"Entrant {method!r} failed on task {task!r}."):
            encoding, setting = chosen.loc[task, method]
            return evaluate(tasks[task], entrants[method], encoding, setting, run)

    runs = [(name, run) for name, task in tasks.items() for run in range(len(task.runs))]
    outcomes = grid(fitting, method=list(entrants), task_run=runs)
    outcomes["task"], outcomes["run"] = zip(*outcomes["task_run"], strict=True)
    return {
        name: TaskResults(task, outcomes[outcomes["task"] == name]) for name, task in tasks.items()
    }


def stack(
    results: Mapping[str, TaskResults], table: Callable[[TaskResults], pd.DataFrame]
) -> pd.DataFrame:
    """Return one kind of table for all tasks, with the `task` in its first column."""
    tables = {name: table(result) for name, result in results.items()}
    return pd.concat(tables, names=["task", None]).reset_index("task").reset_index(drop=True)


@contextmanager
def _naming(culprit: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(f"{culprit} {type(error).__name__}: {error}") from error


def _ranked(results: TaskResults, metric: str, reference: str) -> pd.DataFrame:
    """One task's scores and differences, with each subset's best method first."""
    scores = results.scores(class_metrics=True)
    table = scores.merge(results.pairs(metric, reference), "left", ["subset", "method"])
    table.loc[table["method"] == reference, "difference"] = 0.0
    ranked = [
        rows.sort_values(metric, ascending=metric == "false_positive_rate", kind="stable")
        for _, rows in table.groupby("subset", sort=False)
    ]
    task = results.task
    return pd.concat(ranked).assign(
        reference=reference, runs=len(task.runs), simulated=task.simulated
    )


def _named(kind: str, given: Any) -> dict[str, Any]:
    """Return a dict as it is. Give names to the values in a list, or to a single one."""
    if not isinstance(given, Mapping):
        is_tuple = type(given) is tuple and not any(isinstance(one, Flows) for one in given)
        values = given if isinstance(given, list) or is_tuple else [given]
        given = {_name(one): one for one in values}
        if len(given) < len(values):
            raise ValueError(
                f"Two {kind}s have the same name. Give a dict, with a name for each {kind}."
                + " A training and a test file are one task: (train, test)." * (kind == "task")
            )
    if not given:
        raise ValueError(f"There is no {kind}: give at least one.")
    return dict(given)


def _name(given: Any) -> str:
    if isinstance(given, Entrant | Pipeline):
        return _name(given.estimator if isinstance(given, Entrant) else given[-1])
    if isinstance(given, Flows | Task | tuple | list):
        return "flows"
    return given if isinstance(given, str) else type(given).__name__


def _as_entrant(name: str, given: Any) -> Entrant:
    if isinstance(given, str):
        return standard_entrants(given)[given]
    entrant = given if isinstance(given, Entrant) else Entrant(given)
    model = entrant.estimator
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(f"Entrant {name!r} must be an instance, with `fit` and `predict`.")
    for parameter, values in entrant.space.items():
        if not (isinstance(values, list | tuple | range | np.ndarray) or hasattr(values, "rvs")):
            raise ValueError(f"Entrant {name!r} must give {parameter!r} a list or a distribution.")
    return entrant


def _as_seeds(given: Any) -> list[int] | None:
    if given is None:
        return None
    if not isinstance(given, Iterable):
        check_count("seeds", given)
    seeds = list(given if isinstance(given, Iterable) else range(given))
    for seed in seeds:
        check_count("Each seed", seed, least=0)
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must list one or more different numbers, not {seeds}.")
    return seeds


def _as_task(name: str, task: Any, seeds: list[int] | None) -> Task:
    with _naming(f"Task {name!r} cannot be used."):
        if isinstance(task, str):
            task = public_tasks(task)[task]
        elif not isinstance(task, Task):
            is_pair = isinstance(task, tuple | list)
            task = Task.official(*task) if is_pair else Task.grouped_folds(task)
        if missing := [column for column in task.train.X if column not in task.test.X]:
            raise ValueError(f"Its test flows lack the training flows' columns {missing}.")
        if len(set(task.labels(task.train.take(task.tuning[task.tuning_split()[1]])))) < 2:
            raise ValueError("Its tuning rows have too few distinct flows of a second class.")
        if empty := [name for name, mask in task.subsets.items() if not mask[task.judged].any()]:
            raise ValueError(f"Subset {empty[0]!r} has no flow that is tested.")
    return task if seeds is None else task.with_seeds(seeds)


def _encodes(estimator: Any) -> bool:
    """Whether its first step takes a table of flows, even inside a wrapper such as a search."""
    if isinstance(estimator, Pipeline):
        return _encodes(estimator.steps[0][1])
    if isinstance(estimator, FlowEncoder | ColumnTransformer):
        return True
    return hasattr(estimator, "estimator") and _encodes(estimator.estimator)


def _entrant_hash(entrant: Entrant, resume: bool) -> str | None:
    """An entrant with the user's own code has one only on request: it would miss an edit."""
    modules: set[ModuleType] = set()

    class Finder(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            is_code = isinstance(part, type | FunctionType) or hasattr(part, "__wrapped__")
            if not is_code or part.__module__ == "builtins":
                return NotImplemented
            modules.add(sys.modules[part.__module__.split(".")[0]])
            return str, ()  # nothing is loaded again, and a local class could not be named

    # A clone leaves out what an earlier fit had learned, as each of our fits does. Some draws stand
    # for a distribution, which holds NumPy's global random state.
    try:
        space = [
            (name, [v.rvs(random_state=i) for i in range(9)] if hasattr(v, "rvs") else v)
            for name, v in entrant.space.items()
        ]
        definition = clone(entrant.estimator, safe=False), space
        Finder(io.BytesIO()).dump(definition)
        releases = sorted(str(vars(module).get("__version__")) for module in modules)
        if resume or all(map(_is_library, modules)):
            return joblib.hash((definition, releases))
    except Exception as error:  # an object's own __reduce__ may raise anything
        if resume:
            raise ValueError(f"An entrant in `resume` must be picklable. {error}") from error
    return None


def _is_library(package: ModuleType) -> bool:
    file = Path(vars(package).get("__file__") or "")
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    known = file.is_relative_to(_PACKAGE) or file.is_relative_to(sysconfig.get_path("stdlib"))
    built_in = package.__name__ in sys.builtin_module_names
    return package.__name__ != "__main__" and bool(installed or known or built_in)
