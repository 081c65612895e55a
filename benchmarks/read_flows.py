"""The reader's time against pandas.read_csv, and the memory of reading in chunks.

Run: python benchmarks/read_flows.py. It writes simulated flows as clean CSV files, and fails unless
read_flows takes at most 1.5 times as long as pandas, and ten times the rows stream in at most 1.3
times the memory.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from ids_core import read_flows
from ids_core.data.simulate import simulate_dataset

ROWS, DISTINCT, REPEATS = 500_000, 50_000, 3
STREAM = """
import sys, psutil
from ids_core import iter_flows
print(max(psutil.Process().memory_info().rss for _ in iter_flows(sys.argv[1])))
"""


def write(path, name, split, n_rows):
    flows = simulate_dataset(name, split, DISTINCT)
    table = pd.concat([flows.meta.drop(columns="label", errors="ignore"), flows.X], axis=1)
    text = table.assign(label=flows.attack).to_csv(index=False, float_format="%.10g")
    header, body = text.split("\n", 1)
    with path.open("w") as file:
        file.writelines([header, "\n", *[body] * (n_rows // DISTINCT)])


def seconds(read, path):
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def main():
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "flows.csv"
        for name, split in (("nsl-kdd", "train"), ("cic-ids2017", "sample"), ("kyoto", "2015-01")):
            write(path, name, split, ROWS)
            runs = [(seconds(read_flows, path), seconds(pd.read_csv, path)) for _ in range(REPEATS)]
            ours, theirs = map(min, zip(*runs, strict=True))
            print(f"{name}: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f}×")
            passed &= ours <= 1.5 * theirs
        peaks = []
        for n_rows in (ROWS, 10 * ROWS):
            write(path, "nsl-kdd", "train", n_rows)
            peaks.append(int(subprocess.check_output([sys.executable, "-c", STREAM, path])))
            print(f"iter_flows, {n_rows:,} rows: {peaks[-1] / 1e6:.0f} MB")
    sys.exit(not (passed and peaks[1] <= 1.3 * peaks[0]))


if __name__ == "__main__":
    main()
