"""Behaviour of Flower that we rely on, and that an upgrade could change without an error."""

import os
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

pytest.importorskip("tenseal")
flower = pytest.importorskip("ids_core.federated.deploy.flower")

from flwr.proto.control_pb2 import StopRunRequest  # noqa: E402

from ids_core.federated.deploy import files  # noqa: E402
from ids_core.federated.deploy.client import join  # noqa: E402
from ids_core.federated.deploy.processes import LOOPBACK, free_port  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:GitWildMatchPattern")  # inside Flower
SWITCHES = """
import ids_core.federated.deploy.flower
from flwr.supercore import telemetry, update_check
from flwr.superlink.cli.flower_superlink import _runtime_dependency_install_default

assert telemetry.FLWR_TELEMETRY_ENABLED == "0"
assert not _runtime_dependency_install_default()
assert callable(update_check._read_flwr_update_check_cache)
update_check._read_flwr_update_check_cache = None  # the first step of a check
update_check.warn_if_flwr_update_available()
"""


@pytest.fixture(autouse=True)
def restore_no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "")  # starting a service extends it


@pytest.fixture
def superlink(tmp_path):
    files.make_certificate(tmp_path, ["::1"])
    return lambda host, port: flower.superlink(tmp_path, host, port, {})


def test_flowers_telemetry_update_check_and_installer_are_off():
    ordinary = {name: value for name, value in os.environ.items() if not name.startswith("FLWR_")}
    subprocess.run([sys.executable, "-c", SWITCHES], env=ordinary, check=True)


def test_a_refused_party_is_told_whether_its_key_or_its_clock_is_the_cause(root, monkeypatch):
    hub, party, port = root / "aggregator", root / "c", free_port()
    (hub / "parties" / "c.pub").unlink()
    with flower.superlink(hub, LOOPBACK, port, files.read_party_keys(hub)) as link:
        address = f"{LOOPBACK}:{port}"
        with pytest.raises(ValueError, match="refused this party"):
            join(party, party / "flows.csv", aggregator=address, method="fltrelm", wait=0)
        for skew, cause in {400: r"40\d s ahead of", -400: r"(39\d|400) s behind"}.items():
            monkeypatch.setattr(
                flower, "time", SimpleNamespace(time=lambda s=skew: time.time() + s)
            )
            with pytest.raises(ValueError, match=f"clock is {cause} the aggregator's"):
                join(party, party / "flows.csv", aggregator=address, method="fltrelm", wait=0)
        assert link.online() == set()
    assert not (party / "personal.ids").exists()


def test_a_stopped_run_ends_with_a_message(superlink, tmp_path):
    port, pem = free_port(), (tmp_path / files.CERTIFICATE).read_bytes()
    client = flower.ControlHttpClient.from_server_address(f"{LOOPBACK}:{port}", False, pem, [])
    with client, pytest.raises(ValueError, match="was stopped"), superlink(LOOPBACK, port) as link:
        client.StopRun(StopRunRequest(run_id=link._grid.run.run_id))
        link.online()


def test_a_superlink_on_ipv6_is_reached_and_given_up_when_it_dies(superlink):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    before, online = set(psutil.Process().children()), None
    with pytest.raises(ConnectionError, match="stopped"), superlink("::1", free_port()) as link:
        online = link.online()
        [service] = set(psutil.Process().children()) - before
        service.kill()
        link.online()
    assert online == set()
