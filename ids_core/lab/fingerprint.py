"""A hash of all the code behind a result, so that a stored result is never reused stale."""

import ast
import hashlib
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from ids_core.lab.folders import PACKAGE


def digest(*parts: object) -> str:
    """A hash of values that print in full."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def file_digest(path: Path) -> str | None:
    """A file's sha256, or None if it is absent."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


@cache
def versions() -> dict[str, str]:
    """The versions of Python and of each installed library that we declare."""
    lines = [line for line in metadata.requires("ids-core") or () if "'dev'" not in line]
    declared = {re.split(r"[^\w-]", line)[0] for line in lines}
    found = {"python": platform.python_version()}
    for name in sorted(declared):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def fingerprint(cells: Iterable[str], package: Path = PACKAGE) -> str:
    """Hash the cells, every module of ours that they import however indirectly, and `versions`."""
    cells = [cell.strip() for cell in cells]
    modules: set[Path] = set()
    pending = [name for cell in cells for name in _imports(cell, ())]
    while pending:
        for path in set(_files(pending.pop(), package)) - modules:
            modules.add(path)
            pending += _imports(
                path.read_text("utf-8"), path.relative_to(package.parent).parts[:-1]
            )
    return digest(cells, [file_digest(path) for path in sorted(modules)], versions())


def _imports(source: str, home: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The dotted names that `source` imports, split at the dots. `home` is its package."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # a cell with IPython's own syntax may import anything
        yield (PACKAGE.name, "*")
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            # `import ids_core.x` binds the whole package.
            yield from ((alias.name.split(".")[0], "*") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = home[: len(home) + 1 - node.level] if node.level else ()
            module = (*base, *(node.module.split(".") if node.module else ()))
            yield from ((*module, alias.name) for alias in node.names)


def _files(name: tuple[str, ...], package: Path) -> Iterator[Path]:
    """The files of ours that importing `name` runs. A stub says where a lazy name lives."""
    if name[0] != package.name:
        return
    folder = package
    for depth, part in enumerate(name[1:], start=1):
        yield folder / "__init__.py"
        if part == "*":
            yield from folder.rglob("*.py")
        elif (folder / f"{part}.py").is_file():
            yield folder / f"{part}.py"
        elif (folder / part / "__init__.py").is_file():
            folder = folder / part
            continue
        elif (stub := folder / "__init__.pyi").is_file():
            for target in _imports(stub.read_text("utf-8"), name[:depth]):
                if target[-1] == part:
                    yield from _files(target, package)
        return
    yield from folder.rglob("*.py")
