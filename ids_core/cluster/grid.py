"""Running a grid of jobs, locally or on a cluster, with a progress bar and checkpoints."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import joblib
import pandas as pd
from tqdm import tqdm

from ids_core._utils.digests import digest
from ids_core._utils.files import atomic_path

Rows: TypeAlias = Mapping[str, Any] | list[Mapping[str, Any]] | pd.DataFrame


def run_grid(
    function: Callable[..., Rows],
    axes: Mapping[str, Iterable],
    *,
    n_jobs: int = 1,
    checkpoints: Path | None = None,
    key: Callable[[dict], str | None] = digest,
    progress: bool = True,
    scheduler: Any = None,
    workspaces: Sequence[Path] = (),
) -> pd.DataFrame:
    """Call `function` on each combination of `axes`. Return its rows, with their arguments.

    Each job's rows are saved in the folder `checkpoints`, under the name that `key` gives to its
    arguments, and a job that is found there is skipped. A job whose name is None is not saved.
    `scheduler` and `workspaces` are as in `ids_core.cluster.jobs.map_jobs`.
    """
    jobs = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    if not jobs:
        raise ValueError(f"There is nothing to run: one of {', '.join(axes)} is empty.")
    paths = [checkpoints / name if checkpoints and (name := key(job)) else None for job in jobs]
    rows = {i: saved for i, path in enumerate(paths) if (saved := _load(path)) is not None}
    missing = [i for i in range(len(jobs)) if i not in rows]

    def locally() -> Iterator[tuple[int, list]]:
        # joblib replaces a worker whose memory has grown. No job is lost; a crash still raises.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        calls = (joblib.delayed(_run_job)(function, jobs[i], paths[i]) for i in missing)
        yield from zip(missing, joblib.Parallel(n_jobs, return_as="generator")(calls), strict=True)

    def on_cluster() -> Iterator[tuple[int, list]]:
        from ids_core.cluster.jobs import map_jobs  # Dask is an extra

        wanted = [jobs[i] for i in missing]
        for at, answer in map_jobs(partial(_run_job, function), wanted, scheduler, workspaces):
            # A worker may not be able to reach this machine's files.
            _save_checkpoint(answer, paths[missing[at]])
            yield missing[at], answer

    answers = locally() if scheduler is None else on_cluster()
    label = getattr(function, "__name__", "jobs").replace("_", " ")
    # The finished bar is not erased, because that leaves an empty red stripe in JupyterLab.
    rows.update(
        tqdm(answers, label, len(jobs), mininterval=1, initial=len(rows), disable=not progress)
    )
    return pd.DataFrame([job | dict(row) for i, job in enumerate(jobs) for row in rows[i]])


def _run_job(function: Callable[..., Rows], job: dict, checkpoint: Path | None = None) -> list:
    answer = function(**job)
    if isinstance(answer, pd.DataFrame):
        answer = answer.to_dict("records")
    rows = answer if isinstance(answer, list) else [answer]
    _save_checkpoint(rows, checkpoint)
    return rows


def _load(checkpoint: Path | None) -> list | None:
    """Return a job's saved rows, or None if there are none or the file is damaged."""
    try:
        return joblib.load(checkpoint) if checkpoint else None
    except Exception:  # a file that was cut short can raise almost anything
        return None


def _save_checkpoint(rows: list, checkpoint: Path | None) -> None:
    if checkpoint:
        with atomic_path(checkpoint) as temporary:
            joblib.dump(rows, temporary)
