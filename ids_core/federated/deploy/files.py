"""The files in each role's folder, and the commands that make them before and after a run."""

import ipaddress
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_public_key,
)
from sklearn.pipeline import Pipeline, make_pipeline

from ids_core._utils.files import atomic_path, check_replaceable, first_free
from ids_core.data.flows import Flows
from ids_core.detector.detector import Detector
from ids_core.detector.model_file import load_model, save_model
from ids_core.detector.threshold import ThresholdWarning, short_percent
from ids_core.elm.basic import ELMClassifier
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.deploy.processes import LOOPBACK
from ids_core.federated.detector import as_detector, unfitted_detector
from ids_core.federated.encryption import Key, write_private
from ids_core.federated.trees import N_LEAVES, SharedTreesELM, grow_own_trees, merge_trees
from ids_core.io.read import read_flows

SECRET_KEY, PUBLIC_KEY = "secret.key", "public.key"
IDENTITY, IDENTITY_PUBLIC, PARTIES = "identity", "identity.pub", "parties"
CERTIFICATE, CERTIFICATE_KEY = "tls.crt", "tls.key"
CLOUD_MODEL, SHARED_MODEL, PERSONAL_MODEL = "cloud.ids", "shared.ids", "personal.ids"
OWN_TREES, DETECTOR = "trees.ids", "detector.ids"
REPORT, FLOWER_LOG = "report.json", "flower.log"
CERTIFICATE_LIFE = timedelta(days=365)


