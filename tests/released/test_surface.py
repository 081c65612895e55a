"""Today's names, parameters, notebooks and extras, against the record of the release's."""

import inspect
import json
import tomllib
from pkgutil import resolve_name

import pytest

from ids_core.detector.model_file import ALLOWED
from ids_core.detector.upgrade import MOVED
from tests.released.support import ROOT, SURFACE

RELEASED = json.loads(SURFACE.read_text("utf-8"))
SIGNATURES = {
    path: [parameter.split(" ", 2) for parameter in parameters or ()]
    for path, parameters in RELEASED["signatures"].items()
}
# The default detector has changed on purpose. The released values are still accepted.
NEW_DEFAULTS = {("ids_core:Detector", "model"), ("ids_core:Detector", "novelty_share")}
# So have two sizes, to make figures readable on a phone.
NEW_DEFAULTS |= {("ids_core.lab:plots.panels", "width"), ("ids_core.lab:plots.legend", "n_columns")}
REMOVED_PARAMETERS = {("32_dnn_search", "methods")}  # the changelog gives the upgrade step


@pytest.mark.parametrize("path", [path for path in SIGNATURES if SIGNATURES[path]])
def test_each_parameter_keeps_its_position_kind_and_default(path):
    today = dict(inspect.signature(resolve_name(path)).parameters)
    order = list(today)
    for position, (name, kind, *default) in enumerate(SIGNATURES[path]):
        parameter = today.pop(name)
        assert parameter.kind.name == kind, name
        if kind.startswith("POSITIONAL"):
            assert order[position] == name
        if (path, name) in NEW_DEFAULTS:
            assert parameter.default is not parameter.empty
        elif default:
            assert repr(parameter.default) == default[0], name
    added = [p for p in today.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    assert not [p.name for p in added if p.default is p.empty], "a new parameter needs a default"


@pytest.mark.parametrize("path", [p for p in RELEASED["stored_types"] if p.startswith("ids_core.")])
def test_a_class_is_found_by_the_path_that_model_files_hold(path):
    path = MOVED.get(path, path)
    assert path in ALLOWED
    module, _, name = path.rpartition(".")
    found = resolve_name(f"{module}:{name}")
    assert inspect.isclass(found)
    for public in SIGNATURES:
        if public.endswith(f":{name}"):
            assert found is resolve_name(public)


@pytest.mark.parametrize("name", RELEASED["notebooks"])
def test_a_notebook_keeps_its_name_and_parameters(name):
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text("utf-8"))["cells"]
    [cell] = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", ())]
    today = {}
    exec("".join(cell["source"]), {}, today)
    for parameter, value in RELEASED["notebooks"][name].items():
        if (name, parameter) in REMOVED_PARAMETERS:
            continue
        assert parameter in today
        # A notebook refuses a value of another type than its default, unless that is text or None.
        if not isinstance(today[parameter], str | None):
            allowed = {float: (float, int), tuple: (list,)}.get(type(today[parameter]))
            assert type(value) in (allowed or (type(today[parameter]),)), parameter


def test_each_extra_remains():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(RELEASED["extras"]) <= set(project["optional-dependencies"])
