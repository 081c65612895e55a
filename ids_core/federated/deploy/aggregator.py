"""The `aggregate` command. The aggregator holds no secret key, and never sees a model."""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ids_core._utils.files import atomic_path, check_replaceable, starts_with
from ids_core.federated.deploy import files
from ids_core.federated.deploy.files import read_party_keys
from ids_core.federated.deploy.flower import Transport, read_reply, superlink, write_request
from ids_core.federated.deploy.processes import POLL_SECONDS
from ids_core.federated.encryption import Key
from ids_core.federated.protocol import Plan, Reply, Request, coordinate

REPORT_FORMAT = 1
REPORT = partial(starts_with, rb'\{\s*"format": \d+,\s*"plan"')


def aggregate(
    folder: Path,
    *,
    host: str,
    port: int,
    quorum: int | None,
    wait: float,
    timeout: float,
    **settings: Any,
) -> None:
    """Serve one run and write its report. `settings` are the fields of its `Plan`."""
    files.check_present(folder, files.PUBLIC_KEY, files.CERTIFICATE, files.CERTIFICATE_KEY)
    check_replaceable(folder / files.REPORT, "a federation's report", REPORT)
    key, parties = Key.load(folder / files.PUBLIC_KEY), read_party_keys(folder)
    if key.is_secret or (folder / files.SECRET_KEY).exists():
        raise ValueError(
            f"{folder} holds the secret key, with which the aggregator could read every update. "
            f"Have a party make a new key, and send only its {files.PUBLIC_KEY} here."
        )
    plan = Plan(n_parties=len(parties), **settings)
    quorum = len(parties) if quorum is None else quorum
    if not 2 <= quorum <= len(parties):
        raise ValueError(f"--quorum must be from 2 to the {len(parties)} parties, not {quorum}.")
    with superlink(folder, host, port, parties) as transport:
        log(f"waiting at {host}:{port} for {', '.join(parties)}; the quorum is {quorum}")
        participants = Participants(transport, parties, quorum, timeout)
        participants.wait_for_all(wait)
        rounds = coordinate(plan, key, participants.exchange)
    report = {
        "format": REPORT_FORMAT,
        "plan": asdict(plan),
        "quorum": quorum,
        "finished": participants.active,
        "lost": participants.lost,
        "rounds": [asdict(record) for record in rounds],
    }
    with atomic_path(folder / files.REPORT) as temporary:
        temporary.write_text(json.dumps(report, indent=1) + "\n", "utf-8")
    log(f"finished after round {len(rounds)} with {', '.join(participants.active)}")


class Participants:
    """Sends requests to the parties that are still in the run, and collects their replies.

    A party that is dropped stays out, because its cloud model no longer matches the others'.
    `active` lists the remaining parties, and `lost` says why each of the others was dropped.
    """

    def __init__(
        self, transport: Transport, names: Collection[str], quorum: int, timeout: float
    ) -> None:
        self.transport, self.quorum, self.timeout = transport, quorum, timeout
        self.active = sorted(names)
        self.lost: dict[str, str] = {}

    def wait_for_all(self, seconds: float) -> None:
        """Wait for the parties to connect, and drop those that have not done so in time."""
        deadline, absent = time.monotonic() + seconds, set(self.active)
        while True:
            for name in sorted(absent & self.transport.online()):
                log(f"{name} has connected")
                absent.remove(name)
            if not absent or time.monotonic() >= deadline:
                break
            time.sleep(POLL_SECONDS)
        self._drop(dict.fromkeys(sorted(absent), f"It did not connect within {seconds:g} s."))

    def exchange(self, request: Request) -> Iterator[Reply]:
        """Send `request` to every active party, and yield the replies as they arrive."""
        online = self.transport.online()
        self._drop({name: "It went offline." for name in self.active if name not in online})
        pending = {
            name: self.transport.send(name, write_request(request, name)) for name in self.active
        }
        deadline = time.monotonic() + self.timeout
        while pending:
            time.sleep(POLL_SECONDS)
            # This is read before the replies, so that a party that answers and then leaves is kept.
            online, late = self.transport.online(), time.monotonic() > deadline
            reasons = {}
            for name, message_id in list(pending.items()):
                try:
                    if reply := self._receive(name, message_id, request):
                        del pending[name]
                        yield reply
                    elif name not in online:
                        reasons[name] = "It went offline."
                    elif late:
                        reasons[name] = f"It did not answer within {self.timeout:g} s (--timeout)."
                except ValueError as error:
                    reasons[name] = str(error)
            self._drop(reasons)
            pending = {name: sent for name, sent in pending.items() if name not in reasons}
        if not request.final:
            log(f"round {request.completed + 1}: summed {', '.join(self.active)}")

    def _receive(self, name: str, message_id: str, request: Request) -> Reply | None:
        if (frames := self.transport.receive(message_id)) is None:
            return None
        reply = read_reply(frames)
        if not request.final and (reply.update is None or reply.update.senders != (name,)):
            raise ValueError("It sent no update under its own name.")
        return reply

    def _drop(self, reasons: dict[str, str]) -> None:
        if not reasons:
            return
        self.lost |= reasons
        self.active = [name for name in self.active if name not in reasons]
        message = " ".join(f"Lost {name}. {reason}" for name, reason in reasons.items())
        if len(self.active) < self.quorum:
            raise ValueError(
                f"{message} That leaves {len(self.active)}, below the quorum of {self.quorum}. "
                "Start the run again, or lower --quorum."
            )
        log(f"{message} Going on with {len(self.active)}; the quorum is {self.quorum}.")


def log(message: str) -> None:
    print(f"aggregator: {message}", flush=True)
