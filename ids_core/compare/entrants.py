"""The methods on the leaderboard, each with the settings that tuning may try."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import pandas as pd
from lightgbm import LGBMClassifier
from numpy.typing import ArrayLike
from scipy.stats import loguniform, uniform
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from ids_core.data.flows import NORMAL
from ids_core.dnn.classifier import DNNClassifier
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.kernel import KELMClassifier
from ids_core.elm.leaf import LeafELMClassifier
from ids_core.elm.multikernel import MKELMClassifier
from ids_core.federated.classifier import FederatedELMClassifier


class Entrant(NamedTuple):
    """A scikit-learn classifier, and lists or distributions to draw its parameters from."""

    estimator: Any
    space: Mapping[str, Any] = MappingProxyType({})


def standard_entrants(size: int = 1000) -> dict[str, Entrant]:
    """The papers' methods, our leaf ELM and four baselines.

    An ELM gets `size` neurons or centres, and a forest or a leaf ELM a tenth as many trees.
    """
    C, trees = loguniform(1, 10_000), max(size // 10, 1)
    activation = ["sigmoid", "tanh", "relu"]
    return {
        "ELM": Entrant(ELMClassifier(size), {"C": loguniform(0.1, 1000), "activation": activation}),
        "KELM": Entrant(
            KELMClassifier(100.0, 4.0, n_centers=size), {"C": C, "widths": loguniform(0.5, 32)}
        ),
        "MKELM": Entrant(
            MKELMClassifier(C=100.0, search_rows=4 * size, n_centers=size),
            {"C": C, "n_kernels": [2, 4, 8]},
        ),
        "leaf ELM": Entrant(
            LeafELMClassifier(trees),
            {"C": loguniform(0.003, 1), "n_leaves": [15, 31], "normal": [NORMAL, None]},
        ),
        "federated ELM": Entrant(
            FederatedELMClassifier(ELMClassifier(size), rounds=5),
            {
                "elm__C": loguniform(0.1, 1000),
                "elm__activation": activation,
                "C1": loguniform(0.1, 100),
            },
        ),
        "DNN": Entrant(
            DNNClassifier(epochs=30, batch_size=256),
            {
                "n_layers": [1, 2, 3],
                "dropout": uniform(0, 0.4),
                "activation": ["relu", "tanh"],
                "learning_rate": loguniform(1e-3, 1e-2),
            },
        ),
        "logistic regression": Entrant(
            # The default solver, L-BFGS, stops early at a point that depends on rounding.
            LogisticRegression(solver="newton-cholesky"),
            {"C": loguniform(0.1, 100)},
        ),
        "random forest": Entrant(
            RandomForestClassifier(trees),
            {
                "max_features": ["sqrt", "log2", 0.2],
                "min_samples_leaf": [1, 2, 4],
                "class_weight": [None, "balanced"],
            },
        ),
        "LightGBM": Entrant(
            # Without a ridge, a tiny class can make it diverge.
            LGBMClassifier(n_estimators=trees, reg_lambda=1.0, n_jobs=1, verbose=-1),
            {
                "n_estimators": [trees, 2 * trees],
                "learning_rate": loguniform(0.05, 0.3),
                "num_leaves": [15, 31, 63],
                "min_child_samples": [5, 20],
                "colsample_bytree": [0.4, 0.7, 1.0],
            },
        ),
        "always attack": Entrant(AlwaysAttack()),
    }


class AlwaysAttack(DummyClassifier):
    """A baseline that predicts the commonest attack for every flow."""

    def __init__(self) -> None:
        super().__init__(strategy="constant")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.constant = pd.Series(y).value_counts().drop(NORMAL).idxmax()
        return super().fit(X, y)
