"""From a path to bytes and text: folders, compression and the limit on a line's length."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from ids_core.io.tables.table import MAX_LINE, shown

ZIP_MAGIC = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_ENDINGS = re.compile(r"(\.(csv|tsv|txt|xml|arff|xlsx|parquet|jsonl?|gz|bz2|xz|zip))+$")
_NOT_FLOWS = {".md", ".xsd", ".names", ".pdf", ".html", ".png", ".jpg", ".pcap", ".md5", ".ini"}


def list_files(path: Path) -> list[Path]:
    """The file itself, or a folder's flow files in the order of their names."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ValueError("there is no such file or folder. Check the path.")
    files = sorted(file for file in path.iterdir() if file.is_file() and _may_hold_flows(file))
    if not files:
        raise ValueError("this folder holds no flow files. Name a file, or the folder it is in.")
    stems: dict[str, Path] = {}
    for file in files:
        twin = stems.setdefault(_ENDINGS.sub("", file.name), file)
        if twin != file:
            raise ValueError(
                f"{twin.name} and {file.name} look like two copies of the same flows. "
                "Move one out of the folder, or rename it."
            )
    return files


def _may_hold_flows(file: PurePath) -> bool:
    is_clutter = file.name.casefold().startswith((".", "~$", "readme", "license", "thumbs.db"))
    return not is_clutter and file.suffix.casefold() not in _NOT_FLOWS


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked. Its first bytes tell how, since names are often wrong."""
    with ExitStack() as stack:
        stream: IO[bytes] = stack.enter_context(path.open("rb"))
        magic = stream.read(8)
        stream.seek(0)
        for start, module in _DECOMPRESSORS.items():
            if magic.startswith(start):
                stream = stack.enter_context(module.open(stream))
        if magic.startswith(ZIP_MAGIC):
            archive = stack.enter_context(zipfile.ZipFile(stream))
            if "[Content_Types].xml" not in archive.namelist():  # else it is a workbook
                stream = stack.enter_context(archive.open(_only_member(archive)))
            stream.seek(0)
        yield stream


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and _may_hold_flows(PurePath(member.filename))
    ]
    if len(members) != 1:
        raise ValueError(
            f"this archive holds {len(members)} flow files ({shown(m.filename for m in members)}). "
            "Unpack it, then name one file, or the folder to read them all."
        )
    if members[0].flag_bits & 1:
        raise ValueError("this archive has a password. Unpack it first.")
    return members[0]


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """The file as UTF-8 text in which every line end reads as a line feed."""
    with (
        open_bytes(path) as stream,
        io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as text,
    ):
        yield text


def read_lines(text: IO[str]) -> Iterator[str]:
    """The remaining lines, without ever holding one that is over the limit."""
    while line := text.readline(MAX_LINE + 1):
        check_line(len(line))
        yield line


def check_line(length: int) -> None:
    if length > MAX_LINE:
        raise ValueError(
            f"a line is longer than the limit of {MAX_LINE:,} characters. Give each flow a line."
        )
