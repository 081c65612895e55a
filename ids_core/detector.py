"""A detector: an encoder, a classifier, and a threshold set for a stated false-alarm rate."""

import os
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ids_core.blocks import row_blocks
from ids_core.checks import check_count
from ids_core.data.encoding import FlowEncoder, select_columns
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.formats import key
from ids_core.data.splits import row_groups, stratified_sample
from ids_core.recipes import RECIPES, default_encoder
from ids_core.store import load_model, save_model

N_FOLDS = 5
ENOUGH_ALARMS = 10  # a threshold that rests on this many false alarms is good to about a third
MAX_CLASSES = 100
MAX_CELLS = 10_000_000  # of the training table; encoded, a cell takes up to 128 bytes
BLOCK_ROWS = 8192


class Detector(BaseEstimator):
    """Learn from labelled flows, then give a verdict on each new one.

    >>> detector = Detector().fit(read_flows("flows.csv"))  # doctest: +SKIP
    >>> detector.predict(read_flows("new.csv"))  # doctest: +SKIP

    Parameters
    ----------
    model : "kelm", "elm", "mkelm", "dnn", "lightgbm", or any scikit-learn classifier.
    false_alarm_rate : the share of normal flows that may raise an alert.
    encoder : a FlowEncoder. By default, the one that suits the model.
    max_rows : a larger table is sampled down to this, and a very wide one further. Small classes
        keep all their rows.
    random_state : seeds the sample, the held-out rows and a model given by name.

    Attributes
    ----------
    encoder_, model_ : the fitted parts.
    classes_ : the names that `predict` can give.
    threshold_ : a flow that scores above it raises an alert.
    held_out_ : dict of `normal_rows`, `attack_rows`, `false_positive_rate` and `detection_rate`
        on the rows that set the threshold.
    n_rows_ : the number of rows that `model_` learned from.
    simulated_ : whether they were simulated.
    """

    def __init__(
        self,
        model: Any = "kelm",
        false_alarm_rate: float = 0.01,
        *,
        encoder: FlowEncoder | None = None,
        max_rows: int = 200_000,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.false_alarm_rate = false_alarm_rate
        self.encoder = encoder
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, flows: Flows) -> Self:
        """Fit the model, and set the threshold on rows that it has not seen.

        A fifth of the rows is held out, identical rows together. If that gives too few normal
        rows, each fifth is held out in turn, and the final model learns from all of them.
        """
        self._check_parameters()
        labels = check_labels(flows)
        n_rows = min(self.max_rows, MAX_CELLS // max(flows.X.shape[1], 1))
        at_least = max(n_rows // (4 * labels.nunique()), 1)
        sample = stratified_sample(labels, n_rows, self.random_state, at_least=at_least)
        X, y = flows.X.iloc[sample], np.array(labels.iloc[sample], dtype=object)
        normal = y == NORMAL
        groups = row_groups(X)
        folds = _folds(groups, y, self.random_state)
        if (n_distinct := len(set(folds[normal]))) < N_FOLDS:
            raise ValueError(
                f"Setting a threshold takes {N_FOLDS} distinct normal flows at the very least, and "
                f"there are {n_distinct}. Add normal traffic: a few hundred flows are a start."
            )
        n_held_out = len(np.unique(groups[normal & (folds == 0)]))
        one_is_enough = n_held_out * self.false_alarm_rate >= ENOUGH_ALARMS
        scores = np.full(len(y), np.nan)
        for fold in range(1 if one_is_enough else N_FOLDS):
            self._learn(X[folds != fold], y[folds != fold])
            scores[folds == fold] = self._judge(X[folds == fold])[0]
        if not one_is_enough:
            self._learn(X, y)
        scored = ~np.isnan(scores)
        self._set_threshold(scores[scored & normal], scores[scored & ~normal])
        self.simulated_ = flows.simulated
        return self

    def predict(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """One row for each flow, in order and under its index. Labels are not needed.

        `score` runs from 0 to 1 and ranks flows; it is not a calibrated probability. `alert` is
        whether it exceeds the threshold. `prediction` is then the likeliest attack, else "normal".
        """
        X = self._features(flows)
        score, attack = self._judge(X)
        alert = score > self.threshold_
        prediction = pd.Series(np.where(alert, attack, NORMAL), X.index, dtype=str)
        return pd.DataFrame({"prediction": prediction, "score": score, "alert": alert}, X.index)

    def count_repairs(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """The gaps, infinities and unseen symbols that `predict` meets, by column."""
        X = self._features(flows)
        return self.encoder_.count_repairs(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which holds no code."""
        check_is_fitted(self, "threshold_")
        save_model(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        detector = load_model(path)
        if not isinstance(detector, cls):
            raise ValueError(f"{path} holds a {type(detector).__name__}, not a Detector.")
        return detector

    def _check_parameters(self) -> None:
        named = isinstance(self.model, str) and self.model in RECIPES
        if not named and not hasattr(self.model, "fit"):
            raise ValueError(
                f"model must be one of {', '.join(RECIPES)}, or a classifier, not {self.model!r}."
            )
        rate: Any = self.false_alarm_rate
        if not isinstance(rate, Real) or not 0 < float(rate) < 1:
            raise ValueError(
                f"The false-alarm rate must be between 0 and 1 (0.01 is 1%), not {rate!r}."
            )
        check_count("max_rows", self.max_rows, least=50)

    def _learn(self, X: pd.DataFrame, y: NDArray) -> None:
        given = self.encoder
        encoder = default_encoder(self.model, X.shape[1]) if given is None else clone(given)
        encoded = encoder.fit(X).transform(X)
        if isinstance(self.model, str):
            model = RECIPES[self.model](encoded, self.random_state)
        else:
            model = clone(self.model)
        self.encoder_, self.model_ = encoder, model.fit(encoded, y)
        self.classes_, self.n_rows_ = np.asarray(model.classes_, dtype=object), len(y)

    def _judge(self, X: pd.DataFrame) -> tuple[NDArray, NDArray]:
        """Each row's score and likeliest attack. Only a block is encoded at a time."""
        normal = self.classes_ == NORMAL
        score, attack = np.empty(len(X)), np.empty(len(X), dtype=object)
        for rows in row_blocks(len(X), BLOCK_ROWS):
            score[rows], votes = _scores(self.model_, self.encoder_.transform(X.iloc[rows]), normal)
            attack[rows] = self.classes_[~normal][votes[:, ~normal].argmax(axis=1)]
        if np.isnan(score).any():
            raise ValueError("The model gave a score that is not a number. Try another model.")
        return score, attack

    def _set_threshold(self, normal: NDArray, attack: NDArray) -> None:
        """With n normal scores, a new one exceeds the k-th highest with chance k / (n + 1)."""
        k = max(int(self.false_alarm_rate * (len(normal) + 1)), 1)
        # The margin keeps copies of that very row quiet, however a later sum is rounded.
        self.threshold_ = float(np.sort(normal)[-k] * (1 + 1e-5))
        self.held_out_ = {
            "normal_rows": len(normal),
            "attack_rows": len(attack),
            "false_positive_rate": float(np.mean(normal > self.threshold_)),
            "detection_rate": float(np.mean(attack > self.threshold_)) if len(attack) else np.nan,
        }

    def _features(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self, "threshold_")
        return match_columns(flows, self.encoder_.columns_)


def match_columns(flows: Flows | pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """The `wanted` columns, found by name whatever its case, spaces and punctuation."""
    if isinstance(flows, Flows):
        # A reader may set a column aside in one file that it kept in another.
        spare = flows.meta.drop(columns=flows.X.columns, errors="ignore")
        flows = pd.concat([flows.X, spare.set_axis(flows.X.index)], axis=1)
    if not isinstance(flows, pd.DataFrame):
        raise ValueError("Give the Flows that read_flows returns, or a DataFrame.")
    given = [str(name) for name in flows.columns]
    absent = {key(name): name for name in wanted if name not in given}
    names = [name if name in wanted else absent.get(key(name), name) for name in given]
    return select_columns(flows.set_axis(names, axis=1), wanted)


def check_labels(flows: Flows) -> pd.Series:
    """The classes of `flows`, if a detector can learn from them."""
    if not isinstance(flows, Flows):
        raise ValueError(f"Give the Flows that read_flows returns, not a {type(flows).__name__}.")
    if flows.y is None:
        raise ValueError(
            "The flows have no labels. Name the column that holds them with `label`, and its "
            "value for benign traffic with `normal`."
        )
    if n_gaps := flows.y.isna().sum():
        raise ValueError(f"{n_gaps:,} flows have no label. Label them, or leave them out.")
    classes = sorted(map(str, flows.y.unique()))
    listed = ", ".join(repr(name[:40]) for name in classes[:6])
    if len(classes) < 2:
        raise ValueError(
            f"The flows hold one class only ({listed or 'none at all'}). Training needs both "
            "normal flows and attacks: add the other kind, or check `label` and `normal`."
        )
    if NORMAL not in classes:
        raise ValueError(f"No flow is normal; the classes include {listed}. Check `normal`.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The label has {len(classes):,} values ({listed}, ...), and the limit is "
            f"{MAX_CLASSES}. Check `label`, or merge the attacks into families."
        )
    return flows.y.astype(str)


def _folds(groups: NDArray, y: NDArray, random_state: int | None) -> NDArray:
    """Deal each class's distinct rows into folds. A class with just one is never held out."""
    first = np.unique(groups, return_index=True)[1]
    classes = pd.Series(y[first]).sample(frac=1, random_state=random_state)
    places = classes.groupby(classes).cumcount() % N_FOLDS
    return places.where(classes.duplicated(keep=False), -1).sort_index().to_numpy()[groups]


def _scores(model: Any, X: NDArray, normal: NDArray) -> tuple[NDArray, NDArray]:
    """The attack score, for which ½ is even odds, and the model's vote for each class."""
    if hasattr(model, "predict_proba"):
        votes = np.asarray(model.predict_proba(X), dtype=float)
        return votes[:, ~normal].sum(axis=1).clip(0, 1), votes
    if hasattr(model, "decision_function"):
        votes = model.decision_function(X)
        votes = np.column_stack([-votes, votes]) if votes.ndim == 1 else votes
        # Least squares on ±1 estimates P(attack) as (1 − f)/2. This curve has that slope at 0.
        return expit(-2 * votes[:, normal].ravel()), votes
    votes = (model.predict(X)[:, None] == model.classes_).astype(float)
    return votes[:, ~normal].sum(axis=1), votes
