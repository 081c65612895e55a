"""What we rely on inside Flower, and could lose without an error."""

import os
import socket
import subprocess
import sys

import psutil
import pytest

pytest.importorskip("tenseal")
flower = pytest.importorskip("ids_core.federated.deploy.flower")

from flwr.proto.control_pb2 import StopRunRequest  # noqa: E402

from ids_core.federated.deploy.credentials import CERTIFICATE, make_certificate  # noqa: E402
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


@pytest.fixture
def superlink(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "")  # which a service extends
    make_certificate(tmp_path, ["::1"])
    return lambda host, port: flower.superlink(tmp_path, host, port, {})


def test_flower_reads_our_switches():
    ordinary = {name: value for name, value in os.environ.items() if not name.startswith("FLWR_")}
    subprocess.run([sys.executable, "-c", SWITCHES], env=ordinary, check=True)


def test_a_stopped_run_ends_with_a_message(superlink, tmp_path):
    port, pem = free_port(), (tmp_path / CERTIFICATE).read_bytes()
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
