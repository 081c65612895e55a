"""Reads CSV, TSV and other delimited text: finds the header, and tells flows from other rows.

Arrow parses the text, a chunk of lines at a time. A chunk in which every line is a whole flow
becomes columns at once. In any other, each row may be a title, a new header or a broken line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from statistics import median, mode, multimode
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ids_core.io.cells import is_gap, is_number
from ids_core.io.formats import FORMATS, name_key, recognise
from ids_core.io.inputs import Source
from ids_core.io.table import (
    MAX_LINE,
    PADDING,
    PAUSE,
    BadLine,
    Block,
    Incomplete,
    NoFlows,
    NumberedRow,
    Options,
    Table,
    check_limit,
    check_width,
    quote_values,
    to_blocks,
)

HEAD_ROWS = 100  # The header must be among this many first rows.
_SEPARATORS = "\t;|, "
_PLAIN_NUMBER = re.compile(r"^ *-?[\d.,]+ *$")  # A header has no such cell.
_COMMENT = re.compile(r"[#%](?!\d)")  # "#12" may be a flow's number
_STRAY = "\ud800"  # marks a quote that nothing closes. Decoded text never has this character.
_THREAD_BYTES = 2**19


class Header(NamedTuple):
    """The column names, and what else stands above the flows."""

    names: Sequence[str]
    skip: int  # the number of lines above the first flow
    titles: Sequence[Sequence[str]] = ()  # rows above the header, which joined files repeat


def open_delimited(source: Source) -> Table:
    skip, text, n_rows = source.options.skiprows or 0, "", 0
    for _, line in islice(source.lines(), skip, skip + 10 * HEAD_ROWS):
        text, n_rows = text + line, n_rows + bool(line.strip())
        if n_rows == HEAD_ROWS or len(text) > MAX_LINE:
            break
    seps = [sep for sep in source.options.sep or _SEPARATORS if sep in text]
    heads = {sep: _split(text, skip + 1, sep, '"')[0] for sep in seps}
    sep = max(heads, key=lambda sep: _separator_score(heads[sep]), default=",")
    head = heads.get(sep, [])
    rows = (cells for _, cells in head if len(cells) > 1 and not cells[0].startswith(("#", "%")))
    if source.arrivals and n_rows < HEAD_ROWS and not any(map(_count_numbers, rows)):
        raise Incomplete("it holds no flows.")
    if text.strip() and not heads:
        raise ValueError("it has one column. Pass `sep`, the character between them.")
    return table_below(find_header(head, source.options), source, sep, '"')


def _separator_score(head: list[NumberedRow]) -> tuple[bool, int, int]:
    """Flows are mostly numbers, so the right separator leaves a header above the most numbers.

    A count of the fields alone, as in csv.Sniffer, would split "1,5;2,5;tcp" at its commas.
    """
    rows = [cells for _, cells in head]
    width = mode([len(cells) for cells in reversed(rows) if len(cells) > 1] or [0])
    if not (even := [cells for cells in rows if len(cells) == width]):
        return False, 0, 0
    numbers = [_count_numbers(cells[:100]) for cells in even[:20]]
    is_regular = len(even) > 0.9 * (len(rows) - rows.index(even[0]))
    return is_regular and any(numbers) and not numbers[0], sum(numbers), len(even)


def find_header(rows: Sequence[NumberedRow], options: Options) -> Header:
    """Return the fullest row above the first row of numbers, or else a known format's columns.

    No row may be empty. If the user gives the names, the table must have no header, or the same.
    """
    given, allow_titles = options.names, options.skiprows is None
    if not rows:
        raise NoFlows("it is empty." if allow_titles else "`skiprows` skips it all.")
    counts = [_count_numbers(cells) for _, cells in rows]
    typical = median([count for count in counts if count] or [0])
    first_flow = next((i for i, n in enumerate(counts) if n and 2 * n >= typical), len(rows))
    above, flows = rows[: first_flow if allow_titles else min(first_flow, 1)], rows[first_flow:]
    if given and not flows:  # Flows without any number look like a header.
        above, flows = [], rows
    titles = [non_empty(cells) for _, cells in above]

    # A row that names no more than half of the columns is a title, or the rest of a broken flow.
    width = mode(_used_width(cells) for _, cells in reversed(rows))
    width = max(width, _used_width((flows or rows)[0][1]))
    sizes = [sum(not is_gap(cell) and not is_number(cell) for cell in row) for _, row in above]
    if above and (not allow_titles or 2 * max(sizes) > width):
        best = [i for i, size in enumerate(sizes) if size == max(sizes)]
        at, *others = [i for i in best if not titles[i][0].startswith("#")] or best[-1:]
        number, names = above[at][0], [cell.strip(PADDING + "'\"") for cell in above[at][1]]
        for rival in (above[i][0] for i in others if flows and titles[i] != titles[at]):
            raise ValueError(
                f"lines {number} and {rival} both look like a header. If it is line {rival}, pass "
                f"`skiprows={rival - 1}`. If it is line {number}, delete line {rival}, or "
                f"pass `skiprows={number - 1}` if that line is a flow."
            )
        if given and list(map(name_key, given)) != list(map(name_key, names)):
            raise ValueError(
                f"line {number} looks like a header. Leave out `names`, or pass "
                f"`skiprows={number}`."
            )
        if at + 1 == len(rows):
            raise NoFlows("it has a header but no flows.")
        return Header(names, rows[at + 1][0] - 1, titles[:at])

    if not given and flows and is_numbering(non_empty(flows[0][1])):
        return Header(headerless_names(flows[1:] or rows, None), flows[0][0])
    # A line with several numbers is no title. It is read as a flow, and so is found to be broken.
    n_titles = next((i for i, n in enumerate(counts[: len(above)]) if n > 1), len(above))
    names = list(headerless_names(flows or rows, given))
    return Header(names, (rows[n_titles:] or rows)[0][0] - 1, titles[:n_titles])


def headerless_names(rows: Sequence[NumberedRow], given: Sequence[str] | None) -> Sequence[str]:
    """Return the given names, or the known order that has symbols where these rows have text."""
    width = max(multimode(_used_width(cells) for _, cells in rows))
    refusal = Incomplete if len(rows) < 3 else ValueError  # A pipe may start within a line.
    if given and not width <= len(given) <= max(len(cells) for _, cells in rows):
        raise refusal(f"it has {width} columns, but `names` has {len(given)}. Name each.")
    if given:
        return given
    whole = [cells[:width] for _, cells in rows if _used_width(cells) == width]
    columns = list(zip(*whole, strict=True))
    numeric = [2 * _count_numbers(column) > len(whole) for column in columns]
    text = [2 * sum(not is_number(c) and not is_gap(c) for c in cs) > len(whole) for cs in columns]
    # A short layout could fit by chance, so the start of a row must fit too.
    for format in (f for f in FORMATS if re.match(f.headerless_start, ",".join(whole[-1]))):
        for order in format.headerless:
            names = order if len(order) == width else ("index", *order)
            if len(names) == width and all(
                not numeric[i] if name in format.symbolic else not text[i]
                for i, name in enumerate(names)
                if name in format.features and name != "service"  # It may hold a port's number.
            ):
                return names
    raise refusal(
        f"line {rows[0][0]} ({quote_values(rows[0][1], 4)}) is not a header, and no known layout "
        f"has these {width} columns. Pass `names`, or add a header; if it has one "
        "further down, pass `skiprows`; if the columns are split wrongly, pass "
        "`sep`; if the file was cut short, copy it again."
    )


def is_numbering(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, which pandas writes for columns without names."""
    return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def non_empty(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip(PADDING))]


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, cells))


