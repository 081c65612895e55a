"""Lists the files that a user gives, and opens each as unpacked bytes or as text."""

import codecs
import io
import os
import re
import select
import stat
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd
import pyarrow as pa
from xopen import xopen

from ids_core.io.table import (
    MAX_LINE,
    Options,
    check_expansion,
    check_limit,
    printable,
    quote_values,
)

PathLike = str | os.PathLike[str]
FlowSource: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame | IO[bytes]
_SUFFIXES = r"(\.(csv|tsv|txt|xml|arff|xlsx|parquet|jsonl?|p?cap|pcapng|gz|bz2|xz|zst|zip))+$"
_CLUTTER = r"(?i)(\.|~\$|readme|license|thumbs\.db).*|.*\.(md|xsd|names|pdf|html|png|jpg|md5|ini)"
_CAPTURE = r"(?i)\.(p?cap|pcapng)[.\d]*(\.(gz|bz2|xz|zst))?$"
_PIECE = MAX_LINE  # bytes. In a piece of this size, only the first line can be over the limit.
_SILENCE = 0.02  # A pipe's writer has paused if nothing arrives for this many seconds.
_MAX_DELAY = 0.25  # If it never pauses, the flows so far are passed on after this many seconds.


class Source:
    """One file, with the user's options for it. Each method reads it from the start.

    A pipe cannot be rewound, so what arrives is kept in a temporary file while `is_kept` is set.
    """

    def __init__(self, name: str, content: Any, options: Options, cleanup: ExitStack) -> None:
        self.name, self.content, self.options, self.cleanup = name, content, options, cleanup
        self.arrivals: Iterator[bytes] | None = None  # what is still to come from a pipe
        self.is_kept, self.short_name = True, ""  # The short name is for one of several files.
        if isinstance(content, Path) and content.is_fifo():
            content = cleanup.enter_context(content.open("rb"))
        if not isinstance(content, Path | pd.DataFrame) and not _can_rewind(content):
            self.content, self.arrivals = self.copy([]), _arrivals(content)

    def wait(self) -> None:
        """Wait until more of a pipe has arrived, or until it ends."""
        self.content.seek(0, io.SEEK_END)
        if not self.content.write(next(filter(None, self.arrivals or ()), b"")):
            self.arrivals = None

    def start(self) -> bytes:
        """Return the first unpacked bytes, which tell the type of file."""
        with self._open() as (stream, _), damage():
            return stream.read(2**14)

    def pieces(self) -> Iterator[bytes]:
        """Yield the unpacked bytes. A pipe yields b"" after those that have arrived."""
        with self._open() as (stream, file):
            yield from _unpack(stream, file)
        if self.arrivals:
            yield b""
            for piece in self.arrivals:
                self.content.write(piece if self.is_kept else b"")
                yield piece
            self.arrivals = None

    def text(self) -> Iterator[str]:
        """Yield the pieces as UTF-8 text, with line feeds for line ends. A pause is ""."""
        utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
        decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        yield from map(decoder.decode, self.pieces())
        yield from filter(None, [decoder.decode(b"", final=True)])

    def chunks(self) -> Iterator[str]:
        """Yield the text as whole lines. Only the file's last line can lack its line feed."""
        rest = ""
        for text in self.text():
            chunk = rest + text
            first = chunk.find("\n") + 1 or len(chunk)
            check_limit(first, MAX_LINE, "characters in a line", "Give each flow its own line")
            check_limit(text.isspace() * len(text), 100_000, "blanks in a row", "Delete them")
            end = chunk.rfind("\n") + 1
            rest = chunk[end:]
            if end or not text:
                yield chunk[:end]
        yield from filter(None, [rest])

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each whole line that has arrived, with its number."""
        found = (re.finditer(".*\n|.+", chunk) for chunk in takewhile(bool, self.chunks()))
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
        with ExitStack() as stack:
            if isinstance(file := self.content, Path):  # xopen would go by a name if it saw one.
                file = stack.enter_context(open(os.open(file, os.O_RDONLY), "rb"))  # noqa: PTH123
            file.seek(0)
            is_zip = file.read(4) == b"PK\x03\x04"
            file.seek(0)
            if self.arrivals:  # A pipe is unpacked only when it has ended.
                yield file, file
            else:
                yield _only_member(file) if is_zip else xopen(file, "rb", threads=0), file


def list_sources(given: Any, options: Options, cleanup: ExitStack) -> tuple[str, list[Source]]:
    """Return a name for all that the user gave, and its files."""
    if isinstance(given, io.TextIOBase):
        raise ValueError("The file is open as text. Open it with 'rb', or give sys.stdin.buffer.")
    if isinstance(given, pd.DataFrame):
        return "the DataFrame", [Source("the DataFrame", given, options, cleanup)]
    if hasattr(given, "read") and not isinstance(given, os.PathLike):
        name = name if isinstance(name := getattr(given, "name", None), str) else "the stream"
        return name, [Source(name, given, options, cleanup)]
    paths = list(given) if isinstance(given, list | tuple | Iterator) else [given]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise ValueError(
            "The flows must be a path, a list of one or more paths, a DataFrame or an open binary "
            f"file, not this {type(given).__name__}."
        )
    paths = [Path(path).expanduser() for path in paths]
    files = [file for path in paths for file in _list_files(path)]
    sources = [Source(str(file), file, options, cleanup) for file in files]
    if files != paths or not isinstance(given, str | os.PathLike):
        are_distinct = len({file.name for file in files}) == len(files)
        for source, file in zip(sources, files, strict=True):
            source.short_name = file.name if are_distinct else str(file)
    return str(paths[0]) + (" and the other files" if len(paths) > 1 else ""), sources


@contextmanager
def errors_named_after(name: object) -> Iterator[None]:
    """Turn any failure to read a file into a ValueError whose message starts with its name."""
    try:
        yield
    except (OSError, NotImplementedError, zipfile.BadZipFile, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        fault = f"it is damaged or cut short ({cause}). Copy it again."
        if isinstance(error, OSError) and error.strerror:
            fault = f"it cannot be read ({error.strerror})."
        raise ValueError(printable(f"{name}: {fault}")) from None
    except ValueError as error:
        raise ValueError(printable(f"{name}: {error}")) from None


@contextmanager
def damage() -> Iterator[None]:
    """Report a library's failure to decode data as an OSError. Each has exceptions of its own."""
    try:
        yield
    except ValueError:
        raise
    except Exception as error:
        raise OSError(str(error)) from None


