"""Converts a file's label columns to classes, in which benign traffic is called "normal"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from ids_core._utils.options import parameter
from ids_core.data.flows import NORMAL
from ids_core.io.cells import clean_cell, is_gap, to_number
from ids_core.io.formats import PLACEHOLDERS, Format, name_key
from ids_core.io.table import Block, as_text, quote_values

BENIGN = frozenset({NORMAL, "benign", "normal traffic", "benign traffic", "benigntraffic"})
_MAX_CLASSES = 10_000


def standard_label(label: object) -> str:
    """Normalise a label's case, padding, dashes and final dot. A gap becomes an empty string."""
    text = " ".join(clean_cell(str(label).replace("ï¿½", "-")).split()).casefold()
    if is_gap(text):
        return text if text == "none" else ""  # As a label, "none" may mean no attack.
    if (number := to_number(text)) is not None:
        return f"{number:.15g}"
    # CIC-IDS2017's dash is not UTF-8, and each copy of it garbles it differently.
    return re.sub("[\ufffd\x96–—]", "-", text).rstrip(".")


_cached_label = lru_cache(_MAX_CLASSES)(standard_label)  # Blocks repeat the same labels.


def is_placeholder(label: str) -> bool:
    return name_key(label) in PLACEHOLDERS


def is_code(label: str) -> bool:
    return to_number(label, ".") is not None


@dataclass
class Labeller:
    """Labels one file's blocks in order, and remembers the labels that it has seen."""

    names: Sequence[str]  # the names of all the columns
    deciding: Sequence[int]  # In each row, the first of these that is not blank gives the class.
    finest: int | None  # a column that may name the attack more exactly
    format: Format
    normal: Collection[str] | None  # the user's benign labels, or None for those in BENIGN
    title: str  # the table's title and the file's name, which may hold the day
    seen: dict[str, tuple[str, str]] = field(default_factory=dict)  # label: its class and attack

    def __call__(self, block: Block) -> tuple[pa.Array, pa.Array]:
        """Return `y` and `attack` for a block."""
        written = standard_labels(block.columns[self.deciding[0]])
        for i in self.deciding[1:]:
            if written.null_count:
                other = standard_labels(block.columns[i]).dictionary_decode()
                written = written.dictionary_decode().fill_null(other).dictionary_encode()
        if written.null_count:
            row = pc.index(written.is_null(), True).as_py()
            raise ValueError(
                f"{block.where(row)} has no label in column {self._name!r}. Fill it in, or delete "
                "the row if it is not a flow."
            )
        self._refuse_cut_label(block, written)
        labels = written.dictionary.to_pylist()
        new = [label for label in labels if label not in self.seen]
        if len(self.seen) + len(new) > _MAX_CLASSES:
            raise ValueError(
                f"column {self._name!r} has over {_MAX_CLASSES:,} values. "
                f"Pass another as {parameter('label')}."
            )
        for label in new:
            name = self._attack(label)
            kind = self.format.class_of(name)
            self.seen[label] = kind, NORMAL if kind == NORMAL else name
        classes = pa.array([self.seen[label][0] for label in labels], pa.string())
        attacks = pa.array([self.seen[label][1] for label in labels], pa.string())
        attack = attacks.take(written.indices)
        y = attack if classes == attacks else classes.take(written.indices)
        if self.finest is not None:
            finer = standard_labels(block.columns[self.finest]).dictionary_decode()
            is_named = pc.invert(pc.is_in(finer, pa.array([*BENIGN, None])))
            attack = pc.if_else(pc.and_(is_named, pc.not_equal(y, NORMAL)), finer, attack)
        return y, attack

    @property
    def _name(self) -> str:
        return self.names[self.deciding[0]]

    def _attack(self, label: str) -> str:
        """Return "normal" or the name of the attack."""
        if self.normal is not None:
            if label in self.normal:
                return NORMAL
            if label in BENIGN:
                raise ValueError(
                    f"column {self._name!r} holds {label!r}, which normal does not list "
                    f"({quote_values(self.normal)}). Add it to normal, or rename the attack."
                )
            if self.format.codes.get(label, NORMAL) != NORMAL:
                return self.format.codes[label]
            return "attack" if label == "1" and "0" in self.normal else self._attack_of_day(label)
        if label in BENIGN:
            return NORMAL
        if is_code(label) and label not in self.format.codes:
            raise ValueError(
                f"column {self._name!r} holds codes such as {label}. "
                f"Pass {parameter('normal')}, the code of benign traffic."
            )
        return self._attack_of_day(self.format.codes.get(label, label))

    def _attack_of_day(self, attack: str) -> str:
        """Replace the label "attack" with the attack that was run on the file's day, if known."""
        days = [day for day in self.format.attack_by_day if day in self.title]
        if attack != "attack" or not days:
            return attack
        return self.format.attack_by_day[min(days, key=self.title.index)]

    def _refuse_cut_label(self, block: Block, written: pa.Array) -> None:
        """Refuse a file that ends within its last label, or "norm" would become an attack."""
        if not block.unterminated or self.deciding[0] != len(self.names) - 1:
            return
        last = written[-1].as_py()
        known = {*self.seen, *pc.unique(written[:-1]).to_pylist(), *self.format.families, *BENIGN}
        known.update(self.format.undetermined)
        if last not in known and not is_code(last) and any(k.startswith(last) for k in known):
            raise ValueError(
                f"{block.where(-1)} ends in {last!r}, the start of another label. Is the file cut "
                "short? If it is whole, end it with a line break."
            )


def check_normal_found(labellers: Sequence[Labeller]) -> None:
    """Refuse labels that include no benign one, if that suggests a wrong or missing `normal`."""
    first, seen = labellers[0], set().union(*(labeller.seen for labeller in labellers))
    is_known = first.format.labels or any(map(first.format.knows, seen))
    if first.normal is None and (is_known or seen & BENIGN):
        return
    if first.normal is None or (len(seen) > 1 and not seen & set(first.normal)):
        expected = quote_values(first.normal or [NORMAL, "benign"])
        raise ValueError(
            f"no label is {expected}: column {first._name!r} holds {quote_values(sorted(seen))}. "
            f"Pass {parameter('normal')}, the label of benign traffic."
        )


def standard_labels(column: pa.Array) -> pa.DictionaryArray:
    encoded = pc.dictionary_encode(as_text(column))
    labels = [_cached_label(label) or None for label in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).dictionary_encode().take(encoded.indices)
