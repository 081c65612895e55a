"""Connects to a Dask cluster, and runs independent jobs on it."""

import hashlib
import io
import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from ids_core._utils.blocks import THREAD_COUNTS
from ids_core._utils.checks import require

require("dask")

import cloudpickle  # noqa: E402
import dask  # noqa: E402
from distributed import Client, as_completed, get_worker  # noqa: E402

Result = TypeVar("Result")
Scheduler = str | Client


@contextmanager
def connect(scheduler: Scheduler) -> Iterator[Client]:
    """Connect to a scheduler's address. If `scheduler` is a Client, use it and leave it open."""
    with (
        nullcontext(scheduler) if isinstance(scheduler, Client) else _client(scheduler) as client,
        # We put data in the graph on purpose: scattered data is lost when its worker dies.
        dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}),
    ):
        if not client.nthreads():
            warnings.warn("The Dask scheduler has no workers yet: waiting for one.", stacklevel=1)
        yield client


def _client(address: object) -> Client:
    advice = "Give the address that `dask scheduler` prints, such as 'tcp://127.0.0.1:8786'."
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster here
        raise ValueError(f"scheduler is {address!r}. {advice}")
    try:
        return Client(address.strip(), set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address!r}. {advice}") from error


def on_one_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run a task on a worker. Dask gives each core a task, so none may start threads of its own.

    The limit stays afterwards, because lifting it would also affect the worker's other tasks.
    """
    # numba refuses a change once it has started, and none of our loops use its threads.
    os.environ.update({name: "1" for name in THREAD_COUNTS if name != "NUMBA_NUM_THREADS"})
    threadpool_limits(1)
    return function(*arguments)


def map_jobs(
    function: Callable[[Any], Result],
    jobs: Sequence[Any],
    scheduler: Scheduler,
    workspaces: Sequence[Path] = (),
) -> Iterator[tuple[int, Result]]:
    """Yield (position, `function(job)`) as each job ends. Dask repeats those of a lost worker.

    The function is sent once, with the data that it refers to. If a worker cannot write to one of
    the `workspaces`, paths under that folder are redirected to the worker's own disk.
    """
    with connect(scheduler) as client:
        pickled = client.submit(bytes, _pickle(function, workspaces), pure=False)
        futures = {
            client.submit(
                on_one_thread, _call, pickled, _pickle(job, workspaces), pure=False
            ): position
            for position, job in enumerate(jobs)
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
    folder = Path(workspace)
    if not os.access(folder, os.W_OK):
        folder = Path(get_worker().local_directory, hashlib.sha256(workspace.encode()).hexdigest())
        folder.mkdir(exist_ok=True)
    return folder / name
