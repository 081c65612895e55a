"""Exact sums of encrypted vectors, with TenSEAL's BFV scheme.

The parties encrypt vectors, an aggregator that holds only the public key adds them, and the parties
decrypt the sum with the secret key. BFV adds integers modulo a prime, and signals neither an
overflow nor a wrong key. So this module limits the values that it encrypts, and puts a known check
value in every block.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ids_core._utils.checks import require
from ids_core._utils.files import atomic_path
from ids_core.federated.messages import EncryptedVector, checked_vector

require("federated")

import tenseal  # noqa: E402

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


class Key:
    """A BFV key. The parties share the secret one, and the aggregator gets `key.public()`."""

    def __init__(self, context: tenseal.Context, key_id: str) -> None:
        self._context = context
        self.id = key_id  # random, because TenSEAL may serialize the same key to different bytes

    @classmethod
    def generate(cls) -> Self:
        """Make a secret key from the operating system's randomness. It cannot be seeded."""
        scheme = tenseal.SCHEME_TYPE.BFV
        context = tenseal.context(scheme, SLOTS, PRIME, list(MODULUS_BITS), n_threads=1)
        return cls(context, secrets.token_hex(8))

    @property
    def is_secret(self) -> bool:
        return self._context.has_secret_key()

    def public(self) -> Self:
        """Return a copy that can encrypt and add, but cannot decrypt."""
        return type(self)(tenseal.context_from(self._serialize(secret=False), n_threads=1), self.id)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the key to a file that only its owner can read."""
        header = KEY_HEADER + self.id.encode() + b"\n"
        write_private(path, header + self._serialize(secret=self.is_secret))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        parts = re.fullmatch(KEY_HEADER + rb"(\w+)\n(.*)", Path(path).read_bytes(), re.DOTALL)
        problem = f"{path} is not a whole ids-core key of format 1. Copy the key file again."
        if not parts:
            raise ValueError(problem)
        try:
            return cls(tenseal.context_from(parts[2], n_threads=1), parts[1].decode())
        except (ValueError, RuntimeError) as error:
            raise ValueError(problem) from error

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector:
        """Encrypt a vector in fixed point, such that `max_senders` of them cannot overflow."""
        integers = _to_fixed_point(values, sender, max_senders)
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
        problem = f"The message from {message.origin} is damaged or cut short. Send it again."
        try:
            vectors = [tenseal.bfv_vector_from(self._context, block) for block in message.blocks]
        except (ValueError, RuntimeError) as error:
            raise ValueError(problem) from error
        if [v.size() - 1 for v in vectors] != [len(b) for b in _blocks(range(message.size))]:
            raise ValueError(problem)
        return vectors


def write_private(path: str | os.PathLike[str], content: bytes) -> None:
    """Write a file that only its owner can read."""
    with atomic_path(path, private=True) as temporary:
        temporary.write_bytes(content)


def _to_fixed_point(values: ArrayLike, sender: str, max_senders: int) -> list[int]:
    vector = checked_vector(values, sender)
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
