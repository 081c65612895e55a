"""Checking a notebook's parameters. Papermill only warns of a mistyped name, and then runs on."""

import ast
from collections.abc import Sequence
from difflib import get_close_matches

INJECTED = "# Parameters\n"  # the first line of the cell that papermill adds


def read_parameters(cells: Sequence[str]) -> dict[str, object]:
    """Return the default parameters in `cells`, updated with the values that papermill injected.

    The defaults are the last cell that holds nothing but constants, `size` among them. An injected
    value with an unknown name or the wrong type raises a ValueError.
    """
    defaults: dict[str, object] = {}
    overrides: dict[str, object] = {}
    for cell in cells:
        if defaults and cell.startswith(INJECTED):  # the defaults may have that heading too
            overrides = {}
            exec(cell, {}, overrides)  # safe, because the kernel has just run this cell
        elif "size" in (constants := _constants(cell)):
            defaults, overrides = constants, {}
    for name, value in overrides.items():
        if name not in defaults:
            guess = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, defaults, 1))
            raise ValueError(
                f"This notebook has no parameter {name!r}.{guess} It has: {', '.join(defaults)}."
            )
        _check_type(name, value, defaults[name])
    return defaults | overrides


def _constants(cell: str) -> dict[str, object]:
    """Return the constants that a cell assigns, or nothing if it holds any other code."""
    values = {}
    try:
        for statement in ast.parse(cell).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    values[name] = ast.literal_eval(value)
                case _:
                    return {}
    except (SyntaxError, ValueError):
        return {}
    return values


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
