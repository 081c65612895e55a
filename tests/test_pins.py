"""The pins suit every Python for which `.ci/pins` resolves them to wheels."""

import re
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
MINORS = re.search(r"for minor in (.*);", (ROOT / ".ci/pins").read_text("utf-8"))[1].split()


def pins(name):
    """The pins that hold for every Python, which are those without a marker."""
    return dict(re.findall(r"(?m)^([\w.-]+)==(\S+)$", (ROOT / name).read_text("utf-8")))


@pytest.mark.parametrize("minor", MINORS)
def test_each_pinned_library_accepts_the_first_release_of_each_python(minor):
    pinned = pins("constraints.txt")
    needs = {
        package.name: SpecifierSet(package.metadata.get("Requires-Python", ""))
        for package in metadata.distributions()
        if pinned.get(canonicalize_name(package.name)) == package.version
    }
    if not needs:
        pytest.skip("needs the pinned versions, which make installs")
    assert {name: str(need) for name, need in needs.items() if f"{minor}.0" not in need} == {}
