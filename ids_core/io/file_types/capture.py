"""Turns a pcap or pcapng capture into flows, which NFStream measures."""

from pathlib import Path

from ids_core.io.file_types import delimited
from ids_core.io.measuring import measure
from ids_core.io.source import Source
from ids_core.io.table import Options, Table


def open_table(source: Source) -> Table:
    path = source.content if isinstance(source.content, Path) else None
    flows = measure(source.pieces(), path, source.cleanup)
    return delimited.open_table(Source(flows, Options(sep=",", skiprows=0), source.cleanup))
