"""Chooses a file's label columns, and converts them to classes. Benign traffic is "normal"."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core._utils.checks import option
from ids_core.data.flows import NORMAL, UNDETERMINED
from ids_core.io.cells import clean_cell, is_gap, is_number, to_number
from ids_core.io.formats import KDD, PLACEHOLDERS, Format, name_key, name_words
from ids_core.io.table import Block, as_text, quote_values

BENIGN = frozenset({NORMAL, "benign", "normal traffic", "benign traffic", "benigntraffic"})
_MAX_CLASSES = 10_000
Samples = Mapping[int, Counter[str]]  # each column's first distinct values, by its position
_LEAST_ROWS = 3  # of each kind, before agreement with the labels counts as more than chance
# A column with such a name may describe either the traffic or the attack.
_DESCRIPTION = re.compile(
    r"((sub|label|flow|event) ?)?(type|kind|cat|family|tool|scenario|signature|stage|activity"
    r"|severity|campaign|desc(ription)?|details?|comments?|notes?|remarks?)"
)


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


def describes_attacks(name: str, sample: Counter[str]) -> bool:
    """Whether a column is named like a description, and calls some flows normal."""
    return bool(_DESCRIPTION.fullmatch(name_words(name))) and _has_normal(sample)


def choose_labels(
    format: Format,
    names: Sequence[str],
    samples: Samples,
    candidates: Sequence[int],
    chosen: int | None,
    normal: Collection[str] | None,
) -> tuple[list[int], int | None]:
    """Return the label columns, and any column that names the attack more exactly.

    Use the column that the user chose, else the format's own, else one with a benign label.
    """
    values = {i: set(map(standard_label, samples[i])) for i in candidates if samples[i]}
    holding_normal = [i for i, labels in values.items() if labels & set(normal or ())]
    for i in [i for i, labels in values.items() if all(map(is_placeholder, labels))]:
        if i == chosen and i not in holding_normal:
            return [], None
        if i not in holding_normal:
            del values[i]
    has_names = {i: not all(map(is_code, labels)) for i, labels in values.items()}
    own = [i for label in format.labels for i in values if names[i] == label]
    if format is KDD:  # Copies of KDD name their label columns inconsistently.
        own.sort(key=lambda i: -len(values[i]))
    own.sort(key=lambda i: not has_names[i])
    if chosen is None and own and own[0] not in holding_normal and values[own[0]] & BENIGN:
        chosen = next(iter(holding_normal), None)  # `normal` is a code of another column.
    if chosen is not None and own[:1] != [chosen]:
        return [chosen], next((i for i in own[:1] if has_names[i]), None)
    if own or (normal is not None and len(values) == 1):
        return own or list(values), None
    if normal is not None and values:
        choices = quote_values(names[i] for i in values)
        raise ValueError(
            f"any of {choices} could hold the labels. Pass one of them as {option('label')}."
        )
    plain = [i for i, labels in values.items() if labels & BENIGN or any(map(format.knows, labels))]
    finest = sorted(plain, key=lambda i: -len(values[i]))[:1]
    return finest + [i for i in plain if names[i] == "label" and i not in finest], None


def restates_label(
    first: Block,
    position: int,
    name: str,
    sample: Counter[str],
    label: int,
    normal: Collection[str] | None,
) -> bool:
    """Whether a column gives away the label in the `first` rows.

    It does if it says "normal" for exactly one label, if it is filled for the attacks alone, or if
    it is named like a description and no value is shared by normal flows and attacks.
    """
    is_description = _DESCRIPTION.fullmatch(name_words(name))
    if not (is_description or _has_normal(sample)) and (not sample or any(map(is_number, sample))):
        return False
    own, labels = _values(first, position), _values(first, label)
    says_normal, is_benign = own.isin(BENIGN), labels.isin(normal or {*BENIGN, "0"})
    is_mixed = min(is_benign.sum(), (~is_benign).sum()) >= _LEAST_ROWS
    if is_description and is_mixed and not own[is_benign].isin(own[~is_benign]).any():
        return True
    if says_normal.all():  # The attacks may all come later.
        return bool(is_description) and is_benign.all()
    if says_normal.any():
        return says_normal.equals(labels == labels[says_normal.idxmax()])
    return is_mixed and own.isin(["", "none"]).equals(is_benign)


def _has_normal(sample: Counter[str]) -> bool:
    return any(standard_label(value) in BENIGN for value in sample)


def _values(block: Block, position: int) -> pd.Series:
    return standard_labels(block.columns[position]).dictionary_decode().fill_null("").to_pandas()


@dataclass
class Labeller:
    """Labels one file's blocks in order, and remembers the labels that it has seen."""

    names: Sequence[str]  # the names of all the columns
    deciding: Sequence[int]  # the label columns, from the most detailed to the plainest
    finest: int | None  # a column that may name the attack more exactly
    format: Format
    normal: Collection[str] | None  # the user's benign labels, or None for those in BENIGN
    title: str  # the table's title and the file's name, which may hold the day
    seen: dict[str, tuple[str, str]] = field(default_factory=dict)  # label: its class and attack

    def __call__(self, block: Block) -> tuple[pa.Array, pa.Array]:
        """Return `y` and `attack` for a block."""
        written = standard_labels(block.columns[self.deciding[0]])
        for i in self.deciding[1:]:
            written = self._joined(written, standard_labels(block.columns[i]))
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
                f"Pass another as {option('label')}."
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

    def _joined(self, details: pa.DictionaryArray, labels: pa.DictionaryArray) -> pa.Array:
        """A plain label says whether a flow is an attack. A detail can only name the attack."""

        def choose(detail: str | None, label: str | None) -> str | None:
            if not (detail and label) or detail in (self.normal or ()):
                return detail or label
            return detail if self._kind(label) in (None, self._kind(detail)) else label

        first, second = ([None, *each.dictionary.to_pylist()] for each in (details, labels))
        a, b = (
            each.indices.fill_null(-1).to_numpy().astype(np.int64) + 1 for each in (details, labels)
        )
        rows, distinct = pd.factorize(a * len(second) + b)
        chosen = [
            choose(first[code // len(second)], second[code % len(second)]) for code in distinct
        ]
        return pa.array(chosen, pa.string()).dictionary_encode().take(rows)

    def _kind(self, label: str) -> str | None:
        """Return "normal", "undetermined" or "attack", or None for an unknown code."""
        name = self.format.codes.get(label, label)
        if name in BENIGN or label in (self.normal or ()):
            return NORMAL
        kind = self.format.class_of(name)
        return None if is_code(name) else kind if kind in (NORMAL, UNDETERMINED) else "attack"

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
                f"Pass {option('normal')}, the code of benign traffic."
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
            f"Pass {option('normal')}, the label of benign traffic."
        )


def standard_labels(column: pa.Array) -> pa.DictionaryArray:
    encoded = pc.dictionary_encode(as_text(column))
    labels = [_cached_label(label) or None for label in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).dictionary_encode().take(encoded.indices)
