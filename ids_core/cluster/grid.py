"""Running a grid of jobs, locally or on a cluster, with a progress bar and checkpoints."""

import io
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ids_core._utils.blocks import THREAD_COUNTS
from ids_core._utils.checks import require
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
    `scheduler` is a Dask scheduler's address, or a Client. If a worker cannot write to one of the
    `workspaces`, paths under that folder are redirected to the worker's own disk.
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
        wanted = {i: jobs[i] for i in missing}
        for i, answer in _map_remotely(partial(_run_job, function), wanted, scheduler, workspaces):
            _save_checkpoint(answer, paths[i])  # a worker may not reach this machine's files
            yield i, answer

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


@contextmanager
def connect(scheduler: Any) -> Iterator[Any]:
    """Connect to a scheduler's address. If `scheduler` is a Client, use it and leave it open."""
    require("dask")
    import dask
    from distributed import Client

    advice = "Give the address that `dask scheduler` prints, such as 'tcp://127.0.0.1:8786'."
    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler.strip():  # else Dask would start a cluster here
            try:
                scheduler = stack.enter_context(Client(scheduler.strip(), set_as_default=False))
            except (OSError, ValueError) as error:
                raise ValueError(f"No Dask scheduler answers at {scheduler!r}. {advice}") from error
        if not isinstance(scheduler, Client):
            raise ValueError(f"scheduler is {scheduler!r}. {advice}")
        if not scheduler.nthreads():
            warnings.warn("The Dask scheduler has no workers yet: waiting for one.", stacklevel=1)
        # We put data in the graph on purpose: scattered data is lost when its worker dies.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            yield scheduler


def on_one_thread(function: Callable, *arguments: Any) -> Any:
    """Run a task on a worker. Dask gives each core a task, so none may start threads of its own.

    The limit stays afterwards, because lifting it would also affect the worker's other tasks.
    """
    # numba refuses a change once it has started, and none of our loops use its threads.
    os.environ.update({name: "1" for name in THREAD_COUNTS if name != "NUMBA_NUM_THREADS"})
    threadpool_limits(1)
    return function(*arguments)


def _map_remotely(
    function: Callable, jobs: Mapping[int, dict], scheduler: Any, workspaces: Sequence[Path]
) -> Iterator[tuple[int, list]]:
    """Yield (number, `function(job)`) as each job ends. Dask repeats those of a lost worker."""
    with connect(scheduler) as client:
        from distributed import as_completed

        # The function is sent once, with the data that it refers to.
        pickled = client.submit(bytes, _pickle(function, workspaces), pure=False)
        futures = {
            client.submit(on_one_thread, _call, pickled, _pickle(job, workspaces), pure=False): i
            for i, job in jobs.items()
        }
        try:
            for future in as_completed(futures, loop=client.loop):
                yield futures[future], future.result()
        finally:
            client.cancel([pickled, *futures])


def _call(function: bytes, job: bytes) -> Any:
    """Unpickle the function for each job, so that jobs in one process share no state."""
    return pickle.loads(function)(pickle.loads(job))


def _pickle(value: object, workspaces: Sequence[Path]) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            for folder in workspaces:
                if isinstance(part, Path) and part.is_relative_to(folder):
                    return _path_on_worker, (str(folder), str(part.relative_to(folder)))
            return super().reducer_override(part)

    try:
        Pickler(stream := io.BytesIO()).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"A job uses something that cannot be sent to a worker ({error}). Make it inside the "
            "job's function, or set scheduler = None."
        ) from None
    return stream.getvalue()


def _path_on_worker(workspace: str, name: str) -> Path:
    """Return the path of `name` in the workspace, or else in this worker's own copy of it."""
    from distributed import get_worker

    folder = Path(workspace)
    if not os.access(folder, os.W_OK):
        folder = Path(get_worker().local_directory, digest(workspace))
        folder.mkdir(exist_ok=True)
    return folder / name
