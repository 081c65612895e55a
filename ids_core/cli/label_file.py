"""The file of flows to label: writing it, and reading it as a spreadsheet has saved it.

Only the columns `key` and `label` are needed from it. So it does not matter what a spreadsheet has
done to the numbers, addresses and dates in the others, or in which order the lines now are.

A key, such as `row1234-v1-3fa9c2d1e0`, holds the flow's row number, the format's version and a hash
of its features. It starts with letters, so no spreadsheet takes it for a number, date or formula.
"""

import csv
import hashlib
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from ids_core.cli.lines import csv_lines, flow_table
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues
from ids_core.io.file_types import read_cells
from ids_core.io.inputs import errors_named_after
from ids_core.io.labels import BENIGN, is_code, is_placeholder, standard_label
from ids_core.io.table import PADDING, NumberedRow

VERSION = 1
KEY = re.compile(r"row([1-9]\d{0,11})-v(\d{1,3})-[0-9a-f]{10}", re.ASCII)
NEEDED = ("key", "label")
VERDICT = ("prediction", "score", "alert", "reason", "unusual_features")
SEPARATORS = ",;\t|"
MAX_BYTES, MAX_LINES = 50 * 2**20, 100_000
TOO_LARGE = (
    f"a label file may have {MAX_LINES:,} lines and {MAX_BYTES // 2**20} MB. "
    "Name the file that suggest wrote, not the flows."
)
# People have countless words for benign flows, such as "backup" or "whitelisted". So a label is an
# attack only if it is known to name one, and any other is refused.
ATTACK = "attack"
NORMAL_WORDS = BENIGN | {
    *("legitimate", "legit", "harmless", "clean", "safe", "false alarm", "false positive", "fp"),
    *("no attack", "not an attack", "not attack", "not malicious"),
}
ATTACK_WORDS = {ATTACK, "attacks", "malicious", "intrusion", "anomaly", "anomalous", "abnormal"}
UNSURE_WORDS = {
    *(UNDETERMINED, "unknown", "unsure", "not sure", "unclear", "maybe", "skip", "suspicious"),
    *("don't know", "dont know", "idk", "todo", "tbd", "outlier", "background"),
}
# A label names a kind of attack if it has one of these words, and no others but `QUALIFIERS`.
KINDS = ATTACK_WORDS | {
    *("dos", "ddos", "flood", "slowloris", "smurf", "neptune", "amplification", "fuzzer", "spam"),
    *("scan", "scanning", "portscan", "portsweep", "ipsweep", "probe", "recon", "reconnaissance"),
    *("exploit", "shellcode", "injection", "sqli", "xss", "brute", "bruteforce", "r2l", "u2r"),
    *("malware", "virus", "worm", "trojan", "rat", "backdoor", "rootkit", "ransomware", "spyware"),
    *("bot", "botnet", "c2", "c&c", "cnc", "beacon", "beaconing", "mirai", "okiru", "remcos"),
    *("partofahorizontalportscan", "heartbleed", "hulk", "goldeneye", "torii", "keylogging"),
    *("infiltration", "exfiltration", "theft", "phishing", "spoofing", "mitm", "cryptomining"),
}
QUALIFIERS = {
    *("tcp", "udp", "icmp", "syn", "arp", "dns", "http", "ssh", "ftp", "rdp", "smb", "sql", "web"),
    *("port", "host", "network", "horizontal", "vertical", "force", "password", "data", "traffic"),
}
# So does a label that says "attack" or "malicious" outright, unless it has one of these words too.
DOUBTS = {
    *NORMAL_WORDS,
    *UNSURE_WORDS,
    *("no", "not", "non", "never", "isn't", "wasn't", "without", "false", "fake", "or", "like"),
    *("probably", "possibly", "possible", "likely", "unlikely", "perhaps", "looks", "but", "ok"),
    *("test", "simulated", "simulation", "authorised", "authorized", "allowed", "whitelisted"),
}
CODES = {"0": NORMAL, "1": ATTACK}
HOW = "Write normal, attack or a kind of attack such as scan, or ? if you cannot tell."


class Line(NamedTuple):
    """One flow of a label file."""

    key: str
    position: int  # in the pool
    typed: str  # the label, or "" if its cell is empty
    where: str  # the file and the line, for messages


