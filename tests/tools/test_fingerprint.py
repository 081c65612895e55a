import pytest

from tools import fingerprint as module
from tools.fingerprint import fingerprint

MODEL, BENCH = "from ids_core import Model", "from tools.bench import Bench"


@pytest.mark.parametrize(
    ("cell", "edited", "changes"),
    [
        (MODEL, "ids_core/part/solver.py", True),
        (MODEL, "ids_core/__init__.pyi", True),
        (MODEL, "ids_core/part/report.html", True),
        (MODEL, "ids_core/__pycache__/solver.pyc", False),
        (MODEL, "ids_core/.ipynb_checkpoints/solver.py", False),
        (MODEL, "tools/bench.py", False),
        (BENCH, "tools/bench.py", True),
        (BENCH, "tools/stopwatch.py", True),
        (BENCH, "ids_core/part/solver.py", True),
    ],
)
def test_it_changes_with_the_code_behind_a_result(tmp_path, monkeypatch, cell, edited, changes):
    checkout = tmp_path / ".hidden"
    monkeypatch.setattr(module, "PACKAGE", checkout / "ids_core")
    monkeypatch.setattr(module, "TOOLS", checkout / "tools")
    (checkout / edited).parent.mkdir(parents=True)
    (checkout / edited).write_text("x = 1")
    before = fingerprint([cell])
    (checkout / edited).write_text("x = 2")
    assert (fingerprint([cell]) != before) == changes


def test_it_changes_with_a_library_version(monkeypatch):
    before = fingerprint([MODEL])
    monkeypatch.setattr(module, "versions", lambda: {"numpy": "0.1"})
    assert fingerprint([MODEL]) != before
