"""Child processes that always end with their parent, such as Flower's services, and their ports.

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
from typing import IO

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.1
NO_LIMIT_SECONDS = 365 * 24 * 3600
MAX_SKEW_SECONDS = 300  # between a party's clock and the aggregator's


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


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=5):
        return True
    return False


def run_superlink() -> None:
    from flwr.superlink.cli import flower_superlink
    from flwr.superlink.routers.fleet import node_auth

    # A party signs the time of each request. Flower lets its clock be 305 s behind, but 5 s ahead.
    node_auth.SYSTEM_TIME_TOLERANCE, node_auth.TIMESTAMP_TOLERANCE = MAX_SKEW_SECONDS + 5, 0
    _lift_time_limits()
    flower_superlink()


def run_supernode() -> None:
    from flwr.supernode.cli import flower_supernode

    _lift_time_limits()
    flower_supernode()


def _lift_time_limits() -> None:
    """Flower gives up on a task without a heartbeat for 60 s, and on an upload that pauses 180 s.

    A heartbeat thread would stop while a solver holds the GIL, and none is needed, because each
    service ends with its parent. Flower has no option for these limits. The heartbeats that show
    that a party is online are unchanged.
    """
    from flwr.supercore.corestate import in_memory_corestate as store

    store.HEARTBEAT_DEFAULT_INTERVAL = store.OBJECT_PUSH_SESSION_TTL_SECONDS = NO_LIMIT_SECONDS


def _stop_with_parent(grace: float) -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(grace)
    os._exit(1)


if __name__ == "__main__":
    _, function, grace, *sys.argv[1:] = sys.argv
    threading.Thread(target=_stop_with_parent, args=[float(grace)], daemon=True).start()
    pkgutil.resolve_name(function)()
