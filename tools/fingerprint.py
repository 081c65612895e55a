"""A hash of all the code behind a result, so that a result is not reused after the code changes."""

import re
from collections.abc import Iterable

from ids_core._utils.digests import digest, file_digest, versions
from ids_core.lab.folders import NOTEBOOKS, PACKAGE, ROOT

STUDIES, TOOLS = ROOT / NOTEBOOKS / "studies", ROOT / "tools"


def fingerprint(cells: Iterable[str]) -> str:
    """Hash the package's source files and the library versions, for a notebook with these cells.

    The files in `notebooks/studies/` and `tools/` count too if a cell mentions them.
    """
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
    return digest(sources, versions())
