"""Work on rows a block at a time: bounded memory, every core, the same sum on any number."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Block = TypeVar("Block")
Result = TypeVar("Result")

# The variables that limit the threads of a process yet to start, or a library yet to load.
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "PJRT_NPROC",  # JAX
    "LOKY_MAX_CPU_COUNT",  # joblib's n_jobs=-1
)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Cut `range(n_rows)` into slices of at most `size` rows."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def map_blocks(function: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    """Yield `function(block)` in order, computed on threads; it should release the GIL.

    Our threads take the place of BLAS's and are as many, so `OMP_NUM_THREADS`, `threadpoolctl`
    and joblib's workers limit them too.
    """
    libraries = _blas().info() if len(blocks) > 1 else []
    n_threads = min(min((library["num_threads"] for library in libraries), default=1), len(blocks))
    if n_threads <= 1:
        yield from map(function, blocks)
        return
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future[Result]] = deque()
        for block in blocks:
            pending.append(pool.submit(function, block))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
