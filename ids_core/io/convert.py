"""Converts one file's blocks of cells into features, labels and the columns of `meta`."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core._utils.checks import option
from ids_core.io import cells, formats
from ids_core.io.columns import choose_columns
from ids_core.io.file_types.nfdump import add_duration
from ids_core.io.file_types.zeek import split_iot23_labels
from ids_core.io.inputs import Input
from ids_core.io.labels import Labeller
from ids_core.io.limits import MAX_FIELD, check
from ids_core.io.table import PADDING, PAUSE, BadLine, Block, Options, Table, as_text, quote_values
from ids_core.io.times import Clock, choose_times

_TOTALS = {"total", "totals", "grandtotal", "sum", "average"}
_CLEAN_SYMBOL = r"^\w[ -~]{3,}\w$"  # plain ASCII, and longer than any word for a gap
_RATES = {  # CICFlowMeter's rates per second, and the counts that they come from
    "flow_packets_s": ("total_fwd_packets", "total_backward_packets"),
    "flow_bytes_s": ("total_length_of_fwd_packets", "total_length_of_bwd_packets"),
    "fwd_packets_s": ("total_fwd_packets",),
}


class Converter:
    """One open file, with what has been decided about it."""

    def __init__(self, input: Input, table: Table, options: Options) -> None:
        self.input, self.options = input, options
        self.table, self.columns = choose_columns(add_duration(split_iot23_labels(table)), options)
        labels, format = self.columns.labels, self.columns.format
        self.label_name = self.table.names[labels[0]] if labels else None
        title = f"{table.title} {Path(input.name).name}".casefold()
        given = (self.table.names, labels, self.columns.finest, format, options.normal, title)
        self.labeller = Labeller(*given) if labels else None
        self.decimal = options.decimal  # This is None until a number has a decimal mark.
        self.proven: set[int] = set()  # the columns in which a point has been a decimal mark
        self.rescaled: dict[str, float] | None = None  # feature: the factor to our unit
        times = choose_times(self.columns.meta, self.columns.set_aside)
        self.time = self.columns.meta[times[0]] if times else None

    def look_ahead(self, clock: Clock) -> None:
        """Read the times until they show their form, which must hold for every chunk."""
        if self.time is not None:
            blocks = filter(len, self.table.blocks())
            any(clock.observe(block.columns[self.time]) for block in blocks)

    def convert(self, clock: Clock, on_bad_line: Callable) -> Iterator[dict[str, pa.Array]]:
        """Yield each block's arrays by their place in `Flows`: "X.rate", "meta.id", "labels.y".

        For a pause, it yields no arrays.
        """
        features, format = self.columns.features, self.columns.format
        self.table.needed.update(dict.fromkeys(features.values(), pa.string()))
        for block in self.table.blocks():
            numbers = self._numbers(block) if block else {}
            if bad := self._bad_rows(block, numbers):
                block = block.without(bad, bad.values())
                numbers = self._numbers(block) if block else {}
            for line in sorted(block.bad_lines):
                on_bad_line(line._replace(number=int(line.number), file=self.input.name))
            if not block:
                yield from [{}] if block is PAUSE else []
                continue
            arrays = {f"X.{name}": each for name, each in self._in_our_units(numbers).items()}
            for name in self.columns.symbolic:
                arrays[f"X.{name}"] = _symbols(self._text(block, features[name]), name, format)
            for name, i in self.columns.meta.items():
                text = self._text(block, i)
                is_padded = cells.may_contain(text, PADDING)
                arrays[f"meta.{name}"] = pc.utf8_trim(text, PADDING) if is_padded else text
            if self.time is not None:
                clock.observe(block.columns[self.time])
            if self.labeller:
                arrays["labels.y"], arrays["labels.attack"] = self.labeller(block)
            yield arrays

    def _text(self, block: Block, position: int) -> pa.Array:
        text = as_text(block.columns[position])
        if text.nbytes > MAX_FIELD:
            row = pc.index(pc.greater(pc.utf8_length(text), MAX_FIELD), True).as_py()
            place = f"{block.where(row)}, column {self.table.names[position]!r}"
            check(row < 0, f"{MAX_FIELD:,} characters in a field", f"Shorten {place}")
        return text

    def _numbers(self, block: Block) -> dict[str, pa.Array]:
        """Convert the numeric features. A cell that is no number becomes null."""
        symbolic = self.columns.symbolic
        features = {name: i for name, i in self.columns.features.items() if name not in symbolic}
        plain = {i for name, i in features.items() if name not in self.columns.hexadecimal}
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
            name = self.table.names[i := self.columns.features[feature]]
            for row in np.flatnonzero(numbers[feature].is_null()).tolist():
                value, fix = str(block.columns[i][row].as_py()), "Correct it, or leave it empty."
                if cells.is_number(value):
                    fix = f"Use the decimal mark {self.decimal!r}, or pass {option('decimal')}."
                elif self.options.label is not False and feature not in self.options.numeric:
                    fix += f" For a column of categories, pass {option('symbolic', [name])}."
                cell = f"{block.where(row)}, column {name!r}: {quote_values([value])}"
                bad[row] = BadLine(block.row_numbers[row], f"{cell} is not a number", fix)
        last = [column[-1].as_py() for column in block.columns] if block else []
        words = [cell for cell in last if isinstance(cell, str) and cell.strip()]
        if words and formats.name_key(words[0]) in _TOTALS and {"", None} & set(last):
            reason = f"{block.where(-1)} looks like totals, not a flow"
            bad[len(block) - 1] = BadLine(block.row_numbers[-1], reason, "Delete it.")
        return bad

    def _in_our_units(self, numbers: dict[str, pa.Array]) -> dict[str, pa.Array]:
        if self.rescaled is None:
            self.rescaled = _find_rescaling(self.columns.format, numbers)
        for name, factor in (self.rescaled or {}).items():
            # Rounding removes the error of the product, so that whole numbers are whole.
            numbers[name] = pa.array((numbers[name].to_numpy() * factor).round(6))
        return numbers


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
    factors = factors[np.isfinite(factors) & (factors > 0)]
    if not len(factors):
        return None
    fitting = [f for f in (1e6, 1e3) if np.mean(np.isclose(factors, f, rtol=0.02)) > 0.8]
    return {name: factor for factor in fitting for name in format.durations if name in numbers}


def _symbols(text: pa.Array, name: str, format: formats.Format) -> pa.Array:
    """Remove padding and quotes, apply the format's spelling, and turn gaps into nulls."""
    spell, unset = format.spellings.get(name), format.unset if name in format.symbolic else None
    exceptions = {symbol.casefold(): symbol for symbol in format.spelling_exceptions}

    def clean(symbol: str) -> str | None:
        symbol = cells.clean_cell(symbol)
        is_unset = unset and (cells.is_gap(symbol) or symbol in format.zeros)
        if is_unset or symbol.casefold() in cells.SYMBOL_GAPS:
            return unset
        return exceptions.get(symbol.casefold(), spell(symbol)) if spell else symbol

    encoded = pc.dictionary_encode(text)
    distinct = encoded.dictionary
    # A column may have a million different symbols, so Python sees only those that may change.
    is_clean = pc.and_(pc.match_substring_regex(distinct, _CLEAN_SYMBOL), not (spell or unset))
    others = distinct.filter(pc.invert(is_clean))
    cleaned = pa.array(map(clean, others.to_pylist()), pa.string())
    if cleaned.equals(others):
        return text
    return pc.replace_with_mask(distinct, pc.invert(is_clean), cleaned).take(encoded.indices)
