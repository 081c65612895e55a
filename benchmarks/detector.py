"""Time the default detector beside the first release's default, and beside LightGBM's `predict`.

Run: python benchmarks/detector.py [score|fit], in a clone with its history. Each contender runs in
a process of its own, on one thread, and times are processor time. Scoring takes flows as a table
and gives verdicts; LightGBM is given rows that are already encoded. The script fails if a target is
missed.
"""

import json
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

RELEASE = "b26182d"
ROOT = Path(__file__).parents[1]
SETS = [
    ("unsw-nb15", "test"),
    ("kyoto", "2015-01"),
    ("luflow", "2020-07-08"),
    ("netflow", "ton-iot"),
]
TRAINING_ROWS, SCORED_ROWS, FITTED_ROWS = 4000, 10_000, 300_000
ROUNDS = 3  # A shared machine's speed drifts, so the contenders take turns and each keeps its best.
MANY_FLOWS, ONE_FLOW, FIT_MB = 5, 10, 2000


def least_seconds(function, number, repeat):
    function()
    return (
        min(timeit.repeat(function, timer=time.process_time, number=number, repeat=repeat)) / number
    )


def contend(job, file):
    """In a child process, which imports whichever ids_core is first on its path."""
    from ids_core import Detector, FlowEncoder, Flows

    warnings.simplefilter("ignore")
    X, y, new = pickle.loads(Path(file).read_bytes())
    if job == "lightgbm":
        from lightgbm import LGBMClassifier

        encoder = FlowEncoder("log").fit(X)
        peer = LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1)
        predict = peer.fit(encoder.transform(X), y != "normal").predict
        new = encoder.transform(new)
    else:
        start = time.process_time()
        predict = Detector().fit(Flows(X, y, y, X[[]])).predict
        if job == "fit":
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
            return time.process_time() - start, peak
    one = new[:1]
    many = len(new) / least_seconds(lambda: predict(new), 1, 5)
    return many, 1000 * least_seconds(lambda: predict(one), 5, 20)


def measure(job, home, file):
    environment = os.environ | {"PYTHONPATH": str(home), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, "--child", job, file]
    return json.loads(subprocess.check_output(command, env=environment))


def score(release, file):
    from ids_core import load_dataset

    met = True
    for source in SETS:
        flows = load_dataset(*source).determined(warn=False)
        flows = flows.take(np.random.default_rng(0).permutation(len(flows)))
        rows = flows.X[:TRAINING_ROWS], flows.y[:TRAINING_ROWS], flows.X[-SCORED_ROWS:]
        file.write_bytes(pickle.dumps(rows))
        jobs = ("score", release), ("score", ROOT), ("lightgbm", ROOT)
        rounds = np.array([[measure(*job, file) for job in jobs] for _ in range(ROUNDS)])
        old, ours, peer = zip(rounds[..., 0].max(axis=0), rounds[..., 1].min(axis=0), strict=True)
        many, one = ours[0] / old[0], old[1] / ours[1]
        print(
            f"{' '.join(source)}: {ours[0]:,.0f} flows/s ({many:.1f}× the release's {old[0]:,.0f}; "
            f"LightGBM {peer[0]:,.0f}); one flow {ours[1]:.1f} ms ({one:.1f}× quicker than "
            f"{old[1]:.0f}; LightGBM {peer[1]:.1f})",
            flush=True,
        )
        met &= many >= MANY_FLOWS and one >= ONE_FLOW
    return met


def fit(release, file):
    """KDD99's rows repeat, which would flatter us, so each row's duration is made distinct."""
    from ids_core import load_dataset

    flows = load_dataset("kdd99", "train")
    flows = flows.take(np.random.default_rng(0).permutation(len(flows))[:FITTED_ROWS])
    X = flows.X.assign(duration=flows.X["duration"] + np.arange(FITTED_ROWS) / FITTED_ROWS)
    file.write_bytes(pickle.dumps((X, flows.y, pd.DataFrame())))
    old, ours = (measure("fit", home, file) for home in (release, ROOT))
    print(
        f"fitting {FITTED_ROWS:,} rows: {ours[0]:.0f} s and {ours[1]:,.0f} MB; the release "
        f"{old[0]:.0f} s and {old[1]:,.0f} MB"
    )
    return ours[0] <= old[0] and ours[1] <= FIT_MB


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(contend(*sys.argv[2:])))
        sys.exit()
    parts = [part for part in (score, fit) if sys.argv[1:] in ([], [part.__name__])]
    if not parts:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", RELEASE, "ids_core"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
        met = [part(scratch, Path(scratch, "rows")) for part in parts]
    sys.exit(0 if all(met) else "A target was missed.")
