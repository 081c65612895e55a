"""Run an aggregator and three parties as separate processes on this machine (`make federate`)."""

import argparse
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

import numpy as np

from ids_core.data.datasets import DataUnavailable, load_dataset
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import distinct_split
from ids_core.detector.detector import Detector
from ids_core.detector.model_file import load_model, save_model
from ids_core.federated.__main__ import run_command
from ids_core.federated.deploy import files
from ids_core.federated.deploy.processes import LOOPBACK, child_process, free_port
from ids_core.federated.protocol import METHODS

PARTIES = ("party-a", "party-b", "party-c")
ROWS_PER_PARTY = 500
FALSE_ALARMS = 0.02  # a party has about 200 normal flows, which are too few for 1%
FLOWS, PROGRAM = "flows.csv", "ids_core.federated.__main__:main"


def run_demo(*, method: str, rounds: int, quorum: int, output: Path) -> None:
    """Run a federation in a temporary folder, and keep the parties' models in `output`."""
    if not 2 <= quorum <= len(PARTIES):
        raise ValueError(f"--quorum must be 2 or {len(PARTIES)}, not {quorum}.")
    public, own, unseen = split_flows()
    kind, attack = "SIMULATED" if unseen.simulated else "KDDTest+", np.asarray(unseen.y != NORMAL)
    with tempfile.TemporaryDirectory(prefix="ids-core-") as folder:
        prepare(root := Path(folder), public, own)
        finished = _run_processes(root, method, rounds, quorum)
        accuracy = load_model(root / "public" / files.CLOUD_MODEL).score(unseen.X, unseen.y)
        print(f"On {len(unseen):,} {kind} flows that nobody has trained on:")
        print(f"  the public model alone: {accuracy:.1%} accuracy")
        for party in finished:
            model = load_model(root / party / files.PERSONAL_MODEL)
            detector = Detector.load(root / party / files.DETECTOR)
            detector.simulated_ = unseen.simulated  # the party's CSV file did not say
            name = output / (f"{party}-simulated" if unseen.simulated else party)
            save_model(model, files.keep_earlier(Path(f"{name}.ids")))
            detector.save(files.keep_earlier(Path(f"{name}-{files.DETECTOR}")))
            alert = detector.predict(unseen)["alert"]
            print(
                f"  {party}: {model.score(unseen.X, unseen.y):.1%} accuracy. Set for "
                f"{FALSE_ALARMS:.0%} false alarms, its detector gave {alert[~attack].mean():.1%} "
                f"and caught {alert[attack].mean():.1%} of the attacks."
            )
    print(f"To score a file: ids-core detect {name}-{files.DETECTOR} new.csv")


def split_flows() -> tuple[Flows, dict[str, Flows], Flows]:
    """Return public flows, each party's, and others to test on. No flow is in two of them."""
    try:
        public, local = load_dataset("nsl-kdd", "train-20"), load_dataset("nsl-kdd", "test")
        print("The public flows are 20% of KDDTrain+, and the parties' are from KDDTest+.")
    except DataUnavailable:
        public, local = simulate_dataset("nsl-kdd", "train"), simulate_dataset("nsl-kdd", "test")
        print("SIMULATED TRAFFIC: NSL-KDD is not available. The scores say nothing of real flows.")
    _, local = distinct_split(public, local)
    cuts = ROWS_PER_PARTY * np.arange(1, len(PARTIES) + 1)
    *own, unseen = map(local.take, np.split(np.random.default_rng(0).permutation(len(local)), cuts))
    return public, dict(zip(PARTIES, own, strict=True)), unseen


def prepare(root: Path, public: Flows, parties: dict[str, Flows], n_hidden: int = 500) -> None:
    """Make each role's folder under `root`, with only the files that the role may hold."""
    hub, keys = root / "aggregator", root / "keys"
    for name, flows in {"public": public, **parties}.items():
        (root / name).mkdir()
        flows.X.assign(label=flows.y).to_csv(root / name / FLOWS, index=False)
    files.make_cloud(root / "public", root / "public" / FLOWS, n_hidden=n_hidden)
    files.make_key(keys)
    files.make_certificate(hub)
    (hub / files.PARTIES).mkdir()
    shutil.copy(keys / files.PUBLIC_KEY, hub)
    for name in parties:
        folder = root / name
        files.make_identity(folder)
        shutil.copy(folder / files.IDENTITY_PUBLIC, hub / files.PARTIES / f"{name}.pub")
        shutil.copy(root / "public" / files.CLOUD_MODEL, folder)
        shutil.copy(keys / files.SECRET_KEY, folder)
        shutil.copy(hub / files.CERTIFICATE, folder)


def _run_processes(root: Path, method: str, rounds: int, quorum: int) -> list[str]:
    """Run every role to its end, and return the names of the parties that finished."""
    port = free_port()
    with ExitStack() as stack:

        def start(command: str, role: str, *options: object) -> Popen:
            words = (command, root / role, *options, "--method", method, "--wait", 180)
            child = stack.enter_context(child_process(PROGRAM, *words, grace=10))
            print(f"{role}: process {child.pid}", flush=True)
            return child

        settings = ["--port", port, "--rounds", rounds, "--quorum", quorum]
        hub = start("aggregate", "aggregator", *settings)
        options = ["--aggregator", f"{LOOPBACK}:{port}", "--false-alarms", FALSE_ALARMS]
        parties = {name: start("join", name, root / name / FLOWS, *options) for name in PARTIES}
        if not hub.wait():
            finished = json.loads((root / "aggregator" / files.REPORT).read_bytes())["finished"]
            if not any(parties[name].wait() for name in finished):
                return finished
    raise ValueError("The run failed, for the reason above. No model was kept.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m ids_core.federated.demo", description=__doc__)
    add = parser.add_argument
    add("--method", choices=METHODS, default=METHODS[0], help="how to train (%(default)s)")
    add("--rounds", type=int, default=5, help="the most rounds (%(default)s)")
    add("--quorum", type=int, default=3, help="the fewest parties to go on with (%(default)s)")
    add("--output", type=Path, default=Path("build/federate"), help="models' folder (%(default)s)")
    run_command("ids_core.federated.demo:run_demo", **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
