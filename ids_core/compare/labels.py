"""The classes and attack types of labelled flows."""

import pandas as pd

from ids_core.data.flows import Flows


def classes_of(flows: Flows) -> pd.Series:
    """The class of each flow. Unlabelled flows raise a ValueError."""
    if flows.y is None:
        raise ValueError("The flows have no labels. Give read_flows their `label` and `normal`.")
    return flows.y


def types_of(flows: Flows) -> pd.Series:
    """The attack type of each flow, or its class if the file gives no types."""
    return classes_of(flows) if flows.attack is None else flows.attack
