import numpy as np
import pandas as pd
import pytest

from ids_core import Flows


@pytest.fixture
def flows():
    """Only `size` tells floods from normal flows, and not perfectly."""
    rng = np.random.default_rng(0)
    y = pd.Series(rng.choice(["normal", "flood"], 400))
    X = pd.DataFrame(
        {
            "noise": rng.random(400),
            "size": rng.normal(10 + 3 * (y == "flood")),
            "protocol": rng.choice(["tcp", "udp"], 400),
        }
    )
    meta = pd.DataFrame({"ts": (1_600_000_000 + rng.permutation(400)).astype(str)})
    return Flows(X, y, y, meta, set_aside={"ts": "time"})
