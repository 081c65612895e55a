"""Decides, once for each file, which columns are numbers, symbols, labels or set aside."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io import formats
from ids_core.io.cells import clean_cell, is_gap, is_quantity
from ids_core.io.formats import Format, name_key, recognise
from ids_core.io.labels import BENIGN, is_code, standard_label
from ids_core.io.leaks import reason_by_name, reason_by_values
from ids_core.io.table import Block, Table, as_text, quote_values

_SAMPLE_VALUES = 200
_NOT_KEPT = (formats.PAYLOAD, formats.REPEAT)


@dataclass
class Columns:
    """The role of each column. The integers are positions in the file."""

    format: Format
    features: dict[str, int] = field(default_factory=dict)
    symbolic: set[str] = field(default_factory=set)
    meta: dict[str, int] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    labels: list[int] = field(default_factory=list)  # The others fill the blanks of the first.
    finest: int | None = None  # a column that names the attack more exactly than the label


def choose_columns(
    table: Table, label: str | bool | None, has_normal: bool, symbolic: Collection[str]
) -> Columns:
    """Give each column a role, from its name, the file's format and its first values."""
    first = next(table.blocks(), None)
    if first is None:
        raise ValueError("it has a header but no flows.")
    _refuse_units(first)
    format = recognise(table.names)
    names = [format.names.get(name_key(name)) or _snake_case(name) for name in table.names]
    if label is False:  # When scoring, the model reports all the missing columns at once.
        present = set(map(name_key, [*table.names, *names]))
        symbolic = [name for name in symbolic if name_key(name) in present]
    forced = {_position(table, names, name, "symbolic") for name in symbolic}
    chosen = _position(table, names, label, "label") if isinstance(label, str) else None

    reasons = {i: _reason_by_name(format, names[i], name) for i, name in enumerate(table.names)}
    reasons |= dict.fromkeys(forced) | ({} if chosen is None else {chosen: formats.SECOND_LABEL})
    reasons |= _repeats(table, names, reasons, first)
    undecided = [
        i
        for i, name in enumerate(names)
        if reasons[i] in (None, formats.SECOND_LABEL) or not name
        if name not in format.features or name in format.symbolic
    ]
    samples = {i: _sample(first.columns[i]) for i in undecided}
    empty = [i for i in undecided if not samples[i] and names[i] not in format.features]
    samples |= _later_samples(table, empty)
    for i in undecided:
        if reasons[i] is None and names[i] not in format.features and i not in forced:
            reasons[i] = reason_by_values(list(samples[i]))

    columns = Columns(format)
    if label is not False:
        candidates = [i for i in samples if reasons[i] == formats.SECOND_LABEL]
        _choose_labels(columns, names, samples, candidates, chosen, has_normal)
    for i, name in enumerate(names):
        if i in columns.labels[:1] or (not name and not samples.get(i)):
            continue
        reason = reasons[i]
        if reason is None and i not in forced and _copies_label(columns, first, samples, i):
            reason = formats.SECOND_LABEL
        if reason is not None:
            _set_aside(columns, i, name if format.headerless else table.names[i], reason)
            continue
        columns.features[name] = i
        if i in forced or (i in samples and _is_symbolic(samples[i], name in format.symbolic)):
            columns.symbolic.add(name)
    if not columns.features:
        raise ValueError(f"none of its columns ({quote_values(table.names)}) can be a feature.")
    # The order of a file's columns must not change a model.
    known = [name for name in format.features if name in columns.features]
    order = known + sorted(set(columns.features) - set(known))
    columns.features = {name: columns.features[name] for name in order}
    return columns


def _refuse_units(first: Block) -> None:
    """Refuse a row of units that has only dashes, which would be read as a flow of gaps."""
    cells = {str(column[0].as_py()).strip() for column in first.columns}
    if cells == {"", "-"}:
        raise ValueError(f"{first.where(0)} holds only dashes: it is not a flow. Delete it.")


def _snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", clean_cell(name).casefold()).strip("_")


def _position(table: Table, names: Sequence[str], wanted: str, option: str) -> int:
    """Find the column that an option names. An exact match is preferred."""
    for spellings in (table.names, names):
        if wanted in spellings:
            return spellings.index(wanted)
    for i, pair in enumerate(zip(table.names, names, strict=True)):
        if name_key(wanted) in map(name_key, pair):
            return i
    raise ValueError(
        f"it has no column {wanted!r}, which {option} names. Its columns, from the last, are "
        f"{quote_values(reversed(table.names), 12)}."
    )


def _reason_by_name(format: Format, name: str, written: str) -> str | None:
    if name in format.features:
        return None
    if name in format.labels:
        return formats.SECOND_LABEL
    return format.set_aside.get(name) or reason_by_name(written)


