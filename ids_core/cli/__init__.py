"""The command `ids-core`: `arguments` reads its command line, and `commands` makes the calls.

Everything that reads or writes a user's files is here: `training` writes a model and its `report`,
`verdicts` scores a file or a stream into `alerts`, and `labelling` suggests flows and adapts.

Nothing slow is imported until the arguments have been read, so that --help answers at once.
"""

import atexit
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NoReturn

from ids_core._utils.options import as_flags
from ids_core._utils.text import escape_controls
from ids_core.cli.arguments import parse_arguments

FAILED = 1
PIPE_CLOSED = 141  # what a shell reports for a program that SIGPIPE has ended


def run() -> NoReturn:
    """Run the installed command. It owns the process: it handles signals, and does not return."""
    arguments = parse_arguments()
    from ids_core._utils.stopping import clean_up_at_exit

    clean_up_at_exit("Interrupted. No file is half written.")
    status = _execute(arguments)
    # Python's own exit would wait for a thread that is reading a pipe, and unload every module.
    atexit._run_exitfuncs()
    os._exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command within this process, and return its exit status."""
    return _execute(parse_arguments(argv))


def _execute(arguments: Namespace) -> int:
    from ids_core.cli import commands, files

    def say(*lines: str) -> None:
        """Print to standard error, because standard output is for data alone."""
        if sys.stderr is not None:  # with a closed one, `print` would use standard output
            shown = (escape_controls(as_flags(line, vars(arguments))) for line in lines)
            print(*shown, sep="\n", file=sys.stderr, flush=True)

    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            data = files.open_data(arguments.data, stack)
            return getattr(commands, arguments.command)(arguments, data, say) or 0
    except BrokenPipeError:
        return PIPE_CLOSED
    except (ValueError, ImportError, OSError) as error:
        message = str(error)
    except MemoryError:
        message = "There is not enough memory. Use fewer flows, or a machine with more memory."
    with suppress(OSError):
        say(*f"ids-core {arguments.command}: {message}".split("\n"))
    return FAILED
