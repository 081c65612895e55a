"""Telling what an existing file is by its content, so that an output replaces only its own kind."""

import os
import re
import zipfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

HEADER = "ids-core.json"  # the member of a zip archive that makes it a model file


class Kind(NamedTuple):
    """A kind of output. `if_taken` applies when its default name is that of an existing file."""

    name: str
    ending: str  # of its default name
    matches: Callable[[Path], bool]
    if_taken: Literal["replace", "number", "refuse"] = "replace"


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    """A test of whether a file's first bytes match a regular expression."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(2**16)))

    return matches


def _is_model(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, HEADER).exists()
    return path.suffix == ".ids" and starts_with(b"PK")(path)  # one that was cut short


# A script that trains again must not go on with the old model unawares, so MODEL gets no number.
MODEL = Kind("a model file", ".ids", _is_model, "refuse")


def check_replaceable(path: Path, kind: Kind) -> None:
    """Raise ValueError unless `path` is free, an empty file, or a file of this kind."""
    if path.is_dir() or (path.is_file() and path.stat().st_size and not kind.matches(path)):
        raise ValueError(
            f"{path} exists and is not {kind.name}, so its content would be lost. Name another "
            "output, or move it away."
        )


def first_free(path: Path) -> Path:
    """`path`, or else the first of NAME-2, NAME-3 and so on that names no file."""
    free, numbers = path, count(2)
    while os.path.lexists(free):
        free = path.with_stem(f"{path.stem}-{next(numbers)}")
    return free
