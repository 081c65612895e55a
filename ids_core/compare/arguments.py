"""Checks on what `leaderboard` is given, and its conversion to `Entrant`s, `Task`s and seeds."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ids_core._utils.checks import check_count
from ids_core.compare.costs import row_costs
from ids_core.compare.entrants import Entrant, standard_entrants
from ids_core.compare.model import configured, draw_settings
from ids_core.compare.public import public_tasks
from ids_core.compare.results import ALL
from ids_core.compare.tasks import Task
from ids_core.detector.detector import Detector
from ids_core.features.encoding import FlowEncoder


def as_entrants(given: Any) -> dict[str, Entrant]:
    """Return each entrant by its name. One without a name is named after its class."""
    entrants = {}
    for name, value in _named("entrant", given, isinstance(given, Entrant)).items():
        if isinstance(value, str):
            entrants[name] = standard_entrants(value)[value]
            continue
        entrants[name] = value if isinstance(value, Entrant) else Entrant(value)
        try:
            _check_estimator(entrants[name].estimator)
            _check_space(entrants[name])
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"Entrant {name!r} cannot be used. {error}") from error
    return entrants


def as_tasks(given: Any, seeds: list[int] | None) -> dict[str, Task]:
    """Return each task by its name, with a run for each split and seed."""
    named = _named(
        "task",
        given,
        isinstance(given, tuple) and not all(isinstance(t, str | Task) for t in given),
    )
    wanted = [value for value in named.values() if isinstance(value, str)]
    public = public_tasks(*wanted) if wanted else {}
    tasks = {}
    for name, value in named.items():
        try:
            task = public[value] if isinstance(value, str) else _as_task(value)
            _check_task(task)
        except ValueError as error:
            raise ValueError(f"Task {name!r} cannot be used. {error}") from error
        tasks[name] = task if seeds is None else task.with_seeds(seeds)
    return tasks


def as_seeds(given: Any) -> list[int] | None:
    """Return the seeds as a list. A count of n stands for 0 to n − 1."""
    if given is None:
        return None
    if not isinstance(given, Iterable):
        check_count("seeds", given)
        return list(range(given))
    seeds = list(given)
    for seed in seeds:
        check_count("Each seed", seed, least=0)
    if not seeds or len(set(seeds)) < len(seeds) or max(seeds) >= 2**32:
        raise ValueError(f"seeds must list one or more different numbers under 2**32, not {seeds}.")
    return seeds


def entrant_names(parameter: str, given: Any, entrants: Mapping[str, Entrant]) -> set[str]:
    """Return the entrants that `parameter` lists, or the one that it names."""
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    for name in names:
        check_choice(f"Each name in {parameter}", name, entrants)
    return set(names)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def encodes(estimator: Any) -> bool:
    """Whether its first step takes a table of flows, even inside a wrapper such as a search."""
    if isinstance(estimator, Pipeline):
        return encodes(estimator.steps[0][1])
    if isinstance(estimator, FlowEncoder | ColumnTransformer):
        return True
    return hasattr(estimator, "estimator") and encodes(estimator.estimator)


def _named(kind: str, given: Any, alone: bool) -> dict[str, Any]:
    """Return a dict as it is. Give names to the values in a list, or to a single one."""
    if isinstance(given, Mapping):
        names, values = list(given), list(given.values())
    else:
        values = list(given) if isinstance(given, list | tuple) and not alone else [given]
        default = _class_name if kind == "entrant" else lambda _: "flows"
        names = [value if isinstance(value, str) else default(value) for value in values]
    if not names:
        raise ValueError(f"There is no {kind}: give at least one.")
    for name in names:
        if not isinstance(name, str) or not name:
            raise ValueError(f"The name of each {kind} must be text, not {name!r}.")
        if names.count(name) > 1:
            raise ValueError(
                f"Two {kind}s are called {name!r}. Give a dict, with a name for each {kind}."
                + " A training and a test file are one task: (train, test)." * (kind == "task")
            )
    return dict(zip(names, values, strict=True))


def _class_name(entrant: Any) -> str:
    if isinstance(entrant, Entrant | Pipeline):
        return _class_name(entrant.estimator if isinstance(entrant, Entrant) else entrant[-1])
    return getattr(entrant, "__name__", type(entrant).__name__)


def _check_estimator(estimator: Any) -> None:
    if isinstance(estimator, type):
        raise ValueError(f"Give an instance, such as {estimator.__name__}(), and not the class.")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise ValueError(
            f"A classifier needs `fit` and `predict`, and a {type(estimator).__name__} lacks one."
        )
    if isinstance(estimator, Detector):
        raise ValueError("Its `fit` must take X and y, as a scikit-learn classifier's does.")
    kind = get_tags(estimator).estimator_type if isinstance(estimator, BaseEstimator) else None
    if kind not in (None, "classifier"):
        raise ValueError(f"Its type is {kind!r}, and the leaderboard takes classifiers.")


def _check_space(entrant: Entrant) -> None:
    if not isinstance(entrant.space, Mapping):
        raise ValueError("Its space must be a dict from parameters to lists or distributions.")
    for name, values in entrant.space.items():
        listed = isinstance(values, list | tuple | range | np.ndarray) and len(values)
        if not (listed or hasattr(values, "rvs")):
            raise ValueError(f"Its space must give {name!r} a list of values or a distribution.")
    if entrant.space and not hasattr(entrant.estimator, "get_params"):
        raise ValueError("To have a space, it needs `get_params`: subclass BaseEstimator.")
    for setting in ["{}", *draw_settings(entrant, 1)]:
        configured(entrant, setting, 0)


def _as_task(value: Any) -> Task:
    if isinstance(value, Task):
        return value
    if isinstance(value, tuple | list) and len(value) == 2:
        return Task.official(*value)
    return Task.grouped_folds(value)


def _check_task(task: Task) -> None:
    train, test = task.train.X, task.test.X
    if missing := [name for name in train if name not in test]:
        raise ValueError(f"Its test flows lack the training flows' columns {missing}.")
    numbers = [set(X[train.columns].select_dtypes("number")) for X in (train, test)]
    if mixed := sorted(numbers[0] - numbers[1]):
        raise ValueError(f"The columns {mixed} hold numbers in training, and text in testing.")
    held_out = task.train.take(task.tuning[task.tuning_split()[1]])
    if len(set(task.labels(held_out))) < 2:
        raise ValueError("Its tuning rows have too few distinct flows of a second class: add more.")
    for name, subset in task.subsets.items():
        mask = np.asarray(subset)
        if name == ALL or mask.dtype != bool or mask.shape != (len(test),):
            raise ValueError(
                f"Subset {name!r} must be a mask of the {len(test):,} test flows, and must not be "
                f"called {ALL!r}."
            )
        if not mask[task.judged].any():
            raise ValueError(f"Subset {name!r} has no flow that is tested.")
    if task.costs is not None:
        classes = sorted({*task.labels(task.train), *task.labels(task.test)})
        row_costs(classes, classes, task.costs)
