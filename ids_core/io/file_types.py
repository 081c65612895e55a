"""Chooses the reader for a file, and reads the binary types: Parquet, xlsx and captures.

A reader returns named columns, and does not interpret them.
"""

import io
import re
import struct
import subprocess
import sys
import warnings
import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ids_core._utils.checks import require
from ids_core.io import delimited, logs
from ids_core.io.delimited import HEAD_ROWS, non_empty
from ids_core.io.inputs import Source, damage
from ids_core.io.table import (
    MAX_LINE,
    SYMBOL,
    BadLine,
    Block,
    Incomplete,
    NoFlows,
    NumberedRow,
    Options,
    Table,
    as_text,
    check_expansion,
    check_sparsity,
    check_width,
    printable,
    text_array,
    to_blocks,
)

_BLOCK_ROWS = 16_384


def open_frame(frame: pd.DataFrame, given: Sequence[str] | None) -> Table:
    """Read a DataFrame as a file of the same table would be read. The index is left out."""

    def blocks() -> Iterator[Block]:
        for start in range(0, len(frame), _BLOCK_ROWS):
            part = frame.iloc[start : start + _BLOCK_ROWS]
            columns = [_from_pandas(column) for _, column in part.items()]
            yield Block(columns, start + 1 + np.arange(len(part)), "row")

    if frame.empty:
        raise ValueError("it is empty.")
    names = [str(name).strip() for name in frame.columns]
    if given or delimited.is_numbering(names):
        head = (as_text(c[:HEAD_ROWS]).to_pylist() for c in next(blocks()).columns)
        names = list(delimited.headerless_names(list(enumerate(zip(*head, strict=True), 1)), given))
    declared = {i: SYMBOL for i, kind in enumerate(frame.dtypes) if kind == "category"}
    return Table(names, blocks, declared=declared)


def _from_pandas(column: pd.Series) -> pa.Array:
    try:
        return _numbers_or_text(pa.table([column], [""]).column(0).combine_chunks())
    except (pa.ArrowException, TypeError, OverflowError, UnicodeError):  # values of mixed types
        return text_array(list(map(str, column.astype(object).where(column.notna(), ""))))


