"""Opens a file, an open file or a pipe as unpacked bytes or as text."""

import codecs
import io
import re
import select
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from xopen import xopen

from ids_core.io.inputs import flow_files
from ids_core.io.limits import MAX_LINE, check, check_expansion, check_skipped
from ids_core.io.table import BadLine, Options, quote_values

_PIECE = MAX_LINE  # bytes. In a piece of this size, only the first line can be over the limit.
_PROBE = 2**18  # This many packed bytes are unpacked before any parsing, to test the limit quickly.
_SILENCE = 0.02  # A pipe's writer has paused if nothing arrives for this many seconds.
_MAX_DELAY = 0.25  # If it never pauses, the flows so far are passed on after this many seconds.


class Pipe:
    """A stream that cannot be rewound.

    The columns are chosen from its `head`, which readers open as often as they need, like a short
    file. Once `is_partial` is cleared, it is read once more, from the head to the end.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self.head = b""
        self.is_partial = True  # whether `pieces` stops at the end of the head
        self.n_dropped = 0  # lines that were dropped from the start of the head
        self.bad_dropped: list[BadLine] = []  # those of them that have yet to be reported
        self._arrivals = _arrivals(file)

    def extend_head(self) -> None:
        """Wait for more bytes, and add those that have arrived."""
        piece = next(filter(None, self._arrivals), b"")
        self.head, self.is_partial = self.head + piece, bool(piece)

    def pieces(self) -> Iterator[bytes]:
        """Yield the bytes. An empty piece means that the flows so far should be passed on."""
        yield from (self.head[i : i + _PIECE] for i in range(0, len(self.head), _PIECE))
        if not self.is_partial:
            yield from self._arrivals


def _arrivals(file: IO[bytes]) -> Iterator[bytes]:
    """Yield pieces that are as large as they can be without delay, and b"" before each wait."""
    read = getattr(file, "read1", file.read)  # `read` would wait for as many bytes as it asks for.
    piece, deadline = bytearray(), None
    while data := read(_PIECE - len(piece)):
        piece += data
        deadline = deadline or time.monotonic() + _MAX_DELAY
        try:
            has_more = time.monotonic() < deadline and select.select([file], [], [], _SILENCE)[0]
        except (OSError, TypeError, ValueError):  # It has no descriptor, or is a pipe on Windows.
            has_more = False
        if not has_more or len(piece) == _PIECE:
            yield bytes(piece)
            piece.clear()
        if not has_more:
            yield b""
            deadline = None
    yield from filter(None, [bytes(piece)])


@dataclass(frozen=True)
class Source:
    """A file, with the user's options for splitting it. Each method reads it from the start."""

    content: Path | IO[bytes] | Pipe  # An open file must be seekable.
    options: Options
    cleanup: ExitStack  # It is closed after the last flow.

    @property
    def is_partial(self) -> bool:
        """Whether this is the head of a pipe, which may stop anywhere."""
        return isinstance(self.content, Pipe) and self.content.is_partial

    def start(self) -> bytes:
        """Return the first unpacked bytes, which tell the type of file."""
        if isinstance(self.content, Pipe):
            return self.content.head[: 2**14]
        with self._open() as (stream, file):
            start = _read(stream, 2**14)
            any(file.tell() > _PROBE for _ in _unpack(stream, file))
            return start

    def pieces(self) -> Iterator[bytes]:
        """Yield the unpacked bytes. A pipe yields b"" where its writer paused."""
        if isinstance(self.content, Pipe):
            yield from self.content.pieces()
        else:
            with self._open() as (stream, file):
                yield from _unpack(stream, file)

    def text(self) -> Iterator[str]:
        """Yield the pieces as UTF-8 text, with line feeds for line ends. A pause is ""."""
        utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
        decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        yield from map(decoder.decode, self.pieces())
        if not self.is_partial and (rest := decoder.decode(b"", final=True)):
            yield rest

    def chunks(self) -> Iterator[str]:
        """Yield the text as whole lines. Only the file's last line can lack its line feed."""
        rest = ""
        for text in self.text():
            chunk = rest + text
            is_short = len(chunk) <= MAX_LINE or 0 <= chunk.find("\n") < MAX_LINE
            check(is_short, f"{MAX_LINE:,} characters in a line", "Give each flow its own line")
            check_skipped(len(text) if text.isspace() else 0, 0)
            end = chunk.rfind("\n") + 1
            rest = chunk[end:]
            if end or not text:
                yield chunk[:end]
        if rest and not self.is_partial:
            yield rest

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, counted from 1."""
        found = (re.finditer(".*\n|.+", chunk) for chunk in self.chunks())
        return enumerate((line[0] for lines in found for line in lines), 1)

    def copy(self, pieces: Iterable[bytes]) -> IO[bytes]:
        """Return a temporary file of these bytes, which lasts until the last flow."""
        file = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.writelines(pieces)
        file.seek(0)
        return file

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Open the content for random access. A compressed file is unpacked to a temporary one."""
        with self._open() as (stream, file):
            yield file if stream is file else self.copy(_unpack(stream, file))

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Open the content, and the file that it is packed in."""
        assert not isinstance(self.content, Pipe)
        with ExitStack() as stack:
            if isinstance(file := self.content, Path):  # xopen would go by a name if it saw one.
                descriptor = stack.enter_context(file.open("rb")).fileno()
                file = stack.enter_context(open(descriptor, "rb", closefd=False))
            file.seek(0)
            is_zip = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            stream = _only_member(file) if is_zip else xopen(file, "rb", threads=0)
            yield stream, file


def _read(stream: IO[bytes], size: int) -> bytes:
    try:
        return stream.read(size)
    except Exception as error:  # Each codec has an exception of its own for damaged data.
        raise OSError(*error.args) from None


def _unpack(stream: IO[bytes], file: IO[bytes]) -> Iterator[bytes]:
    n_unpacked = 0
    while piece := _read(stream, _PIECE):
        n_unpacked += len(piece)
        check_expansion(n_unpacked, file.tell())
        yield piece


def _only_member(file: IO[bytes]) -> IO[bytes]:
    """Open the flow file in a zip archive. A workbook, which is an archive too, stays whole."""
    archive = zipfile.ZipFile(file)
    if "[Content_Types].xml" in archive.namelist():
        file.seek(0)
        return file
    names = flow_files(name for name in archive.namelist() if not name.endswith("/"))
    if len(names) != 1:
        raise ValueError(
            f"this archive holds {len(names)} flow files ({quote_values(names)}). "
            "Unpack it, then name one file, or the folder to read them all."
        )
    if archive.getinfo(names[0]).flag_bits & 1:
        raise ValueError("this archive has a password. Unpack it first.")
    return archive.open(names[0])
