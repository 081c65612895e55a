"""Merging the alerts that have one source, one kind and one time window, in flat memory."""

import math
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.cli.attribution import driving_features
from ids_core.detector.detector import Detector

GROUPED_BY = {"source_ip": "source address", "time": "time"}
# Past either limit, the oldest group is closed early.
MAX_OPEN = 20_000
MAX_VALUES = 300_000  # the distinct addresses and ports that all open groups hold


@dataclass(eq=False)
class Group:
    """Alerts of one kind from one source. Times are seconds since 1970, or NaN if unknown.

    Attributes
    ----------
    row, time : those of its first alert. The window is measured from that time.
    start, end : the earliest and the latest time.
    destinations, ports : the number of its flows to each address, and to each port.
    score : the highest of its alerts.
    example : the address, port and score of the alert that stands for the group. See `rank`.
    reason, features : those of that alert.
    """

    source: str | None
    kind: str
    row: int
    time: float
    start: float
    end: float
    opened_in_log: float  # the latest time of any flow up to its first alert
    opened_on_clock: float
    n_flows: int = 0
    n_written: int = 0  # `n_flows` when the group was last written
    destinations: Counter[str] = field(default_factory=Counter)
    ports: Counter[int] = field(default_factory=Counter)
    score: float = -math.inf
    example: tuple[Any, Any, float] = (None, None, -math.inf)
    reason: str = "classifier"
    features: dict[str, Any] = field(default_factory=dict)

    @property
    def n_values(self) -> int:
        return len(self.destinations) + len(self.ports)

    @property
    def destination(self) -> str | None:
        """The address that more than half of the flows go to, if there is one."""
        return self._majority(self.destinations)

    @property
    def port(self) -> int | None:
        """The port that more than half of the flows go to, if there is one."""
        return self._majority(self.ports)

    def rank(self, address: Any, port: Any, score: float) -> tuple[bool, bool, float]:
        """How well an alert stands for the group: one that goes where most do, then by its score.

        By the score alone, one odd flow would give its features to a flood of thousands.
        """
        half = self.n_flows / 2
        return self.destinations[address] > half, self.ports[port] > half, score

    def _majority(self, counts: Counter) -> Any:
        return next((value for value, n in counts.most_common(1) if 2 * n > self.n_flows), None)


class AlertGroups:
    """Groups the alerts of consecutive chunks. The groups do not depend on where the chunks end.

    An alert joins the open group of its source and kind whose first alert is less than `window`
    seconds from it, or else opens a group. A group closes once the latest time in the log has
    advanced by `window`. Each method returns the groups to write, in the order that they opened.
    """

    def __init__(self, detector: Detector, window: float) -> None:
        self.detector, self.window = detector, window
        self.n_groups = 0
        self.lacking: tuple[str, ...] = ()  # what the flows would be grouped by, if they had it
        # The last part of a key is the time in whole windows, in which at most one group can open.
        self._open: OrderedDict[tuple[str | None, str, int | None], Group] = OrderedDict()
        self._latest, self._n_values = -math.inf, 0

    def add(
        self, X: pd.DataFrame, ends: pd.DataFrame, verdicts: pd.DataFrame, row: int, clock: float
    ) -> list[Group]:
        """Add flows that are numbered from `row`. `ends` holds their `endpoints`."""
        self.lacking = tuple(word for name, word in GROUPED_BY.items() if name not in ends)
        times = seconds_of(ends)
        latest = np.fmax.accumulate(np.append(self._latest, times))[1:]
        alerts = np.flatnonzero(verdicts["alert"])
        columns = [alerts.tolist(), times[alerts].tolist(), latest[alerts].tolist()]
        columns += [values_of(verdicts.iloc[alerts], name) for name in ("prediction", "score")]
        names = ("source_ip", "destination_ip", "destination_port")
        columns += [values_of(ends.iloc[alerts], name) for name in names]

        closed, examples = [], {}
        for position, time, now, kind, score, source, address, port in zip(*columns, strict=True):
            self._latest = now
            closed += self._close_due()
            group = self._group_for(source, kind, time, row + position, clock)
            self._count(group, time, address, port)
            score = round(score, 6)
            group.score = max(group.score, score)
            if group.rank(address, port, score) > group.rank(*group.example):
                group.example, examples[group] = (address, port, score), position
        self._latest = float(latest.max(initial=self._latest))
        if examples:
            positions = list(examples.values())
            self._explain(list(examples), X.iloc[positions], verdicts.iloc[positions])
        return _changed(closed + self._close_due())

    def catch_up(self, clock: float) -> list[Group]:
        """For a live log: the groups not yet written, and those whose window the clock has ended.

        The former stay open. If they grow, they are written once more when they close.
        """
        closed = []
        while self._open and clock >= self._oldest().opened_on_clock + self.window:
            closed.append(self._close_oldest())
        new = []
        for group in reversed(self._open.values()):
            if group.n_written:
                break
            new.append(group)
        return _changed(closed + new[::-1])

    def close(self) -> list[Group]:
        """Close all groups, because the flows have ended."""
        return _changed([self._close_oldest() for _ in range(len(self._open))])

    def _group_for(
        self, source: str | None, kind: str, time: float, row: int, clock: float
    ) -> Group:
        slot = None if math.isnan(time) else int(time // self.window)
        for near in (None,) if slot is None else (slot - 1, slot, slot + 1):
            group = self._open.get((source, kind, near))
            if group and (near == slot or abs(time - group.time) < self.window):
                return group
        self.n_groups += 1
        group = Group(source, kind, row, time, time, time, self._latest, clock)
        self._open[source, kind, slot] = group
        return group

    def _count(self, group: Group, time: float, address: str | None, port: int | None) -> None:
        group.n_flows += 1
        group.start, group.end = min(group.start, time), max(group.end, time)
        self._n_values -= group.n_values
        if address is not None:
            group.destinations[address] += 1
        if port is not None:
            group.ports[port] += 1
        self._n_values += group.n_values

    def _explain(self, groups: list[Group], X: pd.DataFrame, verdicts: pd.DataFrame) -> None:
        features, reasons = driving_features(self.detector, X, verdicts), verdicts.get("reason")
        for position, group in enumerate(groups):
            group.features = features[position]
            group.reason = "classifier" if reasons is None else reasons.iloc[position]

    def _close_due(self) -> list[Group]:
        closed = []
        while self._open and (
            self._latest - self._oldest().opened_in_log >= self.window
            or len(self._open) > MAX_OPEN
            or self._n_values > MAX_VALUES
        ):
            closed.append(self._close_oldest())
        return closed

    def _oldest(self) -> Group:
        return next(iter(self._open.values()))

    def _close_oldest(self) -> Group:
        _, group = self._open.popitem(last=False)
        self._n_values -= group.n_values
        return group


def _changed(groups: list[Group]) -> list[Group]:
    """The groups that have grown since they were written. They now count as written."""
    changed = [group for group in groups if group.n_flows > group.n_written]
    for group in changed:
        group.n_written = group.n_flows
    return changed


def values_of(table: pd.DataFrame, name: str) -> list[Any]:
    """A column as plain values, with None for a gap, and for every row if it is absent."""
    if name not in table:
        return [None] * len(table)
    return table[name].astype(object).where(table[name].notna(), None).tolist()


def seconds_of(ends: pd.DataFrame) -> NDArray:
    """The times of `endpoints` as seconds since 1970, with NaN where they are unknown."""
    if "time" not in ends:
        return np.full(len(ends), np.nan)
    times = ends["time"].dt.tz_localize(None).to_numpy("datetime64[us]")
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")
