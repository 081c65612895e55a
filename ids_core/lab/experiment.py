"""`Experiment`, which checks a notebook's parameters, runs its jobs and saves its results."""

import ast
import inspect
import json
import linecache
import os
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import Image, display

from ids_core._utils.digests import digest, file_digest, versions
from ids_core._utils.files import atomic_path
from ids_core.cluster.grid import Rows, run_grid
from ids_core.data.datasets import DataUnavailable, load_dataset, remote_file
from ids_core.data.flows import Flows
from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import stratified_sample
from ids_core.lab.folders import (
    BUILD,
    FIGURES,
    INJECTED,
    PROVENANCE,
    PUBLISHED,
    RESULTS,
    ROOT,
    committed_record,
    is_copy,
    running_notebook,
    written_by_others,
)
from ids_core.lab.tables import read_result, say, write_result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Value = TypeVar("Value")
PROVENANCE_FORMAT = 1
SIMULATED = (
    "> **Simulated traffic.** The real files are not available, so this run uses made-up flows "
    "with the same columns. Its numbers say nothing about the papers or real networks."
)
# Without dates and versions, the same figure is the same file.
NO_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}
SIZES = ("small", "full")


class Experiment:
    """A notebook's data, grids, results and figures.

    Create one in the cell after the parameters. It refuses a mistyped papermill parameter.
    `name` is the notebook's file name without its suffix. At `size` "full" the data is real. At
    "small" it is a sample, or is simulated if the real files are not available. Everything is
    written under `build/`, and only `make reproduce` copies it to the committed folders. A copy
    of a notebook writes to a folder of its own there.
    """

    _small_formats: tuple[str, ...] = ("png",)

    def __init__(self, name: str, size: str) -> None:
        cells = _cells_run()
        self.parameters = read_parameters(cells, _variables())
        if size not in SIZES:
            raise ValueError(f'size must be "small" or "full", not {size!r}.')
        self._given = set(_defaults_and_injected(cells)[1])
        if self.parameters:
            self.parameters["size"] = size
        if "size" not in self._given:  # it was set by editing the cell, as others may have been
            committed = committed_record(name).get("parameters", {})
            now = json.loads(json.dumps(self.parameters, default=_describe))
            self._given |= {n for n in now if now[n] != committed.get(n, now[n])}
        self._n_cells_before = len(cells)
        self.name, self.size = name, size
        self.simulated = False
        self._redirected = os.environ.get("IDS_OUTPUT_DIR")
        self.folder = Path(self._redirected, name) if self._redirected else BUILD / size
        self._data: dict[str, str] = {}
        self._read: dict[str, str | None] = {}
        self._written: list[str] = []
        self._varies: dict[str, list[str]] = {}
        self._grids: list[dict] = []
        self._workspaces: list[Path] = []
        self._write_provenance()

    @property
    def small(self) -> bool:
        """Whether this is a small run."""
        return self.size == "small"

    def pick(self, *, full: Value, small: Value) -> Value:
        """Return the value for this run's size. For a parameter, use `shrink`."""
        return small if self.small else full

    def shrink(self, **values: object) -> None:
        """In a small run, set the notebook's parameters to these values, unless they were given."""
        for name, value in values.items() if self.small else ():
            _check_name(name, self.parameters)
            if name not in self._given:
                self.parameters[name] = _variables()[name] = value
        self._write_provenance()

    def load(
        self, name: str, split: str, *, small_rows: int | None = 3000, **options: bool
    ) -> Flows:
        """Load a data set. A small run takes a stratified sample of `small_rows` (None for all).

        It takes none if it was given a number of rows, in a parameter whose name ends in `_rows`.
        """
        if any(given.endswith("_rows") for given in self._given):
            small_rows = None
        try:
            flows = load_dataset(name, split, **options)
            self._data[f"{name} {split}"] = remote_file(name, split).sha256
        except DataUnavailable as error:
            if not self.small:
                raise DataUnavailable(f'{error} Or set size = "small", to simulate it.') from None
            flows = simulate_dataset(name, split, small_rows or 4000, 0, **options)
            self._data[f"{name} {split}"] = "simulated"
            self._mark_simulated()
        if self.small and small_rows and len(flows) > small_rows:
            flows = flows.take(stratified_sample(np.asarray(flows.y), small_rows, 0, at_least=40))
        self._write_provenance()
        return flows

    def map(
        self, function: Callable[..., Rows], /, *, parallel: bool = False, **axes: Iterable
    ) -> pd.DataFrame:
        """Call `function` on each combination of `axes`, with progress, and stack what it returns.

        The function returns a dict (one row), a list of dicts or a DataFrame. It must have no side
        effects, because `make reproduce` skips the calls that an interrupted run had finished.
        With `parallel`, calls run at the same time, each on one core. If the notebook's `scheduler`
        parameter holds the address of a Dask scheduler, all calls run there, each on one core.
        """
        grid = {name: list(values) for name, values in axes.items()}
        self._check_parameters()
        self._grids.append(grid)
        n_jobs = -1 if parallel and not self.small else 1
        resumable = os.environ.get("IDS_CHECKPOINT_DIR")
        checkpoints = self.workspace(f"grid-{len(self._grids)}") if resumable else None
        return run_grid(
            function,
            grid,
            n_jobs=n_jobs,
            checkpoints=checkpoints,
            scheduler=self.parameters.get("scheduler"),
            workspaces=self._workspaces,
        )

    def workspace(self, label: str) -> Path:
        """Return a folder for unfinished work. It is empty unless `make reproduce` is resuming.

        A run resumes only if these are unchanged: the cells up to here, the package's code, the
        library versions, the data, and the results that it has read.
        """
        if kept := os.environ.get("IDS_CHECKPOINT_DIR"):
            key = digest([cell.strip() for cell in _cells_run()], self._data, self._read)
            folder = Path(kept, key[:16], label)
            folder.mkdir(parents=True, exist_ok=True)
        else:
            folder = Path(tempfile.mkdtemp(prefix=label, dir=self._scratch.name))
        self._workspaces.append(folder)
        return folder

    def save(self, table: pd.DataFrame, name: str, *, varies: Collection[str] = ()) -> None:
        """Write a result table, which `make verify` compares with the stored one.

        Columns that end in `seconds`, `mb` or `speedup`, or are in `varies`, are not compared.
        """
        if varies:
            self._varies[name] = list(varies)
        with self._writing(RESULTS / f"{name}.csv") as temporary:
            write_result(table, temporary, simulated=self.simulated)

    def read(self, name: str) -> pd.DataFrame:
        """Read a saved result: from your own run of its notebook, or else the committed one."""
        path = RESULTS / f"{name}.csv"
        # `make reproduce` and `make verify` must not read a trial run.
        only_committed = self._redirected and not self.small
        folders = [self.folder, ROOT if only_committed else BUILD / self.size, ROOT]
        source = next((folder / path for folder in folders if (folder / path).exists()), None)
        if source is None:
            raise ValueError(f"There is no {path.name}. Run the notebook that saves it first.")
        if source == ROOT / path and not self._redirected:
            print(f"{path.name} is read from the committed, full-size run.", file=sys.stderr)
        table, simulated = read_result(source)
        if simulated:
            self._mark_simulated()
        if path.as_posix() not in self._written:
            self._record_read(path, source)
        return table

    def published(self, name: str) -> pd.DataFrame:
        """Read a table of the figures that one of the papers reports."""
        path = PUBLISHED / f"{name}.csv"
        self._record_read(path, ROOT / path)
        return read_result(ROOT / path)[0]

    def figure(self, figure: "Figure", name: str, caption: str = "", *, redraws: str = "") -> None:
        """Save a figure and show it above its caption. A full run saves a PDF as well as the PNG.

        `redraws` names the paper's figure or table, such as "Figure 3". Without it, the caption
        says that the figure is our own. In a small run, the figure is marked as not being a result.
        """
        from matplotlib import pyplot

        if self.small:
            stamp = (
                "SIMULATED TRAFFIC: not a result" if self.simulated else "Small run: not a result"
            )
            figure.suptitle(
                f"{stamp}\n{figure.get_suptitle()}".strip(), color="#b00020", weight="bold"
            )
        for suffix in self.pick(full=("png", "pdf"), small=self._small_formats):
            with self._writing(FIGURES / f"{name}.{suffix}") as temporary:
                figure.savefig(
                    temporary,
                    format=suffix,
                    dpi=120,
                    bbox_inches="tight",
                    metadata=NO_METADATA[suffix],
                )
        pyplot.close(figure)
        picture = self._place(FIGURES / f"{name}.png").read_bytes()
        display(Image(picture, alt=name.replace("_", " ")))
        origin = f"This redraws the paper's {redraws}." if redraws else "This figure is our own."
        say(f"*{origin}* {caption}".strip())

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory:
        """A temporary folder. It is made on first use, since a killed kernel leaves it behind."""
        return tempfile.TemporaryDirectory(prefix="ids-core-")

    def _mark_simulated(self) -> None:
        if not self.simulated:
            say(SIMULATED)
        self.simulated = True

    def _record_read(self, path: Path, source: Path) -> None:
        self._read[path.as_posix()] = file_digest(source)
        self._write_provenance()

    def _check_parameters(self) -> None:
        since = _cells_run()[self._n_cells_before :]
        if any(c.startswith(INJECTED) or _assignments(c).get("size") in SIZES for c in since):
            raise ValueError(
                "The parameters cell has been run again, so this run's record would be wrong. "
                "Run the cell that makes `run`, and those after it."
            )

    def _place(self, path: Path) -> Path:
        """Return where to write `path`, which is never over another notebook's file."""
        self._check_parameters()
        if self.folder == BUILD / self.size and (
            is_copy(self.name, _cells_run()) or path.as_posix() in written_by_others(self.name)
        ):
            self.folder = self.folder / "copies" / (running_notebook() or Path(self.name)).stem
            self._written = []
            print(f"This copy of a notebook writes to {self.folder}.", file=sys.stderr)
        return self.folder / path

    @contextmanager
    def _writing(self, path: Path) -> Iterator[Path]:
        """Yield a temporary file, which becomes `path` in this run's folder and is recorded."""
        with atomic_path(target := self._place(path)) as temporary:
            yield temporary
        self._written.append(target.relative_to(self.folder).as_posix())
        self._write_provenance()

    def _write_provenance(self) -> None:
        """Write, beside the results, a record of everything that is needed to make them again."""
        record = {
            "format": PROVENANCE_FORMAT,
            "parameters": self.parameters,
            "grids": self._grids,
            "simulated": self.simulated,
            "data": self._data,
            "read": self._read,
            "written": sorted(set(self._written)),
            "varies": self._varies,
            "versions": {"ids-core": version("ids-core")} | versions(),
        }
        text = json.dumps(record, indent=1, default=_describe)
        with atomic_path(self._place(PROVENANCE / f"{self.name}.json")) as temporary:
            temporary.write_text(text + "\n", "utf-8")


