"""Writing files so that an interruption never leaves half of one, or half of a set."""

import os
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
# This environment variable names a file in which temporary paths are listed. A command sets
# it, so that it can delete those paths after it has killed the process that made them.
TEMPORARY_LIST = "IDS_TEMPORARY_LIST"


@contextmanager
def atomic_path(path: str | os.PathLike[str], *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary sibling of `path`, which replaces it only if the block succeeds.

    The sibling keeps the suffix, because writers choose their format by it. A file that is replaced
    keeps its mode and its group, except that a `private` file is open to its owner alone.
    """
    with atomic_paths(path, private=private) as [temporary]:
        yield temporary


@contextmanager
def atomic_paths(
    *paths: str | os.PathLike[str], delete: Iterable[Path] = (), private: bool = False
) -> Iterator[list[Path]]:
    """As `atomic_path`, for files that belong together. The files in `delete` are removed first.

    Ctrl-C, SIGTERM and SIGHUP wait until the last file has been replaced.
    """
    targets = [Path(path) for path in paths]
    temporaries = [_sibling(target) for target in targets]
    try:
        modes = [_prepare(*pair, private) for pair in zip(temporaries, targets, strict=True)]
        yield temporaries
        for temporary, mode in zip(temporaries, modes, strict=True):
            written = temporary.stat().st_mode  # the writer may have made it private
            with suppress(OSError):  # not every file system has modes
                temporary.chmod(written & mode)
        with _signals_deferred():
            for path in delete:
                path.unlink(missing_ok=True)
            for temporary, target in zip(temporaries, targets, strict=True):
                temporary.replace(target)
    finally:
        for temporary in temporaries:
            temporary.unlink(missing_ok=True)


def _prepare(temporary: Path, target: Path, private: bool) -> int:
    """Set who may read the temporary file before anything is in it. Return the most to allow."""
    temporary.parent.mkdir(parents=True, exist_ok=True)
    delete_at_exit(temporary)
    mode = 0o700 if private else 0o777
    if private or target.is_file():
        temporary.touch(0o600)
    if target.is_file():
        mode &= target.stat().st_mode
        with suppress(OSError, AttributeError):  # a stranger's group, or a system without groups
            os.chown(temporary, -1, target.stat().st_gid)
        with suppress(OSError):
            temporary.chmod(mode | 0o600)
    return mode


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Deliver Ctrl-C, SIGTERM and SIGHUP after the block. This works in the main thread only."""
    # A signal mask would not do: another thread would take the signal.
    arrived: list[int] = []
    handlers = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    handlers[number] = handler
                    signal.signal(number, lambda received, _: arrived.append(received))
        yield
    finally:
        for number, handler in reversed(handlers.items()):
            signal.signal(number, handler)
        for number in dict.fromkeys(arrived):
            signal.raise_signal(number)


def delete_at_exit(path: str | os.PathLike[str]) -> None:
    """Ask the command that this process belongs to, if any, to delete `path` when it ends."""
    if listing := os.environ.get(TEMPORARY_LIST):
        with suppress(OSError), Path(listing).open("ab") as stream:
            stream.write(os.fsencode(Path(path).absolute()) + b"\0")


def _sibling(target: Path) -> Path:
    return target.with_name(f".partial-{uuid.uuid4().hex[:8]}{''.join(target.suffixes[-2:])}")
