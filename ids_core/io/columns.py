"""Decides, once for each file, which columns are numbers, symbols, labels or set aside."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io import formats
from ids_core.io.cells import clean_cell, is_gap, is_quantity, map_cells
from ids_core.io.formats import SECOND_LABEL, TABLE, name_key, recognise
from ids_core.io.labels import choose_labels, is_placeholder, standard_label
from ids_core.io.leaks import describes_attacks, reason_by_name, reason_by_values, restates_label
from ids_core.io.table import NUMBER, SYMBOL, Block, NoFlows, Options, Table, as_text, quote_values

_SAMPLE_VALUES = 200
_MAX_REFERENCES = 3  # columns named like labels, with which the others are compared
_COUNTS = re.compile("(orig|resp)_(ip_)?(bytes|pkts)|conn_state|pkts_tot")  # in a Zeek log of flows
_HEX_DIGITS = re.compile("[0-9a-f]{1,4}")
# A digit beside a letter, or a leading zero in whole bytes. Letters alone may be TCP flags' own.
_ONLY_HEX = re.compile(r".*(\d[a-f]|[a-f]\d).*|0.|0...")


class Columns:
    """The role of each column, by its name, format, type and values. Integers are positions."""

    def __init__(self, table: Table, options: Options) -> None:
        self.options, self.format = options, recognise(table.names)
        self.names = [self.format.our_name(name) or _snake_case(name) for name in table.names]
        self.table = self._only_flows(table)
        self.features: dict[str, int] = {}
        self.symbolic: set[str] = set()
        self.untyped: set[str] = set()  # symbolic only because they have no value
        self.hexadecimal: set[str] = set()
        self.meta: dict[str, int] = {}
        self.set_aside: dict[str, str] = {}
        self.labels: list[int] = []  # from the most detailed to the plainest
        self.finer: list[int] = []  # any column that names the attack more exactly than the label

        first = next(blocks := self.table.preview())
        if {str(column[0].as_py()).strip() for column in first.columns} == {"", "-"}:
            raise ValueError(f"{first.where(0)} holds only dashes: it is not a flow. Delete it.")
        forced = self._positions("symbolic", options.symbolic)
        chosen = self._positions("label", [options.label] if isinstance(options.label, str) else [])
        self.reasons = {i: self._stated_reason(i) for i in range(len(self.names))}
        self.reasons |= dict.fromkeys(forced) | dict.fromkeys(chosen, SECOND_LABEL)
        self._find_repeats(first)
        unknown = [i for i in self._having(None) if self.names[i] not in self.format.features]
        unknown = [i for i in unknown if i not in forced]
        self.samples = self._sample(chain([first], blocks), unknown)
        self.reasons |= {i: reason_by_values(table.names[i], self.samples[i]) for i in unknown}
        self._find_labels(first, unknown, chosen)

        for i, name in enumerate(self.names):
            if i in self.labels[:1] or not (name or self.samples[i]):
                continue
            if reason := self.reasons[i]:
                self.put_aside(i, name if self.format.names_meta else table.names[i], reason)
                continue
            self.features[name] = i
            if i in forced or self._is_symbolic(i, pa.types.is_string(first.columns[i].type)):
                self.symbolic.add(name)
        self.symbolic -= set(options.numeric) - set(self.format.symbolic)
        if not self.features:
            raise ValueError(f"none of its columns ({quote_values(table.names)}) can be a feature.")
        # The order of a file's columns must not change a model.
        order = (*self.format.features, *sorted(self.features))
        self.features = {name: self.features[name] for name in order if name in self.features}

    def put_aside(self, position: int, name: str, reason: str) -> None:
        if not name and position:
            name, reason = f"column {position + 1}", formats.UNNAMED
        name = name or "index"
        if name in self.set_aside or reason == formats.REPEAT:
            name = f"{name} (column {position + 1})"
        self.set_aside[name] = reason
        if reason != formats.REPEAT and self.format.set_aside.get(name) != formats.PAYLOAD:
            self.meta[name] = position

    def _only_flows(self, table: Table) -> Table:
        """Leave out the rows that the format marks as no flows. Refuse Zeek's other logs."""
        names, (column, pattern) = self.names, self.format.flow_rows
        is_zeeks = table.title.startswith("Zeek's") or {"ts", "uid", "id_orig_h"} <= set(names)
        if self.format is TABLE and is_zeeks and not any(map(_COUNTS.search, names)):
            kind = table.title or "a Zeek"
            raise NoFlows(f"it is {kind} log, not one of flows. Give the conn log.")

        def is_other(cell: str) -> bool:
            return not re.fullmatch(pattern, clean_cell(cell).lower())

        def keep_flows(block: Block) -> Block:
            others = map_cells(block.columns[names.index(column)], is_other, pa.bool_())
            return block.without(np.flatnonzero(others))

        return table.map(keep_flows) if column and column in names else table

    def _positions(self, option: str, wanted: Iterable[str]) -> list[int]:
        """Find the columns that an option names. An exact match is preferred."""
        written, found = list(self.table.names), []
        for name in wanted:
            spellings = [*written, *self.names, *map(name_key, [*written, *self.names])]
            if matches := [spellings.index(n) for n in (name, name_key(name)) if n in spellings]:
                found.append(matches[0] % len(written))
            elif self.options.label is not False:  # When scoring, the model reports what it lacks.
                raise ValueError(
                    f"it has no column {name!r}, which {option} names. Its columns, from the "
                    f"last, are {quote_values(reversed(written), 12)}."
                )
        return found

    def _having(self, reason: str | None) -> list[int]:
        return [i for i, each in self.reasons.items() if each == reason]

    def _stated_reason(self, i: int) -> str | None:
        """Return why the format, the name or the declared type rules a column out as a feature."""
        format, name, declared = self.format, self.names[i], self.table.declared.get(i)
        if name in format.features:
            return None
        if name in format.labels:
            return SECOND_LABEL
        reason = format.set_aside.get(name) or reason_by_name(self.table.names[i])
        reason = reason or (None if declared in (NUMBER, SYMBOL) else declared)
        return reason or (formats.UNLISTED if format.is_closed else None)

    def _find_repeats(self, first: Block) -> None:
        """Set second copies of columns aside. Refuse two different features with the same name."""
        places: dict[str, int] = {}
        for i, name in enumerate(self.names):
            if not name or (original := places.setdefault(name, i)) == i:
                continue
            if first.columns[i].equals(first.columns[original]):
                self.reasons[i] = formats.REPEAT
            elif self.reasons[original] in (None, SECOND_LABEL):
                raise ValueError(
                    f"columns {original + 1} and {i + 1} are both called {self.table.names[i]!r} "
                    "but differ. Rename one."
                )

    def _sample(self, blocks: Iterable[Block], unknown: list[int]) -> list[Counter[str]]:
        """Count first values. Read on until each open column has one, and each label a real one."""
        samples: list[Counter[str]] = [Counter() for _ in self.names]
        labels = [] if self.options.label is False else self._having(SECOND_LABEL)
        untyped = [i for i in unknown if self.names[i] not in self.format.symbolic]
        untyped += [i for i, name in enumerate(self.names) if not name]
        numeric = {n for n in self.format.features if "flag" not in n} - set(self.format.symbolic)
        pending = {*untyped, *self._having(SECOND_LABEL)}
        pending |= {i for i in self._having(None) if self.names[i] not in numeric}
        for block in blocks:
            for i in pending:
                counted = pc.value_counts(block.columns[i])[:_SAMPLE_VALUES]
                values, counts = as_text(counted.field(0)).to_pylist(), counted.field(1).to_pylist()
                for value, count in zip(values, counts, strict=True):
                    if not is_gap(value) or standard_label(value):
                        samples[i][clean_cell(value)] += count
            pending = {i for i in untyped if not samples[i] and i not in self.table.declared}
            pending |= {i for i in labels if all(map(is_placeholder, samples[i]))}
            if not pending:
                break
        return samples

    def _find_labels(self, first: Block, unknown: list[int], chosen: list[int]) -> None:
        """Choose the label, and set aside the other columns that give it away."""
        names, samples, options = self.names, self.samples, self.options
        # If no column is named like a label, one such as `type` may be it.
        named = self._having(SECOND_LABEL)
        named = named or [i for i in unknown if describes_attacks(names[i], samples[i])]
        self.reasons |= dict.fromkeys(named, SECOND_LABEL)

        def choose(group: list[int]) -> None:
            if options.label is not False and not self.labels:
                values = {i: set(map(standard_label, samples[i])) for i in group if samples[i]}
                self.labels, self.finer = choose_labels(self.format, names, values, chosen, options)

        choose(named)
        references = list(dict.fromkeys([*self.labels[:1], *named]))[:_MAX_REFERENCES]
        # A protocol or a service may agree with the label by chance.
        for i in (i for i in unknown if not self.reasons[i] and names[i] not in TABLE.spellings):
            if restates_label(first, i, names[i], samples[i], references, options.normal):
                self.reasons[i] = SECOND_LABEL
                if not chosen:  # It may explain a column of codes.
                    choose([i])

    def _is_symbolic(self, i: int, is_text: bool) -> bool:
        """Whether a feature holds symbols. This also notes one that is hexadecimal or untyped."""
        format, name, sample = self.format, self.names[i], self.samples[i]
        declared, zeros = self.table.declared.get(i), format.zeros * (name in format.symbolic)
        values = [value for value in sample if not is_gap(value) and value not in zeros]
        numbers = [value for value in values if is_quantity(value)]
        digits = [v.lower() for v in values if is_text and re.search("fla?g|control_?bit", name)]
        is_hex = all(map(_HEX_DIGITS.fullmatch, digits)) and any(map(_ONLY_HEX.fullmatch, digits))
        if name in format.hexadecimal or (is_hex and declared != SYMBOL):
            self.hexadecimal.add(name)
            return False
        if name in format.symbolic:  # Someone may have replaced the symbols with codes.
            is_protocol = format.spellings.get(name) is formats.protocol_name
            return is_protocol or not values or len(numbers) < len(values)
        if name in format.features or declared == SYMBOL:
            return name not in format.features
        if not values and is_text and declared != NUMBER:
            # Later flows may have text or numbers here, and a model can take either as a symbol.
            self.untyped.add(name)
            return True
        # A column of mostly numbers is numeric, so a stray word in it causes an error.
        rows, numeric_rows = (sum(sample[value] for value in some) for some in (values, numbers))
        return 2 * len(numbers) < len(values) and 2 * numeric_rows < rows


def _snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", clean_cell(name).casefold()).strip("_")
