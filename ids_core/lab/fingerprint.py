"""A hash of all the code behind a result, so that a result is not reused after the code changes."""

import re
from collections.abc import Iterable

from ids_core._utils.digests import digest, file_digest, versions
from ids_core.lab.folders import PACKAGE, STUDIES, TOOLS


def fingerprint(cells: Iterable[str]) -> str:
    """Hash a notebook's code cells, the package's source files and the library versions.

    The files in `notebooks/studies/` and `tools/` count too if a cell mentions them.
    """
    cells = [cell.strip() for cell in cells]
    words = set(re.findall(r"\w+", " ".join(cells)))
    used = [folder for folder in (STUDIES, TOOLS) if folder.name in words]
    sources = {
        path.relative_to(folder.parent).as_posix(): file_digest(path)
        for folder in (PACKAGE, *used)
        for path in sorted(folder.rglob("*"))
        # A hidden name is an editor's copy, such as those in .ipynb_checkpoints.
        if path.suffix in (".py", ".pyi", ".html")
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    }
    return digest(cells, sources, versions())
