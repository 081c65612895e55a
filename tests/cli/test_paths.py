from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from ids_core.cli.paths import (
    ADAPTED,
    MODEL,
    REPORT,
    SUGGESTIONS,
    VERDICTS,
    output_path,
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flows.csv").write_text("mine")
    Path("link.csv").symlink_to("flows.csv")


@pytest.mark.parametrize(
    ("given", "kind", "data", "expected"),
    [
        (None, MODEL, "in/monday.csv.gz", "monday.ids"),
        (None, REPORT, "in/week/", "week-report.html"),
        ("new/", VERDICTS, "a.b.csv", "new/a.b-verdicts.csv"),
        (".", MODEL, "flows.csv", "flows.ids"),
        ("deep/er/mine.html", REPORT, "flows.csv", "deep/er/mine.html"),
    ],
)
def test_outputs_are_named_after_the_data(given, kind, data, expected):
    assert output_path(given, kind, data) == Path(expected)
    assert Path(expected).parent.is_dir()


@pytest.mark.parametrize(
    ("given", "kind", "data", "message"),
    [
        ("./flows.csv", VERDICTS, "flows.csv", "would replace"),
        ("link.csv", VERDICTS, "flows.csv", "would replace"),
        ("kept.ids", REPORT, "flows.csv", "would replace"),
        ("flows.csv", MODEL, "other.csv", "is not a model file"),
        ("flows.csv", ADAPTED, "other.csv", "is not a model file"),
        ("flows.csv/report.html", REPORT, "flows.csv", "cannot be written"),
    ],
)
def test_nothing_of_the_users_is_overwritten(given, kind, data, message):
    with pytest.raises(ValueError, match=message):
        output_path(given, kind, data, keep=[None, "kept.ids"])
    assert Path("flows.csv").read_text() == "mine"


def test_suggestions_named_after_the_data_never_take_an_earlier_files_name():
    names = []
    for _ in range(3):
        names.append(output_path(None, SUGGESTIONS, "flows.csv"))
        names[-1].write_text("labels")
    assert [path.name for path in names] == [f"flows-to-label{n}.csv" for n in ("", "-2", "-3")]


@pytest.mark.parametrize("given", ["output", "output/"])
def test_a_model_that_was_not_named_is_kept(given):
    Path("output").mkdir()
    for name in ("flows.ids", "flows-adapted.ids"):
        Path("output", name).write_bytes(b"PK, cut short")
    assert output_path(given, ADAPTED, "flows.csv") == Path("output/flows-adapted-2.ids")
    with pytest.raises(ValueError, match=r"name it with `model='output/flows\.ids'`"):
        output_path(given, MODEL, "flows.csv")
    assert output_path("output/flows.ids", MODEL, "flows.csv") == Path("output/flows.ids")


def test_in_its_own_folder_a_notebook_says_in_one_line_where_it_looked_for_a_missing_file():
    folder = Path(__file__).resolve().parents[2] / "notebooks"
    notebook = nbformat.read(folder / "51_train_on_your_flows.ipynb", 4)
    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"][:3]
    notebook.cells[0].source += '\ndata = "absent.csv"'
    NotebookClient(notebook, allow_errors=True, timeout=300).execute(cwd=str(folder))
    [error] = [out for cell in notebook.cells for out in cell.outputs if "traceback" in out]
    assert error.traceback == [
        f"absent.csv: there is no such file or folder in {folder}. Check the path."
    ]
