"""Writing files so that none is left half written, and none replaces a file of another kind."""

import os
import re
import signal
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

HEADER = "ids-core.json"  # the member of a zip archive that makes it a model file


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path of the same name, which replaces `path` if the block succeeds.

    A replaced file keeps its mode and group, but a `private` file is open to its owner alone.
    """
    target, mode = Path(path), 0o700 if private else 0o777
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as folder:
        temporary = Path(folder, target.name)
        if target.is_file():
            mode &= target.stat().st_mode
            temporary.touch()
            with suppress(OSError, AttributeError):  # no modes or groups, or a stranger's group
                temporary.chmod(mode | 0o600)
                os.chown(temporary, -1, target.stat().st_gid)
        yield temporary
        with suppress(OSError):
            temporary.chmod(mode & temporary.stat().st_mode)  # the writer may have made it private
        temporary.replace(target)


def exit_on_signals(first: Callable[[], None] = lambda: None) -> None:
    """Make Ctrl-C, SIGTERM and SIGHUP call `first` and raise SystemExit, so blocks clean up."""
    last = -float("inf")

    def leave(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() > last + 1:  # make repeats a signal, which must not stop the clean-up
            last = time.monotonic()
            first()
            raise SystemExit(128 + number)

    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, leave)


def starts_with(pattern: bytes, path: Path) -> bool:
    """Whether a file's first bytes match a regular expression."""
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(2**16)))


def is_model(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, HEADER).exists()
    return path.suffix == ".ids" and starts_with(b"PK", path)  # one that was cut short


def check_replaceable(
    path: Path, kind: str = "a model file", matches: Callable[[Path], bool] = is_model
) -> None:
    """Raise ValueError unless `path` is free, an empty file, or a file of this kind."""
    if path.is_dir() or (path.is_file() and path.stat().st_size and not matches(path)):
        raise ValueError(
            f"{path} exists and is not {kind}, so its content would be lost. Name another "
            "output, or move it away."
        )


def first_free(path: Path) -> Path:
    """`path`, or else the first of NAME-2, NAME-3 and so on that names no file."""
    names = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in names if not os.path.lexists(name))
