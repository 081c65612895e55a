"""Real SuperLinks and SuperNodes, on free loopback ports. Tests wait for output, not for time."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest

from ids_core import read_flows
from ids_core.detector.model_file import load_model
from ids_core.federated.deploy.processes import free_port

GIVE_UP_SECONDS = 600


class Command:
    def __init__(self, module, *arguments, **environment):
        # A shell starts background jobs with Ctrl-C ignored, and children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.process = psutil.Popen(
            [sys.executable, "-m", module, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
        )
        self.output = ""
        self.watchdog = threading.Timer(GIVE_UP_SECONDS, self.process.kill)
        self.watchdog.start()

    def until(self, text):
        while text not in self.output:
            line = self.process.stdout.readline()
            assert line, f"It ended without {text!r}:\n{self.output}"
            self.output += line
        return self.process.children(recursive=True)

    def finish(self):
        self.output += self.process.communicate()[0]
        return self.process.returncode


@pytest.fixture
def start():
    commands = []

    def launch(*arguments, module="ids_core.federated", **environment):
        commands.append(Command(module, *arguments, **environment))
        return commands[-1]

    yield launch
    for command in commands:
        command.watchdog.cancel()
        if command.process.poll() is None:
            command.process.kill()


@pytest.fixture
def demo(start, tmp_path):
    for name in ("no data", "temporary", "home"):
        (tmp_path / name).mkdir()
    return lambda *options: start(
        *options,
        "--output",
        tmp_path / "models",
        module="ids_core.federated.demo",
        IDS_DATA_DIR=str(tmp_path / "no data"),
        TMPDIR=str(tmp_path / "temporary"),
        HOME=str(tmp_path / "home"),
    )


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_the_demo_equals_a_run_in_one_process_and_leaves_only_models(demo, tmp_path):
    run = demo("--rounds", 2)
    family = run.until("round 1: summed party-a, party-b, party-c")
    assert (
        len(family) == 8
    )  # four programs, each with one Flower service and nothing that runs apps
    sockets = [s for process in family for s in process.net_connections("inet")]
    assert {s.laddr.ip for s in sockets} | {s.raddr.ip for s in sockets if s.raddr} == {"127.0.0.1"}
    assert run.finish() == 0, run.output
    assert "SIMULATED" in run.output
    assert "equal those of a run in one process" in run.output
    assert not alive(family)
    saved = sorted(path.name for path in (tmp_path / "models").iterdir())
    assert saved == [f"party-{name}-simulated.ids" for name in "abc"]
    assert not [*(tmp_path / "temporary").iterdir(), *(tmp_path / "home").glob(".flwr")]


def test_ctrl_c_leaves_no_process_and_no_key(demo, tmp_path):
    run = demo()
    family = run.until("aggregator: waiting")
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 130
    assert "Traceback" not in run.output
    assert len(family) >= 5
    assert not alive(family)
    assert not list((tmp_path / "temporary").rglob("*.key"))


def test_a_stranger_is_refused_and_the_run_outlives_a_killed_party(start, root):
    from ids_core.federated import fit_fltrelm
    from ids_core.federated.deploy.credentials import make_identity

    stranger = shutil.copytree(root / "a", root / "d", ignore=shutil.ignore_patterns("identity*"))
    make_identity(stranger)
    port = free_port()
    hub = start("aggregate", root / "aggregator", "--port", port, "--quorum", 2, "--rounds", 1)

    def join(name):
        folder = root / name
        return start("join", folder, folder / "flows.csv", "--aggregator", f"127.0.0.1:{port}")

    # The run cannot begin without b, so c dies at a known point: connected, but before any update.
    a, c, d = map(join, "acd")
    assert d.finish() == 1
    assert "refused this party" in d.output
    assert not (stranger / "personal.ids").exists()
    hub.until("c has connected")
    node = c.process.children()
    c.process.kill()
    assert not alive(psutil.wait_procs(node, timeout=60)[1])
    b = join("b")

    assert [command.finish() for command in (hub, a, b)] == [0, 0, 0], hub.output
    assert "Lost c." in hub.output
    assert "Going on with 2; the quorum is 2." in hub.output
    report = json.loads((root / "aggregator" / "report.json").read_text())
    assert (report["finished"], list(report["lost"])) == (["a", "b"], ["c"])
    parties = [(f.X, f.y) for f in (read_flows(root / name / "flows.csv") for name in "ab")]
    expected = fit_fltrelm(load_model(root / "a" / "cloud.ids"), parties, rounds=1).personal[1]
    saved = load_model(root / "b" / "personal.ids")
    assert np.allclose(saved[-1].coef_, expected[-1].coef_, rtol=0, atol=1e-6)


def test_without_a_quorum_the_aggregator_fails_and_names_the_absent(start, root):
    hub = start("aggregate", root / "aggregator", "--port", free_port(), "--wait", 0)
    assert hub.finish() == 1
    assert "error: Lost a. It did not connect" in hub.output
    assert "below the quorum of 3" in hub.output
