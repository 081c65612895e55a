"""Reads CSV, TSV and other delimited text. Arrow parses it, a chunk of lines at a time.

A chunk in which every line is a whole flow becomes columns at once. In any other chunk, each row is
looked at, because it may be a title, a new header or a broken line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from statistics import mode
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ids_core._utils.checks import option
from ids_core.io.header import HEAD_ROWS, PLAIN_NUMBER, Body, Header, count_numbers, find_header
from ids_core.io.limits import MAX_LINE, MAX_SHEET_ROWS, check_skipped, check_width
from ids_core.io.source import Source
from ids_core.io.table import (
    PADDING,
    PAUSE,
    BadLine,
    Block,
    Incomplete,
    NumberedRow,
    Table,
    to_blocks,
)

_SEPARATORS = ("\t", ";", "|", ",", " ")
_THREAD_BYTES, _MAX_PARTS = 2**19, 100


def open_table(source: Source) -> Table:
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
    if source.is_partial and n_rows < HEAD_ROWS and not any(map(count_numbers, rows)):
        raise Incomplete("it holds no flows.")
    if text.strip() and not heads:
        raise ValueError(f"it has one column. Pass {option('sep')}, the character between them.")
    return table_below(find_header(head, source.options), source, sep, '"')


def _separator_score(head: list[NumberedRow]) -> tuple[bool, int, int]:
    """Flows are mostly numbers, so the right separator leaves a header above the most numbers.

    A count of the fields alone, as in csv.Sniffer, would split "1,5;2,5;tcp" at its commas.
    """
    rows = [cells for _, cells in head]
    width = mode([len(cells) for cells in reversed(rows) if len(cells) > 1] or [0])
    if not (even := [cells for cells in rows if len(cells) == width]):
        return False, 0, 0
    numbers = [count_numbers(cells[:100]) for cells in even[:20]]
    is_regular = len(even) > 0.9 * (len(rows) - rows.index(even[0]))
    return is_regular and any(numbers) and not numbers[0], sum(numbers), len(even)


def table_below(
    header: Header, source: Source, sep: str, quote: str = "", rewrite: Callable[[str], str] = str
) -> Table:
    """Return the flows below a header. `rewrite` may change each chunk, but not its line count."""
    needed: dict[int, pa.DataType] = {}

    def blocks() -> Iterator[Block]:
        body, held, number, n_flows = Body(header, needed), "", 1, 0
        for chunk in chain(source.chunks(), [] if source.is_partial else [None]):
            if chunk == "":
                yield PAUSE
                continue
            text, held = held + rewrite(chunk or ""), ""
            if number <= header.skip:
                *above, text = text.split("\n", header.skip + 1 - number)
                number += len(above)
            if number <= header.skip:
                continue
            if chunk and quote and quote in text and _may_continue(text, sep, len(header.names)):
                held = text
                continue
            end = number + int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == 10))
            for block in _blocks(text, number, end, sep, quote, body):
                n_flows += len(block) + len(block.bad_lines)
                yield block if text.endswith("\n") else replace(block, unterminated=True)
            check_skipped((number := end) - header.skip, n_flows, MAX_SHEET_ROWS)

    return Table(header.names, blocks, sep, needed=needed)


def _quoted(sep: str) -> re.Pattern[str]:
    """A pattern for a field that starts with a quote. Its group is the field, if it is closed."""
    other = f"[^{re.escape(sep)}\n]"
    return re.compile(f'(?<!{other}) *(?:("(?:[^"\n]++|"")*+"|"(?:[^"]++|"")*+" *(?!{other}))|")')


def _may_continue(text: str, sep: str, width: int) -> bool:
    """Whether a quote is still open at the end, and no whole flow has come after it."""
    fields = _quoted(sep).finditer(text) if text.count('"') % 2 else ()
    start = max((field.start() for field in fields if not field[1]), default=None)
    if start is None or len(text) - start > MAX_LINE:
        return False
    return all(line.count(sep) < width - 1 for line in text[start:].split("\n")[1:])


def _blocks(text: str, first: int, end: int, sep: str, quote: str, body: Body) -> Iterator[Block]:
    """Parse the lines with the numbers from `first` up to `end`."""
    first += len(text) - len(text := text.lstrip("\n"))
    n_rows = end - first + (not text.endswith("\n"))
    if not _last_line(text).strip(f"{sep} \n"):  # Empty rows at the end are left out.
        if not (size := len(text.rstrip(f"{sep} \n"))):
            return
        n_rows = (text := text[: text.index("\n", size) + 1]).count("\n")
    quote = quote if quote in text else ""
    if columns := _plain_columns(text, n_rows, sep, quote, body):
        yield Block(columns, first + np.arange(n_rows))
        return
    if not quote and 0 < text.count("\n\n") < _MAX_PARTS:  # as between joined logs
        for part in text.split("\n\n"):
            yield from _blocks(part, first, end := first + part.count("\n"), sep, quote, body)
            first = end + 2
        return
    check_skipped(n_rows, text.count(sep))
    rows, unclosed = _split(text, first, sep, quote)
    reason = "line {:,} opens a quote that is not closed"
    advice = "Is the file cut short? Close the quote or remove it."
    checked = (BadLine(n, reason.format(n), advice) if n in unclosed else (n, r) for n, r in rows)
    yield from to_blocks(body.flows(checked))


def _last_line(text: str) -> str:
    return text[text.rfind("\n", 0, -1) + 1 :]


def _plain_columns(text: str, n_rows: int, sep: str, quote: str, body: Body) -> list[pa.Array]:
    """Return the columns if every line is a whole flow, and otherwise none."""
    width = len(body.keys)
    is_odd = quote and (f"{sep} {quote}" in text or _last_line(text).count(quote) % 2)
    # Arrow would fill each blank line with empty cells, which could take much memory.
    if is_odd or body.needs_each_row or n_rows * width > 4 * len(text):
        return []
    for types in (body.needed, {}):  # A cell such as "NA" or "1.2 M" must arrive as text.
        with suppress(pa.ArrowInvalid):
            columns = _parse(text, width, sep, quote, types)
            break
    else:
        return []
    typed = (not each.null_count for each in columns if each.type != pa.string())
    texts = (each for each in columns if each.type == pa.string())
    plain = (pc.all(pc.match_substring_regex(c, PLAIN_NUMBER.pattern)).as_py() for c in texts)
    last = columns[-1]
    is_padded = body.header.titles and (
        last.null_count or (last.type == pa.string() and pc.index(last, "").as_py() >= 0)
    )
    # After a stray quote, Arrow joins two lines without an error.
    return columns if len(last) == n_rows and not is_padded and (any(typed) or any(plain)) else []


def _split(text: str, first: int, sep: str, quote: str) -> tuple[list[NumberedRow], set[int]]:
    """Return the filled rows with their first lines' numbers, and the lines with a stray quote."""
    if quote:  # Remove the spaces before a quoted field, and mark a quote that nothing closes.
        text = _quoted(sep).sub(lambda match: match[1] or "\r", text)
    unclosed = {number for number, line in enumerate(text.split("\n"), first) if "\r" in line}
    # Arrow hands over each row that lacks the width asked for. Rows are padded to a few widths.
    uneven: dict[int, list[Any]] = defaultdict(list)

    def keep(row: Any) -> str:
        uneven[1 << (row.actual_columns - 1).bit_length()].append(row)
        return "skip"

    [single] = _parse(text.replace("\r", "").removesuffix("\n") + "\n", 1, sep, quote, {}, keep)
    found = {}
    for width, group in uneven.items():
        check_width(width // 2)
        padded = "".join(f"{row.text}{sep * (width - row.actual_columns)}\n" for row in group)
        columns = [each.to_numpy(False) for each in _parse(padded, width, sep, quote, {})]
        for row, cells in zip(group, np.column_stack(columns).tolist(), strict=True):
            found[row.number] = cells[: row.actual_columns]
    rows: list[NumberedRow] = []
    singles = iter(single.to_pylist())
    for position in range(1, len(single) + len(found) + 1):
        content = "".join(cells := found.get(position) or [next(singles)])
        rows += [(first, cells)] if content.strip(PADDING) else []
        first += 1 + content.count("\n")
    return rows, unclosed


def _parse(
    text: str, width: int, sep: str, quote: str, types: Mapping[int, pa.DataType], keep: Any = None
) -> list[pa.Array]:
    """Call Arrow. `keep` gets the rows of another width, which are otherwise an error."""
    columns, content = {str(i): types.get(i, pa.string()) for i in range(width)}, text.encode()
    is_divided = not (quote or keep) and pa.cpu_count() > 1 and len(content) > _THREAD_BYTES
    size = _THREAD_BYTES if is_divided else len(content) + 1
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(column_names=list(columns), use_threads=is_divided, block_size=size),
        csv.ParseOptions(
            delimiter=sep,
            quote_char=quote or False,
            ignore_empty_lines=False,
            invalid_row_handler=keep,
        ),
        csv.ConvertOptions(column_types=columns, null_values=["", "-"], check_utf8=False),
    )
    return [column.chunk(0) for column in table.combine_chunks().columns]
