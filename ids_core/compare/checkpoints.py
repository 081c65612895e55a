"""Where `leaderboard` keeps its finished jobs, and the names that it gives them.

A job's name is a hash of everything that its result depends on. So a change gives a new name, and
adding an entrant, a task or a seed leaves the other names as they were. A hash cannot see an edit
to the user's own code, so an entrant that holds any gets names only on request.
"""

import io
import os
import pickle
import sys
import sysconfig
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import joblib
import pandas as pd
import pooch
from sklearn.base import clone

from ids_core._utils.digests import digest, file_digest, fingerprint, versions
from ids_core.compare.entrants import Entrant
from ids_core.compare.tasks import Task

_PACKAGE = Path(__file__).parents[1]
_STDLIB = sysconfig.get_path("stdlib")
# This is hashed on import, so that it describes the code that runs, even if a file is edited later.
_OUR_CODE = digest([file_digest(path) for path in sorted(_PACKAGE.rglob("*.py"))], versions())


class JobKeys(NamedTuple):
    """Names for the jobs of `tune_all` and `evaluate_all`. None means that a job is not saved."""

    tasks: Mapping[str, Task]
    entrant_hashes: Mapping[str, str]
    data_hashes: Mapping[str, str]

    def tuning(self, n_trials: int, raw: Collection[str], job: dict) -> str | None:
        """Name the tuning of one entrant on one task."""
        method, task = job["method"], self.tasks[job["task"]]
        rows = task.tuning, task.consecutive
        return self._key(method, job["task"], rows, n_trials, method in raw)

    def fit(self, chosen: pd.DataFrame, job: dict) -> str | None:
        """Name one run of one entrant on one task."""
        method, (name, run) = job["method"], job["task_run"]
        task, trial = self.tasks[name], list(chosen.loc[name, method])
        costs = None if task.costs is None else task.costs.to_csv()
        return self._key(method, name, task.runs[run], costs, task.seed(run), trial)

    def _key(self, method: str, task: str, *parts: object) -> str | None:
        if method not in self.entrant_hashes:
            return None
        return fingerprint((_OUR_CODE, self.entrant_hashes[method], self.data_hashes[task], parts))


def job_keys(
    entrants: Mapping[str, Entrant], tasks: Mapping[str, Task], resume: Collection[str]
) -> JobKeys:
    """Return the keys for one call. Entrants with the user's code get them only if in `resume`."""
    hashes = {}
    for name, entrant in entrants.items():
        try:
            definition = _definition(entrant)
            modules = _modules_in(definition)
            if name in resume or all(map(_is_library, modules)):
                packages = {sys.modules[module.__name__.split(".")[0]] for module in modules}
                releases = sorted(str(vars(package).get("__version__")) for package in packages)
                hashes[name] = joblib.hash((definition, releases))
        except Exception as error:  # an object's own __reduce__ may raise anything
            if name in resume:
                raise ValueError(f"To resume {name!r}, it must be picklable. {error}") from error
    data = {
        name: fingerprint((t.train.X, t.train.X.dtypes.astype(str), t.train.y, t.test.X, t.binary))
        for name, t in tasks.items()
    }
    return JobKeys(tasks, hashes, data)


def checkpoint_folder(checkpoints: object) -> Path | None:
    """Make the folder, and check that it can be written to."""
    if checkpoints is None or checkpoints is False:
        return None
    if checkpoints is True:
        checkpoints = Path(pooch.os_cache("ids-core"), "leaderboard")
    if not isinstance(checkpoints, str | os.PathLike) or checkpoints == "":
        raise ValueError(f"checkpoints must be a folder, True or False, not {checkpoints!r}.")
    folder = Path(checkpoints).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"Checkpoints cannot be written to {folder} ({error.strerror}). Give `checkpoints` "
            "another folder, or False."
        ) from None
    return folder


def _definition(entrant: Entrant) -> tuple:
    # A clone leaves out what an earlier fit had learned, as each of our fits does. Some draws stand
    # for a distribution, which holds NumPy's global random state.
    return clone(entrant.estimator, safe=False), [
        (name, [values.rvs(random_state=i) for i in range(9)] if hasattr(values, "rvs") else values)
        for name, values in entrant.space.items()
    ]


def _modules_in(value: object) -> set[ModuleType]:
    """The modules of all the classes and functions that `value` holds."""
    modules = set()

    class Finder(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            is_code = isinstance(part, type | FunctionType) or hasattr(part, "__wrapped__")
            if not is_code or part.__module__ == "builtins":
                return NotImplemented
            modules.add(sys.modules[part.__module__])
            return str, ()  # nothing is loaded again, and a local class could not be named

    Finder(io.BytesIO()).dump(value)
    return modules


def _is_library(module: ModuleType) -> bool:
    if module.__name__ == "__main__":
        return False
    if module.__name__ in sys.builtin_module_names:
        return True
    file = Path(vars(module).get("__file__") or "")
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return bool(installed) or file.is_relative_to(_PACKAGE) or file.is_relative_to(_STDLIB)
