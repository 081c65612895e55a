"""Time the command `ids-core`: its start, a long file, a growing log, and a packet capture.

Run: python benchmarks/command.py [start] [long] [stream] [capture] [release]. With no part named,
it runs the first four, in under four minutes. It fails if a target is missed.

The long file is UNSW-NB15's testing file, repeated. Copies of a flow are
scored once within a chunk, as they were in the first release. A chunk is shorter than the original
file and nothing is kept between chunks, so repeating the file saves no work. `release` also times
`make detect` at the first release on that file, which takes five minutes more, and then the
speed-up is a ratio within this run.

The growing logs hold IoT-23's flows, as Zeek wrote them and rewritten as CSV and as Suricata's
events. The captures are simulated, and only their times are used.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from itertools import cycle, islice, pairwise
from pathlib import Path

import psutil

from ids_core.data.download import fetch
from ids_core.data.registry import DATASETS

ROOT = Path(__file__).parents[1]
HELP_SECONDS, SHORT_SECONDS = 0.3, 3
RELEASE, RELEASE_SECONDS = "b26182d", 292  # its time on two cores of a 2.6 GHz Intel Xeon
LONG_ROWS, SPEEDUP, LONG_MB = 5_000_000, 5, 600
DELAY_SECONDS, LIVE_LINES, LINES_A_SECOND = 1, 600, 200
POURED_LINES, MEMORY_GROWTH = (600_000, 1_200_000), 1.05  # the buffers are full by the first
PARTS = ("start", "long", "stream", "capture")
CAPTURE_FLOWS, CAPTURE_RATIO = (20_000, 100_000), 1.5
SHORT_CAPTURE = 2000  # NFStream ends before the command has imported its libraries
# It measures the same features as the command, and so does not guess the applications.
NFSTREAM_ALONE = """
from nfstream import NFStreamer
NFStreamer("new.pcap", statistical_analysis=True, n_dissections=0).to_csv("nfstream.csv")
"""
TRAIN_RELEASE = """
import sys
from ids_core import Detector, read_flows
Detector().fit(read_flows(sys.argv[1])).save("release.ids")
"""


def python(*arguments, checkout=ROOT, **variables):
    """Run Python, and return its seconds, the peak megabytes of its largest process, and its
    seconds of processor time.
    """
    environment = os.environ | {"PYTHONPATH": str(checkout)} | variables
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        words = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(words, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, seconds = status, time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(log.read())
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return seconds, megabytes, usage.ru_utime + usage.ru_stime


def command(*arguments):
    return python("-m", "ids_core", *arguments)


def n_flows(path):
    with Path(path).open("rb") as stream:
        return sum(1 for _ in stream) - 1


def repeat(data, n_rows, path):
    header, *lines = data.read_bytes().splitlines(keepends=True)
    with Path(path).open("wb") as stream:
        stream.write(header)
        stream.writelines(islice(cycle(lines), n_rows))


def report(what, value, target, unit):
    print(f"{what}: {value:,.{0 if value > 100 else 2}f}{unit} (at most {target:g})", flush=True)
    return value <= target


def start(data):
    repeat(data, 100, "short.csv")
    detect = ("detect", "flows.ids", "short.csv", "--out", "verdicts.csv")
    command(*detect)  # this fills the caches
    assert n_flows("verdicts.csv") == 100
    met = []
    for name, words, target in (
        ("--help", ["--help"], HELP_SECONDS),
        ("detect on 100 flows", detect, SHORT_SECONDS),
    ):
        runs = [command(*words) for _ in range(5)]
        seconds, _, busy = map(statistics.median, zip(*runs, strict=True))
        met.append(report(f"{name}, median of 5 ({busy:.2f} s of CPU)", seconds, target, " s"))
    return met


def long(data, with_release):
    repeat(data, LONG_ROWS, "long.csv")
    seconds, megabytes, busy = command("detect", "flows.ids", "long.csv", "--out", "verdicts.csv")
    assert n_flows("verdicts.csv") == LONG_ROWS
    before = release(data) if with_release else RELEASE_SECONDS
    origin = "in this run" if with_release else "as recorded on another processor"
    print(f"make detect at {RELEASE}: {before:.0f} s {origin}, or {before / seconds:.1f}× as long")
    return [
        report(
            f"detect on {LONG_ROWS:,} flows ({busy:.0f} s of CPU)", seconds, before / SPEEDUP, " s"
        ),
        report("its memory", megabytes, LONG_MB, " MB"),
    ]


def release(data):
    """The seconds that the first release takes on the long file, with its own default detector."""
    checkout = Path("release").absolute()
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, checkout], check=True)
    subprocess.run(["git", "-C", checkout, "checkout", "--quiet", RELEASE], check=True)
    python("-c", TRAIN_RELEASE, data, checkout=checkout)
    files = {"MODEL": "release.ids", "DATA": "long.csv", "OUT": "release.csv"}
    variables = {f"IDS_ARG_{name}": str(Path(file).absolute()) for name, file in files.items()}
    make_detect = ("-m", "ids_core.own_flows", "detect")  # the recipe in its Makefile
    seconds, megabytes, busy = python(*make_detect, checkout=checkout, **variables)
    assert n_flows("release.csv") == LONG_ROWS
    print(f"{RELEASE} took {busy:.0f} s of CPU, and {megabytes:,.0f} MB in its largest process")
    return seconds


def stream(log):
    """Train on each form of the log, and pipe it in: at a sensor's pace, then at full speed."""
    head, lines = [], []
    for line in log.read_text().splitlines(keepends=True):
        (head if line.startswith("#") else lines).append(line)
    head = "".join(line for line in head if not line.startswith("#close"))
    names = re.search("#fields\t(.*)", head)[1].split()
    forms = {
        "Zeek": (head, str),
        "CSV": (",".join(names) + "\n", lambda line: ",".join(line.split()) + "\n"),
        "eve.json": ("", lambda line: eve_event(dict(zip(names, line.split(), strict=True)))),
    }
    normal = [line for line in lines if "Benign" in line]
    attacks = [line for line in lines if "Benign" not in line][:LIVE_LINES]
    command("train", log, "--model", "Zeek.ids", "--no-report")
    Path("eve.json").write_text("".join(map(forms["eve.json"][1], normal)))
    command("train", "eve.json", "--assume-normal", "--model", "eve.ids", "--no-report")
    met = []
    for name, (head, rewrite) in forms.items():
        live, poured = ([rewrite(line) for line in part] for part in (attacks, normal))
        delays, (early, late) = follow("Zeek.ids" if head else "eve.ids", head, live, poured)
        print(f"{name}: {len(delays)} alerts, median delay {statistics.median(delays):.2f} s")
        met.append(report("  the longest delay", max(delays), DELAY_SECONDS, " s"))
        sizes = (
            f"{early:.0f} MB after {POURED_LINES[0]:,} flows, {late:.0f} after {POURED_LINES[1]:,}"
        )
        met.append(report(f"  memory, {sizes}", late / early, MEMORY_GROWTH, "×"))
    return met


