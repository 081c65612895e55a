"""From a file's label columns to classes, with benign traffic spelled "normal"."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from ids_core.data.flows import NORMAL
from ids_core.io.formats import Format
from ids_core.io.numerals import clean_cell, is_gap, to_any_number, to_number
from ids_core.io.tables.table import Block, shown

BENIGN = frozenset({NORMAL, "benign", "normal traffic", "benign traffic", "benigntraffic"})
_MAX_CLASSES = 10_000


def spelling(label: object) -> str:
    """One spelling for a label whatever its case, padding, dashes and final dot; "" for a gap."""
    text = " ".join(clean_cell(str(label).replace("ï¿½", "-")).split()).casefold()
    if text != "none" and is_gap(text):  # "none" answers "which attack?"
        return ""
    if (number := to_any_number(text)) is not None:
        return f"{number:.15g}"
    # CIC-IDS2017's dash is not UTF-8, and each copy of it was mangled in another way.
    return re.sub("[\ufffd\x96–—]", "-", text).rstrip(".")


_cached_spelling = lru_cache(_MAX_CLASSES)(spelling)  # every block repeats the same few labels


def is_code(label: str) -> bool:
    return to_number(label, ".") is not None


@dataclass
class Labeller:
    """Labels one file's blocks in order, and remembers what it has seen."""

    names: Sequence[str]  # of all the columns
    deciding: Sequence[int]  # the first of these columns that is not blank gives the class
    finest: int | None  # a column that may name the attack more exactly
    format: Format
    normal: Collection[str] | None  # the user's spellings; None for the usual ones
    attack_kind: str | None = None  # what this file's "attack" stands for
    seen: set[str] = field(default_factory=set)

    def __call__(self, block: Block) -> tuple[pa.Array, pa.Array]:
        """The classes and the finest labels."""
        written = _spelled(block.columns[self.deciding[0]])
        for i in self.deciding[1:]:
            if written.null_count:
                other = _spelled(block.columns[i]).dictionary_decode()
                written = written.dictionary_decode().fill_null(other).dictionary_encode()
        if written.null_count:
            row = pc.index(written.is_null(), True).as_py()
            raise ValueError(
                f"{block.where(row)} has no label in column {self._name!r}. Fill it in, or delete "
                "the row if it is not a flow; or pass label=False to read without labels."
            )
        self._check_whole(block, written)
        labels = written.dictionary.to_pylist()
        self.seen.update(labels)
        if len(self.seen) > _MAX_CLASSES:
            raise ValueError(
                f"column {self._name!r} has over {_MAX_CLASSES:,} values. Pass another as label."
            )
        attacks = [self._attack(label) for label in labels]
        classes = [self.format.class_of(attack) for attack in attacks]
        attack = pa.array(attacks).take(written.indices)
        y = attack if classes == attacks else pa.array(classes).take(written.indices)
        if self.finest is not None:
            finer = _spelled(block.columns[self.finest]).dictionary_decode()
            is_named = pc.invert(pc.is_in(finer, pa.array([*BENIGN, None])))
            attack = pc.if_else(pc.and_(is_named, pc.not_equal(y, NORMAL)), finer, attack)
        return y, attack

    @property
    def _name(self) -> str:
        return self.names[self.deciding[0]]

    def _attack(self, label: str) -> str:
        if self.normal is not None:
            if label in self.normal:
                return NORMAL
            if label in BENIGN:
                raise ValueError(
                    f"column {self._name!r} holds {label!r}, which normal does not list "
                    f"({shown(self.normal)}). Add it to normal, or rename it if it is an attack."
                )
            if self.format.codes.get(label, NORMAL) != NORMAL:
                return self.format.codes[label]
            return "attack" if label == "1" and "0" in self.normal else self._kind(label)
        if label in BENIGN:
            return NORMAL
        if is_code(label) and label not in self.format.codes:
            raise ValueError(
                f"column {self._name!r} holds codes such as {label}. "
                "Pass normal, the code of benign traffic."
            )
        return self._kind(self.format.codes.get(label, label))

    def _kind(self, attack: str) -> str:
        return self.attack_kind if self.attack_kind and attack == "attack" else attack

    def _check_whole(self, block: Block, written: pa.Array) -> None:
        """A file cut within its last label would otherwise gain an attack called "norm"."""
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
    """Several classes and none benign means, in an unknown table, that `normal` is wrong."""
    first, seen = labellers[0], set().union(*(labeller.seen for labeller in labellers))
    if first.normal is None and (first.format.labels or seen & BENIGN):
        return
    if first.normal is None or (len(seen) > 1 and not seen & set(first.normal)):
        raise ValueError(
            f"no label is {shown(first.normal or [NORMAL, 'benign'])}: column {first._name!r} "
            f"holds {shown(sorted(seen))}. Pass normal, the label of benign traffic."
        )


def _spelled(column: pa.Array) -> pa.DictionaryArray:
    encoded = pc.dictionary_encode(column)
    labels = [_cached_spelling(label) or None for label in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).dictionary_encode().take(encoded.indices)
