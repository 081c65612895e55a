"""Time the default detector beside LightGBM, and measure the memory of `ids-core train`.

Run: python benchmarks/detector.py [predict|train], on an idle machine. Both contenders use their
default threads. Ours takes flows as a table and gives verdicts; LightGBM, with 200 trees, is given
rows that are already encoded.
"""

import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier

from ids_core import Detector, FlowEncoder, Flows, load_dataset

SETS = [
    ("unsw-nb15", "test"),
    ("kyoto", "2015-01"),
    ("luflow", "2020-07-08"),
    ("netflow", "ton-iot"),
]
TRAINING_ROWS, SCORED_ROWS, ROUNDS = 4000, 16_000, 7
FILE_ROWS = (1_000_000, 5_000_000)


def shuffled(name: str, split: str) -> Flows:
    flows = load_dataset(name, split).determined(warn=False)
    return flows.take(np.random.default_rng(0).permutation(len(flows)))


def race(flows: Flows) -> tuple[float, float]:
    """Our flows a second, and LightGBM's. They take turns, and each keeps its best."""
    train, new = flows.take(range(TRAINING_ROWS)), flows.X[-SCORED_ROWS:]
    detector, encoder = Detector().fit(train), FlowEncoder("log").fit(train.X)
    peer = LGBMClassifier(n_estimators=200, verbose=-1)
    peer.fit(encoder.transform(train.X), train.y != "normal")
    encoded = encoder.transform(new)
    calls = lambda: detector.predict(new), lambda: peer.predict(encoded)
    rounds = [
        [min(timeit.repeat(call, number=1, repeat=3)) for call in calls] for _ in range(ROUNDS)
    ]
    ours, theirs = len(new) / np.min(rounds, axis=0)
    return ours, theirs


def predict() -> None:
    for source in SETS:
        ours, peer = race(shuffled(*source))
        print(f"{' '.join(source)}: {ours:,.0f} flows/s, {ours / peer:.2f}× LightGBM's {peer:,.0f}")


def train() -> None:
    """UNSW-NB15's rows, again and again. Each gets its own duration, since repeats are cheaper."""
    flows, rng = shuffled("unsw-nb15", "test").take(range(50_000)), np.random.default_rng(0)
    table = flows.X.assign(label=flows.y)
    header, *lines = table.drop(columns="dur").to_csv(index=False).splitlines()
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in FILE_ROWS:
            with (path := Path(folder, f"{n_rows}.csv")).open("w") as file:
                print(f"dur,{header}", file=file)
                for _ in range(n_rows // len(lines)):
                    durations = table["dur"].to_numpy() + rng.random(len(lines)) / 1000
                    file.writelines(map("{:.9f},{}\n".format, durations, lines))
            start = time.monotonic()
            command = [sys.executable, "-m", "ids_core", "train", path.name]
            child = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("ids-core train failed.")
            seconds, peak = time.monotonic() - start, usage.ru_maxrss / 1000
            print(f"train on {n_rows:,} flows: {seconds:.0f} s, {peak:,.0f} MB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = [part for part in (predict, train) if sys.argv[1:] in ([], [part.__name__])]
    if not parts:
        sys.exit(__doc__)
    for part in parts:
        part()
