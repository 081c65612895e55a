import csv
import shutil
import subprocess

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from ids_core.lab import tables
from ids_core.lab.folders import ROOT
from ids_core.lab.tables import PACKAGES
from tools.export import encode, export

CLAIMS = r"""**Main claims**

| Claim | Weight | See |
|--|--|--|
| [1] **holds** | $\beta_1$ for $5 | [12](12_search.ipynb) |
"""
AWKWARD = '±×–βᵀ%_&#$^~{}\\<>|"é≥→₂²★'


@pytest.fixture
def exported(tmp_path, monkeypatch):
    """The export of a checkout whose one notebook shows two tables."""
    outputs = []
    monkeypatch.setattr(tables, "display", lambda data, raw: outputs.append(data))
    rows = pd.MultiIndex.from_product([["[a]"], ["paper", "ours"]], names=["method", "from"])
    columns = pd.MultiIndex.from_product([["KDD_99", "Kyoto"], ["F1 (%)", "rows"]])
    values = [[-0.5, 22544, None, 1], ["9.1 ± 0.2", 2, AWKWARD, 3]]
    tables.show(pd.DataFrame(values, rows, columns, dtype=object), folded="The numbers")
    tables.say(CLAIMS)
    code = new_code_cell(outputs=[new_output("display_data", data) for data in outputs])
    cells = [new_markdown_cell("# Why?\n\n## Table 5\n\n```sh\n# no heading\n```"), code]

    for folder in ("notebooks", "figures", "data/results"):
        (tmp_path / folder).mkdir(parents=True)
    nbformat.write(new_notebook(cells=cells), tmp_path / "notebooks/19_new.ipynb")
    long = pd.DataFrame({"name": ["*a", "[b]"] * 60, "score": 0.123456789, "rows": 125973})
    long.to_csv(tmp_path / "data/results/long.csv", index=False)
    (tmp_path / "figures/drawn.pdf").write_text("%PDF")
    export(tmp_path, tmp_path / "export")
    return tmp_path / "export"


def read_csv(path):
    return list(csv.reader(path.read_text("utf-8").splitlines()))


def test_two_levels_of_headings_become_one_in_csv_and_spans_in_latex(exported):
    name = exported / "tables/19_new-table-5-the-numbers"
    assert read_csv(name.with_suffix(".csv")) == [
        ["method", "from", "KDD_99 / F1 (%)", "KDD_99 / rows", "Kyoto / F1 (%)", "Kyoto / rows"],
        ["[a]", "paper", "-0.50", "22544", "", "1"],
        ["[a]", "ours", "9.1 ± 0.2", "2", AWKWARD, "3"],
    ]
    assert name.with_suffix(".tex").read_text("utf-8").splitlines()[2:10] == [
        r"\begin{tabular}{llrrlr}",
        r"\toprule",
        r" &  & \multicolumn{2}{c}{KDD\_99} & \multicolumn{2}{c}{Kyoto} \\",
        r"\cmidrule(lr){3-4}",
        r"\cmidrule(lr){5-6}",
        r"method & from & F1 (\%) & rows & F1 (\%) & rows \\",
        r"\midrule",
        r"{}[a] & paper & \ensuremath{-}0.50 & 22,544 & {\textendash} & 1 \\",
    ]


def test_a_markdown_table_keeps_its_words_and_equations(exported):
    name = exported / "tables/19_new-table-5-main-claims"
    assert read_csv(name.with_suffix(".csv"))[1] == ["[1] holds", r"$\beta_1$ for $5", "12"]
    assert r"{}[1] holds & $\beta_1$ for \$5 & 12 \\" in name.with_suffix(".tex").read_text("utf-8")


def test_results_and_figures_are_copied_and_only_latex_is_rounded(exported):
    for copy, source in [("results/long.csv", "data"), ("figures/drawn.pdf", "")]:
        assert (exported / copy).read_bytes() == (exported.parent / source / copy).read_bytes()
    latex = (exported / "results/long.tex").read_text("utf-8")
    assert r"\begin{longtable}{lrr}" in latex
    assert latex.count(r"{}*a & 0.1235 & 125973 \\") == 60


def test_a_column_of_sentences_wraps_and_may_break_across_pages():
    latex = tables.to_latex([["claim", "gap"]], [["It holds. " * 9, "0.5"]] * 20)
    assert r"\begin{longtable}{>{\raggedright\arraybackslash}p{0.89\linewidth}r}" in latex


def test_a_sign_that_latex_lacks_is_named():
    with pytest.raises(ValueError, match="LaTeX has no '中'"):
        encode("a 中")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(exported):
    inputs = [rf"\input{{{path.relative_to(exported)}}}\par" for path in exported.rglob("*.tex")]
    preamble = rf"\documentclass{{article}}\usepackage{{{PACKAGES}}}\begin{{document}}"
    (exported / "all.tex").write_text("\n".join([preamble, *inputs, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "all.tex"]
    run = subprocess.run(command, cwd=exported, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-1000:]


def test_every_committed_table_and_figure_is_exported(tmp_path):
    index = export(ROOT, tmp_path / "export")
    names, notebooks, _ = zip(*index, strict=True)
    assert len(set(names)) == len(index)
    assert all(notebooks)
    for kind, pattern in [("results", "data/results/*.csv"), ("figures", "figures/*.png")]:
        assert {f"{kind}/{path.stem}" for path in ROOT.glob(pattern)} < set(names)
    n_html = sum(path.read_text("utf-8").count("<table") for path in ROOT.glob("notebooks/*.ipynb"))
    assert len(list(tmp_path.glob("export/tables/*.tex"))) >= n_html > 0
