"""The methods on the leaderboard, each with the settings that tuning may try."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import loguniform, uniform
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from ids_core._utils.checks import check_count, require
from ids_core.data.flows import NORMAL
from ids_core.dnn.classifier import DNNClassifier
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.kernel import KELMClassifier
from ids_core.elm.leaf import LeafELMClassifier, import_lightgbm
from ids_core.elm.multikernel import MKELMClassifier
from ids_core.federated.classifier import FederatedELMClassifier


class Entrant(NamedTuple):
    """A scikit-learn classifier, and lists or distributions to draw its parameters from."""

    estimator: Any
    space: Mapping[str, Any] = MappingProxyType({})


def standard_entrants(*names: str, size: int = 1000) -> dict[str, Entrant]:
    """Return the methods of the committed leaderboard that have these names, or all of them.

    The names are "ELM", "KELM", "MKELM", "leaf ELM", "federated ELM", "DNN", "logistic regression",
    "random forest", "LightGBM" and "always attack". Only "DNN" needs an extra. An ELM gets `size`
    neurons or centres, and a forest or a leaf ELM a tenth as many trees.
    """
    check_count("size", size)
    builders = _builders(size)
    if unknown := [name for name in names if not isinstance(name, str) or name not in builders]:
        raise ValueError(f"There is no method {unknown[0]!r}: choose from {', '.join(builders)}.")
    if not names or "DNN" in names:
        require("dnn")
    return {name: builders[name]() for name in names or builders}


def _builders(size: int) -> dict[str, Callable[[], Entrant]]:
    """Each entrant is built on request, so that a library is imported only if it is wanted."""
    C, trees = loguniform(1, 10_000), max(size // 10, 1)
    activation = ["sigmoid", "tanh", "relu"]
    return {
        "ELM": lambda: Entrant(
            ELMClassifier(size), {"C": loguniform(0.1, 1000), "activation": activation}
        ),
        "KELM": lambda: Entrant(
            KELMClassifier(100.0, 4.0, n_centers=size), {"C": C, "widths": loguniform(0.5, 32)}
        ),
        "MKELM": lambda: Entrant(
            MKELMClassifier(C=100.0, search_rows=4 * size, n_centers=size),
            {"C": C, "n_kernels": [2, 4, 8]},
        ),
        "leaf ELM": lambda: Entrant(
            LeafELMClassifier(trees),
            {"C": loguniform(0.003, 1), "n_leaves": [15, 31], "normal": [NORMAL, None]},
        ),
        "federated ELM": lambda: Entrant(
            FederatedELMClassifier(ELMClassifier(size), rounds=5),
            {
                "elm__C": loguniform(0.1, 1000),
                "elm__activation": activation,
                "C1": loguniform(0.1, 100),
            },
        ),
        "DNN": lambda: Entrant(
            DNNClassifier(epochs=30, batch_size=256),
            {
                "n_layers": [1, 2, 3],
                "dropout": uniform(0, 0.4),
                "activation": ["relu", "tanh"],
                "learning_rate": loguniform(1e-3, 1e-2),
            },
        ),
        "logistic regression": lambda: Entrant(
            # The default solver, L-BFGS, stops early at a point that depends on rounding.
            LogisticRegression(solver="newton-cholesky"),
            {"C": loguniform(0.1, 100)},
        ),
        "random forest": lambda: Entrant(
            RandomForestClassifier(trees),
            {
                "max_features": ["sqrt", "log2", 0.2],
                "min_samples_leaf": [1, 2, 4],
                "class_weight": [None, "balanced"],
            },
        ),
        "LightGBM": lambda: Entrant(
            # Without a ridge, a tiny class can make it diverge.
            import_lightgbm().LGBMClassifier(
                n_estimators=trees, reg_lambda=1.0, n_jobs=1, verbose=-1
            ),
            {
                "n_estimators": [trees, 2 * trees],
                "learning_rate": loguniform(0.05, 0.3),
                "num_leaves": [15, 31, 63],
                "min_child_samples": [5, 20],
                "colsample_bytree": [0.4, 0.7, 1.0],
            },
        ),
        "always attack": lambda: Entrant(AlwaysAttack()),
    }


STANDARD_NAMES = tuple(_builders(1))


def judges_rows_alone(estimator: Any) -> bool:
    """Whether it is of a standard entrant's class, whose verdict on a row ignores other rows."""
    package, name = type(estimator).__module__.split(".")[0], type(estimator).__name__
    peers = ("LogisticRegression", "RandomForestClassifier", "LGBMClassifier")
    return package == "ids_core" or (package in ("sklearn", "lightgbm") and name in peers)


class AlwaysAttack(DummyClassifier):
    """A baseline that predicts the commonest attack for every flow."""

    def __init__(self) -> None:
        super().__init__(strategy="constant")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.constant = pd.Series(y).value_counts().drop(NORMAL).idxmax()
        return super().fit(X, y)
