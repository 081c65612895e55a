import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from ids_core._utils import checks
from ids_core._utils.checks import as_flags

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))[
    "project"
]


def declared(extra):
    found = set()
    for wanted in map(Requirement, PROJECT["optional-dependencies"][extra]):
        own = wanted.name == "ids-core"
        found |= set().union(*map(declared, wanted.extras)) if own else {wanted}
    return found


@pytest.mark.parametrize("extra", checks.EXTRAS)
def test_a_missing_extra_gives_a_command_that_works_without_the_checkout(extra, monkeypatch):
    monkeypatch.setattr(checks, "find_spec", lambda module: None)
    with pytest.raises(ImportError, match=f"its {extra} extra") as refusal:
        checks.require(extra)
    words = shlex.split(str(refusal.value).partition("Run: ")[2])
    assert words[:4] == [sys.executable, "-m", "pip", "install"]
    assert set(map(Requirement, words[4:])) == declared(extra)


@pytest.mark.parametrize(
    ("in_python", "as_flag"),
    [
        ("`names`", "--names"),
        ("`skiprows=0`", "--skiprows 0"),
        ("`assume_normal=True`", "--assume-normal"),
        ("`timezone='-05:00'`", "--timezone=-05:00"),
        ("`symbolic=['Dst Port']`", "--symbolic 'Dst Port'"),
    ],
)
def test_an_option_is_spelled_as_the_user_would_type_it(in_python, as_flag):
    assert as_flags(f"Pass {in_python}.") == f"Pass {as_flag}."


@pytest.mark.parametrize("text", ["Start `aggregate`.", "`sep=(` is no number.", "`sep=x`"])
def test_other_text_in_backticks_stays(text):
    assert as_flags(text, ["sep"]) == text
