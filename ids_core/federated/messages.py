"""What a party sends: a vector to be summed, under a header that says what it may be added to."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

FORMAT = 1
DAMAGED = "A message has a damaged header. Send it again."


@dataclass(frozen=True)
class EncryptedVector:
    """One sender's encrypted vector, or the sum of several. Only `blocks` is secret."""

    key_id: str
    subject: str  # says what the numbers mean; vectors on different subjects are never added
    size: int
    max_senders: int  # the most vectors that may be added without risk of overflow
    senders: tuple[str, ...]
    blocks: tuple[bytes, ...]

    @property
    def origin(self) -> str:
        return ", ".join(self.senders)

    @property
    def n_bytes(self) -> int:
        return sum(map(len, self.to_frames()))

    def to_frames(self) -> list[bytes]:
        """A JSON header followed by the ciphertexts."""
        header = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "blocks"}
        return [write_header(header), *self.blocks]

    @classmethod
    def from_frames(cls, frames: Sequence[bytes]) -> Self:
        header = read_header(frames)
        try:
            return cls(senders=tuple(header.pop("senders")), blocks=tuple(frames[1:]), **header)
        except (KeyError, TypeError) as error:
            raise ValueError(DAMAGED) from error

    def check_subject(self, subject: str, holder: str = "this party") -> None:
        if self.subject != subject:
            raise ValueError(
                f"The message from {self.origin} holds '{self.subject}', but {holder} has "
                f"'{subject}'. Every party must use the same hidden layer, encoder and classes: "
                "share one cloud model."
            )

    def joined(self, other: Self) -> Self:
        """The header of the sum with `other`, without blocks; refused unless the sum is sound."""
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
                f"These messages were made for a sum of at most {self.max_senders}; more could "
                "overflow. Seal them again for the true number of parties."
            )
        return replace(self, senders=senders, blocks=())


class Cipher(Protocol):
    """What the protocols need of a key."""

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector: ...
    def add(self, messages: Iterable[EncryptedVector]) -> EncryptedVector: ...
    def decrypt(self, message: EncryptedVector, *, subject: str) -> NDArray[np.float64]: ...
    def public(self) -> Self: ...


class NoCipher:
    """The same messages in the clear, to measure what encryption costs and changes."""

    def encrypt(
        self, values: ArrayLike, *, subject: str, sender: str, max_senders: int
    ) -> EncryptedVector:
        vector = checked_vector(values, sender)
        return EncryptedVector(
            "none", subject, len(vector), max_senders, (sender,), (vector.tobytes(),)
        )

    def add(self, messages: Iterable[EncryptedVector]) -> EncryptedVector:
        arriving = iter(messages)
        header = next(arriving)
        total = np.frombuffer(header.blocks[0])
        for message in arriving:
            header = header.joined(message)
            total = total + np.frombuffer(message.blocks[0])
        return replace(header, blocks=(total.tobytes(),))

    def decrypt(self, message: EncryptedVector, *, subject: str) -> NDArray[np.float64]:
        message.check_subject(subject)
        return np.frombuffer(message.blocks[0]).copy()

    def public(self) -> Self:
        return self


def write_header(header: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT} | header).encode()


def read_header(frames: Sequence[bytes]) -> dict[str, Any]:
    try:
        header = json.loads(frames[0])
        version = header.pop("format")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(DAMAGED) from error
    if version != FORMAT:
        raise ValueError(
            f"A message has format {version}, not {FORMAT}. Install one version of ids-core at "
            "every party."
        )
    return header


def checked_vector(values: ArrayLike, sender: str) -> NDArray[np.float64]:
    vector = np.asarray(values, dtype=np.float64)
    if vector.ndim != 1 or vector.size == 0:
        raise ValueError(f"{sender} must encrypt a non-empty vector, not shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{sender} has a non-finite value to send. Check its rows for NaN or inf.")
    return vector
