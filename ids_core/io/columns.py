"""Deciding, once for a file, what each column is: a number, a symbol, a label or set aside."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io import formats
from ids_core.io.formats import Format, key, recognise
from ids_core.io.labels import BENIGN, is_code, spelling
from ids_core.io.numerals import clean_cell, is_gap, is_measure
from ids_core.io.roles import reason_by_name, reason_by_values
from ids_core.io.tables.table import Block, Table, as_text, shown

_SAMPLE_VALUES = 200
_NOT_KEPT = (formats.PAYLOAD, formats.REPEAT)


@dataclass
class Columns:
    """Positions in the file, under the names that they take."""

    format: Format
    features: dict[str, int] = field(default_factory=dict)
    symbolic: set[str] = field(default_factory=set)
    meta: dict[str, int] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    labels: list[int] = field(default_factory=list)  # the first, and what fills its blanks
    finest: int | None = None


def choose_columns(
    table: Table, label: str | bool | None, has_normal: bool, symbolic: Collection[str]
) -> Columns:
    first = next(table.blocks(), None)
    if first is None:
        raise ValueError("it has a header but no flows.")
    _refuse_units(first)
    format = recognise(table.names)
    names = [format.names.get(key(name)) or _snake_case(name) for name in table.names]
    if label is False:  # in scoring, the model lists what is missing, all at once
        present = set(map(key, [*table.names, *names]))
        symbolic = [name for name in symbolic if key(name) in present]
    forced = {_find(table, names, name, "symbolic") for name in symbolic}
    chosen = _find(table, names, label, "label") if isinstance(label, str) else None

    reasons = {i: _reason(format, names[i], name) for i, name in enumerate(table.names)}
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
        if reason is None and i not in forced and _echoes_label(columns, first, samples, i):
            reason = formats.SECOND_LABEL
        if reason is not None:
            _set_aside(columns, i, name if format.headerless else table.names[i], reason)
            continue
        columns.features[name] = i
        if i in forced or (i in samples and _is_symbolic(samples[i], name in format.symbolic)):
            columns.symbolic.add(name)
    if not columns.features:
        raise ValueError(f"none of its columns ({shown(table.names)}) can be a feature.")
    # The order of a file's columns must not change a model.
    known = [name for name in format.features if name in columns.features]
    order = known + sorted(set(columns.features) - set(known))
    columns.features = {name: columns.features[name] for name in order}
    return columns


def _refuse_units(first: Block) -> None:
    """A row of units with any real unit in it fails as numbers; one of dashes alone would not."""
    cells = {str(column[0].as_py()).strip() for column in first.columns}
    if cells == {"", "-"}:
        raise ValueError(f"{first.where(0)} holds only dashes: it is not a flow. Delete it.")


def _snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", clean_cell(name).casefold()).strip("_")


def _find(table: Table, names: Sequence[str], wanted: str, option: str) -> int:
    for spellings in (table.names, names):
        if wanted in spellings:
            return spellings.index(wanted)
    for i, pair in enumerate(zip(table.names, names, strict=True)):
        if key(wanted) in map(key, pair):
            return i
    raise ValueError(
        f"it has no column {wanted!r}, which {option} names. Its columns, from the last, are "
        f"{shown(reversed(table.names), 12)}."
    )


def _reason(format: Format, name: str, written: str) -> str | None:
    if name in format.features:
        return None
    if name in format.labels:
        return formats.SECOND_LABEL
    return format.aside.get(name) or reason_by_name(written)


def _repeats(
    table: Table, names: Sequence[str], reasons: dict[int, str | None], first: Block
) -> dict[int, str]:
    """Second copies of a column. Two different features under one name are refused."""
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
    """Samples of columns that begin with gaps, however far down their first values are."""
    samples: dict[int, Counter[str]] = {}
    blocks = table.blocks()
    while empty and (block := next(blocks, None)):
        samples |= {i: _sample(block.columns[i]) for i in empty}
        empty = [i for i in empty if not samples[i]]
    return samples


def _sample(column: pa.Array) -> Counter[str]:
    """Counts of the column's first distinct values, gaps apart."""
    counted = pc.value_counts(column)[:_SAMPLE_VALUES]
    values, counts = as_text(counted.field("values")), counted.field("counts")
    sample: Counter[str] = Counter()
    for value, count in zip(values.to_pylist(), counts.to_pylist(), strict=True):
        if not is_gap(value) or spelling(value):
            sample[clean_cell(value)] += count
    return sample


def _is_symbolic(sample: Counter[str], is_declared: bool) -> bool:
    """Mostly numbers means numeric, so that a stray word is an error and not a category."""
    values = [value for value in sample if not is_gap(value)]
    numbers = [value for value in values if is_measure(value)]
    if is_declared:  # unless someone has already encoded the symbols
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
    format = columns.format
    spellings = {i: set(map(spelling, samples[i])) for i in candidates if samples[i]}
    is_named = {i: not all(map(is_code, labels)) for i, labels in spellings.items()}
    own = [i for label in format.labels for i in spellings if names[i] == label]
    if format is formats.KDD:  # its copies call any label by any name
        own.sort(key=lambda i: -len(spellings[i]))
    own.sort(key=lambda i: not is_named[i])
    if chosen is not None and own[:1] != [chosen]:
        columns.labels = [chosen]
        columns.finest = next((i for i in own[:1] if is_named[i]), None)
    elif own:
        columns.labels = own
    elif has_normal and len(spellings) == 1:
        columns.labels = list(spellings)
    elif has_normal and spellings:
        choices = shown(names[i] for i in spellings)
        raise ValueError(f"any of {choices} could hold the labels. Pass one of them as label.")
    elif plain := [i for i, labels in spellings.items() if labels & BENIGN]:
        columns.labels = [max(plain, key=lambda i: len(spellings[i]))]


def _echoes_label(columns: Columns, first: Block, samples: dict[int, Counter[str]], i: int) -> bool:
    """Whether a column says "normal" or "benign" for exactly the rows of one of the labels."""
    if not columns.labels or len(samples.get(i, ())) < 2:
        return False
    if not any(spelling(value) in BENIGN for value in samples[i]):
        return False
    own, labels = (as_text(first.columns[j]).to_pylist() for j in (i, columns.labels[0]))
    pairs = set(zip(own, labels, strict=True))
    benign = {label for value, label in pairs if spelling(value) in BENIGN}
    others = {label for value, label in pairs if spelling(value) not in BENIGN}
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