def line_keys(encoder: FlowEncoder, X: pd.DataFrame) -> list[str]:
    """The flows' keys. `X` has the encoder's columns, and the flows' positions as its index."""
    values, columns = ColumnValues(X), []
    for name in sorted(encoder.columns_):
        if name in encoder.categories_:
            rows, symbols = values.symbols(name)
            columns.append([symbols[row] for row in rows])
        else:
            # Two parsers may differ in a number's last bit. Adding zero turns -0.0 into 0.0.
            columns.append([f"{number + 0.0:.10g}" for number in values.numbers([name])[0]])
    hashes = (hashlib.sha256(json.dumps(flow).encode()) for flow in zip(*columns, strict=True))
    return [
        f"row{position + 1}-v{VERSION}-{own.hexdigest()[:10]}"
        for position, own in zip(X.index, hashes, strict=True)
    ]


def _position_of(key: str) -> int:
    """The position of the key's flow in its pool."""
    if not (parts := KEY.fullmatch(key)):
        raise ValueError(
            f"{key[:40]!r} is not a key that suggest wrote. Restore it, or delete the line."
        )
    if int(parts[2]) != VERSION:
        raise ValueError(f"the key {key!r} is from a newer ids-core. Upgrade ids-core.")
    return int(parts[1]) - 1


def label_file_text(keys: list[str], flows: Flows, verdicts: pd.DataFrame) -> bytes:
    """A line for each flow: its key, no label, its verdict, where it is from, and its features."""
    table = flow_table(flows, verdicts, flows.X.index.to_numpy() + 1)
    columns = {"key": pa.array(keys), "label": pa.nulls(len(keys), pa.string())}
    columns |= {name: table[name] for name in (*VERDICT, "row") if name in table.column_names}
    given = {name: table[name] for name in table.column_names if name not in columns}
    for name, values in flows.X.items():
        text = values.astype("string")
        given[str(name)] = pa.array(values if values.dtype.kind == "f" else text, from_pandas=True)
    for name, column in given.items():
        while _heading(name) in (*NEEDED, "row") or name in columns:
            name = f"input_{name}"
        columns[name] = column.cast(pa.string())
    return csv_lines(pa.table(columns), header=True, for_terminal=True)


def read_lines(path: Path) -> list[Line]:
    """The flows that a label file lists, whether they are labelled or not."""
    with errors_named_after(path):
        rows: list[NumberedRow] = []
        for number, cells in _rows(path):
            if number > MAX_LINES:
                raise ValueError(TOO_LARGE)
            rows.append((number, [cell.strip(PADDING) for cell in cells]))
        return list(_lines(rows, path))


def classes_by_key(
    lines: Iterable[Line], known: Collection[str], **own_labels: Collection[str]
) -> dict[str, str]:
    """Each labelled flow's `class_of`. Where lines repeat a flow, the most exact label counts."""
    found: dict[str, tuple[str, Line]] = {}
    for line in (line for line in lines if line.typed):
        with errors_named_after(line.where):
            name = class_of(line.typed, known, **own_labels)
            earlier, other = found.get(line.key, (UNDETERMINED, line))
            if _includes(earlier, name):
                found[line.key] = name, line
            elif not _includes(name, earlier):
                raise ValueError(
                    f"the label is {line.typed[:40]!r}, but the same flow is {other.typed[:40]!r} "
                    f"in {other.where}. Correct one of them."
                )
    return {key: name for key, (name, _) in found.items()}


def _includes(vague: str, exact: str) -> bool:
    is_attack = exact not in (NORMAL, UNDETERMINED)
    return vague in (exact, UNDETERMINED) or (vague in ATTACK_WORDS and is_attack)


def _rows(path: Path) -> Iterator[NumberedRow]:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError("this kind of workbook cannot be read. Save it as CSV or xlsx.")
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    if content.startswith(b"PK\x03\x04"):
        return read_cells(path)
    # Keys are ASCII, so they survive in any 8-bit encoding. JSON's rule tells UTF-16 from those.
    text = content.decode(json.detect_encoding(content), "replace")
    for sep in SEPARATORS:
        lines = (line for line in io.StringIO(text, None) if "label" in line.lower())
        if any(_is_header(line.split(sep)) for line in lines):
            return _text_rows(text, sep)
    return iter(())