def _cells_run() -> list[str]:
    """Return the source of the cells that this kernel has run so far."""
    if not (shell := get_ipython()):
        return []
    if any(history := shell.history_manager.input_hist_parsed):
        return list(history)
    # nbval keeps no history, but IPython keeps each cell's source for its tracebacks.
    names = filter(shell.compile.format_code_name, list(linecache.cache))
    return ["".join(linecache.getlines(name)) for name in names]


def _variables() -> dict[str, object]:
    """Return the notebook's variables, by name."""
    shell = get_ipython()
    return shell.user_ns if shell else {}


def read_parameters(
    cells: Sequence[str], variables: Mapping[str, object] | None = None
) -> dict[str, object]:
    """Return the default parameters in `cells`, updated with the values that papermill injected.

    A value in the kernel's `variables` comes first, since that is what the notebook will use. An
    injected value with an unknown name or the wrong type is refused, where papermill only warns.
    """
    variables = variables or {}
    defaults, injected = _defaults_and_injected(cells)
    for name, value in injected.items():
        _check_name(name, defaults)
        _check_type(name, variables.get(name) if value is None else value, defaults[name])
    return {name: variables.get(name, value) for name, value in (defaults | injected).items()}


def _defaults_and_injected(cells: Sequence[str]) -> tuple[dict[str, object], dict[str, object]]:
    """Return what the last cell that sets `size` assigns, and what papermill added after it."""
    defaults: dict[str, object] = {}
    injected: dict[str, object] = {}
    for cell in cells:
        if defaults and cell.startswith(INJECTED):  # the defaults may have that heading too
            injected = _assignments(cell)
        elif "size" in (assigned := _assignments(cell)):
            defaults, injected = assigned, {}
    return defaults, injected


