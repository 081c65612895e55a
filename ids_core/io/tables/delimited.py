"""Delimited text. Arrow parses regular stretches; the csv module takes the rest, line by line."""

import csv
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ids_core.io.tables.header import (
    HEAD_ROWS,
    Header,
    count_numbers,
    drop_non_flows,
    filled,
    find_header,
    fitted_blocks,
)
from ids_core.io.tables.source import check_line, open_text, read_lines
from ids_core.io.tables.table import (
    MAX_FIELD,
    MAX_LINE,
    Block,
    NumberedRow,
    Table,
    check_width,
)

SEPARATORS = ("\t", ";", "|", ",", " ")
_STRETCH = MAX_LINE  # characters; no longer, so that only its last line can be over the limit
_MOST_THREADS = 4  # more would only wait for the one that reads and converts


def open_delimited(path: Path, sep: str | None, skiprows: int | None) -> Table:
    skip = skiprows or 0
    with open_text(path) as text:
        lines = _head(islice(read_lines(text), skip, None))
    sep = sep or max(SEPARATORS, key=partial(_plausibility, lines))
    head = [(skip + place, cells) for place, cells in _split(lines, sep)]
    if any(filled(cells) for _, cells in head) and all(len(cells) < 2 for _, cells in head):
        raise ValueError("its lines have one column each. Pass sep, the character between columns.")
    header = find_header(head, guess=skiprows is None)
    expected: dict[int, pa.DataType] = {}
    blocks = partial(delimited_blocks, path, header, sep, '"', expected)
    return Table(header.names, blocks, sep, expected=expected)


def _head(lines: Iterable[str]) -> list[str]:
    head, size, count = [], 0, 0
    for line in lines:
        head.append(line)
        size, count = size + len(line), count + bool(line.strip())
        if count == HEAD_ROWS or size > MAX_LINE:
            break
    return head


def _split(lines: list[str], sep: str) -> list[NumberedRow]:
    """The head's rows. Where a quote is left open, as a title may leave one, a line is a row."""
    try:
        return list(_parse_lines("".join(lines).rstrip("\n") + "\n", io.StringIO(), 0, sep, '"'))
    except ValueError:
        readers = (csv.reader([line.rstrip("\n")], delimiter=sep) for line in lines)
        return [(place, next(reader, [])) for place, reader in enumerate(readers, 1)]


def _plausibility(lines: list[str], sep: str) -> tuple[bool, int, int]:
    """Flows are mostly numbers, so the right separator leaves a header above the most numbers.

    Counting fields alone would split "1,5;2,5;tcp" at its commas.
    """
    rows = [cells for _, cells in _split(lines, sep) if filled(cells)]
    widths = [len(cells) for cells in reversed(rows) if len(cells) > 1]
    if not widths:
        return False, 0, 0
    width = mode(widths)
    if sep != " ":
        check_width(width)
    even = [cells for cells in rows if len(cells) == width]
    numbers = [count_numbers(cells[:100]) for cells in even[:20]]
    is_regular = len(even) > 0.9 * (len(rows) - rows.index(even[0]))
    return is_regular and any(numbers) and not numbers[0], sum(numbers), len(even)


def delimited_blocks(
    path: Path, header: Header, sep: str, quote: str | None, expected: Mapping[int, pa.DataType]
) -> Iterator[Block]:
    with open_text(path) as text:
        done = sum(1 for _ in islice(read_lines(text), header.skip))
        parse = partial(_parse_regular, width=len(header.names), sep=sep, quote=quote)
        for stretch, unterminated, columns in _parse_ahead(text, parse, quote, expected):
            if columns:
                n_lines = len(columns[0])
                blocks = [Block(columns, done + 1 + np.arange(n_lines))]
                done += n_lines
            else:
                rows = list(_parse_lines(stretch, text, done, sep, quote))
                done = rows[-1][0]
                blocks = list(fitted_blocks(rows, header, "line"))
            for block in blocks:
                flows = drop_non_flows(block, header)
                if len(flows):
                    yield replace(flows, unterminated=unterminated and flows.places[-1] == done)


def _parse_ahead(
    text: IO[str],
    parse: Callable[..., list[pa.Array] | None],
    quote: str | None,
    expected: Mapping[int, pa.DataType],
) -> Iterator[tuple[str, bool, list[pa.Array] | None]]:
    """Each stretch, whether its line end was missing, and its columns; parsed on every core.

    Not `map_blocks`, which takes all its blocks at once: here each stretch decides whether the
    next may be read yet.
    """

    def parsed(stretch: str, types: Mapping[int, pa.DataType]) -> tuple:
        unterminated = not stretch.endswith("\n")
        stretch += "\n" * unterminated
        columns = parse(stretch, types=types) or (parse(stretch, types={}) if types else None)
        return stretch, unterminated, columns

    n_threads = min(pa.cpu_count(), _MOST_THREADS)
    with ThreadPoolExecutor(n_threads) as pool:
        pending: deque[Future] = deque()
        while stretch := _next_stretch(text):
            pending.append(pool.submit(parsed, stretch, dict(expected)))
            # An open quote must find the lines after it unread, and types come from a first block.
            ahead = n_threads if expected and not (quote and quote in stretch) else 0
            while len(pending) > ahead:
                yield pending.popleft().result()
        for future in pending:
            yield future.result()


def _next_stretch(text: IO[str]) -> str:
    start = text.read(_STRETCH)
    rest = text.readline(MAX_LINE + 1)
    check_line(len(start) - start.rfind("\n") - 1 + len(rest))
    return start + rest


def _parse_regular(
    stretch: str, width: int, sep: str, quote: str | None, types: Mapping[int, pa.DataType]
) -> list[pa.Array] | None:
    """The columns, if every line has `width` fields, plain quoting and these types."""
    is_quoted = False
    if quote and (is_quoted := quote in stretch):
        last_line = stretch[stretch.rfind("\n", 0, -1) + 1 :]
        if last_line.count(quote) % 2 or f"{sep} {quote}" in stretch:
            return None
    content = stretch.encode()
    names = [str(i) for i in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(content) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=sep,
                quote_char=quote or False,
                ignore_empty_lines=False,
                newlines_in_values=is_quoted,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={name: types.get(i, pa.string()) for i, name in enumerate(names)},
                null_values=[""],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if is_quoted and len(table) != stretch.count("\n"):
        return None
    return [column.chunk(0) for column in table.combine_chunks().columns]


def _parse_lines(
    stretch: str, rest: IO[str], done: int, sep: str, quote: str | None
) -> Iterator[NumberedRow]:
    """Each row with its last line's number. A quoted field may run on into `rest`."""
    # The module's own limit, which the whole process shares, is below ours.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    parse = partial(
        csv.reader,
        delimiter=sep,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=True,
    )
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for line in chain(io.StringIO(stretch), read_lines(rest)):
            taken.append(line)
            yield line

    reader, end = parse(lines()), done + stretch.count("\n")
    while done < end:
        try:
            cells = next(reader)
            if "\n" in "".join(cells):  # a stray quote must not swallow the rows after it
                list(parse(taken, strict=True))
        except csv.Error:
            raise ValueError(
                f"line {done + 1:,} opens a quote that is not closed, or not within the limit of "
                f"{MAX_FIELD:,} characters. Is the file cut short? Close the quote or remove it."
            ) from None
        done += len(taken)
        taken.clear()
        yield done, cells
