"""The reader's time and memory on simulated traffic. Run: python benchmarks/read_flows.py

It fails unless read_flows takes at most 1.5 times as long as pandas.read_csv, ten times the rows
pass through a pipe in at most 1.3 times the memory, and a capture becomes flows in at most 1.2
times as long as with NFStream alone. Name `tables`, `pipe` or `capture` to run only those.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit

import pandas as pd

from ids_core import read_flows, simulate_dataset
from tools.captures import write_capture

ROWS, DISTINCT = 500_000, 50_000
PEAK_MEMORY = """
import sys, psutil, ids_core
chunks = ids_core.iter_flows(sys.stdin.buffer, chunk_rows=10_000)  # Larger ones vary with the load.
print(max(psutil.Process().memory_info().rss for _ in chunks))
"""
OURS = "import sys, ids_core; ids_core.read_flows(sys.argv[1])"
NFSTREAM = """
import sys, nfstream
nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0).to_pandas()
"""


def table(name, split):
    """Return the header, and `DISTINCT` rows, of a CSV file in a data set's layout."""
    flows = simulate_dataset(name, split, DISTINCT)
    frame = pd.concat([flows.meta.drop(columns="label", errors="ignore"), flows.X], axis=1)
    text = frame.assign(label=flows.attack).to_csv(index=False, float_format="%.10g")
    header, _, rows = text.encode().partition(b"\n")
    return header + b"\n", rows


def race(name, ours, theirs):
    """Print the best of three alternating runs of each, and return their ratio."""
    runs = [(timeit(ours, number=1), timeit(theirs, number=1)) for _ in range(3)]
    ours, theirs = map(min, zip(*runs, strict=True))
    print(f"{name}: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f}×")
    return ours / theirs


def tables(folder):
    path, ratios = folder / "flows.csv", []
    for name, split in (("nsl-kdd", "train"), ("cic-ids2017", "sample"), ("kyoto", "2015-01")):
        header, rows = table(name, split)
        path.write_bytes(header + rows * (ROWS // DISTINCT))
        ratios.append(race(name, partial(read_flows, path), partial(pd.read_csv, path)))
    return max(ratios) <= 1.5


def pipe(folder):
    (header, rows), peaks = table("nsl-kdd", "train"), []
    for n_rows in (ROWS, 10 * ROWS):
        command = [sys.executable, "-c", PEAK_MEMORY]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
            reader.stdin.writelines([header, *[rows] * (n_rows // DISTINCT)])
            peaks.append(int(reader.communicate()[0]))
        print(f"{n_rows:,} rows on a pipe: {peaks[-1] / 1e6:.0f} MB")
    return peaks[1] <= 1.3 * peaks[0]


def capture(folder):
    path = write_capture(folder / "flows.pcap", 30_000, n_scan=10_000)
    commands = ([sys.executable, "-c", script, path] for script in (OURS, NFSTREAM))
    return race("a capture", *(partial(subprocess.check_call, each) for each in commands)) <= 1.2


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, pipe, capture)}
    with tempfile.TemporaryDirectory() as folder:
        passed = [parts[name](Path(folder)) for name in sys.argv[1:] or parts]
    sys.exit(not all(passed))
