"""Time `make train` on UNSW-NB15, and `make detect` on 500,000 and on 5 million rows.

Run: python benchmarks/own_flows.py [train|detect]. Both go through the commands that make calls,
kernel start included. Memory is the peak of all their processes together. The long files repeat
UNSW-NB15's rows; a chunk has no more repeats than the original, so scoring is no quicker for that.
The script fails if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil

from ids_core import Detector, read_flows
from ids_core.data.download import fetch
from ids_core.data.registry import DATASETS

TRAIN_SECONDS, TRAIN_MB = 180, 3000
ROWS, MEMORY_GROWTH, TIME_GROWTH = (500_000, 5_000_000), 1.3, 11


def measure(command, **variables):
    """Run the command, and return its seconds and its peak megabytes."""
    environment = os.environ | {f"IDS_ARG_{name}": str(value) for name, value in variables.items()}
    start, peak = time.perf_counter(), 0
    arguments = [sys.executable, "-m", "tools.own_flows", command]
    process = psutil.Popen(arguments, env=environment, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"make {command} failed: run it by hand to see why.")
    return time.perf_counter() - start, peak / 1e6


def train(data, folder):
    seconds, megabytes = measure("train", DATA=data, MODEL=folder, OUT=folder)
    print(f"train: {seconds:.0f} s, {megabytes:,.0f} MB (targets {TRAIN_SECONDS}, {TRAIN_MB:,})")
    return seconds <= TRAIN_SECONDS and megabytes <= TRAIN_MB


def detect(data, folder):
    Detector().fit(read_flows(data)).save(folder / "default.ids")
    header, *lines = data.read_bytes().splitlines(keepends=True)
    costs = []
    for n_rows in ROWS:
        with (folder / "long.csv").open("wb") as stream:
            stream.write(header)
            stream.writelines(islice(cycle(lines), n_rows))
        out = folder / "verdicts.csv"
        costs.append(measure("detect", MODEL=folder / "default.ids", DATA=stream.name, OUT=out))
        with out.open("rb") as verdicts:
            assert sum(1 for _ in verdicts) == n_rows + 1
        print(f"detect, {n_rows:,} rows: {costs[-1][0]:.1f} s, {costs[-1][1]:,.0f} MB", flush=True)
    slower, larger = (long / short for short, long in zip(*costs, strict=True))
    print(f"time {slower:.1f}× (target {TIME_GROWTH}), memory {larger:.2f}× ({MEMORY_GROWTH})")
    return slower <= TIME_GROWTH and larger <= MEMORY_GROWTH


if __name__ == "__main__":
    parts = [part for part in (train, detect) if sys.argv[1:] in ([], [part.__name__])]
    if not parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        met = [part(fetch(DATASETS["unsw-nb15"]["test"]), Path(scratch)) for part in parts]
    sys.exit(0 if all(met) else "A target was missed.")
