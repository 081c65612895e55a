import csv
import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from sklearn.metrics import accuracy_score, f1_score, precision_score

from ids_core.lab import OwnExperiment, literal

AWKWARD = "=a_b $x$ <i>*中*"
COUNTS = {"normal": 900, "scan": 300, AWKWARD: 8, "once": 1}


@pytest.fixture(autouse=True)
def flows_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IDS_DATA_DIR", str(tmp_path))
    labels = np.repeat(list(COUNTS), list(COUNTS.values()))
    values = np.random.default_rng(0).random((len(labels), 2))
    pd.DataFrame(values, columns=["a", "b"]).assign(label=labels).to_csv("flows.csv", index=False)


def test_each_run_writes_tables_figures_and_provenance_into_a_new_folder(tmp_path):
    for _ in range(2):
        run = OwnExperiment("26_x", "full", "flows.csv")
        run.table(run.class_counts(), "counts")
        run.save(run.class_counts(), "raw")
        run.figure(Figure(), "picture")
    first, folder = sorted((tmp_path / "output").iterdir())
    assert (first.name, folder.name) == ("26_x-flows-1", "26_x-flows-2")
    record = json.loads((folder / "provenance.json").read_text())
    sha256 = hashlib.sha256((tmp_path / "flows.csv").read_bytes()).hexdigest()
    assert record["data"] == {"flows.csv": sha256}
    files = {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
    assert files == set(record["written"]) >= {"figures/picture.pdf", "tables/counts.tex"}
    for name in ("tables/counts.csv", "results/raw.csv"):
        rows = list(csv.reader((folder / name).read_text("utf-8").splitlines()))
        assert (rows[0], rows[3]) == (["class", "data"], [f"'{AWKWARD}", "8"])
    latex = (folder / "tables/counts.tex").read_text("utf-8")
    assert r"=a\_b \$x\$ \ensuremath{<}i\ensuremath{>}*中* & 8 \\" in latex


def test_two_levels_of_headings_are_joined_in_csv_and_span_in_latex():
    run = OwnExperiment("x", "full", "flows.csv", out="runs")
    columns = pd.MultiIndex.from_product([["recall"], ["ELM", "SVM"]])
    run.table(pd.DataFrame([[0.126, None]], pd.Index(["dos"], name="class"), columns), "t")
    assert (run.folder / "tables/t.csv").read_text() == (
        "class,recall / ELM,recall / SVM\ndos,0.126,\n"
    )
    assert (run.folder / "tables/t.tex").read_text().splitlines()[3:8] == [
        r"class & \multicolumn{2}{c}{recall} \\",
        r"\cmidrule(lr){2-3}",
        r" & ELM & SVM \\",
        r"\midrule",
        r"dos & 0.13 & {\textendash} \\",
    ]


def test_row_labels_are_written_even_if_their_index_has_no_name():
    run = OwnExperiment("x", "full", "flows.csv")
    run.table(pd.DataFrame({"rows": {"dos": 3}}), "t")
    assert "dos,3" in (run.folder / "tables/t.csv").read_text()
    assert "dos & 3" in (run.folder / "tables/t.tex").read_text()


def test_scores_on_a_sample_rich_in_rare_classes_are_those_of_the_whole_file():
    run = OwnExperiment("x", "full", "flows.csv", "flows.csv")
    split = run.split(0, 100, 60)
    assert split.test.y.value_counts()[AWKWARD] == 8
    said = {"normal": "normal", "scan": AWKWARD, AWKWARD: AWKWARD, "once": "normal"}
    truth = run.flows.y
    assert split.scores(split.test.y.map(said)) == pytest.approx(
        {
            "accuracy": accuracy_score(truth, truth.map(said)),
            "f1_macro": f1_score(truth, truth.map(said), average="macro"),
            "detection_rate": 308 / 309,
            "false_positive_rate": 0,
        }
    )
    expected = precision_score(truth, truth.map(said), average=None, zero_division=np.nan)
    np.testing.assert_allclose(split.class_scores(split.test.y.map(said))["precision"], expected)


def test_a_repeated_flow_counts_once_in_its_class_and_is_on_one_side_only():
    table = pd.read_csv("flows.csv")
    table.iloc[[*range(len(table)), *[900] * 2000]].to_csv("flood.csv", index=False)
    run = OwnExperiment("x", "full", "flood.csv")
    train, test, weights = run.split(0, 5000, 5000)
    assert sorted([*train.X["a"], *test.X["a"]]) == pytest.approx(sorted(table["a"]))
    assert set(train.y) == set(COUNTS)
    assert weights[test.y == "scan"] == pytest.approx([2300 / 75] * 75)


def test_a_simulated_public_set_is_labelled_in_every_table():
    run = OwnExperiment("x", "small", "unsw-nb15", "nsl-kdd/test", out="runs")
    run.table(run.class_counts(), "counts")
    run.figure(Figure(), "picture")
    record = json.loads((run.folder / "provenance.json").read_text())
    assert "figures/picture.pdf" in record["written"]
    assert record["data"] == {"unsw-nb15 test": "simulated", "nsl-kdd test": "simulated"}
    for suffix in ("csv", "tex"):
        assert "simulated" in (run.folder / f"tables/counts.{suffix}").read_text().lower()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, r"no file 'mine.csv' in .*, and the public sets are nsl-kdd, "),
        ("a,b\n1,2\n3,4\n", "no column of classes"),
        ("a,label\n1,normal\n3,normal\n", "2 to 100 classes, and mine.csv has 1"),
        ("a,label\n1,normal\n3,dos\n", "none is left to test on"),
    ],
)
def test_data_that_cannot_be_studied_is_refused(tmp_path, write, text, message):
    if text:
        write(text, "mine.csv")
    with pytest.raises(ValueError, match=message):
        OwnExperiment("x", "full", "mine.csv").split(0, 10, 10)
    assert not (tmp_path / "output").exists()


def test_a_class_name_stays_text_in_markdown_and_in_a_figure():
    name = r"**a** __e__ _f_g_ [b](c) <i> `d` $\nonsense$"
    [paragraph] = [t for t in MarkdownIt().parse(literal(name)) if t.type == "inline"]
    assert [(token.type, token.content) for token in paragraph.children] == [("text", name)]
    figure = Figure()
    figure.suptitle(literal(name, plot=True))
    figure.draw_without_rendering()  # it would raise on an unknown mathematical symbol
