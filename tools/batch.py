"""Running many notebooks: the commands behind `make`, `make reproduce`, `verify` and `repeat`."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import psutil
from joblib import Parallel, cpu_count, delayed

from ids_core._utils.files import exit_on_signals
from ids_core.data.datasets import DATASETS, ON_DEMAND, DataUnavailable, fetch
from ids_core.lab.experiment import SIMULATED
from ids_core.lab.folders import BUILD, NOTEBOOKS, ROOT
from tools.execute import NotebookFailed, execute, shared_kernel
from tools.reproduce import STAGE, is_current, reproduce

# The first digit of a notebook's name says which part it belongs to.
PAPERS = ("start", "mkelm", "fltrelm", "dnn", "compare", "flows", "bench")
SMALL = BUILD / "small"


def select(paper: str = "", prefixes: Sequence[str] = ()) -> list[Path]:
    """Return the notebooks in order: all, those of one part, or those with these prefixes."""
    if paper and paper not in PAPERS:
        raise ValueError(f"PAPER must be one of {', '.join(PAPERS)}, not {paper!r}.")
    found = sorted((ROOT / NOTEBOOKS).glob(f"{PAPERS.index(paper) if paper else '[0-9]'}*.ipynb"))
    for prefix in prefixes or [""]:
        if not any(path.name.startswith(prefix) for path in found):
            raise ValueError(f"No {paper or 'numbered'} notebook starts with {prefix!r}.")
    return [path for path in found if path.name.startswith(tuple(prefixes) or "")]


def run_small(notebooks: list[Path]) -> None:
    """Run the notebooks small, into build/small. Parts run in parallel, each in its own order."""
    _download_data()
    parts = [list(part) for _, part in groupby(notebooks, key=lambda path: path.name[0])]
    # The comparison reads the papers' results, so it waits for them. The parts that follow it keep
    # the other cores busy meanwhile.
    later = [part for part in parts if int(part[0].name[0]) >= PAPERS.index("compare")]
    for stage in ([part for part in parts if part not in later], later):
        stage.sort(key=len, reverse=True)
        try:
            Parallel(min(len(stage), _cores()) or 1)(delayed(_run_part)(part) for part in stage)
        finally:  # joblib kills its workers, which then cannot remove their own folders
            for folder in list(SMALL.rglob(".partial-*")):
                shutil.rmtree(folder, ignore_errors=True)
    print(f"The notebooks are in {(SMALL / NOTEBOOKS).relative_to(ROOT)}.")


def _run_part(notebooks: list[Path]) -> None:
    exit_on_signals(_stop_descendants)  # a worker that died first would leave its kernel behind
    with shared_kernel() as kernel:
        for notebook in notebooks:
            start, target = time.monotonic(), SMALL / NOTEBOOKS / notebook.name
            try:
                ran = execute(notebook, target, {"size": "small"}, progress=False, kernel=kernel)
            except NotebookFailed as error:
                raise NotebookFailed(f"{error}\nSee {target.relative_to(ROOT)}") from None
            outputs = str([cell.get("outputs") for cell in ran.cells])
            traffic = "SIMULATED traffic" if SIMULATED in outputs else "real data"
            print(f"{notebook.stem}: {time.monotonic() - start:.0f} s, {traffic}", flush=True)


def _download_data() -> None:
    """Try each download once, so that the notebooks do not each wait for a missing network."""
    for name, splits in DATASETS.items():
        for split, file in splits.items():
            if (name, split) not in ON_DEMAND:
                with suppress(DataUnavailable):
                    fetch(file)
    os.environ["IDS_OFFLINE"] = "1"


def run_full(notebooks: list[Path]) -> None:
    """Refresh the committed files of each notebook that is not up to date."""
    for notebook in notebooks:
        if is_current(notebook):
            print(f"{notebook.stem}: up to date", flush=True)
            continue
        print(f"{notebook.stem}: running", flush=True)
        start = time.monotonic()
        try:
            reproduce(notebook)
        except NotebookFailed as error:
            copy = (STAGE / notebook.stem / notebook.name).relative_to(ROOT)
            raise NotebookFailed(
                f"{error}\nIts committed files are unchanged. See {copy}"
            ) from None
        print(f"{notebook.stem}: {time.monotonic() - start:.0f} s", flush=True)


def run_nbval(notebooks: list[Path], workers: int = 1) -> int:
    """Run the notebooks again and compare their outputs. Return pytest's exit status."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += ["--nbval", "--nbval-cell-timeout=14400"]
    environment = dict(os.environ)
    if workers > 1:
        command += [f"-n{workers}", "--dist=loadfile"]
        environment["OMP_NUM_THREADS"] = "1"
    return subprocess.run([*command, *notebooks], cwd=ROOT, env=environment).returncode


def _cores() -> int:
    """Return how many notebooks may run at once: at most `OMP_NUM_THREADS`, or else four."""
    return min(cpu_count(), int(os.environ.get("OMP_NUM_THREADS", "4").split(",")[0]))


def _stop_descendants() -> None:
    """End the kernels and their workers. One that is inside a long native call would not stop."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["small", "repeat", "reproduce", "verify"])
    parser.add_argument("--paper", default="", help=f"one of {', '.join(PAPERS)}")
    parser.add_argument("--notebooks", default="", help="prefixes of names, such as '11 12'")
    options = parser.parse_args()
    try:
        notebooks = select(options.paper, options.notebooks.replace(",", " ").split())
        if options.command in ("reproduce", "verify") and not (options.paper or options.notebooks):
            # The benchmarks need the peer libraries and an idle machine.
            notebooks = [path for path in notebooks if PAPERS[int(path.name[0])] != "bench"]
        match options.command:
            case "small":
                run_small(notebooks)
            case "repeat":
                run_small(notebooks)
                copies = [SMALL / NOTEBOOKS / notebook.name for notebook in notebooks]
                sys.exit(run_nbval(copies, min(_cores(), len(copies))))
            case "reproduce":
                run_full(notebooks)
            case "verify":
                sys.exit(run_nbval(notebooks))
    except (NotebookFailed, ValueError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    exit_on_signals(_stop_descendants)
    # A kernel that is ended cannot delete its temporary files, so they all go in one folder.
    with tempfile.TemporaryDirectory(prefix="ids-core-", ignore_cleanup_errors=True) as scratch:
        tempfile.tempdir = os.environ["TMPDIR"] = scratch
        main()
