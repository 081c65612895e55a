"""The README's and the docs' examples run as written, on simulated traffic."""

import gzip
import re
import shlex
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import ids_core
from ids_core import ELMClassifier, FlowEncoder, save_model, simulate_dataset
from ids_core.cli import main
from ids_core.federated.__main__ import parser
from tests.cli.conftest import connections, zeek_text

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    """Make the files that the examples expect a reader to have."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("IDS_OUTPUT_DIR", str(tmp_path))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(ids_core, "load_dataset", partial(simulate_dataset, n_rows=2000))
    flows = simulate_dataset("nsl-kdd", "train", 400)
    for name in ("flows.csv", "huge.csv"):
        flows.X.assign(label=flows.attack).to_csv(name, index=False)
    flows.X.to_csv("new.csv", index=False)
    Path("conn.log.gz").write_bytes(gzip.compress(zeek_text(connections(300, 100, 0)).encode()))
    flows.X[:40].assign(Verdict=flows.y.replace("normal", "ok")).to_excel("mine.xlsx", index=False)
    model = make_pipeline(FlowEncoder(), ELMClassifier(20)).fit(flows.X, flows.y)
    save_model(model, "site/personal.ids")


@each_page([page for page in PAGES if blocks(page, "python")])
def test_python_examples_run(page, example_files):
    names = {}
    for number, code in enumerate(blocks(page, "python"), 1):
        exec(compile(code, f"{page.name}, example {number}", "exec"), names)


def test_the_commands_first_example_runs_on_a_zeek_log(example_files):
    *first, adapt = (
        shlex.split(line)[1:] for line in blocks(ROOT / "docs/command.md", "sh")[0].splitlines()
    )
    assert list(map(main, first)) == [0, 0, 0]
    truth, verdicts = connections(300, 100, 0), pd.read_csv("verdicts.csv")
    assert verdicts["uid"].tolist() == truth["uid"].tolist()
    assert (verdicts["prediction"] == truth["label"]).mean() > 0.97
    sheet = pd.read_csv("to-label.csv")
    sheet.assign(label=truth["label"][sheet["row"] - 1].to_numpy()).to_csv("to-label.csv")
    assert main(adapt) == 0
    assert ids_core.Detector.load("adapted.ids").format_ == "zeek"


@each_page(PAGES)
def test_make_commands_name_real_targets_and_variables(page):
    makefile = (ROOT / "Makefile").read_text("utf-8")
    known = set(re.findall(r"^(\w+):.*##", makefile, re.M)) | {"PAPER", "NOTEBOOKS"}
    known |= set(re.search(r"^ARGUMENTS := (.*)", makefile, re.M)[1].split())
    commands = re.findall(r"(?:^|`)make ([^`#\n]*)", page.read_text("utf-8"), re.M)
    used = {word.partition("=")[0] for command in commands for word in shlex.split(command)}
    assert used <= known


def test_the_federation_commands_parse():
    lines = "".join(blocks(ROOT / "docs/federation.md", "sh"))
    commands = re.findall(r"^python -m ids_core.federated (.*)", lines, re.M)
    roles = {parser().parse_args(shlex.split(line, comments=True)).function for line in commands}
    assert len(roles) == 9
