"""Made-up Zeek logs, a model trained on one, and the command run within this process."""

import shlex
import shutil
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from ids_core import Flows
from ids_core.cli import main

START = 1_709_287_200  # 1 March 2024, 10:00 UTC


def connections(n_normal, n_scan, seed):
    """Web traffic from 20 clients, and then one host's scan of as many ports in 100 seconds."""
    rng = np.random.default_rng(seed)
    scan = np.arange(n_normal + n_scan) >= n_normal
    n = len(scan)
    seconds = np.r_[np.linspace(0, 600, n_normal), np.linspace(600, 700, n_scan)]
    return pd.DataFrame(
        {
            "ts": [f"{START + second:.6f}" for second in seconds],
            "uid": [f"C{row}" for row in range(n)],
            "id.orig_h": np.where(scan, "203.0.113.66", [f"192.0.2.{i % 20}" for i in range(n)]),
            "id.orig_p": 40_000 + np.arange(n),
            "id.resp_h": "198.51.100.1",
            "id.resp_p": np.where(scan, np.arange(n) - n_normal + 1, 443),
            "proto": "tcp",
            "service": "-",
            "duration": rng.lognormal(0, 1, n).round(3),
            "orig_bytes": np.where(scan, 0, rng.integers(200, 900, n)),
            "resp_bytes": rng.integers(500, 9000, n),
            "conn_state": np.where(scan, "REJ", "SF"),
            "orig_pkts": rng.integers(3, 20, n),
            "label": np.where(scan, "scan", "normal"),
        }
    )


def zeek_text(table):
    head = "#separator \\x09\n#unset_field\t-\n#path\tconn\n#fields\t"
    return head + table.to_csv(sep="\t", index=False)


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def logs():
    return SimpleNamespace(make=connections, text=zeek_text)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "conn.log").write_text(zeek_text(connections(600, 200, 0)))
    (folder / "new.log").write_text(zeek_text(connections(150, 50, 1).drop(columns="label")))
    options = ["--model", str(folder), "--no-report", "--false-alarms", "2%"]
    assert main(["train", str(folder / "conn.log"), *options]) == 0
    return folder


@pytest.fixture
def here(trained, tmp_path, monkeypatch):
    """The current folder, with conn.log, its model conn.ids, and new.log, which has 50 scans."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(here, capfd):
    def run(line):
        capfd.readouterr()
        try:
            status = main(shlex.split(line))
        except SystemExit as exit:
            status = exit.code
        return Run(status, *capfd.readouterr())

    return run


@pytest.fixture
def flows():
    """Only `size` tells floods from normal flows, and not perfectly."""
    rng = np.random.default_rng(0)
    y = pd.Series(rng.choice(["normal", "flood"], 400))
    X = pd.DataFrame(
        {
            "noise": rng.random(400),
            "size": rng.normal(10 + 3 * (y == "flood")),
            "protocol": rng.choice(["tcp", "udp"], 400),
        }
    )
    meta = pd.DataFrame({"ts": (1_600_000_000 + rng.permutation(400)).astype(str)})
    return Flows(X, y, y, meta, set_aside={"ts": "time"})
