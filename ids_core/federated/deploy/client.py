"""An organisation's program. It reads its own file once, and answers with encrypted sums only."""

import json
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from sklearn.pipeline import Pipeline

from ids_core.detector.model_file import load_model, save_model
from ids_core.elm.transfer import Sums
from ids_core.federated.deploy import credentials
from ids_core.federated.deploy.flower import supernode
from ids_core.federated.deploy.processes import POLL_SECONDS, is_listening
from ids_core.federated.deploy.serialization import REFUSAL, Frames, read_request, write_reply
from ids_core.federated.encryption import Key
from ids_core.federated.party import Party, cloud_elm, sum_rows, with_encoder
from ids_core.io.read import iter_flows

PROBE_SECONDS, SILENCE_SECONDS = 2, 30
LINGER_SECONDS = 15  # for the SuperNode to deliver the last reply


class PartyClient:
    """A party with its files: it answers requests, and saves the models at the last one."""

    def __init__(self, folder: Path, data: Path, method: str, **reading: Any) -> None:
        needed = (credentials.SECRET_KEY, credentials.IDENTITY, credentials.CERTIFICATE)
        credentials.check_present(folder, credentials.CLOUD_MODEL, *needed)
        self.folder, self.method = folder, method
        self.model, key = load_model(folder / credentials.CLOUD_MODEL), Key.load(folder / needed[0])
        elm = cloud_elm(self.model)
        if not isinstance(self.model, Pipeline) or len(self.model) < 2:
            raise ValueError(f"{credentials.CLOUD_MODEL} has no encoder. Make it with `cloud`.")
        if not key.is_secret:
            raise ValueError(f"{folder / needed[0]} is only the public key. Get the secret one.")
        sums, n_undetermined = _sum_file(self.model, data, reading)
        self.party = Party("", elm, sums, key, _describe_encoder(self.model))
        self.tell(f"read {sums.counts.sum():,} flows from {data.name}")
        if n_undetermined:
            self.tell(f"left out {n_undetermined:,} undetermined flows (neither normal nor attack)")
        self.finished = False
        self.refusal: ValueError | None = None

    def tell(self, news: str) -> None:
        print(f"{self.folder.resolve().name}: {news}", flush=True)

    def answer(self, frames: Frames) -> Frames:
        try:
            request, self.party.name = read_request(frames)
            if request.plan.method != self.method:
                raise ValueError(
                    f"The aggregator asks for {request.plan.method}, but this party agreed to "
                    f"{self.method}. They disclose different things: settle on one --method."
                )
            reply = self.party.answer(request)
        except ValueError as error:
            self.refusal = error
            return REFUSAL
        if self.party.personal is not None:
            personal = with_encoder(self.model, self.party.personal)
            shared = with_encoder(self.model, self.party.cloud)
            save_model(personal, self.folder / credentials.PERSONAL_MODEL)
            save_model(shared, self.folder / credentials.SHARED_MODEL, keep_sums=True)
            self.tell(f"saved {credentials.PERSONAL_MODEL} and {credentials.SHARED_MODEL}")
            self.finished = True
        return write_reply(reply)


def join(
    folder: Path, data: Path, *, aggregator: str, method: str, wait: float, **reading: Any
) -> None:
    """Take part in one run, and save the personal and the shared model in `folder`."""
    address = urlsplit(f"//{aggregator}")
    if not (address.hostname and address.port):
        raise ValueError(f"--aggregator must be HOST:PORT, not {aggregator!r}.")
    host, port = address.hostname, address.port
    site = PartyClient(folder, data, method, **reading)
    deadline = time.monotonic() + wait
    while not is_listening(host, port):
        if time.monotonic() > deadline:
            raise ValueError(f"Nothing answered at {aggregator} in {wait:g} s. Start `aggregate`.")
        time.sleep(5 * POLL_SECONDS)
    try:
        with supernode(folder, aggregator) as serve:
            heard = time.monotonic()
            while not (site.finished or site.refusal):
                serve(site.answer)
                time.sleep(POLL_SECONDS)
                # A SuperNode would wait for ever on an aggregator that has gone.
                silence = time.monotonic() - heard
                if silence > PROBE_SECONDS and is_listening(host, port):
                    heard = time.monotonic()
                elif silence > SILENCE_SECONDS:
                    raise ValueError(
                        f"The aggregator at {aggregator} has gone, and no model was saved. Its "
                        "console says why. Join again when it is back."
                    )
            deadline = time.monotonic() + LINGER_SECONDS
            while is_listening(host, port) and time.monotonic() < deadline:
                time.sleep(5 * POLL_SECONDS)
    except ConnectionError as error:
        if site.party.name:
            raise ValueError(f"The run ended early, and no model was saved. {error}") from error
        raise ValueError(
            f"The aggregator at {aggregator} refused this party. "
            f"It must have this {credentials.IDENTITY_PUBLIC} among its {credentials.PARTIES}, and "
            f"{credentials.CERTIFICATE} must be its own. {error}"
        ) from error
    if site.refusal:
        raise site.refusal


def _sum_file(model: Pipeline, data: Path, reading: dict[str, Any]) -> tuple[Sums, int]:
    """The sums of the file's flows, and the number of undetermined ones that they leave out."""
    symbolic = list(getattr(model[0], "categories_", ()))
    total, n_undetermined = None, 0
    for chunk in iter_flows(data, symbolic=symbolic, **reading):
        flows = chunk.determined(warn=False)
        if flows.y is None:
            raise ValueError(f"{data} has no labels. Name their column with --label.")
        n_undetermined += len(chunk) - len(flows)
        if len(flows):
            sums = sum_rows(str(data), model, flows.X, flows.y)
            total = sums if total is None else total + sums
    if total is None:
        raise ValueError(f"Every flow of {data} is undetermined: there is nothing to train on.")
    return total, n_undetermined


def _describe_encoder(model: Pipeline) -> str:
    """Text that is equal for equal encoders, however and wherever they were saved."""
    states = [vars(step) for _, step in model.steps[:-1]]
    return json.dumps(
        states,
        sort_keys=True,
        default=lambda v: v.tolist() if isinstance(v, np.ndarray) else str(v),
    )
