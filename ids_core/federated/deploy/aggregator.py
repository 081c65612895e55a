"""The aggregator's program. It holds no secret key, and never sees a model."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ids_core._utils.files import atomic_path
from ids_core.federated.deploy import credentials
from ids_core.federated.deploy.flower import superlink
from ids_core.federated.deploy.participants import Participants
from ids_core.federated.encryption import Key
from ids_core.federated.protocol import Plan, coordinate

REPORT_FORMAT = 1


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
    """Serve one run with the `Plan` that `settings` describe, and write its report."""
    credentials.check_present(
        folder, credentials.PUBLIC_KEY, credentials.CERTIFICATE, credentials.CERTIFICATE_KEY
    )
    key, party_keys = Key.load(folder / credentials.PUBLIC_KEY), credentials.read_party_keys(folder)
    if key.is_secret or (folder / credentials.SECRET_KEY).exists():
        raise ValueError(
            f"{folder} holds the secret key, with which the aggregator could read every update. "
            f"Have a party make a new key, and send only its {credentials.PUBLIC_KEY} here."
        )
    plan, quorum = (
        Plan(n_parties=len(party_keys), **settings),
        len(party_keys) if quorum is None else quorum,
    )
    if not 2 <= quorum <= len(party_keys):
        raise ValueError(f"--quorum must be from 2 to the {len(party_keys)} parties, not {quorum}.")
    with superlink(folder, host, port, party_keys) as link:
        _tell(f"waiting at {host}:{port} for {', '.join(party_keys)}; the quorum is {quorum}")
        participants = Participants(link, party_keys, quorum, timeout, _tell)
        participants.gather(wait)
        rounds = coordinate(plan, key, participants.exchange)
    report = {
        "format": REPORT_FORMAT,
        "plan": asdict(plan),
        "quorum": quorum,
        "finished": participants.present,
        "lost": participants.lost,
        "rounds": [asdict(this) for this in rounds],
    }
    with atomic_path(folder / credentials.REPORT) as temporary:
        temporary.write_text(json.dumps(report, indent=1) + "\n", "utf-8")
    _tell(f"finished after round {len(rounds)} with {', '.join(participants.present)}")


def _tell(news: str) -> None:
    print(f"aggregator: {news}", flush=True)
