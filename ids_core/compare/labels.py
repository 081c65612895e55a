"""The labels of flows that must have some."""

import pandas as pd

from ids_core.data.flows import Flows


def classes_of(flows: Flows) -> pd.Series:
    if flows.y is None:
        raise ValueError("The flows have no labels. Give read_flows their `label` and `normal`.")
    return flows.y


def types_of(flows: Flows) -> pd.Series:
    """The finest labels that there are."""
    return classes_of(flows) if flows.attack is None else flows.attack
