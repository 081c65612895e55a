"""A growing log, signals and closed pipes. A read that never returns fails after PATIENCE."""

import io
import json
import os
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ids_core import Detector, read_flows
from ids_core.cli.lines import Lines
from ids_core.cli.verdicts import score_file, write_verdicts

PATIENCE = 120  # seconds
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}


def next_line(pipe):
    assert select.select([pipe], [], [], PATIENCE)[0], "no line came"
    return pipe.readline()


def eve_text(table):
    events = (
        {
            "timestamp": "2024-03-01T10:00:00.000000+0000",
            "event_type": "flow",
            "src_ip": row["id.orig_h"],
            "proto": "TCP",
            "flow": {
                "pkts_toserver": row["orig_pkts"],
                "pkts_toclient": 1,
                "bytes_toserver": row["orig_bytes"],
                "bytes_toclient": row["resp_bytes"],
            },
        }
        for row in table.to_dict("records")
    )
    return "".join(f"{json.dumps(event)}\n" for event in events)


@pytest.fixture
def start(here):
    """Start the command, with a pipe on each of its three streams."""
    started = []

    def start(line):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [sys.executable, "-m", "ids_core", *line.split()],
            bufsize=0,
            env=ENVIRONMENT,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")
@pytest.mark.parametrize("kind", ["zeek", "eve", "csv"])
def test_each_alert_is_written_before_the_next_line_arrives(here, logs, kind):
    text = {"zeek": logs.text, "eve": eve_text, "csv": lambda t: t.to_csv(index=False)}[kind]
    if kind == "eve":
        table = logs.make(100, 50, 0)
        Path("eve.json").write_text(text(table))
        flows = read_flows("eve.json")
        flows = type(flows)(flows.X, table["label"], table["label"], flows.meta)
        Detector("elm", 0.05, novelty_share=0).fit(flows).save("conn.ids")
    *head, first, second, third = text(logs.make(0, 3, 1)).encode().splitlines(keepends=True)
    source, log, alerts, out = (
        os.fdopen(end, mode, 0)
        for end, mode in zip(os.pipe() + os.pipe(), ["rb", "wb"] * 2, strict=True)
    )
    lines = Lines("jsonl", alerts_only=True)
    with source, alerts, out, ThreadPoolExecutor(1) as pool, log:
        scoring = pool.submit(score_file, "conn.ids", source, out, lines, print)
        # The second write ends in the middle of a line, as a writer's buffer does.
        for row, piece in enumerate([b"".join(head) + first, second + third[:30], third[30:]], 1):
            log.write(piece)
            assert json.loads(next_line(alerts))["event"]["sequence"] == row
    assert scoring.result().predictions == {"scan": 3}


def test_a_bad_chunk_does_not_hide_the_groups_before_it(here):
    def chunks():
        yield read_flows("new.log")
        raise ValueError("line 205")

    with pytest.raises(ValueError, match="line 205"):
        write_verdicts(
            Detector.load("conn.ids"), chunks(), out := io.BytesIO(), Lines("jsonl", window=300)
        )
    assert json.loads(out.getvalue().splitlines()[-1])["ids_core"]["flows"] == 50


def test_a_live_group_is_announced_and_ctrl_c_gives_its_count_and_the_summary(start, logs):
    *lines, last = logs.text(logs.make(0, 3, 1)).encode().splitlines(keepends=True)
    other_source = last.replace(b"203.0.113.66", b"203.0.113.67")
    process = start("detect conn.ids - --group --format jsonl")
    process.stdin.write(b"".join(lines))
    assert json.loads(next_line(process.stdout))["ids_core"]["flows"] == 2
    process.stdin.write(last + other_source)
    assert json.loads(next_line(process.stdout))["source"]["ip"] == "203.0.113.67"
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 130
    closed = json.loads(process.stdout.read())
    assert (closed["event"]["sequence"], closed["ids_core"]["flows"]) == (1, 3)
    assert b"4 of 4 flows raised an alert" in (messages := process.stderr.read())
    assert b"Traceback" not in messages


def test_a_live_log_goes_on_after_a_broken_line_until_most_lines_are_broken(here, logs):
    *head, flow = logs.text(logs.make(0, 1, 1)).encode().splitlines(keepends=True)
    said, out = [], io.BytesIO()
    log = b"".join([*head, flow, b"cut\tshort\n", flow])
    result = score_file("conn.ids", io.BytesIO(log), out, say=said.append)
    assert (result.predictions, result.bad_lines.count) == ({"scan": 2}, 1)
    assert "line 6" in said[1]
    with pytest.raises(ValueError, match="most lines cannot be read: 1,000 of"):
        score_file("conn.ids", io.BytesIO(log + b"cut\tshort\n" * 5000), out, say=said.append)


def test_a_closed_pipe_ends_the_command_quietly_though_its_input_is_open(start):
    process = start("detect conn.ids -")
    process.stdout.close()
    process.stdin.write(Path("new.log").read_bytes())
    assert process.wait(PATIENCE) == 141
    assert process.stderr.read() == b"Waiting for flows.\n"


def test_help_imports_no_numerical_library():
    words = [sys.executable, "-X", "importtime", "-m", "ids_core", "--help"]
    result = subprocess.run(words, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    assert result.stdout.startswith("usage: ids-core")
    assert "ids_core.cli" in result.stderr
    assert "numpy" not in result.stderr


def test_sigterm_leaves_no_partial_file_and_no_traceback(start, here):
    before = set(here.iterdir())
    process = start("detect conn.ids - --out verdicts.csv")
    process.stdin.write(Path("new.log").read_bytes())
    while not list(here.glob(".partial-*/verdicts.csv")):
        assert process.poll() is None
        time.sleep(0.02)
    process.terminate()
    assert process.wait(PATIENCE) == 143
    assert set(here.iterdir()) == before
    assert b"Traceback" not in process.stderr.read()