def eve_event(flow):
    counts = {"pkts_toserver": "orig_pkts", "pkts_toclient": "resp_pkts"}
    counts |= {"bytes_toserver": "orig_ip_bytes", "bytes_toclient": "resp_ip_bytes"}
    start = time.strftime("%Y-%m-%dT%H:%M:%S.000000+0000", time.gmtime(float(flow["ts"])))
    event = {"timestamp": start, "event_type": "flow", "proto": flow["proto"].upper()}
    event |= {"src_ip": flow["id.orig_h"], "dest_ip": flow["id.resp_h"]}
    return json.dumps(event | {"flow": {k: int(flow[v]) for k, v in counts.items()}}) + "\n"


def follow(model, head, live, poured):
    """The delay of each alert on the `live` lines, and the megabytes at each of POURED_LINES."""
    words = [sys.executable, "-m", "ids_core", "detect", model, "-", "--alerts-only"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    process = psutil.Popen([*words, "--format", "jsonl"], env=environment, text=True, **pipes)
    process.stderr.readline()  # it says that it is waiting for flows
    sent, megabytes, more = [], [], cycle(poured)
    with ThreadPoolExecutor(1) as pool:
        alerts = pool.submit(lambda: [(line, time.perf_counter()) for line in process.stdout])
        with process.stdin as log:
            log.write(head)
            # A log that never pauses is the worst case, since a pause passes the lines on at once.
            for line in live:
                print(line, end="", file=log, flush=True)
                sent.append(time.perf_counter())
                time.sleep(1 / LINES_A_SECOND)
            time.sleep(DELAY_SECONDS)
            for before, after in pairwise((0, *POURED_LINES)):
                peak = 0
                for _ in range(before, after, 10_000):
                    log.writelines(islice(more, 10_000))
                    peak = max(peak, process.memory_info().rss / 1e6)
                megabytes.append(peak)
    assert process.wait() == 0, process.stderr.read()
    rows = ((json.loads(line)["event"]["sequence"], at) for line, at in alerts.result())
    return [at - sent[row - 1] for row, at in rows if row <= len(sent)], megabytes


def capture():
    python("-m", "tools.captures", "quiet.pcap", "--flows", 3000)
    command("train", "quiet.pcap", "--assume-normal", "--no-report")
    command("detect", "quiet.ids", "quiet.pcap", "--out", "verdicts.csv")  # this fills the caches
    met = []
    for size in (SHORT_CAPTURE, *CAPTURE_FLOWS):
        python("-m", "tools.captures", "new.pcap", "--flows", size, "--seed", 1)
        alone = python("-c", NFSTREAM_ALONE)
        ours = command("detect", "quiet.ids", "new.pcap", "--out", "verdicts.csv")
        assert n_flows("verdicts.csv") == n_flows("nfstream.csv") == size
        print(f"a capture of {size:,} flows, {Path('new.pcap').stat().st_size / 1e6:.0f} MB:")
        for name, (seconds, _, busy) in {"NFStream": alone, "detect": ours}.items():
            print(f"  {name}: {seconds:.1f} s ({busy:.1f} s of CPU)")
        if size == SHORT_CAPTURE:
            print(f"  their ratio: {ours[0] / alone[0]:.2f}×, which the command's start sets")
        else:
            met.append(report("  their ratio", ours[0] / alone[0], CAPTURE_RATIO, "×"))
    return met


if __name__ == "__main__":
    parts = set(sys.argv[1:] or PARTS)
    if not parts <= {*PARTS, "release"}:
        sys.exit(__doc__)
    unsw = parts - {"stream", "capture"} and fetch(DATASETS["unsw-nb15"]["test"]).absolute()
    log = "stream" in parts and fetch(DATASETS["iot23"]["34-1"]).absolute()
    met = []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # Without cached bytecode each start takes seconds more, and unbuffered output would hide a
        # missing flush. A user has neither setting, but many containers have both.
        for setting in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
            os.environ.pop(setting, None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path("bytecode").absolute()))
        if unsw:
            command("train", unsw, "--model", "flows.ids", "--no-report")
        met += start(unsw) if "start" in parts else []
        met += long(unsw, "release" in parts) if parts & {"long", "release"} else []
        met += stream(log) if log else []
        met += capture() if "capture" in parts else []
    sys.exit(0 if all(met) else "A target was missed.")
