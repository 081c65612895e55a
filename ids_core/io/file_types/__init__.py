"""One reader for each type of file. A reader returns named columns, and does not interpret them."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeVar

from ids_core._utils.checks import option
from ids_core.io.file_types import arff, capture, delimited, iscx, jsonl, nfdump, typed, xlsx, zeek
from ids_core.io.limits import MAX_LINE
from ids_core.io.source import Pipe, Source
from ids_core.io.table import Incomplete, Table

# A pattern for the start of the unpacked file, and the file's reader. The first match wins.
# These types are read only when the whole file is there.
WHOLE_FILE_READERS = {
    rb"\APAR1": typed.open_parquet,
    rb"\APK\x03\x04": xlsx.open_table,
    capture.START: capture.open_table,
    rb"(?i)\A(\xef\xbb\xbf)?\s*<(\?xml|!--|!doctype|dataroot|[\w.-]+>\s*<)": iscx.open_table,
}
_LINE = rb"(\A(\xef\xbb\xbf)?|[\r\n])"
READERS = WHOLE_FILE_READERS | {
    _LINE + rb'[ \t]*+\[?[ \t]*\{\s*"[^"]': jsonl.open_table,
    _LINE + rb"[ \t]*@(?i:relation|attribute)\s": arff.open_table,
    _LINE + rb"#(?i:separator |fields\t)": zeek.open_table,
    _LINE + nfdump.HEADER_START.encode(): nfdump.open_table,
}
_PACKED = rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd"
_MAX_HEAD = 4 * MAX_LINE  # bytes of a pipe that may come before its first flow
Opened = TypeVar("Opened")


def open_table(source: Source) -> Table:
    """Open a file with the reader for its type. Any other text is read as delimited."""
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
    if source.options.names and reader not in (None, xlsx.open_table):
        raise ValueError(f"it names its own columns, so do not pass {option('names')}.")
    return (reader or delimited.open_table)(source)


def when_ready(source: Source, interpret: Callable[[Source], Opened]) -> Opened:
    """Call `interpret` on a file, or on a pipe as soon as its first flow has arrived.

    A pipe is first copied to a temporary file unless it is `live` and plain text.
    """
    file = source.content
    if isinstance(file, Path) and file.is_fifo():
        file = source.cleanup.enter_context(file.open("rb"))
    if isinstance(file, Path | Pipe) or _can_rewind(file):
        return interpret(source)
    piped = replace(source, content=(pipe := Pipe(file)))
    while pipe.is_partial and len(pipe.head) < 8:
        pipe.extend_head()
    is_text = not any(re.match(pattern, pipe.head) for pattern in (_PACKED, *WHOLE_FILE_READERS))
    while is_text and source.options.live:
        try:
            opened = interpret(piped)
        except Incomplete:
            if not pipe.is_partial or len(pipe.head) > _MAX_HEAD:
                raise
            pipe.extend_head()
        else:
            pipe.is_partial = False
            return opened
    pipe.is_partial = False
    # Text is copied as lines, so that the limits on lines stop an endless one.
    copy = source.copy(map(str.encode, piped.chunks()) if is_text else piped.pieces())
    return interpret(replace(source, content=copy))


def _can_rewind(file: IO[bytes]) -> bool:
    with suppress(OSError, AttributeError):  # A gzip file over a pipe claims to be seekable.
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return False

    return hasattr(file, "seekable") and file.seekable() and file.tell() == 0
