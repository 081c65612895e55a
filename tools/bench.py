"""Benchmarks for notebooks 61 and 62, each in a fresh process with a stated number of threads.

A *contender* is the function to be measured: `contender(timed, *arrays)` does its work inside
`with timed:` and returns an answer. A *peer* is another library that does the same job as ours.
Peers are installed in an environment of their own.
"""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import psutil

from ids_core._utils.blocks import THREAD_COUNTS
from ids_core._utils.checks import check_count
from ids_core.lab.folders import BUILD
from tools import stopwatch

PEERS = BUILD / "peers"
NOT_RUN = dict.fromkeys(("seconds", "best_seconds", "first_seconds", "mb"), np.nan)


class Bench:
    """Measures contenders on `threads` threads, by default one for each core.

    A `smoke_test` only shows that the code works. It runs each contender in this process, without
    repeats, and skips those that need a peer.
    """

    def __init__(self, threads: int | None = None, *, smoke_test: bool = False) -> None:
        self.threads = joblib.cpu_count() if threads is None else threads
        check_count("threads", self.threads)
        self.smoke_test = smoke_test
        self.hardware = (
            f"{_processor()}, {joblib.cpu_count()} cores, "
            f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}"
        )

    def peer_version(self, package: str) -> str | None:
        """Return the version of a package in the peers' environment, or None if it is absent."""
        folders = [str(path) for path in PEERS.glob("lib/python*/site-packages")]
        found = [] if self.smoke_test else metadata.distributions(name=package, path=folders)
        return next((distribution.version for distribution in found), None)

    def measure(
        self,
        contender: Callable,
        *arrays: np.ndarray,
        peer: str | None = None,
        threads: int | None = None,
        warm_rows: int | None = 300,
        repeats: int = 3,
        compiles: bool = False,
    ) -> dict:
        """Return the contender's `answer`, its median `seconds` and `best_seconds`, and its `mb`.

        `mb` is the peak memory above what the process held before. A warm-up call on `warm_rows`
        rows is timed separately, as `first_seconds`. With `compiles`, an earlier process makes that
        call with empty compiler caches, which fills them; its time is `cold_seconds`.
        A contender that needs the package `peer` runs in the peers' environment, if it is there.
        """
        if peer and not self.peer_version(peer):
            return NOT_RUN | {"answer": None}
        if self.smoke_test:
            return stopwatch.run(contender, arrays, warm_rows, 1)
        python = PEERS / "bin" / "python" if peer else Path(sys.executable)
        variables = dict.fromkeys(THREAD_COUNTS, str(threads or self.threads))
        with tempfile.TemporaryDirectory(prefix="ids-core-") as folder:

            def in_fresh_process(repeats: int) -> dict:
                task, reply = Path(folder, "task"), Path(folder, "reply")
                task.write_bytes(cloudpickle.dumps((contender, arrays, warm_rows, repeats)))
                command = [str(part) for part in (python, "-P", stopwatch.__file__, task, reply)]
                done = subprocess.run(command, env=os.environ | variables, capture_output=True)
                if done.returncode:
                    errors = done.stderr.decode(errors="replace")[-2000:]
                    raise RuntimeError(
                        f"A contender ended with status {done.returncode}:\n{errors}"
                    )
                return cloudpickle.loads(reply.read_bytes())

            if not compiles:
                return in_fresh_process(repeats)
            variables |= {
                "NUMBA_CACHE_DIR": str(Path(folder, "numba")),
                "JAX_COMPILATION_CACHE_DIR": str(Path(folder, "jax")),
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            cold_seconds = in_fresh_process(0)["first_seconds"]
            return {"cold_seconds": cold_seconds} | in_fresh_process(repeats)


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1].strip()
    return platform.processor() or platform.machine()
