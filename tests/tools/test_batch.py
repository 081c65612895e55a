"""`make reproduce` and `make verify`, on a copy of the package with one tiny notebook."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tools import batch, reproduce
from tools.execute import NotebookFailed, execute

ROOT = Path(__file__).parents[2]
NOTEBOOK = "notebooks/10_tiny.ipynb"
CELLS = [
    'size = "full"\nseeds = 3',
    """
import os, random
from ids_core.lab import Experiment, duration, show
from ids_core.tiny import ACCURACY
run = Experiment("10_tiny", size)

def job(seed):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(str(seed))
    if str(seed) == os.environ.get("DIE_AT"):
        raise KeyboardInterrupt
    return {"accuracy": ACCURACY, "fit_seconds": 10 ** random.uniform(-3, 3)}

scores = run.map(job, seed=range(seeds))
show(scores.assign(fit_seconds=scores.fit_seconds.map(duration)), digits=4)
""",
    'run.save(scores, "tiny")',
]


class Project:
    def __init__(self, root):
        self.root = root

    def run(self, *command, **variables):
        """The exit status, all output, and the jobs that were computed."""
        calls = self.root / "calls"
        calls.write_text("")
        done = subprocess.run(
            [sys.executable, "-m", *command],
            cwd=self.root,
            env=os.environ | {"PYTHONPATH": str(self.root), "CALLS": str(calls)} | variables,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr, calls.read_text()

    def batch(self, command, **variables):
        return self.run("tools.batch", command, **variables)

    def committed(self):
        files = [*self.root.glob("data/**/*.*"), *self.root.glob("notebooks/*")]
        return {path: path.read_bytes() for path in files}

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))


@pytest.fixture
def project(tmp_path):
    shutil.copytree(ROOT / "ids_core", tmp_path / "ids_core")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "ids_core/tiny.py").write_text("ACCURACY = 0.9924\n")
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in CELLS])
    notebook.cells[0].metadata.tags = ["parameters"]
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "", "language": "python"}
    (tmp_path / "notebooks").mkdir()
    nbformat.write(notebook, tmp_path / NOTEBOOK)
    return Project(tmp_path)


def test_reproduce_resumes_and_is_never_stale(project):
    before = project.committed()
    assert project.batch("reproduce", DIE_AT="1")[::2] == (1, "01")
    assert project.committed() == before
    assert project.batch("reproduce")[::2] == (0, "12")
    assert "up to date" in project.batch("reproduce")[1]

    project.edit("ids_core/tiny.py", "0.9924", "0.5")
    assert project.batch("reproduce")[::2] == (0, "012")
    assert "0,0.5," in (project.root / "data/results/tiny.csv").read_text()

    before = project.committed()
    project.edit(NOTEBOOK, r"\"full\"", r"\"small\"")
    status, output, calls = project.batch("reproduce")
    assert (status, calls) == (1, "012")
    assert "Only a run on real data" in output
    assert [p.name for p, data in project.committed().items() if before[p] != data] == [
        "10_tiny.ipynb"
    ]


def test_reproduce_replaces_all_of_a_notebooks_files_or_none(tmp_path, monkeypatch):
    record = "data/results/provenance/10_tiny.json"
    stage = tmp_path / "build/10_tiny"

    def write(folder, written, present):
        made = {"written": written, "parameters": {"size": "full"}}
        for name, text in {record: json.dumps(made), **dict.fromkeys(present, str(folder))}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def run(present):
        def execute(source, target):
            write(stage, ["data/a.csv", "data/b.csv"], present)
            shutil.copy(source, target)

        monkeypatch.setattr(reproduce, "execute", execute)
        reproduce.reproduce(tmp_path / "10_tiny.ipynb")

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(reproduce, "ROOT", tmp_path)
    monkeypatch.setattr(reproduce, "STAGE", stage.parent)
    nbformat.write(new_notebook(), tmp_path / "10_tiny.ipynb")
    write(tmp_path, ["data/a.csv", "data/old.csv"], ["data/a.csv", "data/old.csv"])
    before = Project(tmp_path).committed()
    with pytest.raises(FileNotFoundError):
        run(["data/a.csv"])
    assert Project(tmp_path).committed() == before
    run(["data/a.csv", "data/b.csv"])
    tables = {path.name: path.read_text() for path in tmp_path.glob("data/*.csv")}
    assert tables == {"a.csv": str(stage), "b.csv": str(stage)}


def test_verify_recomputes_ignores_timings_and_fails_on_a_changed_accuracy(project):
    project.batch("reproduce")
    before = project.committed()
    assert project.batch("verify")[::2] == (0, "012")
    assert project.committed() == before

    project.edit(NOTEBOOK, "0.9924", "0.9925")
    project.edit("data/results/tiny.csv", "1,0.9924", "1,0.9926")
    status, output, _ = project.batch("verify")
    assert status == 1
    assert "mismatch" in output
    assert "Recomputed tiny.csv" in output


def test_verify_refuses_a_cleared_notebook_which_nbval_would_pass(project):
    status, output, calls = project.batch("verify")
    assert (status, calls) == (1, "")
    assert "Cell 1 of 10_tiny.ipynb was cleared or never run" in output


@pytest.mark.parametrize(
    ("command", "native", "chosen", "expected"),
    [
        ("verify", "SkylakeX", None, "Haswell"),
        ("reproduce --notebooks 41", "SapphireRapids", None, "Haswell"),
        ("verify", "SkylakeX", "SkylakeX", "SkylakeX"),
        ("verify", "Sandybridge", None, None),
        ("verify", "neoversen1", None, None),
        ("reproduce --paper bench", "SkylakeX", None, None),
    ],
)
def test_committed_notebooks_get_the_same_blas_kernels_where_they_can_run(
    monkeypatch, command, native, chosen, expected
):
    environment = {"OPENBLAS_CORETYPE": chosen} if chosen else {}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(sys, "argv", ["batch", *command.split()])
    monkeypatch.setattr(batch, "threadpool_info", lambda: [{}, {"architecture": native}])
    for runner in ("run_full", "run_nbval"):
        monkeypatch.setattr(batch, runner, lambda _: sys.exit(os.getenv("OPENBLAS_CORETYPE")))
    with pytest.raises(SystemExit) as stopped:
        batch.main()
    assert stopped.value.code == expected


def test_a_users_own_kernel_is_never_started(project, tmp_path):
    for name in ("python3", "mine"):
        spec = {"argv": ["false"], "display_name": name, "language": "python"}
        (tmp_path / "kernels" / name).mkdir(parents=True)
        (tmp_path / "kernels" / name / "kernel.json").write_text(json.dumps(spec))
    project.edit(NOTEBOOK, '"python3"', '"mine"')
    assert project.batch("reproduce", JUPYTER_PATH=str(tmp_path))[::2] == (0, "012")
    assert project.run("pytest", "--nbval", NOTEBOOK, JUPYTER_PATH=str(tmp_path))[::2] == (0, "012")


def test_papermill_by_hand_refuses_a_mistyped_parameter(project):
    status, output, calls = project.run("papermill", NOTEBOOK, "out.ipynb", "-p", "seed", "1")
    assert (status, calls) == (1, "")
    assert "Did you mean 'seeds'?" in output


def test_a_kernel_that_dies_is_one_plain_line(tmp_path):
    nbformat.write(
        new_notebook(
            cells=[new_code_cell("import os; os._exit(1)")],
            metadata={"language_info": {"name": "python"}},
        ),
        source := tmp_path / "dies.ipynb",
    )
    with pytest.raises(NotebookFailed, match="lack of memory"):
        execute(source, tmp_path / "copy.ipynb")