def _numbers_or_text(column: pa.Array) -> pa.Array:
    """Keep numbers, convert durations to seconds, and convert everything else to text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column.cast(pa.float32()) if pa.types.is_float16(column.type) else column
    if pa.types.is_duration(column.type):
        return pa.array(column.to_pandas().dt.total_seconds())
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists, structures and raw bytes
        return pa.array(["" if value is None else str(value) for value in column.to_pylist()])


def open_parquet(source: Source) -> Table:
    from pyarrow import parquet  # It is slow to import, and most files do not need it.

    with source.open_seekable() as stream:
        size, footer = stream.seek(0, io.SEEK_END), parquet.read_metadata(stream)
    groups = map(footer.row_group, range(footer.num_row_groups))
    parts = [group.column(i) for group in groups for i in range(group.num_columns)]
    # A run of equal values takes no room, so each counts as the 8 bytes that it will take.
    check_expansion(sum(max(p.total_uncompressed_size, 8 * p.num_values) for p in parts), size)
    # One long text can stand for many cells, so it stays encoded until it has been measured.
    # Arrow cannot do that for a column in which any part is delta-encoded.
    names = footer.schema.to_arrow_schema().names
    delta = {part.path_in_schema for part in parts if "DELTA" in "".join(part.encodings)}
    encoded = set(names).intersection(part.path_in_schema for part in parts) - delta

    def blocks() -> Iterator[Block]:
        with source.open_seekable() as stream:
            file = parquet.ParquetFile(
                stream, read_dictionary=encoded, pre_buffer=False, buffer_size=2**16
            )
            n_read = n_bytes = 0
            for batch in file.iter_batches(_BLOCK_ROWS):
                check_expansion(n_bytes := n_bytes + sum(map(_decoded_size, batch.columns)), size)
                columns = [_numbers_or_text(column) for column in batch.columns]
                yield Block(columns, n_read + 1 + np.arange(len(batch)), "row")
                n_read += len(batch)

    return Table(names, blocks)


def _decoded_size(column: pa.Array) -> int:
    if pa.types.is_dictionary(column.type):
        lengths = pc.binary_length(as_text(_numbers_or_text(column.dictionary)))
        return pc.sum(lengths.take(column.indices), min_count=0).as_py()
    return column.nbytes


def open_workbook(source: Source) -> Table:
    import openpyxl  # It is slow to import, and most files do not need it.

    stream, heads = source.copy(source.pieces()), {}
    size = stream.seek(0, io.SEEK_END)
    unpacked = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
    check_expansion(unpacked, size, 100, 2**19)  # A workbook is slower to parse, and packs less.
    with damage(), warnings.catch_warnings(action="ignore"):  # The warnings are about styles.
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        head = list(islice(_sheet_rows(sheet, size, source.options.skiprows or 0), HEAD_ROWS))
        if sum(len(non_empty(cells)) > 1 for _, cells in head) > 1:  # not just notes
            heads[sheet] = head
    if len(heads) != 1:
        raise ValueError(f"{len(heads)} of its visible sheets hold a table. Leave one visible.")
    [(sheet, head)] = heads.items()
    header = delimited.find_header(head, source.options)

    def blocks() -> Iterator[Any]:
        rows = _sheet_rows(sheet, size, header.skip, len(header.names))
        return to_blocks(delimited.Body(header, table.needed).flows(rows), "row")

    return (table := Table(header.names, blocks))


def _sheet_rows(sheet: Any, size: int, skip: int, width: int = 0) -> Iterator[NumberedRow]:
    """Yield the rows that are not empty, as text, padded to `width` cells.

    pandas.read_excel would first pad all rows to the farthest cell, which may be gigabytes away.
    """
    n_cells = n_values = n_characters = 0
    sheet.reset_dimensions()  # Some programs declare too few rows.
    with damage():
        for number, values in enumerate(sheet.values, 1):
            n_values += (n_filled := len(values) - values.count(None))
            n_cells += max(len(values), width if n_filled else 1)
            check_sparsity(n_cells, n_values)
            if n_filled and number > skip and non_empty(cells := list(map(_text, values))):
                check_width(len(cells))
                n_characters += sum(map(len, cells))  # Many cells can share one text.
                check_expansion(n_characters, size)
                yield number, cells + [""] * (width - len(cells))


def _text(value: object) -> str:
    text = "" if value is None else str(value)
    # Among decimal commas, a stored 1.234 would be read as 1234. Writing 1.2340 prevents that.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text


# With -P, the modules beside the script cannot hide those of the same name elsewhere.
_METER = [sys.executable, "-P", str(Path(__file__).with_name("meter.py"))]
# NFStream parses loopback, Ethernet, PPP, raw IP, Linux's older cooked header, and radiotap.
_LINK_TYPES = {0, 1, 9, 12, 50, 101, 104, 113, 127, 228, 229}
_ETHERNET, _LINUX_ANY = 1, 276  # `tcpdump -i any` writes the second.
_WHOLE_PACKET = 65_535  # bytes


def open_capture(source: Source) -> Table:
    """Have NFStream measure the flows of a pcap or pcapng capture, in a process of its own."""
    require("pcap")
    pieces, flows, log = _packets(source), source.copy([]), source.copy([])
    # NFStream gets the capture's bytes and no name, which it might take for an interface's.
    with subprocess.Popen(_METER, stdin=subprocess.PIPE, stdout=flows, stderr=log) as meter:
        assert meter.stdin is not None
        try:
            with suppress(BrokenPipeError), meter.stdin as pipe:  # It stops at a damaged packet.
                pipe.writelines(pieces)
            status = meter.wait()
        finally:
            meter.kill()
    log.seek(0)
    said = log.read().decode(errors="replace").strip().splitlines()
    if status:
        cause = said[-1][:200] if said else f"NFStream stopped with code {status}"
        raise ValueError(f"this capture cannot be read: {cause}.")
    if not flows.seek(0, io.SEEK_END):
        raise NoFlows(" ".join(["this capture has no flows.", *said]))
    for note in said:
        warnings.warn(printable(f"{source.name}: {note}"), stacklevel=1)
    flows.seek(0)
    return open_table(Source(source.name, flows, Options(sep=",", skiprows=0), source.cleanup))


def _packets(source: Source) -> Iterator[bytes]:
    """Return the capture's bytes, in a form whose packets NFStream can parse."""
    start = source.start().ljust(2**15, b"\0")
    order = ">" if start[0] == 0xA1 or start[8:12] == b"\x1a\x2b\x3c\x4d" else "<"
    if start.startswith(b"\n"):  # In pcapng, the first interface follows the section's header.
        [size] = struct.unpack_from(order + "I", start, 4)
        [link], snaplen = struct.unpack_from(order + "H", start, min(size, 2**14) + 8), None
    else:
        snaplen, link = struct.unpack_from(order + "II", start, 16)
    if snaplen and (link == _LINUX_ANY or (link in _LINK_TYPES and snaplen < _WHOLE_PACKET)):
        return _rewritten(source, order, link)
    if link & 0xFFFF not in _LINK_TYPES:
        fix = "Convert it with `editcap -F pcap`" if link == _LINUX_ANY else "Capture on Ethernet"
        raise ValueError(f"NFStream cannot parse this capture's link type, number {link}. {fix}.")
    return source.pieces()