def _text_rows(text: str, sep: str) -> Iterator[NumberedRow]:
    reader, number = csv.reader(io.StringIO(text, None), delimiter=sep, skipinitialspace=True), 1
    unclosed = "opens a quote that is not closed. Close the quote, or remove it."
    try:
        for cells in reader:
            if any(KEY.search(cell.partition("\n")[2]) for cell in cells):
                raise ValueError(f"line {number:,} {unclosed}")
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"line {number:,} {unclosed}") from None


def _heading(cell: str) -> str:
    return cell.strip(PADDING + "\"'").lower()


def _is_header(cells: Iterable[str]) -> bool:
    return set(NEEDED) <= set(map(_heading, cells))


def _lines(rows: list[NumberedRow], path: Path) -> Iterator[Line]:
    # A sort can move the header below some flows, and files that were joined have several.
    headers = {number: list(map(_heading, cells)) for number, cells in rows if _is_header(cells)}
    if not headers:
        raise ValueError(
            "it lacks the column 'key' or 'label' of a file that suggest wrote. If you deleted or "
            "renamed one, undo that, or run suggest again and copy your labels into its file."
        )
    start, names = next(iter(headers.items()))
    for number, cells in rows:
        names = headers.get(number, names)
        if number in headers or (number < start and not any(map(KEY.search, cells))):
            continue
        with errors_named_after(f"line {number:,}"):
            yield from _parse(names, list(cells), f"{path}, line {number:,}")


def _parse(names: list[str], cells: list[str], where: str) -> Iterator[Line]:
    """A line's flow, once for each column of labels. A line of notes or totals has none."""
    named = dict(zip(names, cells, strict=False))
    key = named.get("key", "").strip("'").lower()
    labels = [cell for name, cell in zip(names, cells, strict=False) if name == "label" and cell]
    if not labels and not KEY.search(" ".join(cells).lower()):
        return
    if not key:
        raise ValueError("it has no key. Restore the key, or delete the line.")
    position, row = _position_of(key), named.get("row", "")
    if row.isdecimal() and row.lstrip("0") != str(position + 1) and len(cells) <= len(names):
        raise ValueError(
            f"its key is for row {position + 1}, but it shows row {row[:20]}. Were only some of "
            "the columns sorted? Undo that, so that each label is beside its flow again."
        )
    if any(cells[len(names) :]):
        raise ValueError(
            f"it has {len(cells)} fields, and the header has {len(names)}. Put a label or a note "
            "that holds a separator in quotes, and give every column a name."
        )
    yield from (Line(key, position, typed, where) for typed in labels or [""])


def class_of(
    typed: str, known: Collection[str], normal: Collection[str] = (), attacks: Collection[str] = ()
) -> str:
    """The class that a filled cell names.

    `known` holds the detector's classes. `normal` and `attacks` hold the user's own labels for
    benign flows, and for new kinds of attack.
    """
    label = standard_label(typed)
    if typed.strip().lower() in ("true", "false") and not normal:
        label = typed.strip().lower()  # `standard_label` has made it 1 or 0
    if is_code(label) and label not in (*normal, *known, *attacks):
        label = ATTACK if any(map(is_code, normal)) else CODES.get(label, label)
    if label in normal or label in NORMAL_WORDS:
        return NORMAL
    if spelt := [name for name in (*known, *attacks) if standard_label(name) == label]:
        return spelt[0]
    if not label or label in UNSURE_WORDS or label.endswith("?") or is_placeholder(label):
        return UNDETERMINED
    if "\ufffd" in typed:  # The file is not in UTF-8, and its letters were lost in reading it.
        raise ValueError(
            f"the label {typed[:40]!r} has a letter that cannot be read. Save the file as "
            '"CSV UTF-8" or as xlsx.'
        )
    if label in ATTACK_WORDS:
        # Use the detector's own word, so that one class does not get two names. A detector
        # that has seen no attack says "anomaly", which claims less than this label does.
        return next((name for name in known if name in ATTACK_WORDS - {"anomaly"}), ATTACK)
    words = set(re.findall(r"[\w&']+", label.replace("_", " "))) - QUALIFIERS
    if words & {ATTACK, "malicious"} and words.isdisjoint(DOUBTS):
        return label
    if words and all(word in KINDS or word.removesuffix("s") in KINDS for word in words):
        return label
    raise ValueError(
        f"the label {typed[:80]!r} does not say whether the flow is an attack. {HOW} Or name your "
        "own labels, with `normal` if they mean benign and `attacks` if not."
    )
