"""The aggregator's side of the protocol: request updates, add them, and send the sum back.

The same code runs in one process and between machines. The caller supplies `exchange`, a function
that delivers a request to the parties and yields their replies.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real

from ids_core._utils.checks import check_count
from ids_core.elm.solver import DEFAULT_C1, DEFAULT_C2, check_penalties
from ids_core.federated.encryption import Cipher, EncryptedVector

METHODS = ("fltrelm", "pooled")
DEFAULT_ROUNDS, DEFAULT_TOL = 30, 1e-3


@dataclass(frozen=True)
class Plan:
    """The settings of a run, which every party receives. `fit_fltrelm` explains them."""

    method: str
    n_parties: int
    C1: float = DEFAULT_C1
    C2: float = DEFAULT_C2
    rounds: int = DEFAULT_ROUNDS
    tol: float = DEFAULT_TOL
    public_share: float | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.")
        check_count("The number of parties", self.n_parties)
        check_count("rounds", self.rounds)
        check_penalties(self.C1, self.C2)
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise ValueError(f"tol must be a number, 0 or more, not {self.tol!r}.")
        share = self.public_share
        if share is not None and not (isinstance(share, Real) and 0 <= share < 1):
            raise ValueError(f"public_share must be at least 0 and below 1, not {share!r}.")


@dataclass(frozen=True)
class Request:
    """What the aggregator sends to each party."""

    plan: Plan
    completed: int  # the number of finished rounds
    total: EncryptedVector | None  # the last round's sum
    final: bool  # if True, the party fits its personal model and sends no update


@dataclass(frozen=True)
class Reply:
    """What a party sends back. Nothing else leaves it."""

    update: EncryptedVector | None
    converged: bool = False


@dataclass
class Round:
    """What the aggregator learns in a round."""

    number: int
    senders: tuple[str, ...] = ()
    n_bytes: int = 0  # received from all senders together
    converged: bool = False


def coordinate(
    plan: Plan, key: Cipher, exchange: Callable[[Request], Iterable[Reply]]
) -> list[Round]:
    """Run rounds until convergence or `plan.rounds`, then have the parties fit their models.

    Only the parties can see that the model has converged, and they say so with their next update.
    That update is used too, so a run ends one round after the change first falls below `tol`.
    """
    rounds: list[Round] = []
    total = None
    for completed in range(1 if plan.method == "pooled" else plan.rounds):
        record = Round(completed + 1)
        total = key.add(_updates(exchange(Request(plan, completed, total, final=False)), record))
        record.senders = total.senders
        rounds.append(record)
        if record.converged:
            break
    list(exchange(Request(plan, len(rounds), total, final=True)))
    return rounds


def _updates(replies: Iterable[Reply], record: Round) -> Iterator[EncryptedVector]:
    """Yield the update of each reply, and note its size and convergence in `record`."""
    for reply in replies:
        if reply.update is None:
            raise ValueError(f"A party answered round {record.number} without an update.")
        record.n_bytes += reply.update.n_bytes
        record.converged |= reply.converged
        yield reply.update
