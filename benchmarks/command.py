"""Time `ids-core detect` on 100 flows and on 5 million, and the delay of alerts on a growing log.

Run: python benchmarks/command.py [short] [long] [stream]. All three take under two minutes.

The files are UNSW-NB15's testing file, cut or repeated. A chunk is shorter than that file and
nothing is kept between chunks, so repeating it saves no work. The log is IoT-23's, from Zeek.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path

from ids_core.data.datasets import DATASETS, fetch

IDS_CORE = [sys.executable, "-m", "ids_core"]
LIVE_LINES, LINES_A_SECOND = 600, 200


def command(*words):
    """Run the command, and return its seconds, its seconds of CPU and its peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen([*IDS_CORE, *words], stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes


def detect(data, n_rows, repeats):
    header, *lines = data.read_bytes().splitlines(keepends=True)
    with Path("new.csv").open("wb") as file:
        file.write(header)
        file.writelines(islice(cycle(lines), n_rows))
    runs = [command("detect", "flows.ids", "new.csv", "--out", "out.csv") for _ in range(repeats)]
    with Path("out.csv").open("rb") as file:
        assert sum(1 for _ in file) == n_rows + 1
    seconds, busy, megabytes = map(statistics.median, zip(*runs, strict=True))
    print(f"detect on {n_rows:,} flows: {seconds:.1f} s ({busy:.1f} s of CPU), {megabytes:.0f} MB")


def stream(log):
    """A log that never pauses is the worst case, since a pause passes the lines on at once."""
    command("train", log, "--model", "log.ids", "--no-report")
    lines = log.read_text().splitlines(keepends=True)
    attacks = [line for line in lines if "Malicious" in line][:LIVE_LINES]
    words = [*IDS_CORE, "detect", "log.ids", "-", "--alerts-only", "--format", "jsonl"]
    pipes, sent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE), []
    with subprocess.Popen(words, text=True, **pipes) as process, ThreadPoolExecutor(1) as pool:
        process.stderr.readline()  # it says that it is waiting for flows
        alerts = pool.submit(lambda: [(line, time.perf_counter()) for line in process.stdout])
        with process.stdin as pipe:
            pipe.writelines(line for line in lines[:20] if line.startswith("#"))
            for line in attacks:
                print(line, end="", file=pipe, flush=True)
                sent.append(time.perf_counter())
                time.sleep(1 / LINES_A_SECOND)
            time.sleep(1)  # the end of the input would pass the last lines on at once
    delays = [at - sent[json.loads(line)["event"]["sequence"] - 1] for line, at in alerts.result()]
    print(f"the longest delay of {len(delays)} alerts on a growing log: {max(delays):.2f} s")


if __name__ == "__main__":
    parts = set(sys.argv[1:] or ("short", "long", "stream"))
    if not parts <= {"short", "long", "stream"}:
        sys.exit(__doc__)
    unsw = fetch(DATASETS["unsw-nb15"]["test"]).absolute()
    log = fetch(DATASETS["iot23"]["34-1"]).absolute()
    # Many containers set these. One slows each start, and the other would hide a missing flush.
    for setting in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        os.environ.pop(setting, None)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        if parts & {"short", "long"}:
            command("train", unsw, "--model", "flows.ids", "--no-report")
        if "short" in parts:
            detect(unsw, 100, repeats=5)
        if "long" in parts:
            detect(unsw, 5_000_000, repeats=1)
        if "stream" in parts:
            stream(log)
