"""Decides, once for each file, which columns are numbers, symbols, labels or set aside."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io import formats
from ids_core.io.cells import clean_cell, is_gap, is_quantity
from ids_core.io.formats import Format, name_key, recognise
from ids_core.io.labels import (
    choose_labels,
    describes_attacks,
    is_placeholder,
    restates_label,
    standard_label,
)
from ids_core.io.leaks import reason_by_name, reason_by_values
from ids_core.io.limits import MAX_BAD_START
from ids_core.io.table import (
    NUMBER,
    SYMBOL,
    BadLine,
    Block,
    Incomplete,
    NoFlows,
    Options,
    Table,
    as_text,
    quote_values,
)

_SAMPLE_ROWS, _SAMPLE_VALUES = 1000, 200
_MAX_REFERENCES = 3  # columns named like labels, with which the others are compared
_COUNTS = re.compile("(orig|resp)_(ip_)?(bytes|pkts)|conn_state|pkts_tot")  # in a Zeek log of flows
_HEX_DIGITS = re.compile("[0-9a-f]{1,4}")
# A digit beside a letter, or a leading zero in whole bytes. Letters alone may be TCP flags' own.
_ONLY_HEX = re.compile(r".*(\d[a-f]|[a-f]\d).*|0.|0...")


@dataclass
class Columns:
    """The role of each column. The integers are positions in the file."""

    format: Format
    features: dict[str, int] = field(default_factory=dict)
    symbolic: set[str] = field(default_factory=set)
    untyped: set[str] = field(default_factory=set)  # symbolic only because they have no value
    hexadecimal: set[str] = field(default_factory=set)
    meta: dict[str, int] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    labels: list[int] = field(default_factory=list)  # from the most detailed to the plainest
    finest: int | None = None  # a column that names the attack more exactly than the label

    def put_aside(self, position: int, name: str, reason: str) -> None:
        if not name and position:
            name, reason = f"column {position + 1}", formats.UNNAMED
        name = name or "index"
        if name in self.set_aside or reason == formats.REPEAT:
            name = f"{name} (column {position + 1})"
        self.set_aside[name] = reason
        if reason != formats.REPEAT and self.format.set_aside.get(name) != formats.PAYLOAD:
            self.meta[name] = position


def choose_columns(table: Table, options: Options) -> tuple[Table, Columns]:
    """Return the table's flows, and each column's role by its name, format, type and values."""
    label, normal, symbolic = options.label, options.normal, options.symbolic
    format = recognise(table.names)
    names = [format.names.get(name_key(name)) or _snake_case(name) for name in table.names]
    table = _only_flows(table, format, names)
    first = _first_rows(table)
    if label is False:  # When scoring, the model reports all the missing columns at once.
        present = set(map(name_key, [*table.names, *names]))
        symbolic = [name for name in symbolic if name_key(name) in present]
    forced = {_position(table, names, name, "symbolic") for name in symbolic}
    chosen = _position(table, names, label, "label") if isinstance(label, str) else None

    reasons = {i: _stated_reason(table, format, names, i) for i in range(len(names))}
    reasons |= dict.fromkeys(forced) | ({} if chosen is None else {chosen: formats.SECOND_LABEL})
    reasons |= _repeats(table, names, reasons, first)
    candidates = [i for i, reason in reasons.items() if reason == formats.SECOND_LABEL]
    unknown = [
        i for i, name in enumerate(names) if reasons[i] is None and name not in format.features
    ]
    unnamed = [i for i, name in enumerate(names) if not name]
    kept = [i for i, reason in reasons.items() if reason is None]
    samples = {
        i: _sample(first.columns[i])
        for i in (*candidates, *unnamed, *kept)
        if names[i] not in format.features or names[i] in format.symbolic or "flag" in names[i]
    }
    to_search = [
        i
        for i in (*unknown, *unnamed)
        if i not in forced and i not in table.declared and names[i] not in format.symbolic
    ]
    _read_on(table, samples, to_search, [] if label is False else candidates)
    unknown = [i for i in unknown if i not in forced]
    reasons |= {i: reason_by_values(table.names[i], samples[i]) for i in unknown}
    if not candidates:  # No column is named like a label, but one such as `type` may be it.
        candidates = [i for i in unknown if describes_attacks(names[i], samples[i])]
        reasons |= dict.fromkeys(candidates, formats.SECOND_LABEL)

    columns = Columns(format)
    if label is not False:
        found = choose_labels(format, names, samples, candidates, chosen, normal)
        columns.labels, columns.finest = found
    references = columns.labels[:1] or candidates[:_MAX_REFERENCES]
    for i in unknown:
        if reasons[i] or names[i] in formats.TABLE.spellings:
            continue  # A protocol or a service may agree with the label by chance.
        if any(restates_label(first, i, names[i], samples[i], each, normal) for each in references):
            reasons[i] = formats.SECOND_LABEL
            if not columns.labels and label is None:  # It may explain a column of codes.
                columns.labels, _ = choose_labels(format, names, samples, [i], None, None)
    for i, name in enumerate(names):
        if i in columns.labels[:1] or (not name and not samples.get(i)):
            continue
        if reason := reasons[i]:
            columns.put_aside(i, name if format.names_meta else table.names[i], reason)
            continue
        columns.features[name] = i
        if i in forced:
            columns.symbolic.add(name)
        else:
            is_text = pa.types.is_string(first.columns[i].type)
            _choose_type(columns, name, samples.get(i, Counter()), table.declared.get(i), is_text)
    columns.symbolic -= set(options.numeric) - set(format.symbolic)
    if not columns.features:
        raise ValueError(f"none of its columns ({quote_values(table.names)}) can be a feature.")
    # The order of a file's columns must not change a model.
    known = [name for name in format.features if name in columns.features]
    order = known + sorted(set(columns.features) - set(known))
    columns.features = {name: columns.features[name] for name in order}
    return table, columns


def _only_flows(table: Table, format: Format, names: Sequence[str]) -> Table:
    """Leave out the rows that the format marks as no flows. Refuse Zeek's logs of other things."""
    is_zeeks = table.title.startswith("Zeek's") or {"ts", "uid", "id_orig_h"} <= set(names)
    if format is formats.TABLE and is_zeeks and not any(map(_COUNTS.search, names)):
        raise NoFlows(f"it is {table.title or 'a Zeek'} log, not one of flows. Give the conn log.")
    if not format.flow_rows or format.flow_rows[0] not in names:
        return table
    position, pattern = names.index(format.flow_rows[0]), format.flow_rows[1]

    def keep_flows(block: Block) -> Block:
        text = as_text(block.columns[position])
        values = pc.unique(text).to_pylist()
        others = [each for each in values if not re.fullmatch(pattern, clean_cell(each).lower())]
        return block.without(np.flatnonzero(pc.is_in(text, pa.array(others, pa.string()))))

    return table.map(keep_flows)


