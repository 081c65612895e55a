"""Parses cells as people write them: padding, gaps, either decimal mark and grouped digits."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io.table import as_text

# These are gaps in any column. The others are gaps only among numbers, as they can be symbols.
SYMBOL_GAPS = {"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"}
_GAPS = SYMBOL_GAPS | {"-", "--", "---", "–", "—", "."}
_GAPS |= {"none", "<none>", "missing", "(empty)", "-nan", "n.a."}
_GAPS |= {"#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"}
_USUAL_GAPS = pa.array(["", "-", "?", "NA"])
_WORDS = dict.fromkeys(_GAPS, math.nan) | {"true": 1.0, "false": 0.0}
_WORDS |= {s + word: float(s + "inf") for s in ("", "+", "-") for word in ("inf", "infinity", "∞")}
_INVISIBLE = str.maketrans("", "", "\0\x1a\u200b\u200e\u200f\ufeff")
_ACCOUNTING = re.compile(r"\(\d[\d., ]*\)")  # "(12)" means -12
_HEX = re.compile(r"0x[0-9a-f]{1,8}")
# nfdump shortens large counts, as in "1.2 M". A small m could mean milli, minutes or metres.
_MULTIPLIERS = {" k": "e3", " K": "e3", " M": "e6", " G": "e9", " T": "e12"}
# "4G" may be a symbol, so a multiplier without its space is read only in a column of numbers.
_UNSPACED = re.compile(r"(?<=\d)(?=[kKMGT]$)")
_WITH_UNIT = re.compile(
    r"[$€£<>~(]?\s*[+-]?\d[\d.,\s]*"
    r"(?:[$€£)-]|[kmgt]?(?:i?b|bytes?|bits?|bps|pps)(?:/s)?|[mμun]?s|secs?|seconds?|min|pkts"
    r"|packets?|[km]|(?<=\s)[gt])?"
)
# The next three are indexed by the decimal mark.
_GROUPING = {".": ", '’", ",": ". '’"}
_TO_PLAIN = {mark: str.maketrans(mark, ".", grouping) for mark, grouping in _GROUPING.items()}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+| ?%)?",
        re.ASCII,
    )
    for mark, grouping in _GROUPING.items()
}


def clean_cell(text: str) -> str:
    """Normalise a cell's Unicode, and remove padding, invisible characters and quotes."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    text = text.strip()
    if text.startswith("b'") and text.endswith("'"):  # as Python prints bytes
        text = text[1:]
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if is_quoted else text


def _normalise(text: str) -> str:
    text = clean_cell(text)
    if text[-2:] in _MULTIPLIERS:  # This must come first, because their case matters.
        text = text[:-2] + _MULTIPLIERS[text[-2:]]
    text = text.casefold().replace("−", "-")
    return "-" + text[1:-1] if _ACCOUNTING.fullmatch(text) else text


def is_gap(text: str) -> bool:
    """Whether the text stands for a missing value."""
    return _normalise(text) in _GAPS


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return text.replace(".", "", 1).isdecimal() or (
        (number := to_number(text)) is not None and not math.isnan(number)
    )


def is_quantity(text: str) -> bool:
    """Whether the text is a number, with or without a unit."""
    return is_number(text) or (len(text) < 40 and bool(_WITH_UNIT.fullmatch(_normalise(text))))


def to_number(text: str, marks: str = ".,") -> float | None:
    """Parse with the first decimal mark that fits. Return NaN for a gap, None for other text."""
    text = _normalise(text)
    for mark in marks:
        if _NUMBER[mark].fullmatch(text):
            return float(text.translate(_TO_PLAIN[mark]).replace("%", "e-2"))
    return float(int(text, 16)) if _HEX.fullmatch(text) else _WORDS.get(text)


def find_decimal(columns: Iterable[pa.Array], place: str = "") -> str | None:
    """Return the decimal mark that these cells use, or None if they have no mark.

    It is an error if every mark could also be grouping thousands. "1,234" is always ambiguous.
    "1.234" is ambiguous only in a `place` that the caller names, where points may do both.
    """
    votes, ambiguous = {".": 0, ",": 0}, []
    for column in columns:
        if not pa.types.is_string(column.type) or not may_contain(column, ".,"):
            continue
        distinct = pc.unique(column)
        for text in distinct.filter(pc.match_substring_regex(distinct, "[.,]")).to_pylist():
            marks = [mark for mark in votes if to_number(text, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if votes[marks[0]] >= 100:
                    return marks[0]
            elif marks and not is_gap(text):
                ambiguous.append(text.strip())
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    for text in (each for each in ambiguous if ("." if place else ",") in each):
        raise ValueError(
            f"{place}{text!r} is {to_number(text, '.'):g} if the decimal mark is a point, and "
            f"{to_number(text, ','):g} if it is a comma. Pass `decimal='.'` or "
            "`decimal=','`, or save the numbers without marks for thousands."
        )
    return "." if ambiguous else None


def to_numbers(column: pa.Array, decimal: str) -> pa.Array:
    """Convert a column to float64. Gaps become NaN, and cells that are not numbers become null."""
    if not pa.types.is_string(column.type):
        numbers = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
        return numbers.fill_null(math.nan) if numbers.null_count else numbers
    # Among decimal commas a point groups thousands, and Arrow would misread it.
    if decimal == "." or not may_contain(column, "."):
        plain = pc.if_else(pc.is_in(column, _USUAL_GAPS), "nan", column)
        plain = plain if decimal == "." else pc.replace_substring(plain, ",", ".")
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64())
    return map_cells(column, lambda c: to_number(_UNSPACED.sub(" ", c), decimal), pa.float64())


def from_hexadecimal(column: pa.Array) -> pa.Array:
    """Convert a column of hexadecimal numbers, with or without "0x", as `to_numbers` does."""

    def parse(text: str) -> float | None:
        digits = clean_cell(text).casefold().removeprefix("0x")
        return math.nan if is_gap(digits) else to_number("0x" + digits)

    return map_cells(column, parse, pa.float64())


def map_cells(column: pa.Array, change: Callable, to: pa.DataType) -> pa.Array:
    """Change each cell's text. Python sees each distinct value once."""
    encoded = pc.dictionary_encode(as_text(column))
    return pa.array(map(change, encoded.dictionary.to_pylist()), to).take(encoded.indices)


def may_contain(column: pa.Array, characters: str) -> bool:
    """Search a text column's whole buffer, which is much faster than searching each cell."""
    content = column.buffers()[2]
    return content is not None and any(map(content.to_pybytes().__contains__, characters.encode()))
