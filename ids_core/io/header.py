"""Finds the header of a text file or a sheet, and tells its flows from its other rows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median, mode, multimode
from typing import NamedTuple

from ids_core._utils.checks import option
from ids_core.io.cells import is_gap, is_number
from ids_core.io.formats import FORMATS, name_key, recognise
from ids_core.io.limits import MAX_SPARSITY, check_width
from ids_core.io.table import (
    PADDING,
    BadLine,
    Incomplete,
    NoFlows,
    NumberedRow,
    Options,
    quote_values,
)

HEAD_ROWS = 100  # The header must be among this many first rows.
PLAIN_NUMBER = re.compile(r"^ *-?[\d.,]+ *$")  # A header has no such cell.
_COMMENT = re.compile(r"[#%](?!\d)")  # "#12" may be a flow's number


class Header(NamedTuple):
    """The column names, and what else stands above the flows."""

    names: Sequence[str]
    skip: int  # the number of lines above the first flow
    titles: Sequence[Sequence[str]] = ()  # rows above the header, which joined files repeat


def non_empty(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip(PADDING))]


def count_numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, cells))


def find_header(rows: Sequence[NumberedRow], options: Options, in_sheet: bool = False) -> Header:
    """Return the fullest row above the first row of numbers, or else a known format's columns.

    No row may be empty. If the user gives the names, the table must have no header, or the same.
    """
    given, allow_titles = options.names, options.skiprows is None
    if not rows:
        raise NoFlows("it is empty." if allow_titles else f"{option('skiprows')} skips it all.")
    check_width(max(len(cells) for _, cells in rows))
    width = mode(_used_width(cells) for _, cells in reversed(rows))
    counts = [count_numbers(cells) for _, cells in rows]
    typical = median([count for count in counts if count] or [0])
    first_flow = next((i for i, n in enumerate(counts) if n and 2 * n >= typical), len(rows))
    above = rows[: first_flow if allow_titles else min(first_flow, 1)]
    titles = [non_empty(cells) for _, cells in above]
    flows = rows[first_flow:] or rows

    # A row that names no more than half of the columns is a title, or the rest of a broken flow.
    sizes = [sum(not is_gap(cell) and not is_number(cell) for cell in row) for _, row in above]
    if above and (not allow_titles or 2 * max(sizes) > max(width, _used_width(flows[0][1]))):
        at = _fullest_row(above, sizes, has_numbers=typical > 0)
        number, cells = above[at]
        names = [cell.strip(PADDING + "'\"") for cell in cells]
        if given and not typical:  # Flows without any number look like a header.
            return Header(check_names(given, len(names)), rows[0][0] - 1)
        if given and list(map(name_key, given)) != list(map(name_key, names)):
            raise ValueError(
                f"line {number} looks like a header. Leave out {option('names')}, or pass "
                f"{option('skiprows', number)}."
            )
        return Header(names, number + (0 if in_sheet else "".join(cells).count("\n")), titles[:at])

    # A line with several numbers is no title. It is read as a flow, and so is found to be broken.
    n_titles = next((i for i, n in enumerate(counts[: len(above)]) if n > 1), len(above))
    number, cells = flows[0]
    if not given and is_numbering(non_empty(cells)):
        return Header(headerless_names(flows[1:] or rows), number)
    n_cells = mode(len(cells) for _, cells in reversed(flows))
    if given and width <= len(given) and (in_sheet or len(given) <= n_cells):
        n_cells = len(given)
    names = list(check_names(given, n_cells) if given else headerless_names(flows))
    return Header(names, (rows[n_titles:] or rows)[0][0] - 1, titles[:n_titles])


def check_names(names: Sequence[str], width: int) -> Sequence[str]:
    if len(names) != width:
        raise Incomplete(
            f"it has {width} columns, but {option('names')} has {len(names)}. Name each column."
        )
    return names


def _used_width(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip(PADDING)), 0)


def _fullest_row(rows: Sequence[NumberedRow], sizes: list[int], has_numbers: bool) -> int:
    """Return the position of the row with the most names. A tie is an error."""
    best = [i for i, size in enumerate(sizes) if size == max(sizes)]
    best = [i for i in best if not rows[i][1][0].startswith("#")] or best[-1:]
    rivals = [i for i in best if non_empty(rows[i][1]) != non_empty(rows[best[0]][1])]
    if has_numbers and rivals:
        first, second = rows[best[0]][0], rows[rivals[0]][0]
        raise ValueError(
            f"lines {first} and {second} both look like a header. If it is line {second}, pass "
            f"{option('skiprows', second - 1)}. If it is line {first}, delete line {second}, or "
            f"pass {option('skiprows', first - 1)} if that line is a flow."
        )
    return best[0]


def is_numbering(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, which pandas writes for columns without names."""
    return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def headerless_names(rows: Sequence[NumberedRow]) -> Sequence[str]:
    """Find the known column order that has its symbolic features where these rows have text."""
    width = max(multimode(_used_width(cells) for _, cells in rows))
    whole = [cells[:width] for _, cells in rows if _used_width(cells) == width]
    columns = list(zip(*whole, strict=True))
    numeric = [2 * count_numbers(column) > len(whole) for column in columns]
    text = [2 * sum(not is_number(c) and not is_gap(c) for c in cs) > len(whole) for cs in columns]
    for format in FORMATS:
        if not re.match(format.headerless_start, ",".join(whole[-1])):
            continue  # A short layout could fit by chance.
        for order in format.headerless:
            names = order if len(order) == width else ("index", *order)
            if len(names) == width and all(
                not numeric[i] if name in format.symbolic else not text[i]
                for i, name in enumerate(names)
                if name in format.features and name != "service"  # It may hold a port's number.
            ):
                return names
    number, cells = rows[0]
    raise (Incomplete if len(rows) < 3 else ValueError)(  # A pipe may start within a line.
        f"line {number} ({quote_values(cells, 4)}) is not a header, and no known layout has these "
        f"{width} columns. Pass {option('names')}, or add a header; if it has one further "
        f"down, pass {option('skiprows')}; if the columns are split wrongly, pass "
        f"{option('sep')}; if the file was cut short, copy it again."
    )


