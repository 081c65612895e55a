"""Naming options in messages.

A message names an option as Python does, in backticks: `skiprows=2`. A command shows its messages
through `as_flags`, which makes that --skiprows 2.
"""

import ast
import re
import shlex
from argparse import ArgumentTypeError
from collections.abc import Collection
from contextlib import suppress

OPTION = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")


def option(name: str, value: object = None) -> str:
    """An option as a message names it, with a value if one is advised."""
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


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

    return OPTION.sub(spell, message)


def command(name: str, **arguments: str) -> str:
    """A command line with these positional `arguments`."""
    return shlex.join(["ids-core", name, *arguments.values()])


def parse_words(text: str) -> list[str]:
    """Read a list with commas, as the `type` of a command's argument."""
    return [word.strip() for word in text.split(",")]


def parse_rate(text: str, may_be_zero: bool = False) -> float:
    """Read a share such as 0.01 or 1%, as the `type` of a command's argument."""
    try:
        rate = float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        rate = -1.0
    if not (0 < rate < 1 or (rate == 0 and may_be_zero)):
        raise ArgumentTypeError(f"give a share such as 0.01 or 1%, not {text!r}")
    return rate
