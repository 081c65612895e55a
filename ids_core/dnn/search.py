"""Tune any scikit-learn estimator by Bayesian optimisation, a metaheuristic or another sampler."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from filelock import FileLock, Timeout
from optuna.trial import FrozenTrial, TrialState
from scipy.sparse import issparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ShuffleSplit, check_cv, cross_validate
from sklearn.utils import check_random_state, indexable
from sqlalchemy import URL, NullPool

from ids_core._utils.checks import check_count
from ids_core._utils.digests import fingerprint
from ids_core._utils.files import atomic_path
from ids_core.data.splits import grouped_split
from ids_core.dnn.sampler import Sampler
from ids_core.dnn.space import Setting, Space
from ids_core.metaheuristics import Optimizer

COLUMNS = ("score", "error", "seconds", "propose_seconds")
FORMAT = 1
STUDY = "bayes_search"
STUDY_LOCK = "ledger"  # the name of the whole study's lock file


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
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    splits = None if cv is None else [tuple(map(np.asarray, rows)) for rows in splitter.split(X, y)]
    identity = {
        "data": (X, y),
        "space": ([(name, repr(d)) for name, d in ranges.distributions.items()], ranges.objects),
        "estimator": clone(estimator),
        "sampler": proposer.identity,
        "random_state": None if random_state is None else seed,
        "cv": splits,
        "scoring": scoring,
    }
    with _quiet_optuna():
        digests = {key: fingerprint(value) for key, value in identity.items() if storage}
        store = TrialStore(storage, digests, seed)
        splits = splits or [_hold_out(estimator, X, y, store.seed)]
        n_trials = int(min(n_trials, ranges.size))
        while True:
            start = time.perf_counter()
            with store.claim(proposer, n_trials) as trial:
                if trial is None:
                    break
                proposed = time.perf_counter()
                model = _configured(estimator, ranges.resolve(trial.params), store.seed)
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
    refitted = _configured(estimator, setting, store.seed).fit(X, y) if refit else None
    return SearchResult(setting, float(table["score"].max()), best, refitted, table)


def _evaluate(
    model: Any, X: Any, y: Any, splits: list[Any], scorer: Any, diagnose: Any
) -> tuple[float | None, dict[str, Any]]:
    """Return the mean score over the splits, or None for a failure, and notes on the trial."""
    start, options = time.perf_counter(), {"error_score": "raise", "return_estimator": True}
    try:
        folds = cross_validate(model, X, y, cv=splits, scoring=scorer, n_jobs=1, **options)
        if not np.isfinite(score := float(folds["test_score"].mean())):
            raise ArithmeticError(f"the score is {score}")
    except (ValueError, ArithmeticError) as error:
        return None, {"seconds": time.perf_counter() - start, "error": str(error) or repr(error)}
    seconds = time.perf_counter() - start
    diagnoses = [dict(diagnose(fitted)) for fitted in folds["estimator"] if diagnose]
    extras = {str(name): float(value) for name, value in pd.DataFrame(diagnoses).mean().items()}
    if taken := extras.keys() & {*COLUMNS, *model.get_params()}:
        raise ValueError(f"diagnose gave {sorted(taken)}, which trials_ uses: choose other names")
    return score, {"seconds": seconds, "error": "", **extras}


def _hold_out(estimator: Any, X: Any, y: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if is_classifier(estimator) and np.ndim(y) == 1 and not issparse(X):
        return grouped_split(X, y, 0.2, seed)
    return next(ShuffleSplit(1, test_size=0.2, random_state=seed).split(X))


def _configured(estimator: Any, setting: Setting, seed: int) -> Any:
    """Return a copy with this setting, in which every `random_state` that was None is `seed`."""
    parameters = estimator.get_params()
    unset = [k for k, v in parameters.items() if k.split("__")[-1] == "random_state" and v is None]
    seeded = clone(estimator).set_params(**dict.fromkeys(unset, seed))
    return seeded.set_params(**clone(setting, safe=False))


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    """Stop Optuna from logging each new study, since TPE makes one for every proposal."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