def _first_rows(table: Table) -> Block:
    blocks: list[Block] = []
    bad_lines: list[BadLine] = []
    for block in table.blocks():
        blocks += [block] if block else []
        bad_lines += block.bad_lines
        if sum(map(len, blocks)) >= _SAMPLE_ROWS or len(bad_lines) > MAX_BAD_START:
            break
    if not blocks and not bad_lines:
        raise NoFlows("it has a header but no flows.")
    if not blocks:
        error = ValueError if len(bad_lines) > MAX_BAD_START else Incomplete
        raise error(f"{bad_lines[0].reason}. {bad_lines[0].advice}")
    if {str(column[0].as_py()).strip() for column in blocks[0].columns} == {"", "-"}:
        raise ValueError(f"{blocks[0].where(0)} holds only dashes: it is not a flow. Delete it.")
    columns = [pa.concat_arrays(parts) for parts in zip(*(b.columns for b in blocks), strict=True)]
    return Block(columns, np.arange(len(columns[0])))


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


def _stated_reason(table: Table, format: Format, names: Sequence[str], i: int) -> str | None:
    """Return why the format, the column's name or its declared type rules it out as a feature."""
    if names[i] in format.features:
        return None
    if names[i] in format.labels:
        return formats.SECOND_LABEL
    declared = None if table.declared.get(i) in (NUMBER, SYMBOL) else table.declared.get(i)
    reason = format.set_aside.get(names[i]) or reason_by_name(table.names[i]) or declared
    return reason or (formats.UNLISTED if format.is_closed else None)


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


def _read_on(
    table: Table, samples: dict[int, Counter[str]], others: Sequence[int], labels: Sequence[int]
) -> None:
    """Sample later blocks until each of these columns has a value, and each label a real one."""
    blocks = filter(len, table.blocks())
    while True:
        empty = [i for i in others if not samples[i]]
        empty += [i for i in labels if all(map(is_placeholder, samples[i]))]
        if not empty or not (block := next(blocks, None)):
            return
        for i in empty:
            samples[i] += _sample(block.columns[i])


def _sample(column: pa.Array) -> Counter[str]:
    """Count the column's first distinct values, without the gaps."""
    counted = pc.value_counts(column)[:_SAMPLE_VALUES]
    values, counts = as_text(counted.field("values")), counted.field("counts")
    sample: Counter[str] = Counter()
    for value, count in zip(values.to_pylist(), counts.to_pylist(), strict=True):
        if not is_gap(value) or standard_label(value):
            sample[clean_cell(value)] += count
    return sample


def _choose_type(
    columns: Columns, name: str, sample: Counter[str], declared: str | None, is_text: bool
) -> None:
    """Note whether a feature is symbolic or hexadecimal. Otherwise it holds ordinary numbers."""
    format = columns.format
    zeros = format.zeros if name in format.symbolic else ()
    values = [value for value in sample if not is_gap(value) and value not in zeros]
    numbers = [value for value in values if is_quantity(value)]
    digits = [
        value.lower() for value in values if is_text and re.search("fla?g|control_?bit", name)
    ]
    is_hex = all(map(_HEX_DIGITS.fullmatch, digits)) and any(map(_ONLY_HEX.fullmatch, digits))
    if name in format.hexadecimal or (is_hex and declared != SYMBOL):
        columns.hexadecimal.add(name)
    elif name in format.symbolic:  # Someone may have replaced the symbols with codes.
        is_protocol = format.spellings.get(name) is formats.protocol_name
        if is_protocol or not values or len(numbers) < len(values):
            columns.symbolic.add(name)
    elif name in format.features:
        return
    elif declared == SYMBOL:
        columns.symbolic.add(name)
    elif not values and is_text and declared != NUMBER:
        # Later flows may have text or numbers here, and a model can take either as a symbol.
        columns.symbolic.add(name)
        columns.untyped.add(name)
    else:  # A column of mostly numbers is numeric, so a stray word in it causes an error.
        rows, numeric_rows = (sum(sample[value] for value in some) for some in (values, numbers))
        if 2 * len(numbers) < len(values) and 2 * numeric_rows < rows:
            columns.symbolic.add(name)
