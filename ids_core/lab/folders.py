"""The project's folders, and whether a notebook is a copy, which must write to its own.

The folders are found from the package, so the working folder does not matter.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

PACKAGE = Path(__file__).resolve().parents[1]
# A package that was installed from a wheel has no checkout around it.
ROOT = PACKAGE.parent if (PACKAGE.parent / "notebooks").is_dir() else Path.cwd()
BUILD = ROOT / "build"

# These are relative: to ROOT for committed files, and to a run's own folder for what it writes.
NOTEBOOKS = Path("notebooks")
RESULTS = Path("data/results")
PROVENANCE = RESULTS / "provenance"
FIGURES = Path("figures")
PUBLISHED = Path("data/published")
INJECTED = "# Parameters\n"  # the first line of the cell that papermill adds
NOTEBOOK_VARIABLE = "JPY_SESSION_NAME"  # JupyterLab puts the notebook's path in it


def running_notebook() -> Path | None:
    """Return this kernel's notebook, if papermill's command line or JupyterLab names it."""
    words = [os.environ.get(NOTEBOOK_VARIABLE, "")]
    with suppress(psutil.Error):  # the parent may be outside this container
        command = psutil.Process(os.getppid()).cmdline()
        words = command if any(Path(word).stem == "papermill" for word in command) else words
    return next((Path(word) for word in words if word.endswith(".ipynb")), None)


def is_copy(name: str, cells: Sequence[str]) -> bool:
    """Return whether the kernel that has run `cells` belongs to a copy of the notebook `name`.

    Where the kernel's file is unknown, it is a copy once it runs code that the original lacks.
    """
    original = ROOT / NOTEBOOKS / f"{name}.ipynb"
    if cells and (running := running_notebook()) and running.exists():
        return not running.samefile(original) if original.exists() else running.stem != name
    if not original.exists():
        return False
    known = {"".join(c["source"]).strip() for c in json.loads(original.read_bytes())["cells"]}
    return not {cell.strip() for cell in cells if cell and not cell.startswith(INJECTED)} <= known


def committed_record(name: str) -> dict:
    """Return a notebook's committed provenance, which is empty if it has none."""
    path = ROOT / PROVENANCE / f"{name}.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def written_by_others(name: str) -> set[str]:
    """Return the committed results and figures of every notebook but this one."""
    others = {path.stem for path in (ROOT / PROVENANCE).glob("*.json")} - {name}
    return {path for other in others for path in committed_record(other)["written"]}
