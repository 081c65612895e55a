"""An `Experiment` among a notebook's cells, which an IPython shell in this process runs."""

import json
import sys

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from nbformat.v4 import new_code_cell, new_notebook
from traitlets.config import Config

from ids_core.lab import experiment, folders

DEFAULTS = 'size = "full"\nseeds = 5\nn_rows = 9000'
START = """import pandas as pd
from ids_core.lab import Experiment
run = Experiment("10_tiny", size)
run.shrink(seeds=2, n_rows=100)"""
SAVE = 'run.save(pd.DataFrame({"seeds": [seeds]}), "tiny")'


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A checkout with one notebook, and its committed result and provenance."""
    for module in (experiment, folders):
        monkeypatch.setattr(module, "ROOT", tmp_path)
    monkeypatch.setattr(experiment, "BUILD", tmp_path / "build")
    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "notebooks/10_tiny.ipynb"))
    for folder in ("notebooks", "data/results/provenance"):
        (tmp_path / folder).mkdir(parents=True)
    cells = [new_code_cell(cell) for cell in (DEFAULTS, START, SAVE)]
    nbformat.write(new_notebook(cells=cells), tmp_path / "notebooks/10_tiny.ipynb")
    record = {"parameters": {"size": "full", "seeds": 5, "n_rows": 9000}}
    record |= {"format": 1, "written": ["data/results/tiny.csv"]}
    (tmp_path / "data/results/provenance/10_tiny.json").write_text(json.dumps(record))
    (tmp_path / "data/results/tiny.csv").write_text("seeds\n5\n")
    return tmp_path


@pytest.fixture
def run_cells(root, monkeypatch):
    """Run cells as a new kernel would, and return its variables."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # a shell replaces it
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell(config=config, ipython_dir=str(root))
    monkeypatch.setattr(experiment, "get_ipython", lambda: shell)

    def run_cells(*cells):
        shell.reset(new_session=True)
        for cell in cells:
            shell.run_cell(cell, store_history=True).raise_error()
        return shell.user_ns

    return run_cells


def recorded(root, size):
    path = root / f"build/{size}/data/results/provenance/10_tiny.json"
    return json.loads(path.read_text())["parameters"]


@pytest.mark.parametrize(
    ("cells", "seeds"),
    [
        ([DEFAULTS, '# Parameters\nsize = "small"'], 2),
        ([DEFAULTS, '# Parameters\nsize = "small"\nseeds = 3'], 3),
        ([DEFAULTS, '# Parameters\nsize = "small"\nseeds = 5'], 5),
        ([DEFAULTS.replace("full", "small")], 2),
        ([DEFAULTS.replace("full", "small").replace("5", "3")], 3),
    ],
)
def test_what_is_given_wins_at_small_size_and_the_record_says_what_ran(
    root, run_cells, cells, seeds
):
    run_cells(*cells, START, SAVE)
    assert (root / "build/small/data/results/tiny.csv").read_text() == f"seeds\n{seeds}\n"
    assert recorded(root, "small") == {"size": "small", "seeds": seeds, "n_rows": 100}


@pytest.mark.parametrize(("given", "rows"), [("", 200), ("n_rows = 1000", 4000)])
def test_a_small_runs_sample_does_not_cap_the_rows_that_were_given(run_cells, given, rows):
    load = 'flows = run.load("nsl-kdd", "train", small_rows=200)'
    variables = run_cells(DEFAULTS, f'# Parameters\nsize = "small"\n{given}', START, load)
    assert len(variables["flows"]) == rows


def test_functions_and_computed_values_are_recorded_with_the_other_parameters(root, run_cells):
    function = "def mine(x):\n    return 2 * x\n"
    edited = f'size = "full"\nseeds, n_rows = 2 + 5, 10\n{function}methods = {{"a": mine}}'
    run_cells(DEFAULTS, START, edited, START, SAVE)
    expected = {"size": "full", "seeds": 7, "n_rows": 10, "mine": function}
    assert recorded(root, "full") == expected | {"methods": {"a": function}}


@pytest.mark.parametrize("work", [SAVE, "run.map(lambda seed: {}, seed=range(seeds))"])
def test_nothing_is_done_under_an_old_record_after_the_parameters_cell_runs_again(
    root, run_cells, work
):
    with pytest.raises(ValueError, match="parameters cell has been run again"):
        run_cells(DEFAULTS, START, SAVE, DEFAULTS.replace("5", "7"), work)
    assert (root / "build/full/data/results/tiny.csv").read_text() == "seeds\n5\n"
    assert recorded(root, "full")["seeds"] == 5


@pytest.mark.parametrize(
    ("file", "name", "folder"),
    [
        ("notebooks/mine.ipynb", "10_tiny", "mine"),
        ("notebooks/19_mine.ipynb", "19_mine", "19_mine"),  # it still saves "tiny"
        ("10_tiny.ipynb", "10_tiny", "10_tiny"),
        ("", "10_tiny", "10_tiny"),  # nothing names the file, but the code differs
    ],
)
def test_a_copy_leaves_the_originals_results_alone(
    root, run_cells, monkeypatch, file, name, folder
):
    run_cells(DEFAULTS, START, SAVE)
    before = {path: path.read_bytes() for path in root.glob("build/**/*.*")}
    if file:
        (root / file).touch()
    monkeypatch.setenv("JPY_SESSION_NAME", str(root / file))
    run = run_cells(DEFAULTS.replace("5", "7"), START.replace("10_tiny", name), SAVE)["run"]
    assert {path: path.read_bytes() for path in before} == before
    assert run.folder == root / "build/full/copies" / folder
    assert run.read("tiny")["seeds"].tolist() == [7]


@pytest.mark.parametrize("size", ["small", "full"])
def test_a_result_is_read_from_your_own_run_or_else_from_the_committed_one(run_cells, size):
    cells = [DEFAULTS, f'# Parameters\nsize = "{size}"\nseeds = 3', START]
    assert run_cells(*cells)["run"].read("tiny")["seeds"].tolist() == [5]
    run_cells(*cells, SAVE)
    assert run_cells(*cells)["run"].read("tiny")["seeds"].tolist() == [3]
