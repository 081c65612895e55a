"""Converts one file's blocks of cells into features, labels and the columns of `meta`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io import cells, formats
from ids_core.io.columns import Columns
from ids_core.io.inputs import Source
from ids_core.io.labels import Labeller
from ids_core.io.table import PADDING, BadLine, Block, Table, as_text, quote_values
from ids_core.io.times import Clock, choose_times, parse_times

_TOTALS = {"total", "totals", "grandtotal", "sum", "average"}
_SPANS = (("first", "last"), ("tfirst", "tlast"), ("firstseen", "lastseen"))
_RATES = {  # CICFlowMeter's rates per second, and the counts that they come from
    "flow_packets_s": ("total_fwd_packets", "total_backward_packets"),
    "flow_bytes_s": ("total_length_of_fwd_packets", "total_length_of_bwd_packets"),
    "fwd_packets_s": ("total_fwd_packets",),
}


class Converter(Columns):
    """One open file, with what has been decided about it."""

    def __init__(self, source: Source, table: Table) -> None:
        super().__init__(_add_duration(_split_iot23_labels(table)), source.options)
        self.source, self.labeller = source, None
        if self.labels:
            title = f"{table.title} {Path(source.name).name}".casefold()
            given = (self.labels, self.finer, self.format, self.options.normal, title)
            self.labeller = Labeller(self.table.names[self.labels[0]], *given)
        self.decimal = self.options.decimal  # This is None until a number has a decimal mark.
        self.proven: set[int] = set()  # the columns in which a point has been a decimal mark
        self.rescaled: dict[str, float] | None = None  # feature: the factor to our unit
        self.times = [self.meta[name] for name in choose_times(self.meta, self.set_aside)[:1]]

    def convert(self, clock: Clock) -> Iterator[dict[str, pa.Array] | BadLine | None]:
        """Yield each block's arrays by their place in `Flows`: "X.rate", "meta.id", "labels.y"."""
        self.source.is_kept = False
        self.table.needed.update(dict.fromkeys(self.features.values(), pa.string()))
        for block in self.table.blocks():
            if isinstance(block, Block) and block:
                numbers = self._numbers(block)
                if bad := self._bad_rows(block, numbers):
                    yield from sorted(bad.values())
                    numbers = self._numbers(block := block.without(bad))
            if not isinstance(block, Block):
                yield block
            elif block:
                for i in self.times:
                    clock.observe(block.columns[i])
                yield self._arrays(block, numbers)

    def _arrays(self, block: Block, numbers: dict[str, pa.Array]) -> dict[str, pa.Array]:
        if self.rescaled is None:
            self.rescaled = _find_rescaling(self.format, numbers)
        for name, factor in (self.rescaled or {}).items():
            # Rounding removes the error of the product, so that whole numbers are whole.
            numbers[name] = pa.array((numbers[name].to_numpy() * factor).round(6))
        arrays = {f"X.{name}": each for name, each in numbers.items()}
        for name in self.symbolic:
            column, clean = block.columns[self.features[name]], partial(_symbol, self.format, name)
            arrays[f"X.{name}"] = cells.map_cells(column, clean, pa.string())
        for name, i in self.meta.items():
            is_padded = cells.may_contain(text := as_text(block.columns[i]), PADDING)
            arrays[f"meta.{name}"] = pc.utf8_trim(text, PADDING) if is_padded else text
        if self.labeller:
            arrays["labels.y"], arrays["labels.attack"] = self.labeller(block)
        return arrays

    def _numbers(self, block: Block) -> dict[str, pa.Array]:
        """Convert the numeric features. A cell that is no number becomes null."""
        features = {name: i for name, i in self.features.items() if name not in self.symbolic}
        plain = {i for name, i in features.items() if name not in self.hexadecimal}
        self.decimal = self.decimal or cells.find_decimal(block.columns[i] for i in sorted(plain))
        # Where semicolons part the columns, a point often groups thousands, so each must prove it.
        if self.table.sep == ";" and self.decimal == "." and not self.options.decimal:
            for i in sorted(plain - self.proven):
                place = f"in column {self.table.names[i]!r}, "
                self.proven |= {i} if cells.find_decimal([block.columns[i]], place) else set()
        elif self.decimal:
            self.proven = plain
        if self.decimal != ",":  # Integers are expected at first, so that a mark arrives as text.
            self.table.needed.update({i: pa.int64() for i in plain - self.proven})
            self.table.needed.update({i: pa.float64() for i in self.proven})
        return {
            name: cells.to_numbers(block.columns[i], self.decimal or ".")
            if i in plain
            else cells.from_hexadecimal(block.columns[i])
            for name, i in features.items()
        }

    def _bad_rows(self, block: Block, numbers: Mapping[str, pa.Array]) -> dict[int, BadLine]:
        """Find the rows with a word among their numbers, and a spreadsheet's last row of sums."""
        bad = {}
        for feature in (name for name in reversed(list(numbers)) if numbers[name].null_count):
            name = self.table.names[i := self.features[feature]]
            for row in np.flatnonzero(numbers[feature].is_null()).tolist():
                value, fix = str(block.columns[i][row].as_py()), "Correct it, or leave it empty."
                if cells.is_number(value):
                    fix = f"Use the decimal mark {self.decimal!r}, or pass `decimal`."
                elif self.options.label is not False and feature not in self.options.numeric:
                    fix += f" For a column of categories, pass `symbolic=[{name!r}]`."
                cell = f"{block.where(row)}, column {name!r}: {quote_values([value])}"
                bad[row] = BadLine(int(block.row_numbers[row]), f"{cell} is not a number", fix)
        last = [column[-1].as_py() for column in block.columns]
        words = [cell for cell in last if isinstance(cell, str) and cell.strip()]
        if words and formats.name_key(words[0]) in _TOTALS and {"", None} & set(last):
            reason = f"{block.where(-1)} looks like totals, not a flow"
            bad[len(block) - 1] = BadLine(int(block.row_numbers[-1]), reason, "Delete it.")
        return bad