def _used_width(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that is not empty."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip(PADDING)), 0)


class Body:
    """The rows below a header. It remembers any later header, whose columns it matches by name."""

    def __init__(self, header: Header, needed: Mapping[int, pa.DataType]) -> None:
        self.header, self.needed = header, needed
        self.footer = recognise(header.names).footer
        self.n_summary_lines = 0  # still to come. nfdump's has a header and a row of its own.
        self.keys = self.current_keys = list(map(name_key, header.names))

    def flows(self, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow | BadLine]:
        """Give flows the first header's columns. Skip blanks, comments, titles and footers."""
        return (self._fit(number, cells) for number, cells in rows if not self._skip(cells))

    def _skip(self, cells: Sequence[str]) -> bool:
        if self.n_summary_lines:
            self.n_summary_lines -= 1
            return True
        has_number = any(map(_PLAIN_NUMBER.match, cells))
        is_whole = len(cells) == len(self.current_keys)
        if has_number and is_whole and cells[-1]:
            return False
        if (content := non_empty(cells)) in self.header.titles:
            return True
        keys = [] if has_number else [name_key(cell) for cell in cells if cell != "#fields"]
        if 2 * len(set(keys) & set(self.keys) - {""}) > len(set(self.keys) - {""}):
            self.current_keys = keys
            return True
        is_comment = not is_whole and _COMMENT.match(content[0]) and _count_numbers(content) < 2
        is_footer = self.footer and re.match(self.footer, ",".join(content))
        self.n_summary_lines = 2 if is_footer and content[0] == "Summary" else 0
        return bool(is_comment or is_footer)

    def _fit(self, number: int, cells: Sequence[str]) -> NumberedRow | BadLine:
        keys, width = self.current_keys, len(self.current_keys)
        if len(cells) != width:  # Only some empty cells at the end may be added or removed.
            is_short = any(keys[len(cells) :]) or 100 * len(cells) < width
            if is_short or _used_width(cells) > width:
                advice = (
                    f"Is {'the file cut short' if is_short else 'a separator not in quotes'}? "
                    "Correct or delete that line. If the header or separator is wrong, pass "
                    "`skiprows` or `sep`."
                )
                reason = f"line {number:,} has {len(cells)} fields, not {width}"
                return BadLine(number, reason, advice)
            cells = [*cells, *[""] * width][:width]
        if keys == self.keys:
            return number, cells
        named = dict(zip(keys, cells, strict=True))
        needed = (name for i, name in enumerate(self.header.names) if i in self.needed)
        if absent := [name for name in needed if name_key(name) not in named]:
            reason = f"line {number:,} is below a new header that lacks {quote_values(absent)}"
            return BadLine(number, reason, "Read the two parts separately.")
        return number, [named.get(key, "") for key in self.keys]


def table_below(
    header: Header, source: Source, sep: str, quote: str = "", rewrite: Callable[[str], str] = str
) -> Table:
    """Return the flows below a header. `rewrite` may change each chunk, but not its line count."""
    needed: dict[int, pa.DataType] = {}

    def blocks() -> Iterator[Block | BadLine | None]:
        body, held, number = Body(header, needed), "", 1
        for chunk in chain(source.chunks(), [None]):
            text, held = held + rewrite(chunk or ""), ""
            if number <= header.skip:
                *above, text = text.split("\n", header.skip + 1 - number)
                number += len(above)
            if chunk is not None and quote and _may_continue(text, sep, len(header.names)):
                held = text
            elif text and number > header.skip:
                number += yield from _blocks(text, number, sep, quote * (quote in text), body)
            if chunk == "":
                yield PAUSE

    return Table(header.names, blocks, sep, needed=needed)


def _blocks(text: str, first: int, sep: str, quote: str, body: Body) -> Generator[Any, None, int]:
    """Parse a chunk, whose first line has the number `first`. Return its number of lines."""
    content = text.encode()
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    filled = first + np.flatnonzero(np.diff(ends, prepend=-1, append=len(content)) > 1)
    is_odd = (
        body.current_keys != body.keys
        or body.n_summary_lines
        or any(title[0] in text for title in body.header.titles)
        or (quote and (f"{sep} {quote}" in text or text.count(quote) % 2))
    )
    # A cell such as "NA" or "1.2 M" must arrive as text.
    for types in () if is_odd else (body.needed, {}):
        with suppress(pa.ArrowInvalid):
            columns = _parse(content, len(body.keys), sep, quote, types)
            # After a stray quote, Arrow joins two lines without an error.
            if len(columns[0]) == len(filled) and _has_full_numbers(columns):
                yield Block(columns, filled, unterminated=text[-1] != "\n")
                return len(ends)
            break
    check_limit(len(ends) - 10 * text.count(sep), 100_000, "blank lines or comments", "Delete them")
    rows, unclosed = _split(text, first, sep, quote)
    advice = "Is the file cut short? Close the quote or remove it."
    for number in sorted(unclosed):
        yield BadLine(number, f"line {number:,} opens a quote that is not closed", advice)
    flows = body.flows(row for row in rows if row[0] not in unclosed)
    yield from to_blocks(flows, unterminated=text[-1] != "\n")
    return len(ends)


def _has_full_numbers(columns: list[pa.Array]) -> bool:
    """Whether a column has a number in every row, so that no row is a header or a blank."""
    texts = (each for each in columns if each.type == pa.string())
    return any(each.type != pa.string() and not each.null_count for each in columns) or any(
        pc.all(pc.match_substring_regex(each, _PLAIN_NUMBER.pattern)).as_py() for each in texts
    )


def _quoted(sep: str) -> re.Pattern[str]:
    """A pattern for a field that starts with a quote. Its group is the field, if it is closed."""
    other = f"[^{re.escape(sep)}\n]"
    return re.compile(f'(?<!{other}) *(?:("(?:[^"\n]++|"")*+"|"(?:[^"]++|"")*+" *(?!{other}))|")')


def _may_continue(text: str, sep: str, width: int) -> bool:
    """Whether a quote is still open at the end, and no whole flow has come after it."""
    fields = _quoted(sep).finditer(text) if '"' in text and text.count('"') % 2 else ()
    start = max((field.start() for field in fields if not field[1]), default=None)
    if start is None or len(text) - start > MAX_LINE:
        return False
    return all(line.count(sep) < width - 1 for line in text[start:].split("\n")[1:])


def _split(text: str, number: int, sep: str, quote: str) -> tuple[list[NumberedRow], set[int]]:
    """Return the filled rows with their first lines' numbers, and those with a stray quote."""
    quoted, groups, unclosed = _quoted(sep), defaultdict(list), set()
    if quote:  # Until a row is parsed, the line breaks in its fields are "\r".
        text = quoted.sub(lambda field: (field[1] or _STRAY).replace("\n", "\r"), text)
    for line in text.split("\n"):
        if _STRAY in line:
            line = line.replace(_STRAY, "")
            unclosed.add(number)
        if line.strip(sep):  # Arrow needs rows of one width, so they are padded to a few widths.
            check_width(width := 1 + (quoted.sub("", line) if quote else line).count(sep))
            groups[1 << width.bit_length()].append((number, line, width))
        number += 1 + line.count("\r")
    rows = []
    for wide, group in groups.items():
        padded = "".join(f"{line}{sep * (wide - width)}\n" for _, line, width in group)
        columns = _parse(padded.replace("\r", "\n").encode(), wide, sep, quote, {})
        table = np.column_stack([column.to_numpy(False) for column in columns]).tolist()
        rows += [(n, cells[:width]) for (n, _, width), cells in zip(group, table, strict=True)]
    return sorted(row for row in rows if "".join(row[1]).strip(PADDING)), unclosed


def _parse(
    content: bytes, width: int, sep: str, quote: str, types: Mapping[int, pa.DataType]
) -> list[pa.Array]:
    """Call Arrow. It divides the text among threads at any line feed, so only without quotes."""
    columns = {str(i): types.get(i, pa.string()) for i in range(width)}
    is_divided = not quote and pa.cpu_count() > 1 and len(content) > _THREAD_BYTES
    size = _THREAD_BYTES if is_divided else len(content) + 1
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(column_names=list(columns), use_threads=is_divided, block_size=size),
        csv.ParseOptions(delimiter=sep, quote_char=quote or False),
        csv.ConvertOptions(column_types=columns, null_values=["", "-"], check_utf8=False),
    )
    return [column.chunk(0) for column in table.combine_chunks().columns]
