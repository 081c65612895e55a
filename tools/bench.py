"""Measuring fairly: each contender in a fresh process, with a stated number of threads.

A *contender* is a function `(timed, *arrays) -> answer`, whose work stands in `with timed:`.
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
    """Measures contenders on `threads` threads, by default one a core.

    A `rehearsal` only shows that the code works: it calls each contender once, in this process,
    and counts the peers' environment as absent.
    """

    def __init__(self, threads: int | None = None, *, rehearsal: bool = False) -> None:
        self.threads = joblib.cpu_count() if threads is None else threads
        check_count("threads", self.threads)
        self.rehearsal = rehearsal
        self.hardware = (
            f"{_processor()}, {joblib.cpu_count()} cores, "
            f"{psutil.virtual_memory().total / 1e9:.0f} GB, {platform.system()}"
        )

    def peer_version(self, package: str) -> str | None:
        """The version of a package in the peers' environment, or None if it is absent."""
        folders = [str(path) for path in PEERS.glob("lib/python*/site-packages")]
        found = [] if self.rehearsal else metadata.distributions(name=package, path=folders)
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
        """The `answer`; the median and best `seconds`; the peak `mb` above what was held before.

        A first call on `warm_rows` rows is timed apart, as `first_seconds`. With `compiles`, an
        earlier process makes that call with empty caches, in `cold_seconds`, and so fills them.
        A contender that needs the package `peer` runs in the peers' environment, if it is there.
        """
        if peer and not self.peer_version(peer):
            return NOT_RUN | {"answer": None}
        if self.rehearsal:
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
                    told = done.stderr.decode(errors="replace")[-2000:]
                    raise RuntimeError(f"A contender ended with status {done.returncode}:\n{told}")
                return cloudpickle.loads(reply.read_bytes())

            if not compiles:
                return in_fresh_process(repeats)
            variables |= {
                "NUMBA_CACHE_DIR": str(Path(folder, "numba")),
                "JAX_COMPILATION_CACHE_DIR": str(Path(folder, "jax")),
                "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            }
            return {"cold_seconds": in_fresh_process(0)["first_seconds"]} | in_fresh_process(
                repeats
            )


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1].strip()
    return platform.processor() or platform.machine()
