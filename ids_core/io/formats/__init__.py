"""The known formats. To add one, describe it in `datasets` or `exporters`, and list it here."""

from collections.abc import Iterable

from ids_core.io.formats import datasets, exporters
from ids_core.io.formats.datasets import (
    ISCX,
    KDD,
    KDD_TEST_ONLY_ATTACKS,
    KDD_TRAINING_ATTACKS,
    KYOTO,
    KYOTO_DETECTORS,
    LUFLOW,
    UNSW,
)
from ids_core.io.formats.description import (
    ADDRESS,
    DIFFICULTY,
    IDENTIFIER,
    INDEX,
    PAYLOAD,
    PLACEHOLDERS,
    PORT,
    REPEAT,
    SECOND_LABEL,
    TIME,
    UNLISTED,
    UNNAMED,
    VERDICT,
    Format,
    name_key,
    name_words,
    pairs,
    words,
)
from ids_core.io.formats.exporters import CIC, NETFLOW, ZEEK

# ruff: noqa: F401

TABLE = Format("table")  # any other table
# Of two formats that match a header equally well, the earlier one wins.
FORMATS = (
    *(KDD, KYOTO, UNSW, CIC, NETFLOW, LUFLOW, ZEEK, ISCX),
    *(datasets.TON_IOT, datasets.BOT_IOT, datasets.CIDDS, datasets.UGR, datasets.EDGE_IIOT),
    *(exporters.NFSTREAM, exporters.SURICATA, exporters.SURICATA_NETFLOW, exporters.NFDUMP),
    *(exporters.ARGUS, exporters.SILK, exporters.YAF, exporters.GOFLOW, exporters.TRANALYZER),
    *(exporters.FLOW_TOOLS, exporters.AWS_VPC),
)


def recognise(names: Iterable[str]) -> Format:
    """Return the format whose signature these columns match best, or `TABLE` if none matches."""
    keys = set(map(name_key, names))

    def share(format: Format) -> float:
        if any(keys.issuperset(map(name_key, marks)) for marks in format.marks):
            return 1
        known = {format.names[key] for key in format.names.keys() & keys}
        found = [name for name in format.signature if name in known or name_key(name) in keys]
        return len(found) / max(len(format.signature), 1)

    best = max(FORMATS, key=share)
    return best if share(best) > 0.5 else TABLE


def named(name: str) -> Format:
    """Return the format that `Flows.format` names."""
    return next((format for format in FORMATS if format.name == name), TABLE)
