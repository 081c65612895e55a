"""Reading and checking a notebook's parameters. Papermill only warns of a mistyped name."""

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches

SIZES = ("small", "full")
INJECTED = "# Parameters\n"  # the first line of the cell that papermill adds


def read_parameters(
    cells: Sequence[str], variables: Mapping[str, object] | None = None
) -> dict[str, object]:
    """Return the default parameters in `cells`, updated with the values that papermill injected.

    A value in the kernel's `variables` comes first, since that is what the notebook will use. An
    injected value with an unknown name or the wrong type raises a ValueError.
    """
    variables = variables or {}
    defaults, injected = defaults_and_injected(cells)
    for name, value in injected.items():
        check_name(name, defaults)
        _check_type(name, variables.get(name) if value is None else value, defaults[name])
    return {name: variables.get(name, value) for name, value in (defaults | injected).items()}


def defaults_and_injected(cells: Sequence[str]) -> tuple[dict[str, object], dict[str, object]]:
    """Return what the last cell that sets `size` assigns, and what papermill added after it."""
    defaults: dict[str, object] = {}
    injected: dict[str, object] = {}
    for cell in cells:
        if defaults and cell.startswith(INJECTED):  # the defaults may have that heading too
            injected = _assignments(cell)
        elif "size" in (assigned := _assignments(cell)):
            defaults, injected = assigned, {}
    return defaults, injected


def sets_parameters(cell: str) -> bool:
    """Return whether this is the parameters cell, or the one that papermill adds."""
    return cell.startswith(INJECTED) or _assignments(cell).get("size") in SIZES


def check_name(name: str, parameters: Mapping[str, object]) -> None:
    """Raise a ValueError, with the nearest name, unless `name` is one of the parameters."""
    if name not in parameters:
        guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, parameters, 1))
        raise ValueError(
            f"This notebook has no parameter {name!r}.{guess} It has: {', '.join(parameters)}."
        )


def describe(value: object) -> str:
    """Return the text that records a value which JSON lacks: a notebook's function by its code."""
    if inspect.isfunction(value) and value.__module__ == "__main__":
        with suppress(OSError):
            return inspect.getsource(value)
    return re.sub(r" at 0x\w+", "", str(value))


def _assignments(cell: str) -> dict[str, object]:
    """Return the names that a cell defines, each with its value if that is a constant, or None."""
    values: dict[str, object] = {}
    with suppress(SyntaxError):
        for statement in ast.parse(cell).body:
            match statement:
                case ast.Assign(value=ast.Call(func=ast.Name(id="Experiment" | "OwnExperiment"))):
                    break
                case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    values[name] = None
                case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                    values |= _constants(target, statement.value)
    return values


def _constants(target: ast.expr, value: ast.expr | None) -> dict[str, object]:
    if isinstance(target, ast.Name) and value:
        with suppress(ValueError, TypeError):
            return {target.id: ast.literal_eval(value)}
    names = [node for node in ast.walk(target) if isinstance(node, ast.Name)]
    return {name.id: None for name in names if isinstance(name.ctx, ast.Store)}


def _check_type(name: str, value: object, default: object) -> None:
    if default is None or isinstance(default, str):
        return
    allowed: tuple[type, ...] = {float: (float, int), tuple: (list,)}.get(
        type(default), (type(default),)
    )
    if type(value) not in allowed:
        raise ValueError(
            f"Parameter {name!r} should be like {default!r}, not {value!r}. Papermill's -p reads "
            f"only numbers, True, False and None; give anything else as YAML: -y '{name}: ...'."
        )
