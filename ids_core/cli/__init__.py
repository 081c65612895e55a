"""The command `ids-core`, and everything else that reads or writes a user's files.

`arguments` reads the command line, and `commands` checks its `paths` and makes one call:

- `training` takes a `sampling` of the flows, makes an `evaluation` on a `split` of them, and
  writes a model and its `report`.
- `verdicts` scores a file or a stream, writing `lines` on flows or `groups`, with `attribution`.
- `labelling` suggests flows in a `label_file`, and adapts a detector to it.

Nothing slow is imported until the arguments have been read, so that --help answers at once.
"""

import gc
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import NoReturn

from ids_core._utils.checks import as_flags, escape_controls
from ids_core._utils.files import exit_on_signals
from ids_core.cli import commands
from ids_core.cli.arguments import parse_arguments
from ids_core.cli.paths import open_data

FAILED = 1
PIPE_CLOSED = 141  # what a shell reports for a program that SIGPIPE has ended


def run() -> NoReturn:
    """Run the installed command, which owns the process."""
    exit_on_signals()
    arguments = parse_arguments()
    # Arrow's own allocator would keep tens of megabytes that its threads have freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many lasting objects. Searching them for garbage takes a third of a short run.
    gc.disable()
    import_module("ids_core.cli.verdicts")
    import_module("skops.io")
    gc.freeze()
    gc.enable()
    sys.exit(_execute(arguments))


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command within this process, and return its exit status."""
    return _execute(parse_arguments(argv))


def _execute(arguments: Namespace) -> int:
    def say(*lines: str) -> None:
        """Print to standard error, because standard output is for data alone."""
        if sys.stderr is not None:  # with a closed one, `print` would use standard output
            shown = (escape_controls(as_flags(line, vars(arguments))) for line in lines)
            print(*shown, sep="\n", file=sys.stderr, flush=True)

    try:
        with warnings.catch_warnings(), ExitStack() as stack:
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            data = open_data(arguments.data, stack)
            return getattr(commands, arguments.command)(arguments, data, say) or 0
    except BrokenPipeError:
        return PIPE_CLOSED
    except (ValueError, ImportError, OSError, MemoryError) as error:
        with suppress(OSError):
            say(*f"ids-core {arguments.command}: {str(error) or 'out of memory.'}".split("\n"))
        return FAILED
