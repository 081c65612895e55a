"""Chooses a file's label columns, and converts them to classes. Benign traffic is "normal"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.data.flows import NORMAL, UNDETERMINED
from ids_core.io.cells import clean_cell, is_gap, is_quantity, to_number
from ids_core.io.formats import KDD, PLACEHOLDERS, Format, name_key
from ids_core.io.table import Block, Options, as_text, check_limit, quote_values

BENIGN = frozenset({NORMAL, "benign", "normal traffic", "benign traffic", "benigntraffic"})


def standard_label(label: object) -> str:
    """Normalise a label's case, padding, dashes and final dot. A gap becomes an empty string."""
    text = " ".join(clean_cell(str(label).replace("ï¿½", "-")).split()).casefold()
    if is_gap(text):
        return text if text == "none" else ""  # As a label, "none" may mean no attack.
    if (number := to_number(text)) is not None:
        return f"{number:.15g}"
    # CIC-IDS2017's dash is not UTF-8, and each copy of it garbles it differently.
    return re.sub("[\ufffd\x96–—]", "-", text).rstrip(".")


def is_placeholder(label: str) -> bool:
    return name_key(label) in PLACEHOLDERS


def is_code(label: str) -> bool:
    return to_number(label, ".") is not None


def choose_labels(
    format: Format, names: list[str], values: dict[int, set[str]], chosen: list[int], given: Options
) -> tuple[list[int], list[int]]:
    """Return the label columns among `values`, and any column that names the attack more exactly.

    Use the column that the user chose, else the format's own, else one with a benign label.
    """
    holding_normal = [i for i, labels in values.items() if labels & set(given.normal or ())]
    blank = [i for i in values if all(map(is_placeholder, values[i])) and i not in holding_normal]
    values = {i: labels for i, labels in values.items() if i not in blank}
    coded = [i for i, labels in values.items() if all(map(is_code, labels))]
    own = [i for label in format.labels for i in values if names[i] == label]
    # Copies of KDD name their label columns inconsistently, so the one with most values is first.
    own.sort(key=lambda i: (i in coded, -len(values[i]) * (format is KDD)))
    if not chosen and own and own[0] not in holding_normal and values[own[0]] & BENIGN:
        chosen = holding_normal[:1]  # `normal` is a code of another column.
    if chosen and own[:1] != chosen:
        return [i for i in chosen if i not in blank], [i for i in own[:1] if i not in coded]
    if own or (given.normal is not None and len(values) < 2):
        return own or list(values), []
    if given.normal is not None:
        choices = quote_values(names[i] for i in values)
        raise ValueError(f"any of {choices} could be the label. Pass one as `label`.")
    plain = [i for i, labels in values.items() if labels & BENIGN or any(map(format.knows, labels))]
    finest = sorted(plain, key=lambda i: -len(values[i]))[:1]
    return finest + [i for i in plain if names[i] == "label" and i not in finest], []


@dataclass
class Labeller:
    """Labels one file's blocks in order, and remembers the labels that it has seen."""

    column: str  # the label's name, for messages
    deciding: Sequence[int]  # the label columns, from the most detailed to the plainest
    finer: Sequence[int]  # any column that may name the attack more exactly
    format: Format
    normal: Collection[str] | None  # the user's benign labels, or None for those in BENIGN
    title: str  # the table's title and the file's name, which may hold the day
    seen: dict[str, tuple[str, str]] = field(default_factory=dict)  # label: its class and attack

    def __call__(self, block: Block) -> list[pa.Array]:
        """Return `y` and `attack`. Python sees only the first row with each set of labels."""
        columns = [as_text(block.columns[i]) for i in (*self.deciding, *self.finer)]
        codes = pc.dictionary_encode(pc.binary_join_element_wise(*columns, "\0")).indices
        pairs = []
        for row in np.unique(codes, return_index=True)[1].tolist():
            cells = [standard_label(column[row].as_py()) for column in columns]
            label = reduce(self._join, cells[: len(self.deciding)])
            if label not in self.seen:
                self._check(label, block, row)
                self.seen[label] = self.format.class_of(attack := self._attack(label)), attack
            y, attack = self.seen[label]
            attack = cells[-1] if self.finer and cells[-1] not in ("", *BENIGN) else attack
            pairs.append((y, NORMAL if y == NORMAL else attack))
        return [pa.array(each).take(codes) for each in zip(*pairs, strict=True)]

    def _join(self, detail: str, label: str) -> str:
        """A plain label says whether a flow is an attack. A detail can only name the attack."""
        if not (detail and label) or detail in (self.normal or ()):
            return detail or label
        return detail if self._kind(label) in (None, self._kind(detail)) else label

    def _kind(self, label: str) -> str | None:
        """Return "normal", "undetermined" or "attack", or None for an unknown code."""
        name = self.format.codes.get(label, label)
        if name in BENIGN or label in (self.normal or ()):
            return NORMAL
        kind = self.format.class_of(name)
        return None if is_code(name) else kind if kind in (NORMAL, UNDETERMINED) else "attack"

    def _attack(self, label: str) -> str:
        """Return "normal" or the attack's name, which may be that of the attack on its day."""
        name = self.format.codes.get(label, label)
        if label in (BENIGN if self.normal is None else self.normal):
            return NORMAL
        if label in BENIGN:
            raise ValueError(
                f"column {self.column!r} holds {label!r}, which normal does not list "
                f"({quote_values(self.normal or ())}). Add it to normal, or rename the attack."
            )
        if self.normal is None and (is_code(name) or is_quantity(name)):
            raise ValueError(
                f"column {self.column!r} holds codes such as {label}. "
                "Pass `normal`, the code of benign traffic."
            )
        if self.normal is not None and name in (label, NORMAL):
            name = "attack" if label == "1" and "0" in self.normal else label
        days = [day for day in self.format.attack_by_day if day in self.title and name == "attack"]
        return self.format.attack_by_day[min(days, key=self.title.index)] if days else name

    def _check(self, label: str, block: Block, row: int) -> None:
        """Refuse a missing label, and one in which the file ends, or "norm" would be an attack."""
        check_limit(len(self.seen), 10_000, "labels", "Pass another column as `label`")
        if not label:
            raise ValueError(
                f"{block.where(row)} has no label in column {self.column!r}. Fill it in, or delete "
                "the row if it is not a flow."
            )
        is_last = (row + 1, self.deciding[0] + 1) == (len(block), len(block.columns))
        if is_last and block.unterminated and not is_code(label):
            known = {*self.seen, *self.format.families, *self.format.undetermined, *BENIGN}
            if label not in known and any(each.startswith(label) for each in known):
                raise ValueError(
                    f"{block.where(row)} ends in {label!r}, the start of another label. Is the "
                    "file cut short? If it is whole, end it with a line break."
                )


def check_normal_found(labellers: Sequence[Labeller]) -> None:
    """Refuse labels that include no benign one, if that suggests a wrong or missing `normal`."""
    first, seen = labellers[0], set().union(*(labeller.seen for labeller in labellers))
    if first.normal is None:
        is_found = first.format.labels or seen & BENIGN or any(map(first.format.knows, seen))
    else:
        is_found = len(seen) == 1 or seen & set(first.normal)
    if not is_found:
        raise ValueError(
            f"no label is {quote_values(first.normal or [NORMAL, 'benign'])}: column "
            f"{first.column!r} holds {quote_values(sorted(seen))}. "
            "Pass `normal`, the label of benign traffic."
        )
