"""The demo: it follows docs/federation.md on loopback, and checks the models that result."""

import json
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

import numpy as np

from ids_core._utils.files import atomic_path
from ids_core.data.datasets import load_dataset
from ids_core.data.download import DataUnavailable
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import distinct_split
from ids_core.detector.detector import Detector
from ids_core.detector.model_file import load_model
from ids_core.elm.transfer import TransferELMClassifier
from ids_core.federated.deploy import credentials, files
from ids_core.federated.deploy.cloud import make_cloud
from ids_core.federated.deploy.processes import LOOPBACK, POLL_SECONDS, child_process, free_port
from ids_core.federated.in_process import fit_fltrelm, fit_pooled
from ids_core.io.read import read_flows

PARTIES = ("party-a", "party-b", "party-c")
ROWS_PER_PARTY = 500
FALSE_ALARMS = 0.02  # a party has about 200 normal flows, which are too few for 1%
FLOWS = "flows.csv"
COMMAND = "ids_core.federated.__main__:main"
TOLERANCE = 1e-6  # for a weight; processes with different numbers of threads round differently


def run_demo(*, method: str, rounds: int, quorum: int, output: Path) -> None:
    """Run a federation in a temporary folder, and keep the parties' models in `output`."""
    if not 2 <= quorum <= len(PARTIES):
        raise ValueError(f"--quorum must be 2 or {len(PARTIES)}, not {quorum}.")
    public, local = _load_flows()
    shuffled = np.random.default_rng(0).permutation(len(local))
    cuts = ROWS_PER_PARTY * np.arange(1, len(PARTIES) + 1)
    *own, unseen = map(local.take, np.split(shuffled, cuts))
    with tempfile.TemporaryDirectory(prefix="ids-core-") as name:
        root = Path(name)
        prepare(root, public, dict(zip(PARTIES, own, strict=True)))
        report = _run_processes(root, method, rounds, quorum)
        cloud = load_model(root / "public" / files.CLOUD_MODEL)
        models = {n: load_model(root / n / files.PERSONAL_MODEL) for n in report["finished"]}
        if not report["lost"]:
            _check_against_one_process(root, method, rounds, list(models.values()))
        detectors = {party: Detector.load(root / party / files.DETECTOR) for party in models}
        for party, detector in detectors.items():
            name = f"{party}-simulated" if local.simulated else party
            with atomic_path(files.keep_earlier(output / f"{name}.ids")) as temporary:
                shutil.copyfile(root / party / files.PERSONAL_MODEL, temporary)
            detector.simulated_ = local.simulated  # the party's CSV file did not say
            detector.save(files.keep_earlier(output / f"{name}-{files.DETECTOR}"))
    kind = "SIMULATED" if local.simulated else "KDDTest+"
    print(f"Accuracy on {len(unseen):,} {kind} flows that nobody has trained on:")
    for party, model in {"the public model alone": cloud, **models}.items():
        print(f"  {model.score(unseen.X, unseen.y):6.1%}  {party}")
    print(f"Each party's detector on those flows, set for {FALSE_ALARMS:.0%} false alarms:")
    attack = np.asarray(unseen.y != NORMAL)
    for party, detector in detectors.items():
        alert = detector.predict(unseen)["alert"]
        caught, false_alarms = alert[attack].mean(), alert[~attack].mean()
        print(f"  {caught:6.1%} of attacks caught, {false_alarms:4.1%} false alarms  {party}")
    print(f"The personal models are in {output}.")
    print(f"To score a file: ids-core detect {output / f'{name}-{files.DETECTOR}'} new.csv")


