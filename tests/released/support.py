"""What the tests of the release share with the script that wrote their fixtures."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
from sklearn.pipeline import Pipeline

from ids_core import ELMClassifier, FlowEncoder

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
STORED = FIXTURES / "b26182d"
SURFACE = STORED / "surface.json"
FEATURES = ["duration", "protocol", "src_bytes"]
PARTIES = ("a", "b")


def stored_rows():
    """The made-up features and labels that the stored models learned from."""
    table = pd.read_csv(STORED / "flows.csv")
    return table[FEATURES], table["label"]


def model_output(model, X):
    """A classifier's scores, or a transformer's columns."""
    for method in ("decision_function", "predict_proba", "transform"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    raise TypeError(f"{model} gives neither scores nor columns.")


def search_pipeline(storage, n_trials, **options):
    """A search whose digests cover a pipeline, a DataFrame, text labels, splits and a scorer."""
    from ids_core.dnn import bayes_search

    model = Pipeline([("encode", FlowEncoder("log")), ("elm", ELMClassifier(C=2.0))])
    space = {"elm__n_hidden": (2, 20), "elm__C": (0.1, 10.0), "elm__activation": ["tanh", "relu"]}
    options |= {"sampler": "tpe", "cv": 2, "scoring": "f1_macro", "random_state": 0}
    return bayes_search(model, space, *stored_rows(), n_trials=n_trials, storage=storage, **options)


def run_experiment():
    """Save a result from a grid. The data folder must be empty, so that traffic is simulated."""
    from ids_core.lab import Experiment

    run = Experiment("released_example", "small")
    flows = run.load("nsl-kdd", "test", small_rows=100)
    run.published("mkelm_fitness")
    table = run.map(lambda k, kind: {"share": k / len(flows)}, k=[1, 25], kind=["NA", "é, ü"])
    run.save(table, "released_example")
    return table


@contextmanager
def started(*command, **options):
    """Start a command, and stop it and its children if the block ends before it does."""
    with subprocess.Popen(
        [str(part) for part in command],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def lay_out_federation(root, command):
    """Give a hub and two parties the stored keys and cloud model, and new identities."""
    hub, stored = root / "hub", STORED / "federation"
    (hub / "parties").mkdir(parents=True)
    command("tls", hub)
    shutil.copy(stored / "public.key", hub)
    table = pd.read_csv(STORED / "flows.csv").rename(columns={"label": "kind"})
    for number, name in enumerate(PARTIES):
        site = root / name
        command("identity", site)
        shutil.copy(site / "identity.pub", hub / "parties" / f"{name}.pub")
        for file in (stored / "secret.key", stored / "cloud.ids", hub / "tls.crt"):
            shutil.copy(file, site)
        table[number::2].replace("normal", "ok").to_csv(site / "flows.csv", index=False)


def aggregate_arguments(root, port, quorum=2):
    """The `aggregate` command with every option."""
    options = (
        f"--host 127.0.0.1 --port {port} --quorum {quorum} --method fltrelm --wait 120 "
        "--timeout 60 --rounds 1 --tol 0.01 --C1 5 --C2 4 --public-share 0.25"
    )
    return ["aggregate", root / "hub", *options.split()]


def join_arguments(site, port, wait=120, method="fltrelm"):
    """The `join` command with every option."""
    options = f"--aggregator 127.0.0.1:{port} --method {method} --wait {wait} --label kind"
    return ["join", site, site / "flows.csv", *options.split(), "--normal", "ok", "fine"]


def run_federation(root):
    """Run the hub and both parties on loopback, each as a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    commands = [aggregate_arguments(root, port), *(join_arguments(root / n, port) for n in PARTIES)]
    with ExitStack() as stack:
        python = (sys.executable, "-m", "ids_core.federated")
        for process in [stack.enter_context(started(*python, *c)) for c in commands]:
            printed, _ = process.communicate(timeout=300)
            assert process.returncode == 0, printed
