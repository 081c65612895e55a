"""Time `suggest` and `adapt` on a pool of a million distinct flows.

Run: python benchmarks/adaptation.py. It needs KDD99 (`make data`). That file's rows repeat, which
would flatter us, so each row's duration is made distinct. The pool is loaded by a fresh process,
whose peak memory is reported: it includes Python, the detector and the pool itself. Times are
wall-clock, and the first includes all that a first call loads.
"""

import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from ids_core import Detector, Flows, load_dataset

POOL_ROWS, TRAINING_ROWS = 1_000_000, 20_000


def prepare(file):
    rng, flows = np.random.default_rng(0), load_dataset("kdd99", "train")
    detector = Detector().fit(flows.take(rng.permutation(len(flows))[:TRAINING_ROWS]))
    flows = load_dataset("kdd99", "test")
    flows = flows.take(rng.integers(len(flows), size=POOL_ROWS))
    X = flows.X.assign(duration=flows.X["duration"] + np.arange(POOL_ROWS) / POOL_ROWS)
    with Path(file).open("wb") as stream:
        pickle.dump((detector, Flows(X, flows.y, None, X[[]])), stream)


def measure(file):
    with Path(file).open("rb") as stream:
        detector, pool = pickle.load(stream)

    def timed(task, function, *arguments, **options):
        start, cpu = time.perf_counter(), time.process_time()
        result = function(*arguments, **options)
        seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(f"{task}: {seconds:.1f} s ({cpu:.1f} s of processor time), peak {peak:,.0f} MB")
        return result

    first = timed("suggest 100", detector.suggest, pool, 100)
    adapted = timed("adapt, 100 labels", detector.adapt, pool.take(first), pool)
    more = timed("suggest 400 more", adapted.suggest, pool, 400, exclude=first)
    timed("adapt, 500 labels", adapted.adapt, pool.take([*first, *more]), pool)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) == 3:
        {"prepare": prepare, "measure": measure}[sys.argv[1]](sys.argv[2])
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        for step in ("prepare", "measure"):
            subprocess.run([sys.executable, __file__, step, Path(scratch, "pool")], check=True)
