"""Lists a folder's flow files, and opens a file as unpacked bytes or as text."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from ids_core.io.table import quote_values

MAX_LINE = 2**21  # characters
_CODECS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_SUFFIXES = re.compile(r"(\.(csv|tsv|txt|xml|arff|xlsx|parquet|jsonl?|gz|bz2|xz|zip))+$")
_NOT_FLOWS = {".md", ".xsd", ".names", ".pdf", ".html", ".png", ".jpg", ".pcap", ".md5", ".ini"}


@dataclass(frozen=True)
class Source:
    """A file, with the user's options for splitting it. Each method reads it from the start."""

    path: Path
    sep: str | None = None
    skiprows: int | None = None

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        """Open the unpacked content. The first bytes choose the codec, as names are often wrong."""
        with ExitStack() as stack:
            file = stack.enter_context(self.path.open("rb"))
            stream: IO[bytes] = file
            for magic, codec in _CODECS.items():
                if file.peek().startswith(magic):
                    stream = stack.enter_context(codec.open(file))
            if file.peek().startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(file))
                if "[Content_Types].xml" not in archive.namelist():  # otherwise it is an xlsx file
                    stream = stack.enter_context(archive.open(_only_member(archive)))
                stream.seek(0)
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Open the content for random access. A compressed file is unpacked to a temporary one."""
        with self.open_bytes() as stream:
            if isinstance(stream, io.BufferedReader):
                yield stream
            else:
                with tempfile.TemporaryFile() as copy:
                    shutil.copyfileobj(stream, copy)
                    yield copy

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Open the content as UTF-8 text, in which every line ends with a line feed."""
        with self.open_bytes() as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as text:
            yield text

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, counted from 1."""
        with self.open_text() as text:
            yield from enumerate(read_lines(text), 1)


def read_lines(text: IO[str], already_read: int = 0) -> Iterator[str]:
    """Yield the remaining lines. `already_read` characters of the first one count to its limit."""
    while line := text.readline(MAX_LINE + 1):
        if already_read + len(line) > MAX_LINE:
            raise ValueError(
                f"a line is longer than the limit of {MAX_LINE:,} characters. "
                "Put each flow on its own line."
            )
        already_read = 0
        yield line


def list_files(path: Path) -> list[Path]:
    """Return the file itself, or a folder's flow files in the order of their names."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ValueError("there is no such file or folder. Check the path.")
    files = sorted(file for file in path.iterdir() if file.is_file() and _may_hold_flows(file))
    if not files:
        raise ValueError("this folder holds no flow files. Name a file, or the folder it is in.")
    stems: dict[str, Path] = {}
    for file in files:
        if (first := stems.setdefault(_SUFFIXES.sub("", file.name), file)) != file:
            raise ValueError(
                f"{first.name} and {file.name} look like two copies of the same flows. "
                "Move one out of the folder, or rename it."
            )
    return files


def _may_hold_flows(file: PurePath) -> bool:
    is_clutter = file.name.casefold().startswith((".", "~$", "readme", "license", "thumbs.db"))
    return not is_clutter and file.suffix.casefold() not in _NOT_FLOWS


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [n for n in archive.namelist() if not n.endswith("/") and _may_hold_flows(PurePath(n))]
    if len(names) != 1:
        raise ValueError(
            f"this archive holds {len(names)} flow files ({quote_values(names)}). "
            "Unpack it, then name one file, or the folder to read them all."
        )
    if archive.getinfo(names[0]).flag_bits & 1:
        raise ValueError("this archive has a password. Unpack it first.")
    return names[0]
