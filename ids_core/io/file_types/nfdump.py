"""Reads the aligned text that nfdump prints by default, and with most values of `-o`."""

import re

from ids_core.io.file_types.delimited import table_below
from ids_core.io.formats.exporters import NFDUMP, NFDUMP_TIMES
from ids_core.io.header import Header
from ids_core.io.source import Source
from ids_core.io.table import Incomplete, Table

HEADER_START = f"({'|'.join(NFDUMP_TIMES)})  +\\w"
_TITLE = re.compile(
    r"Date \w+ \w+|Event time|\S*(?:Src|Dst) IP Addr\S*|(?:Src|Dst|In|Out) \w+|\S+ IP\b|\S+"
)
# A date or some days with a time, a number with its multiplier, or any other word.
_CELL = re.compile(r"(?:\d{4}-\d\d-\d\d|\d+d) +\S+|[\d.]+ [KMGT](?!\S)|\S+")
# The port follows a colon in IPv4, and a point in IPv6.
_ENDPOINT = re.compile(r"([\d.]+):([\d.]+)|(.*:[0-9a-f]*)\.([\d.]+)")
_DURATION = re.compile(r"(?:(\d{1,6})d +)?(\d{1,6}):(\d\d):(\d\d\.\d+)")


def open_table(source: Source) -> Table:
    headers = ((number, line) for number, line in source.lines() if re.match(HEADER_START, line))
    number, header = next(headers, (0, ""))
    if not number:
        raise Incomplete("it ends within nfdump's header. Is it cut short?")
    titles = _TITLE.findall(header)
    names = [
        name
        for title in titles
        for name in ([title[:-5], title[:-12] + "Port"] if title.endswith(":Port") else [title])
    ]

    def to_tabs(line: str) -> str:
        if line.strip() == header.strip() or re.match(NFDUMP.footer, line):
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

    return table_below(Header(names, number), source, "\t", "", rewrite)
