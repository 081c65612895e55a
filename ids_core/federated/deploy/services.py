"""Starts Flower's SuperLink or SuperNode in a child process, without Flower's own time limits.

Flower gives up on a task that sends no heartbeat for 60 s, and on an upload that pauses for 180 s.
That is how it notices that the process behind them has died. A heartbeat thread would not be
enough for us, because it stops while a solver holds the GIL or the process is suspended. Nor is
one needed: each of our services ends with the process that takes its tasks (see `processes`).

The heartbeats from a SuperNode to the SuperLink, which show that a party is online, are unchanged.
"""

NO_LIMIT_SECONDS = 365 * 24 * 3600
MAX_SKEW_SECONDS = 300  # between a party's clock and the aggregator's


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
    """Flower has no option for these. Both services keep their tasks in this module's store."""
    from flwr.supercore.corestate import in_memory_corestate as store

    store.HEARTBEAT_DEFAULT_INTERVAL = store.OBJECT_PUSH_SESSION_TTL_SECONDS = NO_LIMIT_SECONDS
