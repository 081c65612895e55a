import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from ids_core import Detector, FlowEncoder
from tests.made_up import as_flows, make_flows


def changed_flows(n_rows, seed):
    """Normal backups now look like floods, and a tunnel is a new attack that looks normal."""
    flows = make_flows(n_rows, seed)
    X, y = flows.X.copy(), flows.y.to_numpy(object, copy=True)
    kind = np.where(y == "normal", np.random.default_rng(seed + 100).random(n_rows), 1)
    backup, tunnel = kind < 0.25, (kind >= 0.25) & (kind < 0.45)
    X.loc[backup, ["src_bytes", "duration"]] *= np.exp([6, -5])
    X.loc[tunnel, "src_bytes"] *= np.exp(-5)
    y[tunnel] = "tunnel"
    return as_flows(X, y)


@pytest.fixture(scope="module")
def pool():
    return changed_flows(600, seed=1)


@pytest.fixture(scope="module")
def later():
    return changed_flows(1000, seed=2)


@pytest.fixture(scope="module")
def old():
    return Detector(LogisticRegression(C=100), 0.02, novelty_share=0).fit(make_flows(1000))


@pytest.fixture(scope="module")
def picked(old, pool):
    return old.suggest(pool, 60)


@pytest.fixture(scope="module")
def adapted(old, pool, picked):
    return old.adapt(pool.take(picked), pool)


@pytest.fixture(scope="module")
def place():
    """Flows as points between which a correction's distances are Euclidean, for an old verdict."""

    def place(old, fitted, pool, X, alert):
        logs = FlowEncoder("log").fit(pool.X)
        values = logs.transform(X).clip(0, 1) / logs.transform(pool.X).var(axis=0).sum() ** 0.5
        ranks = fitted.encoder_.transform(X) * fitted.scales_
        blend = np.hstack([0.3 * ranks, 0.7 * values]) / fitted.unit_
        return np.c_[blend, old.old_scores(X)["opinion"]] if alert else ranks / fitted.unit_

    return place
