"""Measuring the time and peak memory of a `with` block. As a script, it runs a pickled contender.

It also runs in the peer libraries' environment, so it imports only the standard library.
"""

import ctypes
import pickle
import re
import statistics
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any

ENOUGH_SECONDS = 8  # no further repeat starts after this much timed work


class Stopwatch:
    """Records, for each `with` block, its seconds and how far resident memory rose within it."""

    def __init__(self) -> None:
        self.seconds: list[float] = []
        self.megabytes: list[float] = []

    def __enter__(self) -> None:
        self._before = float("nan")
        if sys.platform == "linux":
            self._reset_peak_memory()
        self._start = perf_counter()

    def _reset_peak_memory(self) -> None:
        with suppress(AttributeError):  # freed memory that glibc still holds would hide new use
            ctypes.CDLL(None).malloc_trim(0)
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            self._before = _peak_megabytes()

    def __exit__(self, *error: object) -> None:
        self.seconds.append(perf_counter() - self._start)
        self.megabytes.append(_peak_megabytes() - self._before)


def _peak_megabytes() -> float:
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return float("nan")


def run(contender: Callable, arrays: Sequence, warm_rows: int | None, repeats: int) -> dict:
    """Call `contender(stopwatch, *arrays)` on the first rows, to warm up, and then on all."""
    first, laps = Stopwatch(), Stopwatch()
    contender(first, *(array[:warm_rows] for array in arrays))
    found: dict[str, Any] = {"first_seconds": first.seconds[0]}
    for _ in range(repeats):
        found["answer"] = contender(laps, *arrays)
        found["seconds"], found["best_seconds"] = statistics.median(laps.seconds), min(laps.seconds)
        found["mb"] = max(laps.megabytes)
        if sum(laps.seconds) > ENOUGH_SECONDS:
            break
    return found


if __name__ == "__main__":
    task, reply = map(Path, sys.argv[1:])
    reply.write_bytes(pickle.dumps(run(*pickle.loads(task.read_bytes()))))
