"""Finding the header among a sheet's or a text file's first rows, and its repeats further down."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median, mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ids_core.io.formats import FORMATS
from ids_core.io.numerals import is_gap, is_number
from ids_core.io.tables.table import (
    PADDING,
    Block,
    NumberedRow,
    as_text,
    blocks_of,
    check_width,
    shown,
)

HEAD_ROWS = 100
_COMMENT = re.compile(r"[#%](?!\d)")  # "#12" may be a flow's number


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    skip: int  # the lines above the first flow
    titles: Sequence[Sequence[str]] = ()  # they come again where files were joined
    comment: str = ""  # a line that starts so is no flow, even if it looks like one


def filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip(PADDING))]


def count_numbers(cells: Sequence[str]) -> int:
    return sum(map(is_number, cells))


def find_header(head: Sequence[NumberedRow], guess: bool, in_sheet: bool = False) -> Header:
    """Name the columns. With `guess` false, the first row that is not blank cannot be a title.

    The header is the fullest row above the first row of numbers.
    """
    rows = [(place, cells) for place, cells in head if filled(cells)]
    if not rows:
        raise ValueError("it is empty." if guess else "nothing is left of it: lower skiprows.")
    check_width(max(len(cells) for _, cells in rows))
    width = mode(_length(cells) for _, cells in reversed(rows))
    numbers = [count_numbers(cells) for _, cells in rows]
    typical = median([count for count in numbers if count] or [0])
    first_flow = next((i for i, n in enumerate(numbers) if n and 2 * n >= typical), len(rows))
    above = rows[: first_flow if guess else min(first_flow, 1)]

    sizes = [sum(not is_gap(cell) for cell in cells) for _, cells in above]
    if above and (not guess or 2 * max(sizes) > width):
        at = _fullest(above, sizes, has_numbers=typical > 0)
        place, cells = above[at]
        names = [cell.strip(PADDING).strip("'\"").strip(PADDING) for cell in cells]
        return Header(names, place, [filled(cells) for _, cells in above[:at]])

    for place, cells in above:
        if count_numbers(cells) > 1:
            raise ValueError(
                f"line {place} may be a title or a damaged flow. "
                f"Mend it, or pass skiprows={place} to leave it out."
            )
    place, cells = rows[first_flow] if first_flow < len(rows) else rows[0]
    if _is_numbering(filled(cells)):  # as pandas heads columns that have no names
        return Header(_known_layout(rows[first_flow + 1 :] or rows), place)
    titles = [filled(cells) for _, cells in above]
    skip = place - 1 - (0 if in_sheet else "".join(cells).count("\n"))
    return Header(_known_layout(rows[first_flow:] or rows), skip, titles)


def _length(cells: Sequence[str]) -> int:
    """The number of cells up to the last that holds something."""
    return max((i + 1 for i, cell in enumerate(cells) if cell.strip(PADDING)), default=0)


def _fullest(rows: Sequence[NumberedRow], sizes: list[int], has_numbers: bool) -> int:
    best = [i for i, size in enumerate(sizes) if size == max(sizes)]
    best = [i for i in best if not rows[i][1][0].startswith("#")] or best[-1:]
    rivals = [i for i in best if filled(rows[i][1]) != filled(rows[best[0]][1])]
    if has_numbers and rivals and not count_numbers(rows[rivals[0]][1]):
        first, second = rows[best[0]][0], rows[rivals[0]][0]
        raise ValueError(
            f"lines {first} and {second} both look like a header. If it is line {second}, pass "
            f"skiprows={second - 1}. If it is line {first}, delete line {second}, or pass "
            f"skiprows={first - 1} if that line is a flow."
        )
    return best[0]


def _is_numbering(cells: list[str]) -> bool:
    return any(cells == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _known_layout(rows: Sequence[NumberedRow]) -> Sequence[str]:
    """The known column order, without a header, whose symbols stand where these rows have text."""
    width = mode(_length(cells) for _, cells in rows)
    whole = [cells[:width] for _, cells in rows if _length(cells) == width]
    is_text = [
        2 * sum(not is_number(cell) and not is_gap(cell) for cell in column) > len(whole)
        for column in zip(*whole, strict=True)
    ]
    for format in FORMATS:
        for layout in format.headerless:
            for names in (layout, ("index", *layout)):
                if len(names) != width:
                    continue
                text = {name for name, flag in zip(names, is_text, strict=True) if flag}
                features = set(names) & set(format.features)
                if text & features | {"service"} == features & set(format.symbolic):
                    return names
    place, cells = rows[0]
    raise ValueError(
        f"line {place} ({shown(cells, 4)}) is not a header, and no known layout has these {width} "
        "columns. Add a line of column names; if it has one further down, pass skiprows; if the "
        "columns are split wrongly, pass sep; if the file was cut short, copy it again."
    )


def fitted_blocks(rows: Iterable[NumberedRow], header: Header, unit: str) -> Iterator[Block]:
    """Gather rows of any length into blocks as wide as the header."""
    even = ((place, _fitted(place, cells, header)) for place, cells in rows)
    return blocks_of(((place, cells) for place, cells in even if cells), unit)


def _fitted(place: int, cells: Sequence[str], header: Header) -> Sequence[str] | None:
    """A row cut to the header's width; None for a blank row, a comment or a repeated title."""
    width = len(header.names)
    if len(cells) == width:
        return cells
    content = filled(cells)
    if not content or content in header.titles:
        return None
    if _COMMENT.match(content[0]) and count_numbers(content) < 2:
        return None
    if _length(cells) <= width and len(cells) >= _length(header.names):
        return [*cells, *[""] * width][:width]
    cause = "Is the file cut short?" if len(cells) < width else "Is a separator not in quotes?"
    raise ValueError(
        f"line {place:,} has {len(cells)} fields, not {width}. {cause} Mend or delete that line; "
        "if the header or the separator was mistaken, pass skiprows or sep."
    )


def drop_non_flows(block: Block, header: Header) -> Block:
    """Remove blank rows, comments, and repeats of the header and its titles."""
    if any(column.type != pa.string() and not column.null_count for column in block.columns):
        return block  # every row holds a number
    drop = [_rows_like(block, [""] * len(header.names))]
    if len(drop[0]) < len(block):
        drop.append(_rows_like(block, header.names))
        for title in header.titles:
            drop.append(_rows_like(block, [*title, *[""] * len(header.names)]))
    if header.comment:
        drop.append(np.flatnonzero(pc.starts_with(block.columns[0], header.comment)))
    return block.without(np.concatenate(drop))


def _rows_like(block: Block, cells: Sequence[str]) -> np.ndarray:
    """The rows equal to `cells`. Nearly always the first column tried rules them all out."""
    rows = np.arange(len(block))
    for column, cell in reversed(list(zip(block.columns, cells, strict=False))):
        values = column if len(rows) == len(block) else column.take(rows)
        values = pc.utf8_lower(pc.utf8_trim(as_text(values), PADDING + "'\""))
        rows = rows[np.asarray(pc.equal(values, cell.lower()))]
        if not len(rows):
            break
    return rows
