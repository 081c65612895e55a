"""Lists what a user gives as the source of flows: paths, folders, a DataFrame or an open file."""

import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, TypeAlias
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from ids_core.io.table import printable

PathLike = str | os.PathLike[str]
FlowSource: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame | IO[bytes]
_SUFFIXES = re.compile(
    r"(\.(csv|tsv|txt|xml|arff|xlsx|parquet|jsonl?|p?cap|pcapng|gz|bz2|xz|zst|zip))+$"
)
_CLUTTER = re.compile(
    r"(\.|~\$|readme|license|thumbs\.db).*|.*\.(md|xsd|names|pdf|html|png|jpg|md5|ini)"
)
_CAPTURE = re.compile(r"\.(p?cap|pcapng)[.\d]*(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_CORRUPT = (OSError, EOFError, NotImplementedError, RecursionError, ParseError, pa.ArrowException)


class Input(NamedTuple):
    """One file, or what stands for one."""

    name: str  # for messages
    content: Path | IO[bytes] | pd.DataFrame
    short_name: str | None = None  # its name among several files


def list_inputs(source: Any) -> tuple[str, list[Input]]:
    """Return a name for the whole source, and its files."""
    if isinstance(source, pd.DataFrame):
        return "the DataFrame", [Input("the DataFrame", source)]
    if isinstance(source, io.TextIOBase):
        raise ValueError("The file is open as text. Open it with 'rb', or give sys.stdin.buffer.")
    is_path = isinstance(source, str | os.PathLike)
    if hasattr(source, "read") and not is_path:
        name = name if isinstance(name := getattr(source, "name", None), str) else "the stream"
        return name, [Input(name, source)]
    given = list(source) if isinstance(source, Sequence | Iterator) and not is_path else [source]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise ValueError(
            "The flows must be a path, a list of one or more paths, a DataFrame or an open binary "
            f"file, not this {type(source).__name__}."
        )
    paths = [Path(path).expanduser() for path in given]
    files = [file for path in paths for file in _list_files(path)]
    name = str(paths[0]) + (" and the other files" if len(paths) > 1 else "")
    if is_path and files == paths:
        return name, [Input(name, paths[0])]
    are_distinct = len({file.name for file in files}) == len(files)
    return name, [Input(str(f), f, f.name if are_distinct else str(f)) for f in files]


def _list_files(path: Path) -> list[Path]:
    """Return the file itself, or a folder's flow files in the order of their names."""
    with errors_named_after(path):
        if path.is_file() or path.is_fifo():
            return [path]
        if not path.is_dir():
            raise ValueError("there is no such file or folder. Check the path.")
        names = flow_files(file.name for file in sorted(path.iterdir()) if file.is_file())
        if not names:
            raise ValueError(
                "this folder holds no flow files. Name a file, or the folder it is in."
            )
        stems: dict[str, str] = {}
        for name in names:
            if (first := stems.setdefault(_SUFFIXES.sub("", name), name)) != name:
                raise ValueError(
                    f"{first} and {name} look like two copies of the same flows. "
                    "Move one out of the folder, or rename it."
                )
        return [path / name for name in names]


def flow_files(names: Iterable[str]) -> list[str]:
    """Leave out clutter. Leave out captures that lie beside tables, which come from them."""
    kept = [name for name in names if not _CLUTTER.fullmatch(PurePath(name).name.casefold())]
    return [name for name in kept if not _CAPTURE.search(name)] or kept


@contextmanager
def errors_named_after(name: object) -> Iterator[None]:
    """Turn any failure to read a file into a ValueError whose message starts with its name."""
    try:
        yield
    except (*_CORRUPT, BadZipFile, zlib.error) as error:
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        fault = f"it is damaged or cut short ({cause}). Copy it again."
        if isinstance(error, OSError) and error.strerror:
            fault = f"it cannot be read ({error.strerror})."
        raise ValueError(printable(f"{name}: {fault}")) from None
    except ValueError as error:
        raise ValueError(printable(f"{name}: {error}")) from None
