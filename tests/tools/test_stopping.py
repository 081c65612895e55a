"""Stopping the make commands with signals. Their notebooks are replaced by one that never ends."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import joblib
import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_notebook

# This cell starts a worker and a temporary folder, and then blocks while holding the GIL.
BUSY = """
import ctypes, os, pathlib, subprocess, tempfile
os.chdir(os.environ["PROJECT"])
worker = subprocess.Popen(["sleep", "60"], start_new_session=True)
tempfile.mkdtemp()
os.mkdir(f"busy-{os.getpid()}")
ctypes.PyDLL(None).sleep(60)
"""


@pytest.fixture
def project(tmp_path, copy_checkout):
    copy_checkout(tmp_path)
    (tmp_path / "tmp").mkdir()
    cells = [new_code_cell('size = "full"'), new_code_cell(BUSY)]
    cells[0].metadata.tags = ["parameters"]
    for count, cell in enumerate(cells, 1):
        cell.execution_count = count
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    for name in ("10_a", "20_b"):
        nbformat.write(notebook, tmp_path / "notebooks" / f"{name}.ipynb")
    return tmp_path


@pytest.fixture
def start(project):
    """Start make, and return it and all its descendants once `count` paths match `pattern`."""
    started = []

    def start(arguments, pattern="busy-*", count=1, ignored=()):
        def set_signals():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

        environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
        search_path = os.pathsep.join([str(project), os.environ.get("PYTHONPATH", "")])
        environment |= {"PYTHONPATH": search_path, "PROJECT": str(project)}
        environment |= {"TMPDIR": str(project / "tmp")}
        environment |= {"OMP_NUM_THREADS": str(count), "IDS_DATA_DIR": str(project / "tmp")}
        make = psutil.Popen(
            ["make", f"BIN={Path(sys.executable).parent}", "READY=", *arguments.split()],
            cwd=project,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=set_signals,
        )
        started.append(make)
        deadline = time.monotonic() + 90
        while len(list(project.glob(pattern))) < count:
            assert make.poll() is None, make.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.02)
        descendants = make.children(recursive=True)
        started.extend(descendants)
        return make, descendants

    yield start
    for process in filter(is_running, started):
        with suppress(psutil.Error):
            for each in (*process.children(recursive=True), process):
                each.kill()


def is_running(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def assert_stopped_cleanly(project, make, descendants):
    lines = make.communicate(timeout=30)[1].splitlines()
    assert make.returncode != 0
    assert [line for line in lines if not line.startswith("make:")] == []
    # The command's resource tracker ends just after the command does.
    deadline = time.monotonic() + 5
    while running := list(filter(is_running, descendants)):
        assert time.monotonic() < deadline, running
        time.sleep(0.02)
    for pattern in ("tmp/*", "**/.partial-*"):
        assert not list(project.glob(pattern))


@pytest.mark.parametrize(
    ("arguments", "whom", "number"),
    [
        ("reproduce NOTEBOOKS=10", "group", signal.SIGINT),
        ("verify NOTEBOOKS=10", "group", signal.SIGTERM),
    ],
)
def test_a_signal_to_a_busy_command_leaves_nothing(project, start, arguments, whom, number):
    make, descendants = start(arguments)
    assert len(descendants) >= 3  # the command, its kernel and the kernel's worker
    os.kill({"make": make.pid, "group": -make.pid}[whom], number)
    assert_stopped_cleanly(project, make, descendants)


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")
def test_a_signal_to_parallel_notebooks_leaves_no_worker(project, start):
    make, descendants = start("small NOTEBOOKS=10,20", count=2)
    os.killpg(make.pid, signal.SIGTERM)
    assert_stopped_cleanly(project, make, descendants)


def test_a_hangup_stays_ignored_under_nohup(project, start):
    make, descendants = start("small NOTEBOOKS=10", ignored=[signal.SIGHUP])
    os.killpg(make.pid, signal.SIGHUP)
    assert not psutil.wait_procs(descendants, timeout=0.5)[0]
    make.terminate()
    assert_stopped_cleanly(project, make, descendants)
