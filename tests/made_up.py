"""Small made-up flows for the detector's tests."""

import numpy as np
import pandas as pd

from ids_core import Flows


def as_flows(X, y):
    return Flows(X, pd.Series(y, X.index), pd.Series(y, X.index), X[[]])


def make_flows(n_rows, seed=0, gap=5.0):
    """Floods are large, scans are long, and each lies `gap` deviations from normal."""
    rng = np.random.default_rng(seed)
    y = rng.choice(["normal", "flood", "scan"], n_rows, p=[0.6, 0.2, 0.2])
    X = pd.DataFrame(
        {
            "src_bytes": np.exp(rng.normal(5 + gap * (y == "flood"))),
            "duration": np.exp(rng.normal(5 + gap * (y == "scan"))),
            "protocol": rng.choice(["tcp", "udp"], n_rows),
        }
    )
    return as_flows(X, y)
