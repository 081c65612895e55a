"""Which parties are still in the run: a lost one is named, and the rest must make a quorum."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Protocol

from ids_core.federated.deploy.processes import POLL_SECONDS
from ids_core.federated.deploy.serialization import Frames, read_reply, write_request
from ids_core.federated.protocol import Reply, Request


class Transport(Protocol):
    def online(self) -> set[str]: ...
    def send(self, name: str, frames: Frames) -> str: ...
    def receive(self, ticket: str) -> Frames | None: ...


class Participants:
    """The `exchange` of the protocol, over a line on which parties can fail.

    A party that is lost once stays out, because its cloud model no longer matches the others'.
    """

    def __init__(
        self,
        line: Transport,
        names: Collection[str],
        quorum: int,
        timeout: float,
        tell: Callable[[str], None],
    ) -> None:
        self.line, self.quorum, self.timeout, self.tell = line, quorum, timeout, tell
        self.present = sorted(names)
        self.lost: dict[str, str] = {}

    def gather(self, wait: float) -> None:
        """Wait for all parties to connect, then go on without those that have not."""
        deadline, absent = time.monotonic() + wait, set(self.present)
        while True:
            for name in sorted(absent & self.line.online()):
                self.tell(f"{name} has connected")
                absent.remove(name)
            if not absent or time.monotonic() >= deadline:
                break
            time.sleep(POLL_SECONDS)
        self._lose(dict.fromkeys(sorted(absent), f"It did not connect within {wait:g} s."))

    def exchange(self, request: Request) -> Iterator[Reply]:
        online = self.line.online()
        self._lose({name: "It went offline." for name in self.present if name not in online})
        tickets = {
            name: self.line.send(name, write_request(request, name)) for name in self.present
        }
        deadline = time.monotonic() + self.timeout
        while tickets:
            time.sleep(POLL_SECONDS)
            # Asked before the replies, so that a party which answers and then leaves is not lost.
            online, late = self.line.online(), time.monotonic() > deadline
            faults = {}
            for name in list(tickets):
                try:
                    if reply := self._reply(name, tickets[name], request):
                        del tickets[name]
                        yield reply
                    elif name not in online:
                        faults[name] = "It went offline."
                    elif late:
                        faults[name] = f"It did not answer within {self.timeout:g} s."
                except ValueError as error:
                    faults[name] = str(error)
            self._lose(faults)
            tickets = {name: ticket for name, ticket in tickets.items() if name not in faults}
        if not request.final:
            self.tell(f"round {request.completed + 1}: summed {', '.join(self.present)}")

    def _reply(self, name: str, ticket: str, request: Request) -> Reply | None:
        if (frames := self.line.receive(ticket)) is None:
            return None
        reply = read_reply(frames)
        if not request.final and (reply.update is None or reply.update.senders != (name,)):
            raise ValueError("It sent no update under its own name.")
        return reply

    def _lose(self, faults: dict[str, str]) -> None:
        if not faults:
            return
        self.lost |= faults
        self.present = [name for name in self.present if name not in faults]
        news = " ".join(f"Lost {name}. {reason}" for name, reason in faults.items())
        if len(self.present) < self.quorum:
            raise ValueError(
                f"{news} That leaves {len(self.present)}, below the quorum of {self.quorum}. "
                "Start the run again, or lower --quorum."
            )
        self.tell(f"{news} Going on with {len(self.present)}; the quorum is {self.quorum}.")
