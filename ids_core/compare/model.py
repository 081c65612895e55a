"""Fitting an entrant with one setting of its parameters, whichever conventions it follows."""

import json
import re
from collections import Counter
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import ParameterSampler

from ids_core.compare.entrants import Entrant
from ids_core.detector.classifiers import odds_and_votes
from ids_core.elm.base import has_own_probabilities


class Model:
    """A fitted copy of an entrant's estimator. Every `random_state` in it is set to `seed`.

    `setting` is JSON from `draw_settings`. An estimator that refuses classes by name, as XGBoost's
    does, gets them as numbers from 0.
    """

    def __init__(self, entrant: Entrant, setting: str, seed: int, X: Any, y: NDArray) -> None:
        self.classes = np.sort(pd.unique(y))
        self.labels = pd.Index(self.classes)  # the classes as the estimator knows them
        self.estimator = configured(entrant, setting, seed)
        try:
            self.estimator.fit(X, y)
        except (TypeError, ValueError) as refusal:
            numbers = self.labels.get_indexer(y)
            self.labels = pd.RangeIndex(len(self.classes))
            self.estimator = configured(entrant, setting, seed)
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


def configured(entrant: Entrant, setting: str, seed: int) -> Any:
    """Return an unfitted copy of the estimator, with the setting and the seed."""
    estimator = clone(entrant.estimator, safe=False)
    if not hasattr(estimator, "get_params"):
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