def _symbol(format: formats.Format, name: str, cell: str) -> str | None:
    """Remove padding and quotes, apply the format's spelling, and turn a gap into None."""
    symbol, unset = cells.clean_cell(cell), format.unset if name in format.symbolic else None
    is_unset = unset and (cells.is_gap(symbol) or symbol in format.zeros)
    if is_unset or symbol.casefold() in cells.SYMBOL_GAPS:
        return unset
    return format.spellings[name](symbol) if name in format.spellings else symbol


def _find_rescaling(format: formats.Format, numbers: Mapping[str, pa.Array]) -> dict | None:
    """Return the factor that takes each time to microseconds, or None if the flows cannot tell.

    CICFlowMeter's Python port writes seconds or microseconds, depending on the version. Its rates
    are always per second, so the flows show their own unit.
    """
    rates = [r for r, counts in _RATES.items() if {"flow_duration", r, *counts} <= set(numbers)]
    if not format.durations or not rates:
        return {}
    with np.errstate(all="ignore"):
        count = sum(numbers[name].to_numpy() for name in _RATES[rates[0]])
        factors = 1e6 * count / numbers[rates[0]].to_numpy() / numbers["flow_duration"].to_numpy()
    if not len(factors := factors[np.isfinite(factors) & (factors > 0)]):
        return None
    fitting = [f for f in (1e6, 1e3) if np.mean(np.isclose(factors, f, rtol=0.02)) > 0.8]
    return {name: factor for factor in fitting for name in format.durations if name in numbers}


def _split_iot23_labels(table: Table) -> Table:
    """Split the last column into three, if IoT-23's two labels are joined to it with spaces."""
    if not re.fullmatch(r"(?i)tunnel_parents\s+label\s+\S+", "".join(table.names[-1:])):
        return table

    def split(block: Block) -> Block:
        parts = pc.extract_regex(block.columns[-1], r"(?P<a>\S*)\s+(?P<b>\S+)\s+(?P<c>\S.*)")
        return replace(block, columns=[*block.columns[:-1], *map(parts.field, range(3))])

    return replace(table.map(split), names=[*table.names[:-1], *table.names[-1].split()])


def _add_duration(table: Table) -> Table:
    """nfdump's JSON and its fast CSV give the first and the last time, and no duration."""
    keys, clock = list(map(formats.name_key, table.names)), Clock()
    spans = [span for span in _SPANS if set(span) <= set(keys)]
    if not spans or "duration" in keys or formats.recognise(table.names).name != "nfdump":
        return table

    def add(block: Block) -> Block:
        texts = {key: as_text(block.columns[keys.index(key)]).to_pandas() for key in spans[0]}
        first, last = (parse_times(texts[key], formats.NFDUMP, clock, False, key) for key in texts)
        return replace(block, columns=[*block.columns, pa.array((last - first).dt.total_seconds())])

    return replace(table.map(add), names=[*table.names, "duration"])
