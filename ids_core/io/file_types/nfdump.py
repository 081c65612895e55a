"""Reads the aligned text that nfdump prints by default, and completes its other outputs."""

import re
from dataclasses import replace

import pyarrow as pa

from ids_core.io.file_types.delimited import table_below
from ids_core.io.formats import NFDUMP, NFDUMP_TIMES, name_key, recognise
from ids_core.io.header import Header
from ids_core.io.source import Source
from ids_core.io.table import Block, Incomplete, Table, as_text
from ids_core.io.times import Clock, parse_times

HEADER_START = f"({'|'.join(NFDUMP_TIMES)})  +\\w"
_TITLE = re.compile(
    r"Date \w+ \w+|Event time|\S*(?:Src|Dst) IP Addr\S*|(?:Src|Dst|In|Out) \w+|\S+ IP\b|\S+"
)
# A date or some days with a time, a number with its multiplier, or any other word.
_CELL = re.compile(r"(?:\d{4}-\d\d-\d\d|\d+d) +\S+|[\d.]+ [KMGT](?!\S)|\S+")
# The port follows a colon in IPv4, and a point in IPv6.
_ENDPOINT = re.compile(r"([\d.]+):([\d.]+)|(.*:[0-9a-f]*)\.([\d.]+)")
_SPANS = (("first", "last"), ("tfirst", "tlast"), ("firstseen", "lastseen"))
_DURATION = re.compile(r"(?:(\d{1,6})d +)?(\d{1,6}):(\d\d):(\d\d\.\d+)")


def open_table(source: Source) -> Table:
    headers = ((number, line) for number, line in source.lines() if re.match(HEADER_START, line))
    number, header = next(headers, (0, ""))
    if not number:
        raise Incomplete("it ends within nfdump's header. Is it cut short?")
    titles: list[str] = []  # those of the latest header

    def to_tabs(line: str) -> str:
        if re.match(HEADER_START, line):
            titles[:] = _TITLE.findall(line)
            return re.sub(r"([^\t]*)IP Addr:Port", r"\1IP Addr\t\1Port", "\t".join(titles))
        if re.match(NFDUMP.footer, line):
            return ""
        # `-o fmt:` may put commas between the cells, but it puts none in the header.
        cells = [cell for cell in _CELL.findall(line.replace(",", " ")) if "->" not in cell]
        for i, (title, cell) in enumerate(zip(titles, cells, strict=False)):
            if title.endswith(":Port") and (endpoint := _ENDPOINT.fullmatch(cell)):
                cells[i] = "\t".join(filter(None, endpoint.groups()))
            elif title == "Duration" and (time := _DURATION.fullmatch(cell)):
                days, hours, minutes, seconds = map(float, time.groups("0"))
                cells[i] = f"{86_400 * days + 3600 * hours + 60 * minutes + seconds:.3f}"
        return "\t".join(cells)

    def rewrite(chunk: str) -> str:
        return "\n".join(map(to_tabs, chunk.split("\n")))

    return table_below(Header(to_tabs(header).split("\t"), number), source, "\t", "", rewrite)


def add_duration(table: Table) -> Table:
    """nfdump's JSON and its fast CSV give the first and the last time, and no duration."""
    keys = list(map(name_key, table.names))
    spans = [span for span in _SPANS if set(span) <= set(keys)]
    if not spans or "duration" in keys or recognise(table.names).name != NFDUMP.name:
        return table

    clock = Clock()

    def add(block: Block) -> Block:
        texts = {key: as_text(block.columns[keys.index(key)]).to_pandas() for key in spans[0]}
        first, last = (parse_times(text, NFDUMP, clock, False, key) for key, text in texts.items())
        return replace(block, columns=[*block.columns, pa.array((last - first).dt.total_seconds())])

    return replace(table.map(add), names=[*table.names, "duration"])
