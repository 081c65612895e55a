"""Work on a Dask cluster: the connection, and independent jobs that outlive a lost worker."""

import hashlib
import io
import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from ids_core._utils.blocks import THREAD_COUNTS
from ids_core._utils.extras import require

require("dask")

import cloudpickle  # noqa: E402
import dask  # noqa: E402
from distributed import Client, as_completed, get_worker  # noqa: E402

Result = TypeVar("Result")
Scheduler = str | Client


@contextmanager
def connect(scheduler: Scheduler) -> Iterator[Client]:
    """A client of the scheduler at an address. One that is given is used, and left open."""
    with ExitStack() as stack:
        client = (
            scheduler if isinstance(scheduler, Client) else stack.enter_context(_dial(scheduler))
        )
        if not client.nthreads():
            warnings.warn("The Dask scheduler has no workers yet: waiting for one.", stacklevel=1)
        # Data goes in the graph on purpose: what is scattered dies with the worker that holds it.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62})
        )
        yield client


def _dial(address: object) -> Client:
    mend = "Give the address that `dask scheduler` prints, such as 'tcp://127.0.0.1:8786'."
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster here
        raise ValueError(f"scheduler is {address!r}. {mend}")
    try:
        return Client(address.strip(), set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler answers at {address!r}. {mend}") from error


def on_one_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run a task on a worker. Dask gives each core a task, so none may start threads of its own.

    The limit stays, as it does under Dask's nanny: lifting it would free the tasks beside this one.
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

    The function travels once, with the data that it names. A path under one of `workspaces`
    leads to the worker's own disk, if the worker cannot see that folder.
    """
    with connect(scheduler) as client:
        packed = client.submit(bytes, _pack(function, workspaces), pure=False)
        futures = {
            client.submit(
                on_one_thread, _call, packed, _pack(job, workspaces), pure=False
            ): position
            for position, job in enumerate(jobs)
        }
        try:
            for future in as_completed(futures, loop=client.loop):
                yield futures[future], future.result()
        finally:
            client.cancel([packed, *futures])


def _call(function: bytes, job: bytes) -> Any:
    """Each job unpacks its own copy, so that jobs which share a process share no state."""
    return pickle.loads(function)(pickle.loads(job))


def _pack(value: object, workspaces: Sequence[Path]) -> bytes:
    class Packer(cloudpickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            for folder in workspaces:
                if isinstance(part, Path) and part.is_relative_to(folder):
                    return _reach, (str(folder), str(part.relative_to(folder)))
            return super().reducer_override(part)

    try:
        Packer(stream := io.BytesIO()).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"A job uses something that cannot be sent to a worker ({error}). Make it inside the "
            "job's function, or set scheduler = None."
        ) from None
    return stream.getvalue()


def _reach(workspace: str, name: str) -> Path:
    folder = Path(workspace)
    if not os.access(folder, os.W_OK):
        folder = Path(get_worker().local_directory, hashlib.sha256(workspace.encode()).hexdigest())
        folder.mkdir(exist_ok=True)
    return folder / name
