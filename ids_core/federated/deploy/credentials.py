"""The `key`, `identity` and `tls` commands, and the reading of the parties' public keys."""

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

from ids_core.federated.deploy import files
from ids_core.federated.deploy.processes import LOOPBACK
from ids_core.federated.encryption import Key, write_private

CERTIFICATE_LIFE = timedelta(days=365)


def make_key(folder: Path) -> None:
    """Make the homomorphic key: a secret file for the parties, a public one for the aggregator."""
    secret, public = _new_paths(folder, files.SECRET_KEY, files.PUBLIC_KEY)
    key = Key.generate()
    key.save(secret)
    key.public().save(public)


def make_identity(folder: Path) -> None:
    """Make the key pair with which a party authenticates itself to the aggregator."""
    private, public = _new_paths(folder, files.IDENTITY, files.IDENTITY_PUBLIC)
    key = ec.generate_private_key(ec.SECP384R1())
    write_private(private, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    write_private(public, key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))


def make_certificate(folder: Path, hosts: Iterable[str] = ()) -> None:
    """Make the aggregator's self-signed TLS certificate, valid for loopback and `hosts`."""
    public, private = _new_paths(folder, files.CERTIFICATE, files.CERTIFICATE_KEY)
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
    for path in sorted((folder / files.PARTIES).glob("*.pub")):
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
            f"A federation needs two parties or more, and {folder / files.PARTIES} has "
            f"{len(party_keys)}. Copy each party's {files.IDENTITY_PUBLIC} there as NAME.pub."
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
