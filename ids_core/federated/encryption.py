"""Exact sums of encrypted vectors, with TenSEAL's BFV scheme.

The parties encrypt vectors, an aggregator that holds only the public key adds them, and the parties
decrypt the sum with the secret key. BFV adds integers modulo a prime, and signals neither an
overflow nor a wrong key. So this module limits the values that it encrypts, and puts a known check
value in every block.
"""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ids_core._utils.checks import require
from ids_core._utils.files import atomic_path

FORMAT = 1
DAMAGED = "A message has a damaged header. Send it again."

Frames = list[bytes]
"""A message as it travels: a JSON header, followed by any ciphertexts."""
SLOTS = 8192  # the degree of the polynomials, and so the number of values in a ciphertext
# SEAL allows 218 bits at this degree for 128-bit security. Sums need far less, and the unused bits
# would only lengthen the messages.
MODULUS_BITS = (48, 48, 30)
PRIME = 2**60 - 2**14 + 1  # 1 modulo 2 × SLOTS, as batching requires
FRACTION_BITS = 28
LARGEST_SUM = (PRIME // 2) >> FRACTION_BITS  # 2³¹ − 1
# Noise grows by at most one bit each time the senders double, and a fresh block has 28 to spare.
MAX_SENDERS = 2**20
VALUES_PER_BLOCK = SLOTS - 1  # the first slot holds the block's check value
KEY_HEADER = b"ids-core BFV key, format 1, id "


@dataclass(frozen=True)
class EncryptedVector:
    """One sender's vector, or the sum of several. Every field but `blocks` is sent unencrypted."""

    key_id: str
    subject: str  # names the method, round and model; vectors are added only if it is equal
    size: int
    max_senders: int  # the most vectors that may be added without risk of overflow
    senders: tuple[str, ...]
    blocks: tuple[bytes, ...]

    @property
    def origin(self) -> str:
        """The senders' names, for error messages."""
        return ", ".join(self.senders)

    @property
    def n_bytes(self) -> int:
        return sum(map(len, self.to_frames()))

    def to_frames(self) -> Frames:
        header = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "blocks"}
        return [write_header(header), *self.blocks]

    @classmethod
    def from_frames(cls, frames: Frames) -> Self:
        header = read_header(frames)
        try:
            return cls(senders=tuple(header.pop("senders")), blocks=tuple(frames[1:]), **header)
        except (KeyError, TypeError) as error:
            raise ValueError(DAMAGED) from error

    def check_subject(self, subject: str, holder: str = "this party") -> None:
        """Raise ValueError unless this vector has the `subject` that `holder` expects."""
        if self.subject != subject:
            raise ValueError(
                f"The message from {self.origin} holds '{self.subject}', but {holder} has "
                f"'{subject}'. Every party must use the same hidden layer, encoder and classes: "
                "share one cloud model."
            )

    def header_of_sum(self, other: Self) -> Self:
        """Check that `other` may be added to this vector. Return their sum without its blocks."""
        other.check_subject(self.subject, self.origin)
        if (other.size, other.max_senders) != (self.size, self.max_senders):
            raise ValueError(
                f"{other.origin} sent {other.size} values for {other.max_senders} parties, but "
                f"{self.origin} sent {self.size} for {self.max_senders}. The shapes must agree."
            )
        if repeated := set(self.senders) & set(other.senders):
            raise ValueError(
                f"{min(repeated)} is in the sum already. Give each party its own name."
            )
        senders = tuple(sorted(self.senders + other.senders))
        if len(senders) > self.max_senders:
            raise ValueError(
                f"These messages were encrypted for a sum of at most {self.max_senders}, and more "
                "could overflow. Encrypt them again for the true number of parties."
            )
        return replace(self, senders=senders, blocks=())


class NoCipher:
    """Stands in for a key and encrypts nothing, to measure what encryption costs and changes."""

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector:
        vector = _checked_vector(values, sender)
        blocks = (vector.tobytes(),)
        return EncryptedVector("none", subject, len(vector), max_senders, (sender,), blocks)

    def add(self, messages: Iterable[EncryptedVector]) -> EncryptedVector:
        arriving = iter(messages)
        header = next(arriving)
        total = np.frombuffer(header.blocks[0])
        for message in arriving:
            header = header.header_of_sum(message)
            total = total + np.frombuffer(message.blocks[0])
        return replace(header, blocks=(total.tobytes(),))

    def decrypt(self, message: EncryptedVector, *, subject: str) -> NDArray[np.float64]:
        message.check_subject(subject)
        return np.frombuffer(message.blocks[0]).copy()

    def public(self) -> Self:
        return self


def write_header(header: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT} | header).encode()


def read_header(frames: Frames) -> dict[str, Any]:
    try:
        header = json.loads(frames[0])
        version = header.pop("format")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(DAMAGED) from error
    if version != FORMAT:
        raise ValueError(
            f"A message has format {version}, not {FORMAT}. Install the same version of ids-core "
            "at every party."
        )
    return header


def _checked_vector(values: ArrayLike, sender: str) -> NDArray[np.float64]:
    vector = np.asarray(values, dtype=np.float64)
    if vector.ndim != 1 or vector.size == 0:
        raise ValueError(f"{sender} must send a non-empty vector, not shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{sender} has a non-finite value to send. Check its rows for NaN or inf.")
    return vector


