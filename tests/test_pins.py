"""The pins suit every Python that the README names. `.ci/pins` also resolves them to wheels."""

import re
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
FIRST, LAST = re.search(
    r"Python 3\.(\d+) to 3\.(\d+)", (ROOT / "README.md").read_text("utf-8")
).groups()
MINORS = [f"3.{minor}" for minor in range(int(FIRST), int(LAST) + 1)]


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


def test_ci_resolves_the_pins_for_the_same_pythons():
    assert f"for minor in {' '.join(MINORS)};" in (ROOT / ".ci/pins").read_text("utf-8")