def _check_name(name: str, parameters: Mapping[str, object]) -> None:
    """Raise a ValueError, with the nearest name, unless `name` is one of the parameters."""
    if name not in parameters:
        guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, parameters, 1))
        raise ValueError(
            f"This notebook has no parameter {name!r}.{guess} It has: {', '.join(parameters)}."
        )


def _describe(value: object) -> str:
    """Return the text that records a value which JSON lacks: a notebook's function by its code."""
    if inspect.isfunction(value) and value.__module__ == "__main__":
        with suppress(OSError):
            return inspect.getsource(value)
    return re.sub(r" at 0x\w+", "", str(value))


def _assignments(cell: str) -> dict[str, object]:
    """Return the names that a cell defines, each with its value if that is a constant, or None."""
    values: dict[str, object] = {}
    with suppress(SyntaxError):
        for statement in ast.parse(cell).body:
            match statement:
                case ast.Assign(value=ast.Call(func=ast.Name(id="Experiment" | "OwnExperiment"))):
                    break
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    values[name] = None
                case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                    values |= _constants(target, statement.value)
    return values


def _constants(target: ast.expr, value: ast.expr | None) -> dict[str, object]:
    if isinstance(target, ast.Name) and value:
        with suppress(ValueError, TypeError):
            return {target.id: ast.literal_eval(value)}
    names = [node for node in ast.walk(target) if isinstance(node, ast.Name)]
    return {name.id: None for name in names if isinstance(name.ctx, ast.Store)}


def _check_type(name: str, value: object, default: object) -> None:
    if default is None or isinstance(default, str):
        return
    allowed: tuple[type, ...] = {float: (float, int), tuple: (list,)}.get(
        type(default), (type(default),)
    )
    if type(value) not in allowed:
        raise ValueError(
            f"Parameter {name!r} should be like {default!r}, not {value!r}. Papermill's -p reads "
            f"only numbers, True, False and None; give anything else as YAML: -y '{name}: ...'."
        )
