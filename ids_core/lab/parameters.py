"""A notebook's parameters. Papermill only warns of a mistyped one, and runs on without it."""

import ast
from collections.abc import Sequence
from difflib import get_close_matches

INJECTED = "# Parameters\n"  # how papermill opens the cell that it adds


def read_parameters(cells: Sequence[str]) -> dict[str, object]:
    """The values in force after these cells: the defaults, with papermill's checked overrides.

    The defaults are the last cell that holds nothing but constants, `size` among them.
    """
    defaults: dict[str, object] = {}
    overrides: dict[str, object] = {}
    for cell in cells:
        if defaults and cell.startswith(INJECTED):  # the defaults may have that heading too
            overrides = {}
            exec(cell, {}, overrides)  # it has just run; a name need not even be a valid one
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