def _repeats(
    table: Table, names: Sequence[str], reasons: dict[int, str | None], first: Block
) -> dict[int, str]:
    """Find the second copies of columns. Refuse two different features with the same name."""
    places: dict[str, int] = {}
    repeats = {}
    for i, name in enumerate(names):
        original = places.setdefault(name, i)
        if original == i or not name:
            continue
        if first.columns[i].equals(first.columns[original]):
            repeats[i] = formats.REPEAT
        elif reasons[original] in (None, formats.SECOND_LABEL):
            raise ValueError(
                f"columns {original + 1} and {i + 1} are both called {table.names[i]!r} "
                "but differ. Rename one."
            )
    return repeats


def _later_samples(table: Table, empty: Sequence[int]) -> dict[int, Counter[str]]:
    """Sample the columns that begin with gaps, reading on until each one has a value."""
    samples: dict[int, Counter[str]] = {}
    blocks = table.blocks()
    while empty and (block := next(blocks, None)):
        samples |= {i: _sample(block.columns[i]) for i in empty}
        empty = [i for i in empty if not samples[i]]
    return samples


def _sample(column: pa.Array) -> Counter[str]:
    """Count the column's first distinct values, without the gaps."""
    counted = pc.value_counts(column)[:_SAMPLE_VALUES]
    values, counts = as_text(counted.field("values")), counted.field("counts")
    sample: Counter[str] = Counter()
    for value, count in zip(values.to_pylist(), counts.to_pylist(), strict=True):
        if not is_gap(value) or standard_label(value):
            sample[clean_cell(value)] += count
    return sample


def _is_symbolic(sample: Counter[str], is_declared: bool) -> bool:
    """A column of mostly numbers is numeric, so a stray word in it causes an error."""
    values = [value for value in sample if not is_gap(value)]
    numbers = [value for value in values if is_quantity(value)]
    if is_declared:  # The format says so, but someone may have replaced the symbols with codes.
        return not values or len(numbers) < len(values)
    rows, numeric_rows = (sum(sample[value] for value in some) for some in (values, numbers))
    return 2 * len(numbers) < len(values) and 2 * numeric_rows < rows


def _choose_labels(
    columns: Columns,
    names: Sequence[str],
    samples: dict[int, Counter[str]],
    candidates: Sequence[int],
    chosen: int | None,
    has_normal: bool,
) -> None:
    """Use the column that the user chose, else the format's own, else one with a benign label."""
    format = columns.format
    values = {i: set(map(standard_label, samples[i])) for i in candidates if samples[i]}
    has_names = {i: not all(map(is_code, labels)) for i, labels in values.items()}
    own = [i for label in format.labels for i in values if names[i] == label]
    if format is formats.KDD:  # Copies of KDD name their label columns inconsistently.
        own.sort(key=lambda i: -len(values[i]))
    own.sort(key=lambda i: not has_names[i])
    if chosen is not None and own[:1] != [chosen]:
        columns.labels = [chosen]
        columns.finest = next((i for i in own[:1] if has_names[i]), None)
    elif own:
        columns.labels = own
    elif has_normal and len(values) == 1:
        columns.labels = list(values)
    elif has_normal and values:
        choices = quote_values(names[i] for i in values)
        raise ValueError(f"any of {choices} could hold the labels. Pass one of them as label.")
    elif plain := [i for i, labels in values.items() if labels & BENIGN]:
        columns.labels = [max(plain, key=lambda i: len(values[i]))]


def _copies_label(columns: Columns, first: Block, samples: dict[int, Counter[str]], i: int) -> bool:
    """Whether a column says "normal" or "benign" for exactly the rows of one of the labels."""
    if not columns.labels or len(samples.get(i, ())) < 2:
        return False
    if not any(standard_label(value) in BENIGN for value in samples[i]):
        return False
    own, labels = (as_text(first.columns[j]).to_pylist() for j in (i, columns.labels[0]))
    pairs = set(zip(own, labels, strict=True))
    benign = {label for value, label in pairs if standard_label(value) in BENIGN}
    others = {label for value, label in pairs if standard_label(value) not in BENIGN}
    return len(benign) == 1 and not benign & others


def _set_aside(columns: Columns, position: int, name: str, reason: str) -> None:
    if not name and position:
        name, reason = f"column {position + 1}", formats.UNNAMED
    name = name or "index"
    if name in columns.set_aside or reason == formats.REPEAT:
        name = f"{name} (column {position + 1})"
    columns.set_aside[name] = reason
    if reason not in _NOT_KEPT:
        columns.meta[name] = position
