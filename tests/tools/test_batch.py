"""`make reproduce` and `make verify`, on a copy of the code with one tiny notebook."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tools import reproduce
from tools.execute import NotebookFailed

pytestmark = pytest.mark.xdist_group("batch")  # so that one worker makes the shared project

NOTEBOOK = "notebooks/10_tiny.ipynb"
CELLS = [
    'size = "full"\nseeds = 3',
    """
import os, random
from ids_core.lab import Experiment, duration, show
from ids_core.tiny import ACCURACY
run = Experiment("10_tiny", size)
run.shrink(seeds=2)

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

    def run(self, *command, folder=".", **variables):
        """Run a module. Return its exit status, its output, and the seeds that it computed."""
        calls = self.root / "calls"
        calls.write_text("")
        variables |= {
            # This stands in for the editable install.
            "PYTHONPATH": os.pathsep.join([str(self.root), os.environ.get("PYTHONPATH", "")]),
            "JUPYTER_PATH": str(self.root),
            "CALLS": str(calls),
        }
        done = subprocess.run(
            [sys.executable, "-m", *command],
            cwd=self.root / folder,
            env=os.environ | variables,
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


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory, copy_checkout):
    """A project after `make reproduce` has been interrupted, and then run again."""
    root = tmp_path_factory.mktemp("project")
    copy_checkout(root)
    (root / "ids_core/tiny.py").write_text("ACCURACY = 0.9924\n")
    # The user has installed kernels that do not work. Our commands must start neither.
    for name in ("python3", "mine"):
        spec = {"argv": ["false"], "display_name": name, "language": "python"}
        (root / "kernels" / name).mkdir(parents=True)
        (root / "kernels" / name / "kernel.json").write_text(json.dumps(spec))
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in CELLS])
    notebook.cells[0].metadata.tags = ["parameters"]
    notebook.metadata.kernelspec = {"name": "mine", "display_name": "", "language": "python"}
    nbformat.write(notebook, root / NOTEBOOK)

    project = Project(root)
    project.files_at_first = project.committed()
    project.interrupted_run = project.batch("reproduce", DIE_AT="1")
    project.files_after_interruption = project.committed()
    project.resumed_run = project.batch("reproduce")
    return project


@pytest.fixture
def project(reproduced, tmp_path):
    """A copy of that project, which a test may change."""
    return Project(shutil.copytree(reproduced.root, tmp_path / "project"))


def test_an_interrupted_run_changes_no_committed_file_and_is_resumed(reproduced):
    assert reproduced.interrupted_run[::2] == (1, "01")
    assert reproduced.files_after_interruption == reproduced.files_at_first
    assert reproduced.resumed_run[::2] == (0, "12")


def test_a_notebook_is_run_again_only_when_the_code_has_changed(project):
    assert "up to date" in project.batch("reproduce")[1]
    project.edit("ids_core/tiny.py", "0.9924", "0.5")
    assert project.batch("reproduce")[::2] == (0, "012")
    assert "0,0.5," in (project.root / "data/results/tiny.csv").read_text()


def test_nbval_passes_other_rounding_and_a_users_own_notebook_from_any_folder(project):
    project.edit("ids_core/tiny.py", "0.9924", "0.9927")
    mine = (project.root / NOTEBOOK).read_text().replace("10_tiny", "19_mine")
    (project.root / "notebooks/19_mine.ipynb").write_text(mine.replace('"tiny', '"mine'))
    before = project.committed()
    status, output, calls = project.run("pytest", "--nbval", "../notebooks", folder="data")
    assert (status, calls) == (0, "012012"), output
    assert project.committed() == before


def test_verify_fails_on_changed_text_on_a_changed_table_and_on_a_cleared_notebook(project):
    project.edit("ids_core/tiny.py", "0.9924", "0.9934")
    cleared = new_notebook(cells=[new_code_cell(CELLS[1])])
    nbformat.write(cleared, project.root / "notebooks/11_cleared.ipynb")
    status, output, calls = project.batch("verify")
    assert (status, calls) == (1, "012")
    assert "mismatch 'text/" in output
    assert "Recomputed tiny.csv differs in column 'accuracy'" in output
    assert "Cell 0 of 11_cleared.ipynb was cleared or never run" in output


def test_a_copy_overwrites_no_result_under_papermill_or_reproduce(project):
    shutil.rmtree(project.root / "kernels")
    shutil.copy(project.root / NOTEBOOK, copy := project.root / "notebooks/19_mine.ipynb")
    assert project.run("papermill", copy, "out.ipynb", "-k", "python3", folder="build")[0] == 0
    full = project.root / "build/full"
    assert list(full.rglob("tiny.csv")) == [full / "copies/19_mine/data/results/tiny.csv"]

    project.edit("notebooks/19_mine.ipynb", "10_tiny", "19_mine")
    before = project.committed()
    status, output, _ = project.run("tools.batch", "reproduce", "--notebooks", "19")
    assert (status, project.committed()) == (1, before)
    assert '10_tiny.ipynb saves "tiny" too' in output


def test_repeat_fails_on_a_notebook_that_is_not_seeded(project):
    project.edit(NOTEBOOK, "digits=4)", "digits=4); print(os.urandom(8).hex())")
    status, output, calls = project.batch("repeat", IDS_DATA_DIR=str(project.root))
    assert (status, calls) == (1, "0101")
    assert "mismatch" in output


@pytest.fixture
def reproduce_with(tmp_path, monkeypatch):
    """Call `reproduce` with a stand-in for the notebook, which only writes files."""
    stage = tmp_path / "build/10_tiny"

    def write(folder, listed, written, size="full", simulated=False):
        record = {"written": listed, "parameters": {"size": size}, "simulated": simulated}
        files = dict.fromkeys(written, "new" if folder == stage else "old")
        files["data/results/provenance/10_tiny.json"] = json.dumps(record)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def reproduce_with(written=("data/a.csv", "data/b.csv"), **record):
        def execute(source, target):
            write(stage, ["data/a.csv", "data/b.csv"], written, **record)
            shutil.copy(source, target)

        monkeypatch.setattr(reproduce, "execute", execute)
        reproduce.reproduce(tmp_path / "10_tiny.ipynb")

    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(reproduce, "ROOT", tmp_path)
    monkeypatch.setattr(reproduce, "STAGE", stage.parent)
    nbformat.write(new_notebook(), tmp_path / "10_tiny.ipynb")
    write(tmp_path, ["data/a.csv", "data/old.csv"], ["data/a.csv", "data/old.csv"])
    return reproduce_with


def test_reproduce_replaces_all_of_a_notebooks_files_or_none(tmp_path, reproduce_with):
    before = Project(tmp_path).committed()
    with pytest.raises(FileNotFoundError):
        reproduce_with(written=["data/a.csv"])
    assert Project(tmp_path).committed() == before
    reproduce_with()
    tables = {path.name: path.read_text() for path in tmp_path.glob("data/*.csv")}
    assert tables == {"a.csv": "new", "b.csv": "new"}


@pytest.mark.parametrize("record", [{"size": "small"}, {"simulated": True}])
def test_a_small_or_simulated_run_is_never_committed(tmp_path, reproduce_with, record):
    before = Project(tmp_path).committed()
    with pytest.raises(NotebookFailed, match="Only a run on real data"):
        reproduce_with(**record)
    assert Project(tmp_path).committed() == before
