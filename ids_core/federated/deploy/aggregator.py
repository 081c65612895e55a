"""The `aggregate` command. The aggregator holds no secret key, and never sees a model."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ids_core._utils.files import atomic_path, check_replaceable, starts_with
from ids_core.federated.deploy import files
from ids_core.federated.deploy.credentials import read_party_keys
from ids_core.federated.deploy.flower import superlink
from ids_core.federated.deploy.participants import Participants, log
from ids_core.federated.encryption import Key
from ids_core.federated.protocol import Plan, coordinate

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
