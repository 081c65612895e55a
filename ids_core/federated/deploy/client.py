"""The `join` command. A party reads its own file once, and sends only encrypted updates."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ids_core._utils.digests import fingerprint
from ids_core._utils.files import check_replaceable
from ids_core.detector.model_file import load_model, save_model
from ids_core.federated.deploy import files
from ids_core.federated.deploy.flower import (
    REFUSAL,
    check_clock,
    read_request,
    supernode,
    write_reply,
)
from ids_core.federated.deploy.processes import POLL_SECONDS, is_listening
from ids_core.federated.detector import party_detector, unfitted_detector
from ids_core.federated.encryption import Frames, Key
from ids_core.federated.party import OwnFlows, Party, cloud_elm, with_encoder
from ids_core.io.read import iter_flows

PROBE_SECONDS = 2  # the time between checks that the aggregator still listens
MAX_FAILED_PROBES = 15  # in a row
DELIVERY_SECONDS = 15  # how long the SuperNode may take to deliver the last reply


class PartyClient:
    """Runs a `Party` from its folder: it answers requests, and saves the models at the last one."""

    def __init__(self, folder: Path, data: Path, method: str, **reading: Any) -> None:
        needed = (files.CLOUD_MODEL, files.SECRET_KEY, files.IDENTITY, files.CERTIFICATE)
        files.check_present(folder, *needed)
        for name in (files.PERSONAL_MODEL, files.SHARED_MODEL, files.DETECTOR):
            check_replaceable(folder / name)
        self.folder, self.method = folder, method
        self.model = load_model(folder / files.CLOUD_MODEL)
        key = Key.load(key_file := folder / files.SECRET_KEY)
        unfitted_detector(self.model, 0.01)  # it refuses a model of another form
        if not key.is_secret:
            raise ValueError(f"{key_file} is only the public key. Get the secret one.")
        elm = cloud_elm(self.model)

        symbolic = list(self.model[0].categories_)
        numeric = [name for name in self.model[0].columns_ if name not in symbolic]
        chunks = iter_flows(data, symbolic=symbolic, numeric=numeric, **reading)
        self.own = OwnFlows(str(data), self.model)
        for flows in files.training_flows(chunks, data, self.log):
            self.own.add(flows)
        sums = self.own.sums()
        self.log(f"read {sums.counts.sum():,} flows from {data.name}")
        encoder_id = fingerprint([step for _, step in self.model.steps[:-1]])
        self.party = Party("", elm, sums, key, encoder_id)  # each request tells it its name
        self.finished = False
        self.error: ValueError | None = None

    def log(self, message: str) -> None:
        print(f"{self.folder.resolve().name}: {message}", flush=True)

    def answer(self, frames: Frames) -> Frames:
        """Return the reply to a request. If that fails, keep the error and send a bare refusal."""
        try:
            request, self.party.name = read_request(frames)
            if request.plan.method != self.method:
                raise ValueError(
                    f"The aggregator asks for {request.plan.method}, but this party agreed to "
                    f"{self.method}. They disclose different things: agree on one --method."
                )
            reply = self.party.answer(request)
        except ValueError as error:
            self.error = error
            return REFUSAL
        if self.party.personal is not None:
            personal = with_encoder(self.model, self.party.personal)
            shared = with_encoder(self.model, self.party.cloud)
            save_model(personal, files.keep_earlier(self.folder / files.PERSONAL_MODEL, self.log))
            path = files.keep_earlier(self.folder / files.SHARED_MODEL, self.log)
            save_model(shared, path, keep_sums=True)
            self.log(f"saved {files.PERSONAL_MODEL} and {files.SHARED_MODEL}")
            self.finished = True
        return write_reply(reply)

    def save_detector(self, false_alarm_rate: float) -> None:
        """Set the party's threshold. This comes after the run, so that nobody waits for it."""
        make = partial(party_detector, self.party, self.own, false_alarm_rate)
        files.save_detector(make, self.folder, self.log)


def join(
    folder: Path,
    data: Path,
    *,
    aggregator: str,
    method: str,
    wait: float,
    false_alarms: float = 0.01,
    **reading: Any,
) -> None:
    """Take part in one run, and save the personal model, the shared one and a detector."""
    address = urlsplit(f"//{aggregator}")
    if not (address.hostname and address.port):
        raise ValueError(f"--aggregator must be HOST:PORT, not {aggregator!r}.")
    host, port = address.hostname, address.port
    client = PartyClient(folder, data, method, **reading)
    if not _wait_until(lambda: is_listening(host, port), wait):
        raise ValueError(f"Nothing answered at {aggregator} in {wait:g} s. Start `aggregate`.")
    check_clock(folder, aggregator)
    try:
        with supernode(folder, aggregator, client.answer) as answer_if_asked:
            _answer_requests(client, answer_if_asked, aggregator, lambda: is_listening(host, port))
            _wait_until(lambda: not is_listening(host, port), DELIVERY_SECONDS)
    except ConnectionError as error:
        if client.party.name:  # it has had a request, so the aggregator did accept it
            raise ValueError(f"The run ended early, and no model was saved. {error}") from error
        raise ValueError(
            f"The aggregator at {aggregator} refused this party. It must have this party's "
            f"{files.IDENTITY_PUBLIC} in its folder `{files.PARTIES}`, and this party must have "
            f"the aggregator's {files.CERTIFICATE}. {error}"
        ) from error
    if client.error:
        raise client.error
    client.save_detector(false_alarms)


def _answer_requests(
    client: PartyClient,
    answer_if_asked: Callable[[], None],
    address: str,
    is_up: Callable[[], bool],
) -> None:
    """Answer until the run ends. A SuperNode would wait for ever on an aggregator that is gone."""
    last_probe, n_failed = time.monotonic(), 0
    while not (client.finished or client.error):
        # Failed probes are counted, and not timed, so that a long step is not taken for silence.
        if time.monotonic() - last_probe >= PROBE_SECONDS:
            last_probe, n_failed = time.monotonic(), 0 if is_up() else n_failed + 1
        if n_failed >= MAX_FAILED_PROBES:
            raise ValueError(
                f"The aggregator at {address} has stopped, and no model was saved. Its console "
                "says why. Join again when it is back."
            )
        answer_if_asked()
        time.sleep(POLL_SECONDS)


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    """Return True as soon as `condition` holds, or False if it does not within `seconds`."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(5 * POLL_SECONDS)
    return True
