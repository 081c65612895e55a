"""Tune any scikit-learn estimator by Bayesian optimisation, a metaheuristic or another sampler."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ShuffleSplit, check_cv
from sklearn.utils import _safe_indexing, check_random_state, indexable

from ids_core._utils.checks import check_count
from ids_core._utils.digests import fingerprint
from ids_core.data.splits import grouped_split
from ids_core.dnn.sampler import Sampler
from ids_core.dnn.space import Setting, Space
from ids_core.dnn.store import TrialStore
from ids_core.metaheuristics import Optimizer

COLUMNS = ("score", "error", "seconds", "propose_seconds")


@dataclass(frozen=True)
class SearchResult:
    """What `bayes_search` found, under the names that scikit-learn's searches use.

    `trials_` has a row for each trial: its setting, `score` (NaN if it failed), `error`, `seconds`
    to fit and score, `propose_seconds`, and the columns from `diagnose`. `best_estimator_` has the
    best setting and is fitted on all rows; it is None with `refit=False`.
    """

    best_params_: Setting
    best_score_: float
    best_index_: int
    best_estimator_: Any
    trials_: pd.DataFrame


def bayes_search(
    estimator: Any,
    space: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    sampler: str | Optimizer | optuna.samplers.BaseSampler = "gp",
    n_trials: int = 40,
    storage: str | PathLike[str] | None = None,
    random_state: int | np.random.RandomState | None = None,
    acquisition: str = "ei",
    n_initial: int = 10,
    population: int = 10,
    cv: Any = None,
    scoring: Any = None,
    refit: bool = True,
    diagnose: Callable[[Any], Mapping[str, float]] | None = None,
) -> SearchResult:
    """Find the setting in `space` with the highest validation score.

    No setting is tried twice, so a small finite space ends early. A trial fails if its score is
    not finite or it raises ValueError or ArithmeticError, as a diverging network does. A failed
    trial counts towards `n_trials`, and the sampler treats it as worse than any other.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
    space : mapping of parameter name to range
        `(1, 3)` is integers, `(0.1, 0.6)` reals, `(1e-6, 0.1, "log")` a log scale, and a list is
        choices. Optuna's distributions work too. `PAPER_SPACE` is the paper's.
    sampler : "gp", "random", "tpe", any `method` of `maximize`, or an Optuna sampler
        With one seed, the first three share their first `n_initial` trials, which are random.
        A metaheuristic has `population` agents, and plans its iterations to fill `n_trials`. An
        Optuna sampler keeps its own seed. One that asks for a tried setting is given its score,
        and one that keeps doing so is replaced by random draws.
    n_trials : int
        The total, counting stored trials and those of other processes.
    storage : path or None
        An SQLite file that records each trial. The same call resumes from it, or joins in from
        another process. Other data, or any other argument that changes the trials, is refused.
    random_state : int, RandomState or None
        Seeds the split, the sampler, and any `random_state` of the estimator that is None.
    acquisition : "ei", "pi" or "lcb"
        For the "gp" sampler.
    cv, scoring
        As in scikit-learn. By default a fifth of the rows is held out once; for a classifier, a
        fifth of each class, with identical rows kept together.
    refit : bool
        Fit the best setting on all rows at the end.
    diagnose : function of a fitted model that returns {name: number}
        Extra columns for `trials_`, such as test scores. No sampler is ever shown them.
    """
    ranges = Space(space)
    check_count("n_trials", n_trials)
    proposer = Sampler(ranges, sampler, acquisition, n_initial, population, n_trials)
    known = list(estimator.get_params())
    if unknown := [name for name in ranges.distributions if name not in known]:
        raise ValueError(f"space names {unknown}, but the estimator's parameters are {known}")
    X, y = indexable(X, y)
    scorer = check_scoring(estimator, scoring)
    is_number = isinstance(random_state, Integral)
    drawn = int(check_random_state(random_state).randint(2**31 - 1))
    seed = int(random_state) if is_number else drawn  # type: ignore[arg-type]
    given_splits = None if cv is None else _given_splits(cv, estimator, X, y)
    identity = {
        "data": (X, y),
        "space": ([(name, repr(d)) for name, d in ranges.distributions.items()], ranges.objects),
        "estimator": clone(estimator),
        "sampler": proposer.identity,
        "random_state": None if random_state is None else seed,
        "cv": given_splits,
        "scoring": scoring,
    }
    with _quiet_optuna():
        digests = {key: fingerprint(value) for key, value in identity.items() if storage}
        store = TrialStore(_path(storage), digests, seed)
        template = _seeded(estimator, store.seed)
        splits = given_splits or [_hold_out(estimator, X, y, store.seed)]
        n_trials = int(min(n_trials, ranges.size))
        propose = partial(proposer.propose, seed=store.seed)
        while True:
            start = time.perf_counter()
            with store.claim(n_trials, propose, ranges.distributions) as trial:
                if trial is None:
                    break
                proposed = time.perf_counter()
                model = _with_setting(template, ranges.resolve(trial.params))
                score, notes = _evaluate(model, X, y, splits, scorer, diagnose)
                store.record(trial, score, {"propose_seconds": proposed - start, **notes})
        trials = store.trials()[:n_trials]

    table = pd.DataFrame(
        {**ranges.resolve(t.params), "score": t.value, **t.user_attrs["notes"]} for t in trials
    )
    table = table.astype({"score": float}).rename_axis("trial")
    if table["score"].isna().all():
        raise ValueError(f"all {len(table)} trials failed; the first: {table['error'].iloc[0]}")
    best = int(table["score"].idxmax())
    setting = ranges.resolve(trials[best].params)
    refitted = _with_setting(template, setting).fit(X, y) if refit else None
    return SearchResult(setting, float(table["score"].max()), best, refitted, table)


def _evaluate(
    model: Any, X: Any, y: Any, splits: list[Any], scorer: Any, diagnose: Any
) -> tuple[float | None, dict[str, Any]]:
    """Return the mean score over the splits, or None for a failure, and notes on the trial."""
    scores, diagnoses, seconds, error = [], [], 0.0, ""
    for train, validation in splits:
        start = time.perf_counter()
        try:
            fitted = clone(model).fit(*_rows(X, y, train))
            scores.append(float(scorer(fitted, *_rows(X, y, validation))))
            if not np.isfinite(scores[-1]):
                raise ArithmeticError(f"the score is {scores[-1]}")
        except (ValueError, ArithmeticError) as failure:
            error = str(failure) or repr(failure)
        seconds += time.perf_counter() - start
        if error:
            return None, {"seconds": seconds, "error": error}
        diagnoses.append(dict(diagnose(fitted)) if diagnose else {})
    extras = {str(name): float(value) for name, value in pd.DataFrame(diagnoses).mean().items()}
    if taken := extras.keys() & {*COLUMNS, *model.get_params()}:
        raise ValueError(f"diagnose gave {sorted(taken)}, which trials_ uses: choose other names")
    return float(np.mean(scores)), {"seconds": seconds, "error": "", **extras}


def _rows(X: Any, y: Any, positions: np.ndarray) -> tuple[Any, Any]:
    return _safe_indexing(X, positions), None if y is None else _safe_indexing(y, positions)


def _hold_out(estimator: Any, X: Any, y: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if is_classifier(estimator) and np.ndim(y) == 1 and not issparse(X):
        return grouped_split(X, y, 0.2, seed)
    return next(ShuffleSplit(1, test_size=0.2, random_state=seed).split(X))


def _given_splits(cv: Any, estimator: Any, X: Any, y: Any) -> list[Any]:
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    return [(np.asarray(train), np.asarray(held)) for train, held in splitter.split(X, y)]


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a copy in which every `random_state` that was None is `seed`."""
    parameters = estimator.get_params()
    unset = [k for k, v in parameters.items() if k.split("__")[-1] == "random_state" and v is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def _with_setting(template: Any, setting: Setting) -> Any:
    return clone(template).set_params(**clone(setting, safe=False))


def _path(storage: str | PathLike[str] | None) -> Path | None:
    if storage is None:
        return None
    name = fspath(storage).removeprefix("sqlite:///")  # as Optuna's users write it
    path = Path(name).expanduser().resolve()
    if "://" in name or path.is_dir():
        raise ValueError(f"storage must be the path of a file, such as 'search.db', not {name!r}")
    return path


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    """Stop Optuna from logging each new study, since TPE makes one for every proposal."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
