"""A step may take as long as `--timeout` allows, although Flower expects a task's heartbeats."""

import ctypes
import os
import time

import pytest

pytest.importorskip("tenseal")
flower = pytest.importorskip("ids_core.federated.deploy.flower")

from ids_core.federated.deploy.files import read_party_keys  # noqa: E402
from ids_core.federated.deploy.processes import LOOPBACK, POLL_SECONDS, free_port  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:GitWildMatchPattern")  # inside Flower
# Each service loads this as it starts, so that Flower gives up on a task after 1 s and not 60 s.
IMPATIENT = """
import flwr.supercore.corestate.in_memory_corestate as store

assert store.HEARTBEAT_DEFAULT_INTERVAL * store.HEARTBEAT_PATIENCE == 60
store.HEARTBEAT_DEFAULT_INTERVAL = 0.5
open(__file__ + ".loaded", "a").write("+")
"""
# With this, the party signs its requests by a clock that is nearly five minutes ahead.
AHEAD = """
import datetime
import flwr.supernode.node_auth_http_interceptor as signer

now = signer.now
signer.now = lambda: now() + datetime.timedelta(seconds=290)
"""


def wait_for(result):
    for _ in range(1200):
        if found := result():
            return found
        time.sleep(POLL_SECONDS)
    pytest.fail("Flower lost the party or its message.")


def exchange_slowly(root, seconds):
    """Send a message and return its reply. In between, no thread of either role can run."""

    def slow_answer(frames):
        ctypes.PyDLL(None).sleep(seconds)  # it holds the GIL, as a long call to a solver can
        answered.append(frames)
        return [*frames, b"answered"]

    hub, port, answered = root / "aggregator", free_port(), []
    with (
        flower.superlink(hub, LOOPBACK, port, read_party_keys(hub)) as link,
        flower.supernode(root / "a", f"{LOOPBACK}:{port}", slow_answer) as answer_if_asked,
    ):
        wait_for(lambda: "a" in link.online())
        sent = link.send("a", [b"asked"])
        wait_for(lambda: answer_if_asked() or answered)
        return wait_for(lambda: link.receive(sent))


@pytest.fixture(autouse=True)
def restore_no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "")  # starting a service extends it


def test_a_step_outlasts_flowers_shortened_patience_with_a_clock_ahead(root, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(IMPATIENT + AHEAD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    assert exchange_slowly(root, 2) == [b"asked", b"answered"]
    assert (tmp_path / "sitecustomize.py.loaded").read_text() == "++"


@pytest.mark.skipif(
    not os.environ.get("RUN_SLOW_FEDERATION"), reason="takes 200 s: set RUN_SLOW_FEDERATION=1"
)
def test_a_step_outlasts_flowers_real_patience(root):
    assert exchange_slowly(root, 200) == [b"asked", b"answered"]
