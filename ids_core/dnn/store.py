"""Stores a search's trials, so that it can be resumed after a kill or shared between processes.

The store is an Optuna study in an SQLite file. A process holds a file lock for the trial that it
runs, and the operating system frees that lock if the process dies. So a running trial whose lock is
free has been abandoned, and it is run again with the same number and setting. Optuna's heartbeats
would find such a trial only after a timeout, and would repeat it under a new number.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import URL, NullPool

from ids_core._utils.files import atomic_path
from ids_core.dnn.space import Setting

FORMAT = 1
STUDY = "bayes_search"
STUDY_LOCK = "ledger"  # the name of the whole study's lock file, as in earlier releases


class TrialStore:
    """Assigns trials to processes and records their scores. If `path` is None it stays in memory.

    `identity` holds a digest of each argument that defines the search, and a file with other
    digests is refused. A new search stores `seed`; an existing one keeps the seed that it has.
    """

    def __init__(self, path: Path | None, identity: dict[str, str], seed: int) -> None:
        self.path = path
        record = {"format": FORMAT, "identity": identity, "seed": seed}
        self.storage: optuna.storages.BaseStorage
        if path is None:
            self.storage = optuna.storages.InMemoryStorage()
            self.study = _create(self.storage, record)
        else:
            self._lock_folder.mkdir(parents=True, exist_ok=True)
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
    def claim(
        self,
        n_trials: int,
        propose: Callable[[list[FrozenTrial]], Setting],
        distributions: Mapping[str, Any],
    ) -> Iterator[FrozenTrial | None]:
        """Lock and yield an abandoned trial or a new one, or None if `n_trials` have finished."""
        while True:
            with ExitStack() as held:
                with self._lock(STUDY_LOCK):
                    trials = self.trials()
                    running = [t for t in trials[:n_trials] if not t.state.is_finished()]
                    trial = next((t for t in running if self._try_lock(t.number, held)), None)
                    if trial is None and len(trials) < n_trials:
                        trial = self._add_trial(propose(trials), distributions)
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

    def _add_trial(self, setting: Setting, distributions: Mapping[str, Any]) -> FrozenTrial:
        # This is one transaction. `study.ask` would write one parameter at a time.
        self.study.add_trial(
            optuna.create_trial(
                state=TrialState.RUNNING, params=setting, distributions=dict(distributions)
            )
        )
        return self.trials()[-1]

    def _try_lock(self, number: int, held: ExitStack) -> bool:
        try:
            held.enter_context(self._lock(number, timeout=0))
        except Timeout:
            return False
        return True

    @property
    def _lock_folder(self) -> Path:
        return Path(f"{self.path}.locks")

    def _lock(self, name: str | int, timeout: float = -1) -> AbstractContextManager[Any]:
        return FileLock(self._lock_folder / str(name), timeout) if self.path else nullcontext()


def _database(path: Path) -> optuna.storages.RDBStorage:
    # SQLAlchemy 2.1 quotes the path: "?" would start a query, and Optuna would expand braces.
    url = URL.create("sqlite", database=str(path)).render_as_string()
    # Without a pool, no connection keeps the file open after the search.
    return optuna.storages.RDBStorage(url, engine_kwargs={"poolclass": NullPool})


def _create(storage: optuna.storages.BaseStorage, record: dict[str, Any]) -> optuna.Study:
    study = optuna.create_study(storage=storage, study_name=STUDY, direction="maximize")
    study.set_user_attr("search", record)
    return study
