"""Working on rows one block at a time, to bound memory and to use every core.

Results come back in order, so their sum does not depend on the number of threads.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")
Result = TypeVar("Result")

# These environment variables limit threads. They must be set before the library is loaded.
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "PJRT_NPROC",  # JAX
    "LOKY_MAX_CPU_COUNT",  # joblib's n_jobs=-1
)


@cache
def blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    return min((library["num_threads"] for library in blas().info()), default=1)


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Cut `range(n_rows)` into slices of at most `size` rows."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def map_blocks(function: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    """Yield `function(block)` in order, computed on threads. It should release the GIL.

    It uses as many threads as BLAS would, and limits BLAS to one meanwhile. So `OMP_NUM_THREADS`,
    `threadpoolctl` and joblib limit these threads too.
    """
    n_threads = min(thread_count(), len(blocks)) if len(blocks) > 1 else 1
    if n_threads <= 1:
        yield from map(function, blocks)
        return
    with blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[Result]] = deque()
        for block in blocks:
            pending.append(pool.submit(function, block))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
