"""Numbers as people write them: either decimal mark, grouped digits, gaps and infinities."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

# These are gaps in any column; the others only among numbers, since they can be symbols.
SYMBOL_GAPS = {"", "?", "na", "n/a", "nan", "null", "<na>", "#n/a", "\\n"}
_GAPS = SYMBOL_GAPS | {"-", "--", "–", "—", ".", "none", "missing", "(empty)", "-nan", "n.a."}
_GAPS |= {"#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"}
_USUAL_GAPS = pa.array(["", "-", "?", "NA"])
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")
}
_SPACERS = " '’"
_INVISIBLE = str.maketrans("", "", "\0\x1a\u200b\u200e\u200f\ufeff")
_ACCOUNTING = re.compile(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-")


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    mark, group = re.escape(decimal), f"[{grouping}{_SPACERS}]"
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+| ?%)?", re.ASCII)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", "," + _SPACERS),
    ",": str.maketrans(",", ".", "." + _SPACERS),
}
_HEX = re.compile(r"0x[0-9a-f]{1,8}")
_MEASURE = re.compile(
    r"[$€£<>~(]?\s*[+-]?\d[\d.,\s]*"
    r"(?:[$€£)-]|[kmgt]?(?:i?b|bytes?|bits?|bps|pps)(?:/s)?|[mμun]?s|secs?|seconds?|min|pkts"
    r"|packets?|(?<=\s)[kmgt])?"
)


def clean_cell(text: str) -> str:
    """A cell without padding, invisible characters or quotes, and in one Unicode spelling."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].strip() if is_quoted else text


def _tidy(text: str) -> str:
    text = clean_cell(text).casefold().replace("−", "-")
    if text.endswith((")", "-")) and (negative := _ACCOUNTING.fullmatch(text)):
        return "-" + "".join(negative.groups(""))
    return text


def is_gap(text: str) -> bool:
    return _tidy(text) in _GAPS


def is_number(text: str) -> bool:
    """Whether the text is a number with one decimal mark or the other."""
    return _is_short_number(text) if len(text) < 64 else bool(_NUMBER["."].fullmatch(text))


@lru_cache(4096)  # a file's head is looked at many times over
def _is_short_number(text: str) -> bool:
    return not is_gap(text) and to_any_number(text) is not None


def is_measure(text: str) -> bool:
    """Whether the text was meant as a quantity, even if a unit keeps it from being read."""
    return is_number(text) or (len(text) < 40 and bool(_MEASURE.fullmatch(_tidy(text))))


def to_number(text: str, decimal: str) -> float | None:
    """The value, NaN for a gap, or None if the text is not a number."""
    text = _tidy(text)
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_PLAIN[decimal]).replace("%", "e-2"))
    if _HEX.fullmatch(text):
        return float(int(text, 16))
    return math.nan if text in _GAPS else _WORDS.get(text)


def to_any_number(text: str) -> float | None:
    """`to_number` with a decimal point, or failing that with a decimal comma."""
    number = to_number(text, ".")
    return to_number(text, ",") if number is None else number


def find_decimal(columns: Iterable[pa.Array], doubt_points: bool) -> str | None:
    """The decimal mark that these cells show, or None if they have no mark.

    Raises if every mark could as well be grouping thousands. "1.234" is only in doubt with
    `doubt_points`: in files of the kind that spreadsheets with decimal commas write.
    """
    votes, doubtful = {".": 0, ",": 0}, []
    for column in columns:
        if not pa.types.is_string(column.type) or not holds(column, b".,"):
            continue
        distinct = pc.unique(column)
        for text in distinct.filter(pc.match_substring_regex(distinct, "[.,]")).to_pylist():
            marks = [mark for mark in votes if to_number(text, mark) is not None]
            if len(marks) == 1:
                votes[marks[0]] += 1
                if votes[marks[0]] >= 100:
                    return marks[0]
            elif marks and not is_gap(text):
                doubtful.append(text.strip())
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    for text in doubtful:
        if doubt_points or "," in text:
            raise ValueError(
                f"{text!r} is {to_number(text, '.'):g} if the decimal mark is a point, and "
                f"{to_number(text, ','):g} if it is a comma. Pass decimal='.' or decimal=','."
            )
    return "." if doubtful else None


def to_numbers(column: pa.Array, decimal: str) -> pa.Array:
    """The column as float64. Gaps are NaN; cells that are not numbers are null."""
    if not pa.types.is_string(column.type):
        numbers = column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
        return numbers.fill_null(math.nan) if numbers.null_count else numbers
    if decimal == "." or not holds(column, b"."):
        plain = pc.if_else(pc.is_in(column, _USUAL_GAPS), "nan", column)
        plain = plain if decimal == "." else pc.replace_substring(plain, ",", ".")
        with suppress(pa.ArrowInvalid):
            return plain.cast(pa.float64())
    # Arrow still converts the plain cells; Python sees each distinct other one once.
    encoded = pc.dictionary_encode(pc.utf8_trim_whitespace(column))
    distinct = encoded.dictionary
    is_plain = pc.match_substring_regex(distinct, rf"^-?[0-9]+([{decimal}][0-9]+)?$")
    plain = pc.replace_substring(pc.if_else(is_plain, distinct, "0"), ",", ".").cast(pa.float64())
    is_odd = pc.invert(is_plain)
    odd = [to_number(text, decimal) for text in distinct.filter(is_odd).to_pylist()]
    return pc.replace_with_mask(plain, is_odd, pa.array(odd, pa.float64())).take(encoded.indices)


def holds(column: pa.Array, characters: bytes) -> bool:
    """A quick look at the bytes behind the cells, which spares a search of each."""
    content = column.buffers()[2]
    return content is not None and any(map(content.to_pybytes().__contains__, characters))