class Key:
    """A BFV key. The parties share the secret one, and the aggregator gets `key.public()`."""

    def __init__(self, context: Any, key_id: str) -> None:
        self._context = context
        self.id = key_id  # random, because TenSEAL may serialize the same key to different bytes

    @classmethod
    def generate(cls) -> Self:
        """Make a secret key from the operating system's randomness. It cannot be seeded."""
        tenseal = _tenseal()
        scheme = tenseal.SCHEME_TYPE.BFV
        context = tenseal.context(scheme, SLOTS, PRIME, list(MODULUS_BITS), n_threads=1)
        return cls(context, secrets.token_hex(8))

    @property
    def is_secret(self) -> bool:
        return self._context.has_secret_key()

    def public(self) -> Self:
        """Return a copy that can encrypt and add, but cannot decrypt."""
        context = _tenseal().context_from(self._serialize(secret=False), n_threads=1)
        return type(self)(context, self.id)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the key to a file that only its owner can read."""
        header = KEY_HEADER + self.id.encode() + b"\n"
        write_private(path, header + self._serialize(secret=self.is_secret))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        parts = re.fullmatch(KEY_HEADER + rb"(\w+)\n(.*)", Path(path).read_bytes(), re.DOTALL)
        if parts:
            with suppress(ValueError, RuntimeError):
                return cls(_tenseal().context_from(parts[2], n_threads=1), parts[1].decode())
        raise ValueError(f"{path} is not a whole ids-core key of format 1. Copy it again.")

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector:
        """Encrypt a vector in fixed point, such that `max_senders` of them cannot overflow."""
        tenseal, integers = _tenseal(), _to_fixed_point(values, sender, max_senders)
        blocks = tuple(
            tenseal.bfv_vector(self._context, [_check_value(subject, number), *block]).serialize()
            for number, block in enumerate(_blocks(integers))
        )
        return EncryptedVector(self.id, subject, len(integers), max_senders, (sender,), blocks)

    def add(self, messages: Iterable[EncryptedVector]) -> EncryptedVector:
        """Add the messages one at a time. The encrypted sum is exact in any order."""
        arriving = iter(messages)
        header = next(arriving)
        totals = self._ciphertexts(header)
        for message in arriving:
            header = header.header_of_sum(message)
            for total, ciphertext in zip(totals, self._ciphertexts(message), strict=True):
                total.add_(ciphertext)
        return replace(header, blocks=tuple(total.serialize() for total in totals))

    def decrypt(self, message: EncryptedVector, *, subject: str) -> NDArray[np.float64]:
        """Decrypt a sum, which must have the `subject` that the caller expects."""
        if not self.is_secret:
            raise ValueError("A public key cannot decrypt. Only the parties' secret key can.")
        message.check_subject(subject)
        blocks = [ciphertext.decrypt() for ciphertext in self._ciphertexts(message)]
        for number, block in enumerate(blocks):
            if block[0] != len(message.senders) * _check_value(subject, number):
                raise ValueError(
                    f"The message from {message.origin} decrypts to noise: it is damaged, or "
                    "part of it was encrypted with another key. Give every party the same key."
                )
        return np.concatenate([block[1:] for block in blocks]) / 2**FRACTION_BITS

    def _serialize(self, *, secret: bool) -> bytes:
        return self._context.serialize(
            save_secret_key=secret, save_galois_keys=False, save_relin_keys=False
        )

    def _ciphertexts(self, message: EncryptedVector) -> list[Any]:
        if message.key_id != self.id:
            raise ValueError(
                f"The message from {message.origin} was encrypted with key {message.key_id}, not "
                f"{self.id}. Give every party the same key."
            )
        with suppress(ValueError, RuntimeError):
            vectors = [_tenseal().bfv_vector_from(self._context, part) for part in message.blocks]
            if [v.size() - 1 for v in vectors] == [len(b) for b in _blocks(range(message.size))]:
                return vectors
        raise ValueError(f"The message from {message.origin} is damaged or cut short.")


Cipher = Key | NoCipher


def write_private(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file that only its owner can read."""
    with atomic_path(path, private=True) as temporary:
        temporary.write_bytes(content)


def _tenseal() -> Any:
    """TenSEAL is an extra, which `NoCipher` does not need."""
    require("federated")
    return import_module("tenseal")


def _to_fixed_point(values: ArrayLike, sender: str, max_senders: int) -> list[int]:
    vector = _checked_vector(values, sender)
    if not 1 <= max_senders <= MAX_SENDERS:
        raise ValueError(f"A sum takes 1 to {MAX_SENDERS:,} senders, not {max_senders}.")
    largest, limit = np.abs(vector).max(), LARGEST_SUM // max_senders
    if largest > limit:
        raise ValueError(
            f"{sender} has a value of {largest:.3g}, and a sum over {max_senders} parties could "
            f"overflow above {limit:,}. Scale the features, or use fewer rows or parties."
        )
    return np.rint(vector * 2**FRACTION_BITS).astype(np.int64).tolist()


def _blocks(values: Sequence[int]) -> list[Sequence[int]]:
    return [values[at : at + VALUES_PER_BLOCK] for at in range(0, len(values), VALUES_PER_BLOCK)]


def _check_value(subject: str, number: int) -> int:
    """Return the known first value of a block. A wrong key or a damaged block changes it."""
    return 1 + int.from_bytes(hashlib.sha256(f"{number} {subject}".encode()).digest()[:4])
