"""The federation commands with every option, and the keys and report that the release stored."""

import json
import os
import socket
import ssl

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ids_core import load_model
from tests.released import support
from tests.released.support import STORED

pytest.importorskip("flwr")
pytest.importorskip("tenseal")
pytestmark = pytest.mark.filterwarnings("ignore:GitWildMatchPattern")  # inside Flower
MODULE = "ids_core.federated"


@pytest.fixture
def command(python_m):
    def run(*arguments):
        status, printed = python_m(MODULE, *arguments)
        assert status == 0, printed

    return run


@pytest.fixture
def root(command, tmp_path):
    support.lay_out_federation(tmp_path, command)
    return tmp_path


@pytest.fixture
def silent_port():
    """A port on loopback that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_the_commands_that_make_files(command, tmp_path):
    data, site = tmp_path / "public.csv", tmp_path / "site"
    table = pd.read_csv(STORED / "flows.csv").rename(columns={"label": "kind"})
    table.replace("normal", "ok").to_csv(data, index=False)
    command("key", site)
    command("identity", site)
    command("tls", site, "--hosts", "hub.example.org", "::1")
    options = "--label kind --normal ok fine --n-hidden 7 --classes worm bot"
    command("cloud", site, data, *options.split())

    made = {"secret.key", "public.key", "identity", "identity.pub", "tls.crt", "tls.key"}
    assert made <= {path.name for path in site.iterdir()}
    assert b"hub.example.org" in ssl.PEM_cert_to_DER_cert((site / "tls.crt").read_text())
    elm = load_model(site / "cloud.ids")[-1]
    assert (elm.n_hidden, elm.classes_.tolist()) == (7, ["bot", "flood", "normal", "scan", "worm"])


# The next three commands stop at their last check before a run. An unknown option gives status 2.


@pytest.mark.parametrize("method", ["fltrelm", "pooled"])
def test_join_opens_the_stored_secret_key_and_cloud_model(python_m, root, silent_port, method):
    arguments = support.join_arguments(root / "a", silent_port, wait=0, method=method)
    status, printed = python_m(MODULE, *arguments)
    assert status == 1, printed
    assert "60 flows" in printed
    assert f"127.0.0.1:{silent_port}" in printed


def test_aggregate_opens_the_stored_public_key(python_m, root, silent_port):
    arguments = support.aggregate_arguments(root, silent_port, quorum=3)
    status, printed = python_m(MODULE, *arguments)
    assert (status, "--quorum" in printed) == (1, True), printed
    # The key is read before the quorum is checked, or the lines above would show nothing about it.
    (root / "hub/public.key").write_bytes(b"damaged")
    assert "public.key" in python_m(MODULE, *arguments)[1]


def test_the_demo_takes_every_option(python_m, tmp_path, no_data):
    options = ["--method", "pooled", "--rounds", 1, "--quorum", 4, "--output", tmp_path]
    status, printed = python_m("ids_core.federated.demo", *options)
    assert (status, "--quorum" in printed) == (1, True), printed


@pytest.mark.skipif(
    not os.environ.get("RUN_RELEASED_FEDERATION"),
    reason="starts six processes: set RUN_RELEASED_FEDERATION=1",
)
def test_a_run_with_the_stored_keys_gives_the_stored_report_and_models(root):
    support.run_federation(root)
    stored = json.loads((STORED / "federation/report.json").read_text("utf-8"))
    report = json.loads((root / "hub/report.json").read_text("utf-8"))
    for field in ("format", "quorum", "finished", "lost"):
        assert report[field] == stored[field]
    assert stored["plan"].items() <= report["plan"].items()
    [first], [stored_first] = report["rounds"], stored["rounds"]
    # Ciphertexts are random and compressed, so their size varies a little.
    assert first["n_bytes"] == pytest.approx(stored_first.pop("n_bytes"), rel=0.05)
    assert stored_first.items() <= (first | {"senders": sorted(first["senders"])}).items()
    for name in ("personal.ids", "shared.ids"):
        ours, theirs = load_model(root / "a" / name), load_model(STORED / "federation" / name)
        assert_allclose(ours[-1].coef_, theirs[-1].coef_, atol=1e-5)
