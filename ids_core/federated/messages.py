"""The encrypted vectors that parties send, and the checks that two of them may be added."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

FORMAT = 1
DAMAGED = "A message has a damaged header. Send it again."

Frames = list[bytes]
"""A message as it travels: a JSON header, followed by any ciphertexts."""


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


class Cipher(Protocol):
    """The methods that `encryption.Key` and `NoCipher` have in common."""

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector: ...
    def add(self, messages: Iterable[EncryptedVector]) -> EncryptedVector: ...
    def decrypt(self, message: EncryptedVector, *, subject: str) -> NDArray[np.float64]: ...
    def public(self) -> Self: ...


class NoCipher:
    """Stands in for a key and encrypts nothing, to measure what encryption costs and changes."""

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector:
        vector = checked_vector(values, sender)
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


def checked_vector(values: ArrayLike, sender: str) -> NDArray[np.float64]:
    vector = np.asarray(values, dtype=np.float64)
    if vector.ndim != 1 or vector.size == 0:
        raise ValueError(f"{sender} must send a non-empty vector, not shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{sender} has a non-finite value to send. Check its rows for NaN or inf.")
    return vector
