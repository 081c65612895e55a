"""The files that a command line names: opening pipes, and keeping outputs off the inputs."""

import io
import os
import stat
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from ids_core.cli.output_paths import existing

STANDARD = "-"


class Data(NamedTuple):
    """The flows that a command reads."""

    source: Path | list[Path] | IO[bytes]  # as `read_flows` takes it
    name: str  # outputs are named after it
    paths: list[Path]  # the files that no output may replace

    @property
    def is_stream(self) -> bool:
        """Whether the flows may go on arriving. A file on standard input does not count."""
        return not isinstance(self.source, Path | list) and not self.source.seekable()

    @property
    def description(self) -> str:
        if isinstance(self.source, list):
            return f"{len(self.source):,} inputs"
        return self.name if isinstance(self.source, Path) else self.source.name


def open_data(names: list[str], stack: ExitStack) -> Data:
    """Check that the inputs exist, and open the one that is standard input or a named pipe."""
    paths = [Path("/dev/stdin") if name == STANDARD else existing(name) for name in names]
    if STANDARD not in names and not any(map(is_special, paths)):
        inside = [file for path in paths if path.is_dir() for file in path.iterdir()]
        return Data(paths if paths[1:] else paths[0], names[0], paths + inside)
    if names[1:]:
        raise ValueError("A pipe cannot be read together with other files. Join them with cat.")
    if names[0] == STANDARD and (sys.stdin is None or os.isatty(0)):
        raise ValueError("Nothing is piped to standard input. Pipe flows in, or name their file.")
    # Without a buffer there is no lock, so it can be closed while another thread waits for input.
    file = io.FileIO(os.dup(0) if names[0] == STANDARD else paths[0])
    file.name = "standard input" if names[0] == STANDARD else names[0]
    return Data(stack.enter_context(file), "stdin", paths)


def is_special(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, none of which may be replaced."""
    if path.is_symlink() and str(path.absolute()).startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


def open_output(path: Path, inputs: Iterable[Path]) -> IO[bytes]:
    """Open standard output or a special file, unless the shell has redirected it to an input."""
    if str(path) == STANDARD and sys.stdout is None:
        raise ValueError("Standard output is closed. Name a file with --out.")
    target = 1 if str(path) == STANDARD else path
    if stat.S_ISREG((status := os.stat(target)).st_mode):  # noqa: PTH116
        for other in inputs:
            if other.exists() and os.path.samestat(status, other.stat()):
                raise ValueError(f"The output goes to {other}, which is an input. Name another.")
    return open(1, "wb", closefd=False) if target == 1 else path.open("ab")