def _rewritten(source: Source, order: str, link: int) -> Iterator[bytes]:
    """Give cooked packets an Ethernet header. Pad cut IPv6 packets, which NFStream would drop."""
    record, is_cooked = struct.Struct(order + "8sII"), link == _LINUX_ANY
    with source.open_seekable() as file:
        yield file.read(24)[:16]
        yield struct.pack(order + "II", 2**18, _ETHERNET if is_cooked else link)
        while len(head := file.read(record.size)) == record.size:
            time, n_kept, size = record.unpack(head)
            if len(packet := file.read(min(n_kept, 2**18))) < n_kept:
                break
            if is_cooked:
                packet, size = bytes(6) + packet[12:18] + packet[:2] + packet[20:], max(size - 6, 0)
            if b"\x86\xdd" in packet[:20]:
                packet = packet.ljust(min(size, _WHOLE_PACKET), b"\0")
            yield record.pack(time, len(packet), size) + packet
        yield head + file.read(2**18)  # The meter finds that this is cut short, or damaged.


# A pattern for the start of the unpacked file, and the file's reader. The first match wins.
# These types are read only when the whole file is there.
WHOLE_FILE_READERS = {
    rb"\APAR1": open_parquet,
    rb"\APK\x03\x04": open_workbook,
    rb"\A((\xd4\xc3|\x4d\x3c)\xb2\xa1|\xa1\xb2(\xc3\xd4|\x3c\x4d)|\n\r\r\n)": open_capture,
    rb"(?i)\A(\xef\xbb\xbf)?\s*<(\?xml|!--|!doctype|dataroot|[\w.-]+>\s*<)": logs.open_iscx,
}
_LINE = rb"(\A(\xef\xbb\xbf)?|[\r\n])"
READERS = WHOLE_FILE_READERS | {
    _LINE + rb'[ \t]*+\[?[ \t]*\{\s*"[^"]': logs.open_json,
    _LINE + rb"[ \t]*@(?i:relation|attribute)\s": logs.open_arff,
    _LINE + rb"#(?i:separator |fields\t)": logs.open_zeek,
    _LINE + logs.NFDUMP_HEADER.encode(): logs.open_nfdump,
}
_PACKED = rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd"


def open_table(source: Source) -> Table:
    """Open a file with the reader for its type, or a `live` pipe of text once it has a flow."""
    if isinstance(source.content, pd.DataFrame):
        return open_frame(source.content, source.options.names)
    while source.arrivals and len(source.start()) < 8:
        source.wait()
    if source.arrivals and any(re.match(p, source.start()) for p in (_PACKED, *WHOLE_FILE_READERS)):
        deque(source.pieces(), maxlen=0)  # Reading a pipe to its end keeps all of it.
    elif source.arrivals and not source.options.live:
        deque(source.chunks(), maxlen=0)  # The limits on lines stop an endless one.
    while True:
        try:
            return _open_by_type(source)
        except Incomplete:
            if not source.arrivals or source.content.seek(0, io.SEEK_END) > 4 * MAX_LINE:
                raise
            source.wait()


def read_cells(path: Path) -> Iterator[NumberedRow]:
    """Yield a file's header as row 0, and then its rows as they are written."""
    with ExitStack() as cleanup:
        table = open_table(Source(str(path), path, Options(), cleanup))
        yield 0, table.names
        for item in filter(None, table.blocks()):
            block = item.refuse() if isinstance(item, BadLine) else item
            rows = zip(*(as_text(column).to_pylist() for column in block.columns), strict=True)
            yield from zip(block.row_numbers.tolist(), rows, strict=True)


def _open_by_type(source: Source) -> Table:
    start = source.start()
    is_binary = start[:64].count(0) > len(start[:64]) // 8
    # In binary data, such as a tar archive, a match further on is not the file's type.
    find = re.match if is_binary else re.search
    reader = next((reader for pattern, reader in READERS.items() if find(pattern, start)), None)
    if reader is None and is_binary:
        raise ValueError(
            "it is not UTF-8 text, xlsx, Parquet or a capture (is it UTF-16, an old xls, a tar "
            "archive, or a collector's own binary file?). Save it as CSV in UTF-8."
        )
    if source.options.names and reader not in (None, open_workbook):
        raise ValueError("it names its own columns, so do not pass `names`.")
    return (reader or delimited.open_delimited)(source)
