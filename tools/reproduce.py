"""Replacing a notebook's committed outputs, results and figures with those of a new run.

Only a successful run, at full size and on real data, may replace them.
"""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import nbformat

from ids_core._utils.digests import digest, file_digest, versions
from ids_core._utils.files import atomic_path
from ids_core.lab.folders import BUILD, NOTEBOOKS, PACKAGE, PROVENANCE, ROOT, written_by_others
from tools.execute import NotebookFailed, execute

STAGE = BUILD / "reproduce"


def is_current(notebook: Path) -> bool:
    """Return whether it was reproduced here, and no code, input or output has changed since."""
    stamp = STAGE / f"{notebook.stem}.stamp"
    return stamp.exists() and stamp.read_text() == _state_hash(notebook, _code_hash(notebook))


def reproduce(notebook: Path) -> None:
    """Run a notebook in a staging folder, and then replace all of its committed files at once."""
    stage, record = STAGE / notebook.stem, PROVENANCE / f"{notebook.stem}.json"
    shutil.rmtree(stage, ignore_errors=True)
    # The hashes are taken first, so that an edit made during the run counts as a change.
    code, source = _code_hash(notebook), file_digest(notebook)
    checkpoints = BUILD / "checkpoints" / notebook.stem / code[:16]
    os.environ.update(IDS_OUTPUT_DIR=str(STAGE), IDS_CHECKPOINT_DIR=str(checkpoints))
    execute(notebook, stage / notebook.name)

    made = _read_provenance(stage / record)
    if not made:
        raise NotebookFailed(f'Name its Experiment "{notebook.stem}", after its own file.')
    if made.get("simulated") or made.get("parameters", {}).get("size") != "full":
        raise NotebookFailed('Only a run on real data, with size = "full", may be committed.')
    if file_digest(notebook) != source:
        raise NotebookFailed("The notebook was edited while it ran, so it was not replaced.")
    _refuse_anothers_files(notebook, made["written"])
    copies = {ROOT / path: stage / path for path in (*made["written"], record)}
    copies[notebook] = stage / notebook.name
    written_before = set(_read_provenance(ROOT / record).get("written", ()))
    unwanted = written_before - {*made["written"], *written_by_others(notebook.stem)}
    with ExitStack() as stack:  # no file is replaced until all have been copied
        for path, staged in copies.items():
            shutil.copyfile(staged, stack.enter_context(atomic_path(path)))
        for name in unwanted:
            (ROOT / name).unlink(missing_ok=True)
    (STAGE / f"{notebook.stem}.stamp").write_text(_state_hash(notebook, code))


def _refuse_anothers_files(notebook: Path, written: list[str]) -> None:
    """Refuse a file that another notebook wrote and still names, as a copy's original does."""
    for other in set(notebook.parent.glob("*.ipynb")) - {notebook}:
        theirs = _read_provenance(ROOT / PROVENANCE / f"{other.stem}.json").get("written", ())
        for name in sorted(Path(path).stem for path in written if path in theirs):
            if any(f'"{name}"' in cell.source for cell in _code_cells(other)):
                raise NotebookFailed(f'{other.name} saves "{name}" too. Give yours another name.')


def _code_cells(notebook: Path) -> list[nbformat.NotebookNode]:
    return [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]


def _code_hash(notebook: Path) -> str:
    """Hash the libraries' versions and our code: `studies` and `tools` if a cell names them."""
    code = " ".join(cell.source for cell in _code_cells(notebook))
    used = [path for path in (ROOT / NOTEBOOKS / "studies", ROOT / "tools") if path.name in code]
    files = [path for folder in (PACKAGE, *used) for path in sorted(folder.rglob("*"))]
    sources = [p for p in files if p.suffix in (".py", ".html") and ".ipynb_" not in p.parent.name]
    return digest(list(map(file_digest, sources)), versions())


def _state_hash(notebook: Path, code: str) -> str:
    record = _read_provenance(ROOT / PROVENANCE / f"{notebook.stem}.json")
    files = [file_digest(ROOT / p) for key in ("read", "written") for p in record.get(key, ())]
    cells = [(cell.source.strip(), cell.outputs) for cell in _code_cells(notebook)]
    return digest(code, record, files, cells)


def _read_provenance(path: Path) -> dict:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}
