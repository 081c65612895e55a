"""The make targets and their variables. Targets that take minutes are only printed, with -n."""

import json
import os
import re
import shlex
import sys
from importlib.util import find_spec

import pandas as pd
import pytest

from ids_core import Detector
from ids_core.cli.arguments import parse_arguments
from tests.released.support import ROOT, STORED, SURFACE, started

RELEASED = json.loads(SURFACE.read_text("utf-8"))


def make(*arguments, status=0):
    """Run make in the checkout, and return what it printed."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "CONDA_"))}
    if "-n" not in arguments:
        # Make then takes this Python for an active conda environment, and installs nothing.
        environment |= {"CONDA_PREFIX": sys.prefix, "PYTHON": "false"}
    with started("make", *arguments, env=environment) as process:
        printed, _ = process.communicate(timeout=300)
    assert process.returncode == status, printed
    return printed


@pytest.mark.parametrize("target", RELEASED["make_targets"])
def test_a_target_has_a_recipe_whose_modules_and_scripts_exist(target):
    recipe = make("-n", target)
    assert "Nothing to be done" not in recipe
    assert not [m for m in re.findall(r'python"? -m ([\w.]+)', recipe) if not find_spec(m)]
    assert not [s for s in re.findall(r'python"? ([\w/]+\.py)', recipe) if not (ROOT / s).exists()]


def test_the_default_target_is_small():
    assert make("-n") == make("-n", "small")


@pytest.mark.parametrize("target", ["lab", "federate"])
def test_args_reach_the_command(target):
    assert "--an-option 7" in make("-n", target, "ARGS=--an-option 7").splitlines()[-1]


def test_python_chooses_the_interpreter():
    assert "another-python -m venv" in make("-n", "--always-make", "PYTHON=another-python")


def test_paper_and_notebooks_select_notebooks(no_data):
    # Notebook 41 exists, but not in that part, so only both variables together give this refusal.
    assert re.search(
        r"mkelm.*41|41.*mkelm", make("verify", "PAPER=mkelm", "NOTEBOOKS=41", status=2)
    )


def test_train_and_detect_take_every_variable(tmp_path):
    table = pd.read_csv(STORED / "flows.csv").rename(columns={"label": "kind"})
    table = table.replace("normal", "ok").assign(zone=table.index % 2)
    table.loc[table.index[table["kind"] == "ok"][::2], "kind"] = "fine"
    for name, rows in (("train.csv", table[:90]), ("test.csv", table[90:])):
        (tmp_path / name).write_text("An export\n" + rows.to_csv(index=False, sep=";", decimal=","))
    model, report, out = (tmp_path / name for name in ("my model.ids", "report.html", "new.csv"))
    both = {"MODEL": model, "SEP": ";", "DECIMAL": ",", "SKIPROWS": 1}
    train = both | {
        "DATA": tmp_path / "train.csv",
        "TEST": tmp_path / "test.csv",
        "OUT": report,
        "LABEL": "kind",
        "NORMAL": "ok,fine",
        "SYMBOLIC": "zone",
        "SPLIT": "grouped",
        "FALSE_ALARMS": "10%",
        "NOVELTY_SHARE": 0.5,
        "METHOD": "elm",
        "SEED": 3,
    }
    assert set(train) == set(RELEASED["make_variables"])

    make("train", *(f"{name}={value}" for name, value in train.items()))
    detector = Detector.load(model)
    chosen = [detector.model, detector.false_alarm_rate, detector.novelty_share]
    assert (*chosen, detector.random_state) == ("elm", 0.1, 0.5, 3)
    assert detector.classes_.tolist() == ["flood", "normal", "scan"]
    assert set(detector.encoder_.categories_) == {"protocol", "zone"}
    assert detector.n_rows_ == 90  # TEST leaves all of DATA for training
    assert "train.csv" in report.read_text("utf-8")

    detect = both | {"DATA": tmp_path / "test.csv", "OUT": out}
    make("detect", *(f"{name}={value}" for name, value in detect.items()))
    verdicts, expected = pd.read_csv(out), detector.predict(table[90:].astype({"zone": str}))
    assert {"score", "reason", "unusual_features"} <= set(verdicts)
    assert verdicts["row"].tolist() == list(range(1, 31))
    for column in ("prediction", "alert"):
        assert verdicts[column].tolist() == expected[column].tolist()


def arguments_of(*words):
    """What `ids-core` makes of the command line that make would run."""
    line = make("-n", *words).splitlines()[-1]
    return vars(parse_arguments(shlex.split(line)[4:]))


def test_a_variable_reaches_the_command_as_it_was_typed():
    odd = """-it's "$HOME" $(shell false) `x`; {0} é.csv"""
    found = arguments_of("train", f"DATA={odd}", f"LABEL={odd}", "ASSUME_NORMAL=1", "OUT=")
    expected = {"data": [odd], "label": odd, "assume_normal": True, "model": "output/", "out": None}
    assert expected.items() <= found.items()
    assert not arguments_of("train", "DATA=a", "ASSUME_NORMAL=0")["assume_normal"]
    found = arguments_of("suggest", "MODEL=m", "DATA=d", "N=8", "LABELS=a b.csv, c.csv")
    assert (found["n"], found["labels"], found["out"]) == (8, ["a b.csv", "c.csv"], "output/")
    assert arguments_of("adapt", "MODEL=m", "DATA=d", "LABELS=a", "OUT=o")["model"] == "o"
    assert "MODEL must be given" in make("detect", "DATA=a", status=2)
    assert "must be 1 or 0" in make("-n", "train", "DATA=a", "ASSUME_NORMAL=no", status=2)
