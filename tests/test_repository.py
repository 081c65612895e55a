"""Checks on the committed notebooks and results that do not run them."""

import ast
import hashlib
import json
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from ids_core import __version__
from ids_core.data.datasets import remote_file
from ids_core.lab.experiment import read_parameters

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_committed_notebook_is_a_clean_full_run_on_real_data(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert code[0].metadata.tags == ["parameters"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    text = " ".join(o.get("text") or o.data.get("text/plain", "") for o in outputs)
    assert not re.search(r"(?<![\w.])/(home|root|tmp|Users|work)/", text)

    record = json.loads((ROOT / f"data/results/provenance/{path.stem}.json").read_text())
    assert (record["format"], record["simulated"]) == (1, False)
    assert record["parameters"]["size"] == "full"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_provenance_matches_the_notebook_and_its_data(path):
    record = json.loads((ROOT / f"data/results/provenance/{path.stem}.json").read_text())
    parameters = read_parameters([nbformat.read(path, 4).cells[1].source])
    assert record["parameters"] == parameters, f"run make reproduce NOTEBOOKS={path.stem[:2]}"
    if record["data"]:
        assert {"seed", "seeds"} & set(record["parameters"])
        assert record["data"] == {n: remote_file(*n.split()).sha256 for n in record["data"]}
    else:
        assert record["read"]
    assert {"python", "numpy", "pandas", "scikit-learn", "jax"} <= set(record["versions"])


def code_of(path):
    return ast.parse("\n".join(c.source for c in nbformat.read(path, 4).cells if "outputs" in c))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_small_run_changes_a_parameter_only_through_shrink(path):
    def names(nodes, context):
        found = (name for node in nodes for name in ast.walk(node) if isinstance(name, ast.Name))
        return {name.id for name in found if isinstance(name.ctx, context)}

    overridden = set()
    for node in ast.walk(code_of(path)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "run.pick":
            full, small = (names([keyword.value], ast.Load) for keyword in node.keywords)
            overridden |= full - small
        elif isinstance(node, ast.If) and "run.small" in ast.unparse(node.test):
            overridden |= names([node], ast.Store)
    assert not overridden & set(read_parameters([nbformat.read(path, 4).cells[1].source]))


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("notebooks/*_your_data.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_for_your_data_needs_no_checkout(path):
    needs = r"(?m)^(?:from|import) (?:studies|tools)\b|run\.(?:published|read)\("
    assert not re.findall(needs, ast.unparse(code_of(path)))


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_each_result_and_figure_comes_from_one_notebook():
    records = [json.loads(p.read_text()) for p in ROOT.glob("data/results/provenance/*.json")]
    files = [*ROOT.glob("data/results/*.csv"), *ROOT.glob("figures/*")]
    assert sorted(path for record in records for path in record["written"]) == sorted(
        path.relative_to(ROOT).as_posix() for path in files
    )


def test_no_notebook_read_a_result_that_has_changed_since():
    stale = [
        (record.stem, path)
        for record in ROOT.glob("data/results/provenance/*.json")
        for path, digest in json.loads(record.read_text())["read"].items()
        if hashlib.sha256((ROOT / path).read_bytes()).hexdigest() != digest
    ]
    assert not stale, "run make reproduce"


@pytest.mark.parametrize("path", [*PAGES, *NOTEBOOKS], ids=lambda path: path.name)
def test_each_relative_link_names_an_existing_file(path):
    text = re.sub(r"\w\[\w+\]\(", "", path.read_text("utf-8"))  # code, such as f[i](x)
    links = re.findall(r"\]\((?!https?:|#)([\w./+-]+)[^)\s]*\)", text)
    assert not [link for link in links if not (path.parent / link).exists()]


def test_the_public_names_load_no_heavy_library():
    heavy = {"jax", "tenseal", "flwr", "dask", "matplotlib"}
    code = f"import sys; from ids_core import *; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