class TrialStore:
    """Assigns trials to processes and records their scores, in an Optuna study.

    A process holds a file lock for the trial that it runs, and the operating system frees that lock
    if the process dies. So a running trial whose lock is free has been abandoned, and it is run
    again with the same number and setting. Optuna's heartbeats would find such a trial only after a
    timeout, and would repeat it under a new number.

    `identity` holds a digest of each argument that defines the search, and a file with other
    digests is refused. A new search stores `seed`; an existing one keeps the seed that it has.
    """

    def __init__(
        self, file: str | PathLike[str] | None, identity: dict[str, str], seed: int
    ) -> None:
        self.path = path = None if file is None else Path(file).expanduser().resolve()
        record = {"format": FORMAT, "identity": identity, "seed": seed}
        self.storage: optuna.storages.BaseStorage
        if path is None:
            self.storage = optuna.storages.InMemoryStorage()
            self.study = _create(self.storage, record)
        elif "://" in str(file) or path.is_dir():
            raise ValueError(f"storage must be the path of a file, such as 'search.db', not {file}")
        else:
            Path(f"{path}.locks").mkdir(parents=True, exist_ok=True)
            with self._lock(STUDY_LOCK):
                if not path.exists() or not path.stat().st_size:
                    with atomic_path(path) as fresh:
                        _create(_database(fresh), record)
                self._open(path, identity)
        self.seed: int = self.study.user_attrs["search"]["seed"]
        self._study_id = self.storage.get_study_id_from_name(STUDY)

    def _open(self, path: Path, identity: dict[str, str]) -> None:
        advice = "Give another storage path, or delete that file to start again."
        try:
            # Optuna would add its tables to any database that it is given, so look first.
            with closing(sqlite3.connect(path)) as database:
                database.execute("SELECT 1 FROM studies")
            self.storage = _database(path)
            self.study = optuna.load_study(study_name=STUDY, storage=self.storage)
            stored = self.study.user_attrs["search"]
        except (sqlite3.DatabaseError, KeyError) as error:
            raise ValueError(f"{path} is damaged or is not a stored search. {advice}") from error
        if stored["format"] != FORMAT:
            raise ValueError(f"{path} has format {stored['format']}: upgrade ids-core to read it.")
        if differing := [key for key in identity if stored["identity"].get(key) != identity[key]]:
            raise ValueError(f"{path} holds a search with other {', '.join(differing)}. {advice}")

    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    @contextmanager
    def claim(self, sampler: Sampler, n_trials: int) -> Iterator[FrozenTrial | None]:
        """Lock and yield an abandoned trial or a new one, or None if `n_trials` have finished."""
        while True:
            with ExitStack() as held:
                with self._lock(STUDY_LOCK):
                    trials = self.trials()
                    running = [t for t in trials[:n_trials] if not t.state.is_finished()]
                    trial = next((t for t in running if self._try_lock(t.number, held)), None)
                    if trial is None and len(trials) < n_trials:
                        new = optuna.create_trial(
                            state=TrialState.RUNNING,
                            params=sampler.propose(trials, self.seed),
                            distributions=dict(sampler.space.distributions),
                        )
                        self.study.add_trial(new)  # one transaction, unlike `study.ask`
                        trial = self.trials()[-1]
                        held.enter_context(self._lock(trial.number))
                if trial or not running:
                    yield trial
                    return
            with self._lock(running[0].number):  # wait for its worker to finish, or to die
                pass

    def record(self, trial: FrozenTrial, score: float | None, notes: dict[str, Any]) -> None:
        """Finish a claimed trial; a score of None marks it failed."""
        with self._lock(STUDY_LOCK):
            key = self.storage.get_trial_id_from_study_id_trial_number(self._study_id, trial.number)
            self.storage.set_trial_user_attr(key, "notes", notes)
            if score is None:
                self.storage.set_trial_state_values(key, TrialState.FAIL)
            else:
                self.storage.set_trial_state_values(key, TrialState.COMPLETE, [score])

    def _try_lock(self, number: int, held: ExitStack) -> bool:
        try:
            held.enter_context(self._lock(number, timeout=0))
        except Timeout:
            return False
        return True

    def _lock(self, name: str | int, timeout: float = -1) -> AbstractContextManager[Any]:
        return FileLock(f"{self.path}.locks/{name}", timeout) if self.path else nullcontext()


def _database(path: Path) -> optuna.storages.RDBStorage:
    # SQLAlchemy 2.1 quotes the path: "?" would start a query, and Optuna would expand braces.
    url = URL.create("sqlite", database=str(path)).render_as_string()
    # Without a pool, no connection keeps the file open after the search.
    return optuna.storages.RDBStorage(url, engine_kwargs={"poolclass": NullPool})


def _create(storage: optuna.storages.BaseStorage, record: dict[str, Any]) -> optuna.Study:
    study = optuna.create_study(storage=storage, study_name=STUDY, direction="maximize")
    study.set_user_attr("search", record)
    return study
