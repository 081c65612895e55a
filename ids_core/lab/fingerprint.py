"""A hash of all the code behind a result, so that a result is not reused after the code changes."""

import hashlib
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from ids_core.lab.folders import PACKAGE, TOOLS


def digest(*parts: object) -> str:
    """Hash values by their `repr`. Do not pass a large array, whose `repr` is shortened."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def file_digest(path: Path) -> str | None:
    """Return a file's SHA-256, or None if there is no such file."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python and of the installed dependencies, except development tools."""
    lines = [line for line in metadata.requires("ids-core") or () if "'dev'" not in line]
    declared = {re.split(r"[^\w-]", line)[0] for line in lines}
    found = {"python": platform.python_version()}
    for name in sorted(declared):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def fingerprint(cells: Iterable[str]) -> str:
    """Hash a notebook's code cells, the package's source files and the library versions.

    The files in `tools/` count too if a cell mentions them, as the benchmark notebooks do.
    """
    cells = [cell.strip() for cell in cells]
    uses_tools = any(re.search(r"\btools\b", cell) for cell in cells)
    sources = {
        path.relative_to(folder.parent).as_posix(): file_digest(path)
        for folder in ([PACKAGE, TOOLS] if uses_tools else [PACKAGE])
        for path in sorted(folder.rglob("*"))
        # A hidden name is an editor's copy, such as those in .ipynb_checkpoints.
        if path.suffix in (".py", ".pyi", ".html")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    }
    return digest(cells, sources, versions())
