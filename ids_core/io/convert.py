"""Turning one file's blocks of cells into typed features, labels and identifying columns."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io.columns import Columns
from ids_core.io.formats import Format, key
from ids_core.io.labels import Labeller
from ids_core.io.numerals import (
    SYMBOL_GAPS,
    clean_cell,
    find_decimal,
    holds,
    is_gap,
    is_number,
    to_numbers,
)
from ids_core.io.tables.table import MAX_FIELD, PADDING, Block, Table, as_text, shown

Key = tuple[str, str]  # the part of Flows, and the column in it
_TOTALS = {"total", "totals", "grandtotal", "sum", "average"}
_FEW = 200  # symbols that Python checks sooner than Arrow compiles a pattern
_TIDY = r"^\w[ -~]{3,}\w$"  # plain ASCII, and longer than any word for a gap


def make_labeller(
    table: Table, columns: Columns, normal: Collection[str] | None, file_name: str
) -> Labeller | None:
    if not columns.labels:
        return None
    kinds = columns.format.kinds
    titles = (table.title.casefold(), file_name.casefold())
    kind = next((kinds[day] for title in titles for day in kinds if day in title), None)
    return Labeller(table.names, columns.labels, columns.finest, columns.format, normal, kind)


@dataclass
class Converter:
    table: Table
    columns: Columns
    labeller: Labeller | None
    decimal: str | None  # None until the file shows it

    def __iter__(self) -> Iterator[dict[Key, pa.Array]]:
        return map(self._convert, self.table.blocks())

    def _convert(self, block: Block) -> dict[Key, pa.Array]:
        features, symbolic = self.columns.features, self.columns.symbolic
        _refuse_totals(block)
        if self.decimal is None:
            numeric = (block.columns[i] for name, i in features.items() if name not in symbolic)
            self.decimal = find_decimal(numeric, doubt_points=self.table.sep == ";")
        if self.decimal != ",":
            # Until a mark is seen, expect whole numbers: the first mark then comes back as text.
            plain = pa.float64() if self.decimal else pa.int64()
            self.table.expected.update({i: plain for n, i in features.items() if n not in symbolic})
        arrays = {}
        for name, i in features.items():
            if name in symbolic:
                arrays["X", name] = _symbols(self._text(block, i), name, self.columns.format)
            else:
                arrays["X", name] = self._numbers(block, i)
        for name, i in self.columns.meta.items():
            text = self._text(block, i)
            is_padded = holds(text, PADDING.encode())
            arrays["meta", name] = pc.utf8_trim(text, PADDING) if is_padded else text
        if self.labeller:
            arrays["labels", "y"], arrays["labels", "attack"] = self.labeller(block)
        return arrays

    def _text(self, block: Block, position: int) -> pa.Array:
        text = as_text(block.columns[position])
        if text.nbytes > MAX_FIELD:
            row = pc.index(pc.greater(pc.utf8_length(text), MAX_FIELD), True).as_py()
            if row >= 0:
                raise ValueError(
                    f"{block.where(row)}, column {self.table.names[position]!r}: the field is "
                    f"longer than the limit of {MAX_FIELD:,} characters. Shorten or remove it."
                )
        return text

    def _numbers(self, block: Block, position: int) -> pa.Array:
        numbers = to_numbers(block.columns[position], self.decimal or ".")
        if not numbers.null_count:
            return numbers
        row = pc.index(numbers.is_null(), True).as_py()
        name, value = self.table.names[position], block.columns[position][row].as_py()
        mend = f"Correct it or leave it empty; for a column of categories, pass symbolic=[{name!r}]"
        if is_number(value):
            mend = (
                f"The file's decimal mark is {self.decimal!r}: use that throughout, or pass decimal"
            )
        raise ValueError(
            f"{block.where(row)}, column {name!r}: {shown([value])} is not a number. {mend}."
        )


def _refuse_totals(block: Block) -> None:
    """A spreadsheet's last row of sums would pass for one enormous flow."""
    cells = [column[-1].as_py() for column in block.columns]
    words = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    if words and key(words[0]) in _TOTALS and {"", None} & set(cells):
        raise ValueError(f"{block.where(-1)} looks like totals, not a flow. Delete it.")


def _symbols(text: pa.Array, name: str, format: Format) -> pa.Array:
    """Symbols without padding or quotes, in the format's own case, and null for a gap."""
    recase = format.cases.get(name)
    unset = format.unset if name in format.symbolic else None
    exceptions = {symbol.casefold(): symbol for symbol in format.spellings}

    def tidy(symbol: str) -> str | None:
        symbol = clean_cell(symbol)
        if symbol.casefold() in SYMBOL_GAPS or (unset and is_gap(symbol)):
            return unset
        return exceptions.get(symbol.casefold(), recase(symbol)) if recase else symbol

    encoded = pc.dictionary_encode(text)
    distinct = encoded.dictionary
    if len(distinct) <= _FEW and all(tidy(symbol) == symbol for symbol in distinct.to_pylist()):
        return text
    # Where a column has a million different names, only the untidy ones are worth Python's time.
    is_tidy = pc.and_(pc.match_substring_regex(distinct, _TIDY), not (recase or unset))
    is_odd = pc.invert(is_tidy)
    odd = distinct.filter(is_odd)
    tidied = pa.array(map(tidy, odd.to_pylist()), pa.string())
    if tidied.equals(odd):
        return text
    return pc.replace_with_mask(distinct, is_odd, tidied).take(encoded.indices)