def prepare(root: Path, public: Flows, parties: dict[str, Flows], n_hidden: int = 500) -> None:
    """Make each role's folder under `root`, with only the files that the role may hold."""
    hub, keys = root / "aggregator", root / "keys"
    for name, flows in {"public": public, **parties}.items():
        (root / name).mkdir()
        flows.X.assign(label=flows.y).to_csv(root / name / FLOWS, index=False)
    make_cloud(root / "public", root / "public" / FLOWS, n_hidden=n_hidden)
    credentials.make_key(keys)
    credentials.make_certificate(hub)
    (hub / files.PARTIES).mkdir()
    shutil.copy(keys / files.PUBLIC_KEY, hub)
    for name in parties:
        folder = root / name
        credentials.make_identity(folder)
        shutil.copy(folder / files.IDENTITY_PUBLIC, hub / files.PARTIES / f"{name}.pub")
        shutil.copy(root / "public" / files.CLOUD_MODEL, folder)
        shutil.copy(keys / files.SECRET_KEY, folder)
        shutil.copy(hub / files.CERTIFICATE, folder)


def _load_flows() -> tuple[Flows, Flows]:
    """Return public flows, and flows for the parties that repeat neither those nor each other."""
    try:
        public, local = load_dataset("nsl-kdd", "train-20"), load_dataset("nsl-kdd", "test")
        print("The public flows are 20% of KDDTrain+, and the parties' are from KDDTest+.")
    except DataUnavailable:
        public, local = simulate_dataset("nsl-kdd", "train"), simulate_dataset("nsl-kdd", "test")
        print("SIMULATED TRAFFIC: NSL-KDD is not available. The scores say nothing of real flows.")
    return public, distinct_split(public, local)[1]


def _run_processes(root: Path, method: str, rounds: int, quorum: int) -> dict:
    """Run every role to its end, and return the aggregator's report."""
    port = free_port()
    options = ["--port", port, "--rounds", rounds, "--quorum", quorum]
    with ExitStack() as stack:

        def start(role: str, *arguments: object) -> Popen:
            command = child_process(
                COMMAND, *arguments, "--method", method, "--wait", 180, grace=10
            )
            child = stack.enter_context(command)
            print(f"{role}: process {child.pid}", flush=True)
            return child

        aggregator = start("aggregator", "aggregate", root / "aggregator", *options)
        options = ["--aggregator", f"{LOOPBACK}:{port}", "--false-alarms", FALSE_ALARMS]
        parties = {
            name: start(name, "join", root / name, root / name / FLOWS, *options)
            for name in PARTIES
        }
        while aggregator.poll() is None:
            # The aggregator cannot tell that a party died before connecting, and would wait for it.
            dead = [name for name, party in parties.items() if party.poll()]
            if len(PARTIES) - len(dead) < quorum:
                raise ValueError(f"Lost {', '.join(dead)}, which breaks the quorum of {quorum}.")
            time.sleep(POLL_SECONDS)
        if aggregator.returncode:
            raise ValueError("The run failed, for the reason above. No model was kept.")
        report = json.loads((root / "aggregator" / files.REPORT).read_text("utf-8"))
        if failed := [name for name in report["finished"] if parties[name].wait()]:
            raise ValueError(f"{', '.join(failed)} could not set a threshold. No model was kept.")
        return report


def _check_against_one_process(root: Path, method: str, rounds: int, models: list) -> None:
    cloud = load_model(root / "public" / files.CLOUD_MODEL)
    tables = [read_flows(root / name / FLOWS) for name in PARTIES]
    parties = [(flows.X, np.asarray(flows.y)) for flows in tables]
    if method == "pooled":
        encoder, pooled = fit_pooled(cloud, parties, warm_start=True)
        expected = [TransferELMClassifier(pooled).fit(encoder.transform(X), y) for X, y in parties]
    else:
        expected = [model[-1] for model in fit_fltrelm(cloud, parties, rounds=rounds).personal]
    gap = max(np.abs(a[-1].coef_ - b.coef_).max() for a, b in zip(models, expected, strict=True))
    if not gap <= TOLERANCE:
        raise ValueError(f"The weights differ from those of a run in one process by {gap:.1e}.")
    print(f"The models equal those of a run in one process (largest difference {gap:.1g}).")
