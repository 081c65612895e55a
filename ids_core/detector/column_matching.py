"""Finding a model's columns in new flows, whatever their order and spelling."""

import pandas as pd

from ids_core.data.flows import Flows
from ids_core.features.encoding import select_columns
from ids_core.io.formats import name_key


def match_columns(flows: Flows | pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """The `wanted` columns, matched by name while ignoring case, spaces and punctuation."""
    table = flows.X if isinstance(flows, Flows) else flows
    if not isinstance(table, pd.DataFrame):
        raise ValueError("Give the Flows that read_flows returns, or a DataFrame.")
    if table.columns.tolist() == wanted:
        return table
    if isinstance(flows, Flows):
        # A column that was a feature in the training file may have been set aside in this one.
        set_aside = flows.meta.drop(columns=table.columns, errors="ignore")
        table = pd.concat([table, set_aside.set_axis(table.index)], axis=1)
    given = [str(name) for name in table.columns]
    absent = {name_key(name): name for name in wanted if name not in given}
    names = [name if name in wanted else absent.get(name_key(name), name) for name in given]
    return select_columns(table.set_axis(names, axis=1), wanted)
