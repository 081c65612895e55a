"""Child processes that always end with their parent, and helpers for ports.

Each child runs this module, which watches a pipe that only the parent holds open. The operating
system closes that pipe even if the parent is killed, and the child then stops itself.
"""

import os
import pkgutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NoReturn

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.1


@contextmanager
def child_process(
    function: str, *arguments: object, output: IO | None = None, grace: float = 2
) -> Iterator[subprocess.Popen]:
    """Run "module:function" in a child process, with `arguments` as its command line.

    The child is stopped when the block ends, and has `grace` seconds to clean up.
    """
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, function, str(grace), *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        start_new_session=True,  # Ctrl-C reaches the parent alone, which stops its children in turn
    )
    try:
        yield child
    finally:
        try:
            with suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=grace + 1)  # closes the pipe
        finally:
            child.kill()
            child.wait()


def exit_on_termination() -> None:
    """Make SIGTERM raise SystemExit, so that children are stopped and temporary files removed."""

    def leave(number: int, _: object) -> NoReturn:
        raise SystemExit(128 + number)

    signal.signal(signal.SIGTERM, leave)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=5):
        return True
    return False


def _stop_with_parent(grace: float) -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(grace)
    os._exit(1)


if __name__ == "__main__":
    _, function, grace, *sys.argv[1:] = sys.argv
    threading.Thread(target=_stop_with_parent, args=[float(grace)], daemon=True).start()
    pkgutil.resolve_name(function)()
