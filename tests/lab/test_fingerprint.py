import pytest

from ids_core.lab.fingerprint import fingerprint

FILES = {
    "__init__.py": "",
    "__init__.pyi": "from .part.model import Model as Model\nfrom .other import Other as Other",
    "part/__init__.py": "",
    "part/model.py": "from ids_core import solver\ndef f():\n    from .late import x",
    "part/late.py": "",
    "solver.py": "import numpy",
    "other.py": "",
}


@pytest.mark.parametrize(
    ("cell", "untouched"),
    [
        ("from ids_core import Model", {"other.py"}),
        ("import ids_core", set()),
        ("%time f()", set()),
    ],
)
def test_it_changes_with_just_the_modules_that_a_cell_can_reach(tmp_path, cell, untouched):
    package = tmp_path / "ids_core"
    (package / "part").mkdir(parents=True)
    for name, text in FILES.items():
        (package / name).write_text(text)
    for name in set(FILES) - {"__init__.pyi"}:
        before = fingerprint([cell], package)
        (package / name).write_text(FILES[name] + "\nedited = 1")
        assert (fingerprint([cell], package) == before) == (name in untouched), name


def test_it_changes_with_a_parameter():
    assert fingerprint(["seeds = 5"]) != fingerprint(["seeds = 6"])
