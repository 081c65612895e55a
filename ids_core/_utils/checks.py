"""Checks on parameters and on optional dependencies, and the wording that messages share.

A message names an option in one way, as Python does, in backticks: `skiprows=2`. A command prints
it through `as_flags`, which makes that --skiprows 2.
"""

import ast
import math
import re
import shlex
import sys
from argparse import ArgumentTypeError
from collections.abc import Collection
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from numbers import Integral, Real

EXTRAS = {
    "dask": ("dask", "distributed"),
    "dnn": ("filelock", "jax", "optuna"),
    "federated": ("tenseal",),
    "flower": ("tenseal", "flwr"),
    "notebooks": ("IPython", "matplotlib", "papermill", "seaborn"),
    "pcap": ("nfstream",),
    "report": ("jinja2", "matplotlib"),
}
# Control characters, line separators, and the marks that reverse the direction of the text.
CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def check_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: object) -> None:
    """Refuse anything but a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")


def require(extra: str) -> None:
    """Raise an ImportError with the command that installs `extra`, unless it is installed."""
    if missing := [module for module in EXTRAS[extra] if find_spec(module) is None]:
        # The command names the libraries, because `ids-core[extra]` is on no index.
        declared = (line.partition(";") for line in metadata.requires("ids-core") or ())
        wanted = [name for name, _, marker in declared if extra in re.findall(r"\w+", marker)]
        raise ImportError(
            f"This part of ids_core needs its {extra} extra ({', '.join(missing)}). Run: "
            + shlex.join([sys.executable, "-m", "pip", "install", *wanted])
        )


def parse_words(text: str) -> list[str]:
    """Read a list with commas, as the `type` of a command's argument."""
    return [word.strip() for word in text.split(",")]


def parse_rate(text: str, may_be_zero: bool = False) -> float:
    """Read a share such as 0.01 or 1%, as the `type` of a command's argument."""
    with suppress(ValueError):
        rate = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
        if 0 < rate < 1 or (rate == 0 and may_be_zero):
            return rate
    raise ArgumentTypeError(f"give a share such as 0.01 or 1%, not {text!r}")


def flag(name: str, value: object = None) -> str:
    """An option as it is typed in a shell. True is for a switch."""
    spelled = "--" + name.replace("_", "-")
    if value is None or value is True:
        return spelled
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{spelled}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def as_flags(message: str, known: Collection[str] | None = None) -> str:
    """Spell a message's options as flags: all of them, or those that are `known`."""

    def spell(found: re.Match[str]) -> str:
        if known is None or found[1] in known:
            with suppress(ValueError, SyntaxError):  # It may be the user's text, and no option.
                return flag(found[1], found[2] and ast.literal_eval(found[2]))
        return found[0]

    return re.sub(r"`([a-z_]+)(?:=([^`]+))?`", spell, message)


def command(name: str, **arguments: str) -> str:
    """A command line with these positional `arguments`."""
    return shlex.join(["ids-core", name, *arguments.values()])


def escape_controls(text: str) -> str:
    r"""Write each control character as Python would, such as `\x1b`, so no terminal obeys it."""
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text)
