"""Exempt flows: frequent normal flows that score like attacks, and must still raise no alert.

A detector stores them as an array with a row for each flow, and matches only exact copies.
"""

import numpy as np
from numpy.typing import NDArray

from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues


def exact_rows(encoder: FlowEncoder, flows: ColumnValues) -> NDArray:
    """A row for each flow, with its unscaled numbers and then the codes of its categories."""
    return np.vstack(encoder._raw(flows)).T


def is_exempt(encoder: FlowEncoder, flows: ColumnValues, exempt: NDArray | None) -> NDArray:
    """A mask of the flows that equal a row of `exempt`. Two missing values count as equal."""
    found = np.zeros(len(flows), dtype=bool)
    if exempt is not None:
        rows = exact_rows(encoder, flows)
        for flow in exempt:
            found |= ((rows == flow) | (np.isnan(rows) & np.isnan(flow))).all(axis=1)
    return found
