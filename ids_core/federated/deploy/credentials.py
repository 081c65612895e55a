"""The files that each role keeps in its folder, and how the keys among them are made."""

import ipaddress
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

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

from ids_core._utils.files import atomic_path
from ids_core.federated.deploy.processes import LOOPBACK
from ids_core.federated.encryption import Key

SECRET_KEY, PUBLIC_KEY = "secret.key", "public.key"
IDENTITY, IDENTITY_PUBLIC, PARTIES = "identity", "identity.pub", "parties"
CERTIFICATE, CERTIFICATE_KEY = "tls.crt", "tls.key"
CLOUD_MODEL, SHARED_MODEL, PERSONAL_MODEL = "cloud.ids", "shared.ids", "personal.ids"
REPORT = "report.json"

CERTIFICATE_LIFE = timedelta(days=365)


def make_key(folder: Path) -> None:
    """The homomorphic key: the secret half for every party, the public half for the aggregator."""
    secret, public = _unused(folder, SECRET_KEY, PUBLIC_KEY)
    key = Key.generate()
    key.save(secret)
    key.public().save(public)


def make_identity(folder: Path) -> None:
    """The key pair by which the aggregator knows one party."""
    private, public = _unused(folder, IDENTITY, IDENTITY_PUBLIC)
    key = ec.generate_private_key(ec.SECP384R1())
    _write(private, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    _write(public, key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))


def make_certificate(folder: Path, hosts: Iterable[str] = ()) -> None:
    """The aggregator's self-signed TLS certificate, for loopback and `hosts`. Parties pin it."""
    public, private = _unused(folder, CERTIFICATE, CERTIFICATE_KEY)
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
    _write(private, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    _write(public, certificate.public_bytes(Encoding.PEM))


def read_party_keys(folder: Path) -> dict[str, bytes]:
    """Each registered party's public key, by the name of its file."""
    party_keys: dict[str, bytes] = {}
    for path in sorted((folder / PARTIES).glob("*.pub")):
        try:
            key = load_ssh_public_key(path.read_bytes())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise ValueError(f"{path} is not an ECDSA public key. Copy {IDENTITY_PUBLIC} again.")
        pem = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        if pem in party_keys.values():
            raise ValueError(f"{path} repeats another party's key. Each needs its own identity.")
        party_keys[path.stem] = pem
    if len(party_keys) < 2:
        raise ValueError(
            f"A federation needs two or more parties: {folder / PARTIES} has {len(party_keys)}. "
            f"Copy each party's {IDENTITY_PUBLIC} there as NAME.pub."
        )
    return party_keys


def check_present(folder: Path, *names: str) -> None:
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise ValueError(
            f"{folder} lacks {', '.join(missing)}. docs/federation.md says who makes each file."
        )


def _unused(folder: Path, *names: str) -> list[Path]:
    paths = [folder / name for name in names]
    if taken := [path for path in paths if path.exists()]:
        raise ValueError(f"{taken[0]} exists, and others may rely on it. Move it away to renew it.")
    return paths


def _write(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.touch(mode=0o600)
        temporary.write_bytes(content)


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