def _list_files(path: Path) -> list[Path]:
    """Return the file itself, or a folder's flow files in the order of their names."""
    with errors_named_after(path):
        if path.is_file() or path.is_fifo():
            return [path]
        if not path.is_dir():
            raise ValueError("there is no such file or folder. Check the path.")
        if not (names := _flow_files(f.name for f in sorted(path.iterdir()) if f.is_file())):
            raise ValueError("this folder holds no flow files. Name a file, or its own folder.")
        stems: dict[str, str] = {}
        for name in names:
            if (first := stems.setdefault(re.sub(_SUFFIXES, "", name), name)) != name:
                raise ValueError(f"{first} and {name} look like two copies. Move or rename one.")
        return [path / name for name in names]


def _flow_files(names: Iterable[str]) -> list[str]:
    """Leave out clutter. Leave out captures that lie beside tables, which come from them."""
    kept = [name for name in names if not re.fullmatch(_CLUTTER, Path(name).name)]
    return [name for name in kept if not re.search(_CAPTURE, name)] or kept


def _can_rewind(file: IO[bytes]) -> bool:
    with suppress(OSError, AttributeError):  # A gzip file over a pipe claims to be seekable.
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return False
    return hasattr(file, "seekable") and file.seekable() and file.tell() == 0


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


def _unpack(stream: IO[bytes], file: IO[bytes]) -> Iterator[bytes]:
    n_unpacked = 0
    with damage():
        while piece := stream.read(_PIECE):
            check_expansion(n_unpacked := n_unpacked + len(piece), file.tell())
            yield piece


def _only_member(file: IO[bytes]) -> IO[bytes]:
    """Open the flow file in a zip archive. A workbook, which is an archive too, stays whole."""
    archive = zipfile.ZipFile(file)
    if "[Content_Types].xml" in archive.namelist():
        file.seek(0)
        return file
    names = _flow_files(name for name in archive.namelist() if not name.endswith("/"))
    if len(names) != 1:
        raise ValueError(
            f"this archive holds {len(names)} flow files ({quote_values(names)}). "
            "Unpack it, then name one file, or the folder to read them all."
        )
    if archive.getinfo(names[0]).flag_bits & 1:
        raise ValueError("this archive has a password. Unpack it first.")
    return archive.open(names[0])
