"""Messages for the user. They go to standard error, because standard output is for data alone."""

import sys
from argparse import Namespace

from ids_core._utils.options import as_flags
from ids_core._utils.text import escape_controls


def say(arguments: Namespace, *lines: str) -> None:
    """Print the lines, with options spelled as the flags of the command that has `arguments`."""
    if sys.stderr is not None:  # with a closed one, `print` would use standard output
        shown = (escape_controls(as_flags(line, vars(arguments))) for line in lines)
        print(*shown, sep="\n", file=sys.stderr, flush=True)