def check_present(folder: Path, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise ValueError(
            f"{folder} lacks {', '.join(missing)}. docs/federation.md says who makes each file."
        )


def keep_earlier(path: Path, log: Callable[[str], None] = print) -> Path:
    """Copy the model at `path`, if any, to a free name, and return `path` for the new one.

    The user names only the folder, so no model in it may be lost.
    """
    check_replaceable(path)
    if path.exists():
        copy = first_free(path.with_stem(f"{path.stem}-earlier"))
        with atomic_path(copy, private=True) as temporary:
            shutil.copyfile(path, temporary)
        log(f"kept the earlier {path.name} as {copy.name}")
    return path


def training_flows(
    chunks: Iterable[Flows], path: Path, log: Callable[[str], None]
) -> Iterator[Flows]:
    """Yield each chunk of the file at `path`. Skip and count undetermined flows."""
    n_read = n_kept = 0
    for chunk in chunks:
        flows = chunk.determined(warn=False)
        if flows.y is None:
            raise ValueError(f"{path} has no labels. Name their column with --label.")
        n_read, n_kept = n_read + len(chunk), n_kept + len(flows)
        if len(flows):
            yield flows
    if not n_kept:
        raise ValueError(f"Every flow of {path} is undetermined: there is nothing to train on.")
    if n_kept < n_read:
        log(f"left out {n_read - n_kept:,} undetermined flows (neither normal nor attack)")


def make_key(folder: Path) -> None:
    """Make the homomorphic key: a secret file for the parties, a public one for the aggregator."""
    secret, public = _new_paths(folder, SECRET_KEY, PUBLIC_KEY)
    key = Key.generate()
    key.save(secret)
    key.public().save(public)


def make_identity(folder: Path) -> None:
    """Make the key pair with which a party authenticates itself to the aggregator."""
    private, public = _new_paths(folder, IDENTITY, IDENTITY_PUBLIC)
    key = ec.generate_private_key(ec.SECP384R1())
    write_private(private, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    write_private(public, key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))


def make_certificate(folder: Path, hosts: Iterable[str] = ()) -> None:
    """Make the aggregator's self-signed TLS certificate, valid for loopback and `hosts`."""
    public, private = _new_paths(folder, CERTIFICATE, CERTIFICATE_KEY)
    key, now = ec.generate_private_key(ec.SECP384R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=ids-core aggregator")
    names = x509.SubjectAlternativeName(map(_host_name, [LOOPBACK, "localhost", *hosts]))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # the parties' clocks may be behind
        .not_valid_after(now + CERTIFICATE_LIFE)
        .add_extension(names, critical=False)
        .sign(key, hashes.SHA384())
    )
    write_private(private, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_private(public, certificate.public_bytes(Encoding.PEM))


def read_party_keys(folder: Path) -> dict[str, bytes]:
    """Return the public key of each registered party. A party has the name of its key's file."""
    party_keys: dict[str, bytes] = {}
    for path in sorted((folder / PARTIES).glob("*.pub")):
        try:
            key = load_ssh_public_key(path.read_bytes())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise ValueError(f"{path} is not an ECDSA public key. Copy it again from the party.")
        pem = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        if pem in party_keys.values():
            raise ValueError(f"{path} repeats another party's key. Each needs its own identity.")
        party_keys[path.stem] = pem
    if len(party_keys) < 2:
        raise ValueError(
            f"A federation needs two parties or more, and {folder / PARTIES} has "
            f"{len(party_keys)}. Copy each party's {IDENTITY_PUBLIC} there as NAME.pub."
        )
    return party_keys


def _new_paths(folder: Path, *names: str) -> list[Path]:
    paths = [folder / name for name in names]
    if taken := [path for path in paths if path.exists()]:
        raise ValueError(f"{taken[0]} exists, and others may rely on it. Move it away to renew it.")
    return paths


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def make_cloud(
    folder: Path, data: Path, *, n_hidden: int, classes: Sequence[str] = (), **reading: Any
) -> None:
    """Train and save the model that fixes every party's encoder, hidden layer and classes.

    The classes are those of the file and those in `classes`. `reading` goes to `read_flows`.
    """
    [flows] = training_flows([read_flows(data, **reading)], data, print)
    X, y = flows.X, np.asarray(flows.y)
    encoder, elm = FlowEncoder(numeric="log"), ELMClassifier(n_hidden, random_state=0)
    names = sorted({*y, *map(str.lower, classes)})  # the reader gives lower case
    elm.partial_fit(encoder.fit_transform(X), y, classes=names)
    save_model(make_pipeline(encoder, elm), keep_earlier(folder / CLOUD_MODEL), keep_sums=True)


def make_trees(folder: Path, data: Path, *, n_trees: int, **reading: Any) -> None:
    """Grow and save one party's share of the hidden layer. `reading` goes to `read_flows`."""
    [flows] = training_flows([read_flows(data, **reading)], data, print)
    own = grow_own_trees(flows.X, np.asarray(flows.y), n_trees, N_LEAVES, random_state=0)
    save_model(own, keep_earlier(folder / OWN_TREES))
    if not len(own[-1].splits_):
        print("Trees need dozens of flows, both normal and attacks. This party grew none.")
    print(f"Saved {folder / OWN_TREES}. Send it to the party that merges, never to the aggregator.")


def merge_files(folder: Path, files: Sequence[Path]) -> None:
    """Save the cloud model that has the trees of all these files as its hidden layer."""
    contributions = {str(path): load_model(path) for path in files}
    for name, model in contributions.items():
        if not (isinstance(model, Pipeline) and isinstance(model[-1], SharedTreesELM)):
            raise ValueError(f"{name} holds no party's trees. Make such a file with `trees`.")
    save_model(merge_trees(contributions), keep_earlier(folder / CLOUD_MODEL), keep_sums=True)
    print(f"Saved {folder / CLOUD_MODEL}. Send it to every party, never to the aggregator.")


def make_detector(
    folder: Path,
    data: Path | None,
    *,
    model: Path | None,
    false_alarms: float,
    assume_normal: bool,
    **reading: Any,
) -> None:
    """Give a federation's model a threshold on new flows. `reading` goes to `read_flows`."""
    pipeline = load_model(model or folder / PERSONAL_MODEL)
    unfitted_detector(pipeline, false_alarms)  # it refuses a wrong model before a long read
    flows = read_flows(data, symbolic=list(pipeline[0].categories_), **reading) if data else None
    save_detector(
        lambda: as_detector(pipeline, flows, false_alarms, assume_normal=assume_normal),
        folder,
        print,
    )


def save_detector(make: Callable[[], Detector], folder: Path, log: Callable[[str], None]) -> None:
    """Make a detector, save it, and say what its threshold rests on."""
    with warnings.catch_warnings(action="ignore", category=ThresholdWarning):
        detector = make()
    detector.save(keep_earlier(folder / DETECTOR, log))
    message = f"saved {DETECTOR}"
    if n_normal := detector.held_out_["normal_rows"]:
        rate = short_percent(detector.false_alarm_rate_)
        message += f", with a threshold for {rate} false alarms on {n_normal:,} normal flows"
    log(message)
    for warning in detector.warnings_:
        log(f"warning: {warning}")
