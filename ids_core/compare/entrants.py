"""The methods on the leaderboard: their settings to tune, and fitting one with a setting."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from types import MappingProxyType, SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import loguniform, uniform
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ParameterSampler

from ids_core._utils.checks import check_count, require
from ids_core.data.flows import NORMAL
from ids_core.detector.classifiers import odds_and_votes
from ids_core.dnn.classifier import DNNClassifier
from ids_core.elm.base import has_own_probabilities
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
    if unknown := [name for name in names if name not in builders]:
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


class Model:
    """A fitted copy of an entrant's estimator. Every `random_state` in it is set to `seed`.

    `setting` is JSON from `draw_settings`. An estimator that refuses classes by name, as XGBoost's
    does, gets them as numbers from 0.
    """

    def __init__(self, entrant: Entrant, setting: str, seed: int, X: Any, y: NDArray) -> None:
        self.classes = np.sort(pd.unique(y))
        self.labels = pd.Index(self.classes)  # the classes as the estimator knows them
        self.estimator = _configured(entrant, setting, seed)
        try:
            self.estimator.fit(X, y)
        except (TypeError, ValueError) as refusal:
            numbers = self.labels.get_indexer(y)
            self.labels = pd.RangeIndex(len(self.classes))
            self.estimator = _configured(entrant, setting, seed)
            try:
                self.estimator.fit(X, numbers)
            except (TypeError, ValueError):
                raise refusal from None

    def predict(self, X: Any) -> NDArray:
        """Return the name of each row's class."""
        predicted = np.asarray(self.estimator.predict(X))
        if predicted.shape not in [(len(X),), (len(X), 1)]:
            raise ValueError(f"predict gave shape {predicted.shape} for {len(X):,} rows.")
        return self._names(predicted.ravel())

    def odds_and_votes(self, X: Any) -> tuple[NDArray, pd.DataFrame]:
        """Return each row's odds of being an attack, and its vote for each class."""
        scorers = {
            name: getattr(self.estimator, name)
            for name in ("predict_proba", "decision_function")
            if hasattr(self.estimator, name)
        }
        if not has_own_probabilities(self.estimator):
            scorers.pop("predict_proba", None)
        classes = self._names(np.asarray(getattr(self.estimator, "classes_", self.labels)))
        return odds_and_votes(SimpleNamespace(classes_=classes, predict=self.predict, **scorers), X)

    def _names(self, labels: NDArray) -> NDArray:
        positions = self.labels.get_indexer(labels.astype(int) if labels.dtype == bool else labels)
        if (positions < 0).any():
            raise ValueError(
                f"It named the class {labels[positions < 0].tolist()[0]!r}, but was trained on "
                f"{self.labels.tolist()}. predict must return the labels that fit was given."
            )
        return self.classes[positions]


def draw_settings(entrant: Entrant, count: int) -> list[str]:
    """Draw up to `count` settings from the entrant's space, each as JSON, and always the same."""
    if not entrant.space or not count:
        return []
    space = {
        name: values if hasattr(values, "rvs") else _labels(values)
        for name, values in entrant.space.items()
    }
    sampler = ParameterSampler(space, count, random_state=0)
    # A small grid has fewer settings than trials, and scikit-learn would warn of it.
    sampler.n_iter = len(sampler)
    return [json.dumps({name: _plain(value) for name, value in s.items()}) for s in sampler]


def _configured(entrant: Entrant, setting: str, seed: int) -> Any:
    """Return an unfitted copy of the estimator, with the setting and the seed."""
    estimator = clone(entrant.estimator, safe=False)
    if not (entrant.space or hasattr(estimator, "get_params")):
        if hasattr(estimator, "random_state"):
            estimator.random_state = seed
        return estimator
    drawn = json.loads(setting)
    for name, label in drawn.items():
        if not hasattr(values := entrant.space[name], "rvs"):
            position = [*map(json.dumps, _labels(values))].index(json.dumps(label))
            drawn[name] = clone(list(values)[position], safe=False)
    estimator.set_params(**drawn)
    names = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    estimator.set_params(**{name: seed for name in names if name not in drawn})
    return estimator


def _labels(choices: Any) -> list:
    """What stands for each choice in a setting. Choices that read alike get their position too."""
    labels = [_plain(choice) for choice in choices]
    counts = Counter(map(json.dumps, labels))
    return [
        label if counts[json.dumps(label)] == 1 else f"{label} (choice {i})"
        for i, label in enumerate(labels)
    ]


def _plain(value: Any) -> Any:
    """A value as JSON holds it. Reals keep three digits, so that a setting reads easily."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return float(f"{value:.3g}")
    # An address in memory would differ in the next process.
    return value if isinstance(value, str | int | None) else re.sub(r" at 0x\w+", "", repr(value))
