"""The notebooks in bulk: the commands behind `make`, `make reproduce` and `make verify`."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from tools.stopping import clean_up_at_exit

if __name__ == "__main__":  # before the slow imports, during which a signal may come
    clean_up_at_exit("Interrupted. No committed file is half written; run it again to go on.")

from joblib import Parallel, cpu_count, delayed
from threadpoolctl import threadpool_info

from ids_core.data.download import DataUnavailable, fetch
from ids_core.data.registry import DATASETS, ON_DEMAND
from ids_core.lab.folders import BUILD, NOTEBOOKS, PROVENANCE, ROOT
from tools.execute import NotebookFailed, execute
from tools.reproduce import STAGE, is_current, reproduce

# The first digit of a notebook's name says which part it belongs to.
PAPERS = ("start", "mkelm", "fltrelm", "dnn", "compare", "flows", "bench")
SMALL = BUILD / "small"
AVX512_KERNELS = ("SkylakeX", "Cooperlake", "SapphireRapids")


def select(paper: str = "", prefixes: Sequence[str] = ()) -> list[Path]:
    """The notebooks of one part, or those whose names start so, or all; in order."""
    if paper and paper not in PAPERS:
        raise ValueError(f"PAPER must be one of {', '.join(PAPERS)}, not {paper!r}.")
    found = sorted((ROOT / NOTEBOOKS).glob(f"{PAPERS.index(paper) if paper else '[0-9]'}*.ipynb"))
    for prefix in prefixes or [""]:
        if not any(path.name.startswith(prefix) for path in found):
            raise ValueError(f"No {paper or 'numbered'} notebook starts with {prefix!r}.")
    return [path for path in found if path.name.startswith(tuple(prefixes) or "")]


def without_bench(notebooks: list[Path]) -> list[Path]:
    """Leave out the timings, which need the peers' environment and an idle machine."""
    return [path for path in notebooks if PAPERS[int(path.name[0])] != "bench"]


def run_small(notebooks: list[Path]) -> None:
    """Run small copies into build/small: parts side by side, and each part in order."""
    _fetch_once()
    parts = [list(part) for _, part in groupby(notebooks, key=lambda path: path.name[0])]
    # The comparison reads the papers' results, so it goes last.
    last = [part for part in parts if PAPERS[int(part[0].name[0])] in ("compare", "flows", "bench")]
    for wave in ([part for part in parts if part not in last], last):
        wave.sort(key=len, reverse=True)
        Parallel(min(len(wave), _cores()) or 1)(delayed(_run_part)(part) for part in wave)
    print(f"The notebooks are in {(SMALL / NOTEBOOKS).relative_to(ROOT)}.")


def _run_part(notebooks: list[Path]) -> None:
    for notebook in notebooks:
        start, target = time.monotonic(), SMALL / NOTEBOOKS / notebook.name
        try:
            execute(notebook, target, {"size": "small"}, progress=False)
        except NotebookFailed as error:
            raise NotebookFailed(f"{error}\nSee {target.relative_to(ROOT)}") from None
        record = json.loads((SMALL / PROVENANCE / f"{notebook.stem}.json").read_text("utf-8"))
        traffic = "SIMULATED traffic" if record["simulated"] else "real data"
        print(f"{notebook.stem}: {time.monotonic() - start:.0f} s, {traffic}", flush=True)


def _fetch_once() -> None:
    """Download here, so that no notebook waits on a network that is not there."""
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
    """Run the notebooks again and compare; return pytest's exit status."""
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-q"]
    command += [
        "--nbval-cell-timeout=14400",
        "-p",
        "no:cacheprovider",
        "-p",
        "tools.stopping",
    ]
    environment = dict(os.environ)
    if workers > 1:
        command += [f"-n{workers}", "--dist=loadfile"]
        environment["OMP_NUM_THREADS"] = "1"
    return subprocess.run([*command, *notebooks], cwd=ROOT, env=environment).returncode


def _select_kernels() -> None:
    """Have notebooks round as the committed ones did, which used OpenBLAS's Haswell kernels."""
    # Only in place of AVX-512 kernels: forced on an older processor, they would crash.
    if any(pool.get("architecture") in AVX512_KERNELS for pool in threadpool_info()):
        os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")


def _cores() -> int:
    return min(cpu_count(), int(os.environ.get("OMP_NUM_THREADS", "4").split(",")[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["small", "check-small", "reproduce", "verify"])
    parser.add_argument("--paper", default="", help=f"one of {', '.join(PAPERS)}")
    parser.add_argument("--notebooks", default="", help="starts of names, such as '11 12'")
    options = parser.parse_args()
    try:
        notebooks = select(options.paper, options.notebooks.replace(",", " ").split())
        if options.command in ("reproduce", "verify"):
            if not (options.paper or options.notebooks):
                notebooks = without_bench(notebooks)
            if without_bench(notebooks):  # timings keep the fastest kernels
                _select_kernels()
        match options.command:
            case "small":
                run_small(notebooks)
            case "check-small":
                copies = [SMALL / NOTEBOOKS / notebook.name for notebook in notebooks]
                sys.exit(run_nbval(copies, min(_cores(), len(copies))))
            case "reproduce":
                run_full(notebooks)
            case "verify":
                sys.exit(run_nbval(notebooks))
    except (NotebookFailed, ValueError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