class Body:
    """The rows below a header. It remembers any later header, whose columns it matches by name."""

    def __init__(self, header: Header, needed: Mapping[int, object]) -> None:
        self.header, self.needed = header, needed
        self.footer = recognise(header.names).footer
        self.n_summary_lines = 0  # still to come. nfdump's has a header and a row of its own.
        self.keys = self.current_keys = list(map(name_key, header.names))
        self.absent: list[str] = []  # the needed columns that the current header lacks

    @property
    def needs_each_row(self) -> bool:
        return self.current_keys != self.keys or self.n_summary_lines > 0

    def flows(self, rows: Iterable[NumberedRow | BadLine]) -> Iterator[NumberedRow | BadLine]:
        """Give flows the first header's columns. Skip blanks, comments, titles and footers."""
        for row in rows:
            if isinstance(row, BadLine):
                yield row
            elif not self._skip(row[1]):
                yield self._fit(*row)

    def _skip(self, cells: Sequence[str]) -> bool:
        if self.n_summary_lines:
            self.n_summary_lines -= bool(non_empty(cells))
            return True
        has_number = any(map(PLAIN_NUMBER.match, cells))
        is_whole = len(cells) == len(self.current_keys)
        if has_number and is_whole and cells[-1]:
            return False
        content = non_empty(cells)
        if not content or content in self.header.titles:
            return True
        keys = [] if has_number else [name_key(cell) for cell in cells if cell != "#fields"]
        if 2 * len(set(keys) & set(self.keys) - {""}) > len(set(self.keys) - {""}):
            needed = [name for i, name in enumerate(self.header.names) if i in self.needed]
            self.current_keys, self.absent = keys, [n for n in needed if name_key(n) not in keys]
            return True
        is_comment = not is_whole and _COMMENT.match(content[0]) and count_numbers(content) < 2
        is_footer = self.footer and re.match(self.footer, ",".join(content))
        self.n_summary_lines = 2 if is_footer and content[0] == "Summary" else 0
        return bool(is_comment or is_footer)

    def _fit(self, number: int, cells: Sequence[str]) -> NumberedRow | BadLine:
        keys, width = self.current_keys, len(self.current_keys)
        if len(cells) != width:  # Only empty cells at the end may be added or removed.
            is_short = any(keys[len(cells) :]) or len(cells) < width // MAX_SPARSITY
            if is_short or _used_width(cells) > width:
                advice = (
                    f"Is {'the file cut short' if is_short else 'a separator not in quotes'}? "
                    "Correct or delete that line. If the header or separator is wrong, pass "
                    f"{option('skiprows')} or {option('sep')}."
                )
                reason = f"line {number:,} has {len(cells)} fields, not {width}"
                return BadLine(number, reason, advice)
            cells = [*cells, *[""] * width][:width]
        if keys == self.keys:
            return number, cells
        if self.absent:
            reason = f"line {number:,} is below a new header that lacks {quote_values(self.absent)}"
            return BadLine(number, reason, "Read the two parts separately.")
        named = dict(zip(keys, cells, strict=True))
        return number, [named.get(key, "") for key in self.keys]
