"""Race ELMRegressor against hpelm, warm, with the same hidden layer and ridge penalty.

Run: python benchmarks/elm_regressor.py. It fails if the predictions differ, or if ours is under
twice as fast on the flows. hpelm must be on PYTHONPATH: its version is in requirements.txt.
"""

import sys
import time

import numpy as np
from hpelm import ELM
from numpy.typing import NDArray

from ids_core import ELMRegressor, FlowEncoder, load_dataset

NEURONS, C, REPEATS = 1000, 8.0, 3


def race(name: str, X: NDArray, y: NDArray) -> float:
    """Print the best times of each, and return how many times as fast ours is."""
    ours = ELMRegressor(NEURONS, C, random_state=0).fit(X[:300], y[:300])
    times = np.empty((REPEATS, 2, 2))  # [repeat, ours or theirs, wall or CPU]
    for repeat in times:
        # Batches of 8,000 rows are faster than hpelm's default. Its sigmoid is mirrored.
        theirs = ELM(X.shape[1], 1, batch=8000, precision="double", norm=1 / C)
        theirs.add_neurons(NEURONS, "sigm", -ours.input_weights_, -ours.biases_)
        for seconds, fit in zip(repeat, (ours.fit, theirs.train), strict=True):
            start = np.array([time.perf_counter(), time.process_time()])
            fit(X, y)
            seconds[:] = [time.perf_counter(), time.process_time()] - start
    gap = np.abs(ours.predict(X[:5000]) - theirs.predict(X[:5000]).ravel()).max()
    best = times.min(axis=0)
    wall, cpu = best[1] / best[0]
    print(
        f"{name}, {len(X):,} × {X.shape[1]}: {best[0, 0]:.2f} s against {best[1, 0]:.2f} s, "
        f"{wall:.2f}× ({cpu:.2f}× in CPU time); predictions differ by {gap:.0e} at most"
    )
    if gap > 1e-6:
        sys.exit("The predictions differ.")
    return wall


flows = load_dataset("nsl-kdd", "train").X
sent = np.log1p(flows.pop("src_bytes").to_numpy())
speedup = race("NSL-KDD, the bytes sent", FlowEncoder("log").fit_transform(flows), sent)
dense = np.random.default_rng(0).uniform(-1, 1, (50_000, 20))
race("made-up rows without zeros", dense, np.sin(3 * dense).sum(axis=1))
sys.exit(speedup < 2)
