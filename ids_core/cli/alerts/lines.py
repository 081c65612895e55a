"""Choosing the lines that scoring writes: which flows, in which format, and whether in groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ids_core.cli.alerts import json_format
from ids_core.cli.alerts.attribution import driving_features
from ids_core.cli.alerts.csv_format import csv_lines, flow_table, group_table
from ids_core.cli.alerts.groups import Group
from ids_core.data.flows import Flows
from ids_core.detector.detector import Detector


@dataclass(frozen=True)
class Lines:
    """The form of the output.

    Attributes
    ----------
    format : "csv", or "jsonl", which also names the features behind each alert.
    alerts_only : whether to leave out the flows that raise no alert.
    window : if given, alerts are grouped by source, kind and a window of this many seconds.
    for_terminal : whether to escape control characters in CSV. JSON always escapes them.
    """

    format: str = "csv"
    alerts_only: bool = False
    window: float | None = None
    for_terminal: bool = False

    def of_flows(
        self, detector: Detector, flows: Flows, X: pd.DataFrame, verdicts: pd.DataFrame, row: int
    ) -> bytes:
        """The lines of flows that are numbered from `row`. `X` has the detector's columns."""
        rows = np.arange(len(flows)) + row
        if self.alerts_only:
            alert = verdicts["alert"].to_numpy()
            flows, X, verdicts, rows = flows.take(alert), X[alert], verdicts[alert], rows[alert]
        if self.format == "csv":
            table = flow_table(flows, verdicts, rows)
            return csv_lines(table, header=row == 1, for_terminal=self.for_terminal)
        if not len(flows):
            return b""
        features = driving_features(detector, X, verdicts)
        return json_format.flow_lines(flows, verdicts, rows.tolist(), features)

    def of_groups(self, groups: list[Group], *, header: bool = False) -> bytes:
        if self.format == "jsonl":
            return json_format.group_lines(groups)
        if not groups and not header:
            return b""
        return csv_lines(group_table(groups), header=header, for_terminal=self.for_terminal)
