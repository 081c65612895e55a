"""Real SuperLinks and SuperNodes, on free loopback ports. Tests wait for output, not for time."""

import os
import re
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from ids_core import Detector, load_model, read_flows
from ids_core.federated import fit_fltrelm

GIVE_UP_SECONDS = 600


class Demo:
    """The demo as a child process, with simulated traffic and with its folders under `root`."""

    def __init__(self, root, *options):
        folders = {"IDS_DATA_DIR": "no data", "TMPDIR": "temporary", "HOME": "home"}
        for name in folders.values():
            (root / name).mkdir()
        environment = {variable: str(root / name) for variable, name in folders.items()}
        command = ["-m", "ids_core.federated.demo", "--output", root / "models", *options]
        # A shell starts background jobs with Ctrl-C ignored, and children would inherit that.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.process = psutil.Popen(
            [sys.executable, *map(str, command)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"} | environment,
        )
        self.output = ""
        self.watchdog = threading.Timer(GIVE_UP_SECONDS, self.process.kill)
        self.watchdog.start()

    def until(self, text):
        """Wait until the demo prints `text`, and return all the processes that it has started."""
        while text not in self.output:
            line = self.process.stdout.readline()
            assert line, f"It ended without {text!r}:\n{self.output}"
            self.output += line
        return self.process.children(recursive=True)

    def finish(self):
        self.output += self.process.communicate()[0]
        return self.process.returncode


@pytest.fixture
def demo(tmp_path):
    runs = []

    def start(*options):
        runs.append(Demo(tmp_path, *options))
        return runs[-1]

    yield start
    for run in runs:
        run.watchdog.cancel()
        if run.process.poll() is None:
            run.process.kill()


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_the_demo_equals_a_run_in_one_process_and_leaves_only_models(demo, tmp_path, monkeypatch):
    from ids_core.federated.demo import PARTIES, prepare, split_flows  # it needs the extra

    run = demo("--rounds", 2)
    processes = run.until("round 1: summed party-a, party-b, party-c")
    # There are four programs with one Flower service each, and no process that could run an app.
    assert len(processes) == 8
    sockets = [s for process in processes for s in process.net_connections("inet")]
    assert {s.laddr.ip for s in sockets} | {s.raddr.ip for s in sockets if s.raddr} == {"127.0.0.1"}
    assert run.finish() == 0, run.output
    assert "SIMULATED" in run.output
    assert not alive(processes)
    saved = sorted(path.name for path in (tmp_path / "models").iterdir())
    assert saved == [f"party-{p}-simulated{kind}.ids" for p in "abc" for kind in ("-detector", "")]
    detector = Detector.load(tmp_path / "models" / saved[0])
    assert detector.simulated_ and detector.held_out_["normal_rows"] > 100
    assert not [*(tmp_path / "temporary").iterdir(), *(tmp_path / "home").glob(".flwr")]

    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path / "no data"))
    prepare(tmp_path, *split_flows()[:2])
    flows = [read_flows(tmp_path / party / "flows.csv") for party in PARTIES]
    cloud = load_model(tmp_path / "public" / "cloud.ids")
    expected = fit_fltrelm(cloud, [(own.X, own.y) for own in flows], rounds=2).personal[0]
    found = load_model(tmp_path / "models" / saved[1])
    assert found[-1].coef_ == pytest.approx(expected[-1].coef_, abs=1e-6)


@pytest.mark.skipif(
    not os.environ.get("RUN_SLOW_FEDERATION"), reason="takes 45 s: set RUN_SLOW_FEDERATION=1"
)
def test_a_run_goes_on_without_a_killed_party_and_ctrl_c_leaves_no_process_or_key(demo, tmp_path):
    """These two checks share a run, because starting its eight processes is most of the cost."""
    run = demo("--quorum", 2, "--rounds", 30)
    run.until("party-c has connected")
    party = psutil.Process(int(re.search(r"party-c: process (\d+)", run.output)[1]))
    [supernode] = party.children()
    party.kill()
    processes = run.until("summed party-a, party-b\n")
    assert "Lost party-c." in run.output
    assert "Going on with 2; the quorum is 2." in run.output
    assert not alive(psutil.wait_procs([supernode], timeout=5)[1])

    assert len(alive(processes)) == 6
    assert list((tmp_path / "temporary").rglob("*.key"))
    run.process.send_signal(signal.SIGINT)
    assert run.finish() == 130
    assert "Traceback" not in run.output
    assert not alive(processes)
    assert not list((tmp_path / "temporary").rglob("*.key"))
