"""A detector: a classifier, a novelty score, and a threshold for a stated false-alarm rate."""

import os
import warnings
from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ids_core._utils.blocks import row_blocks
from ids_core._utils.checks import check_count
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import row_groups
from ids_core.detector import threshold
from ids_core.detector.hidden_attacks import in_bursts
from ids_core.detector.holdout import HoldOut, ThresholdWarning, plan_hold_out
from ids_core.detector.matching import match_columns
from ids_core.detector.model_file import load_model, save_model
from ids_core.detector.novelty import NoveltyModel
from ids_core.detector.recipes import RECIPES, REFITTED, default_encoder
from ids_core.detector.scores import score_and_attack
from ids_core.detector.training_rows import check_labels, encoded_width, sample_within_budget
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues

ANOMALY = "anomaly"  # what a detector calls an alert if it has learned no kind of attack
LEAST_NOVELTY_ALARMS = 4  # of held-out flows, for the novelty score's weight to be chosen
MANY_ROWS, BLOCK_ROWS, BLOCK_CELLS = 100, 4096, 4_000_000
TEXT = pd.Series(dtype=str).dtype


class Detector(BaseEstimator):
    """Learn from labelled flows, or from normal ones alone, then give a verdict on each new one.

    >>> detector = Detector().fit(read_flows("flows.csv"))  # doctest: +SKIP
    >>> detector.predict(read_flows("new.csv"))  # doctest: +SKIP

    Parameters
    ----------
    model : "leaf-elm", "kelm", "elm", "mkelm", "dnn", "lightgbm", or any scikit-learn classifier.
    false_alarm_rate : the share of normal flows, repeats included, that may raise an alert.
    novelty_share : how much to trust the novelty score, which catches attacks of kinds not seen in
        training. "auto" gives it as much weight as costs almost no held-out attacks. A number is
        the part of the false alarms that it gets. The novelty score is off if this is 0, or if
        there are too few distinct normal flows: the defaults need 400.
    encoder : a FlowEncoder. By default, the one that suits the model.
    max_rows : a larger table is sampled down to this, and a very wide one further. Small classes
        keep all their rows.
    random_state : seeds the sample, the held-out rows and a model given by name.

    Attributes
    ----------
    encoder_, model_ : the fitted classifier. `model_` is None if all the flows were normal.
    novelty_ : the fitted `NoveltyModel`, or None.
    novelty_weight_ : the weight that "auto" chose, or None.
    novelty_share_ : the part of the false alarms that is due to the novelty score.
    classes_ : the names that `predict` can give.
    threshold_ : a flow that scores above it raises an alert.
    false_alarm_rate_ : the rate that holds. It is the stated one unless `warnings_` says why not.
    warnings_ : sentences on how far to trust the threshold. `fit` also issues them as warnings.
    held_out_ : dict of `normal_rows`, `attack_rows`, `false_positive_rate` and `detection_rate`
        on the rows that set the threshold.
    n_rows_ : the number of rows that it learned from.
    simulated_ : whether they were simulated.
    """

    def __init__(
        self,
        model: Any = "leaf-elm",
        false_alarm_rate: float = 0.01,
        *,
        novelty_share: float | str = "auto",
        encoder: FlowEncoder | None = None,
        max_rows: int = 200_000,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.false_alarm_rate = false_alarm_rate
        self.novelty_share = novelty_share
        self.encoder = encoder
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, flows: Flows, *, assume_normal: bool = False) -> Self:
        """Fit the models, and set the threshold on rows that they have not seen.

        Flows that are all labelled normal train a novelty score alone. So do unlabelled flows with
        `assume_normal`, and a burst of unusual flows among those is left out as a likely attack.
        Undetermined flows are left out, with a warning.
        """
        self._check_parameters()
        flows = flows.determined() if isinstance(flows, Flows) else flows
        labels, encoder = check_labels(flows, assume_normal), self._new_encoder(flows.X)
        X, y = sample_within_budget(flows.X, labels, encoder, self.max_rows, self.random_state)
        self.warnings_: list[str] = []
        if normal_only := bool((y == NORMAL).all()):
            X = self._without_hidden_attacks(X, assume_normal)
            y = y[: len(X)]
        plan = plan_hold_out(X, y, self.false_alarm_rate, self.random_state)
        with_novelty = normal_only or self._enough_normal_rows(plan.n_distinct)

        parts, folds = np.zeros((2, len(y))), np.unique(plan.folds[plan.folds >= 0])
        for fold in folds:
            held_out = plan.folds == fold
            self._fit_classifier(X[~held_out], y[~held_out])
            self._fit_novelty(X[~held_out & plan.normal] if with_novelty else None)
            parts[:, held_out] = self._parts(X[held_out])
        if len(folds) > 1 or normal_only or self.model in REFITTED:
            self._fit_classifier(X, y)
        if len(folds) > 1 or normal_only:
            self._fit_novelty(X[plan.normal] if with_novelty else None)
        self._set_threshold(X, parts, plan)
        self.simulated_ = flows.simulated
        for message in self.warnings_:
            warnings.warn(message, ThresholdWarning, stacklevel=2)
        return self

    def predict(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """One row for each flow, in order and under its index. Labels are not needed.

        `score` runs from 0 to 1 and ranks flows; it is not a calibrated probability. `alert` is
        whether it exceeds the threshold. `prediction` is then the likeliest of the attacks seen in
        training, or "anomaly" if there were none. Without an alert it is "normal".

        A detector with a novelty score adds `reason`. It is "classifier" if that would have raised
        the alert alone, and otherwise "novelty": the flow is unlike normal ones, its `prediction`
        is a guess, and `unusual_features` names up to three features, worst first.
        """
        X = self._features(flows)
        if len(X) < MANY_ROWS:
            return self._verdicts(X)
        groups = row_groups(X)  # flows repeat a great deal, and each need be scored only once
        distinct = X.iloc[np.unique(groups, return_index=True)[1]]
        return self._verdicts(distinct).iloc[groups].set_axis(X.index)

    def _verdicts(self, X: pd.DataFrame) -> pd.DataFrame:
        score, novel = np.empty(len(X)), np.zeros(len(X), dtype=bool)
        attack, unusual = np.empty(len(X), dtype=np.intp), np.full(len(X), "", dtype=object)
        for rows, values in self._blocks(X):
            parts, attack[rows], encoded = self._score(values)
            joined, alone = self._join(parts)
            score[rows] = np.where(self._is_exempt(values), 0, joined)
            novel[rows] = (score[rows] > self.threshold_) & (alone <= self.threshold_)
            if self.novelty_ is not None and (named := novel[rows]).any():
                tops = self.novelty_._unusual_features(encoded[0][named], encoded[1])
                unusual[rows][named] = [", ".join(top) for top in tops]
        alert = score > self.threshold_
        prediction = _text([*self.classes_, NORMAL], np.where(alert, attack, -1))
        verdicts = {"prediction": prediction, "score": score, "alert": alert}
        if self.novelty_ is not None:
            verdicts["reason"] = _text(["", "classifier", "novelty"], alert.astype(int) + novel)
            verdicts["unusual_features"] = _text(unusual)
        return pd.DataFrame(verdicts, X.index, copy=False)

    def score_parts(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """The two scores behind `score`, before they are joined. One that is absent is 0.

        `classifier` runs from 0 to 1, with ½ for even odds.
        """
        X = self._features(flows)
        return pd.DataFrame(self._parts(X).T, X.index, ["classifier", "novelty"])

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give a detector from a model file of version 1 or 2 the attributes that it lacks."""
        state = {"novelty_share": 0.0} | state
        if "threshold_" in state:
            older: dict[str, Any] = {"novelty_": None, "novelty_weight_": None, "exempt_": None}
            older["novelty_share_"] = state.get("share_", 0.0) if state.get("novelty_") else 0.0
            older["false_alarm_rate_"], older["warnings_"] = state["false_alarm_rate"], []
            state = older | state
        super().__setstate__(state)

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
        share: Any = self.novelty_share
        if share != "auto" and not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise ValueError(
                f'novelty_share must be from 0 (no novelty score) to 1, or "auto", not {share!r}.'
            )
        check_count("max_rows", self.max_rows, least=50)

    def _enough_normal_rows(self, n_normal: int) -> bool:
        """Whether each score's share of the false alarms comes to one held-out flow or more."""
        n_alarms, share = self.false_alarm_rate * (n_normal + 1), self.novelty_share
        if isinstance(share, str):
            return n_alarms >= LEAST_NOVELTY_ALARMS
        return share > 0 and min(part for part in (share, 1 - share) if part) * n_alarms >= 1

    def _new_encoder(self, X: pd.DataFrame) -> FlowEncoder:
        given = self.encoder
        return default_encoder(self.model, X.shape[1]) if given is None else clone(given)

    def _without_hidden_attacks(self, X: pd.DataFrame, assume_normal: bool) -> pd.DataFrame:
        if self.novelty_share == 0:
            raise ValueError(
                "All the flows are normal, so only a novelty score can be learned, but "
                "novelty_share is 0. Leave it at its default, or add labelled attacks."
            )
        if assume_normal and (burst := in_bursts(X, self.random_state)).any():
            self.warnings_.append(
                f"{burst.sum():,} flows came in a burst and are unlike those of other times, so "
                "they were left out as possible attacks. If they are normal, flows like them can "
                f"add up to {burst.mean():.1%} to the false alarms."
            )
            return X[~burst]
        return X

    def _fit_classifier(self, X: pd.DataFrame, y: NDArray) -> None:
        self.encoder_, self.n_rows_ = self._new_encoder(X).fit(X), len(y)
        self.model_: Any = None
        self.classes_ = np.array([ANOMALY, NORMAL], dtype=object)
        if (y != NORMAL).any():
            encoded, named = self.encoder_.transform(X), isinstance(self.model, str)
            model = RECIPES[self.model](encoded, self.random_state) if named else clone(self.model)
            self.model_ = model.fit(encoded, y)
            self.classes_ = np.asarray(model.classes_, dtype=object)

    def _fit_novelty(self, normal: pd.DataFrame | None) -> None:
        self.novelty_: NoveltyModel | None = None
        if normal is not None:
            # A column of symbols stays one, even if normal flows leave it empty.
            symbolic = {
                name: "category" for name in normal if str(name) in self.encoder_.categories_
            }
            # In a sum with the classifier, half the neurons do as well and take half the time.
            in_sum = self.model_ is not None and isinstance(self.novelty_share, str)
            novelty = NoveltyModel(n_hidden=500 if in_sum else 1000, random_state=self.random_state)
            self.novelty_ = novelty.fit(normal.astype(symbolic))

    def _set_threshold(self, X: pd.DataFrame, parts: NDArray, plan: HoldOut) -> None:
        """`parts` has the scores of the held-out rows. The much-repeated ones are scored here."""
        rows = np.flatnonzero(plan.repeated)
        _, first, copy_of = np.unique(plan.groups[rows], return_index=True, return_inverse=True)
        repeated, exempt = X.iloc[rows[first]], plan.exempt[rows[first]]
        own_parts = self._parts(repeated)
        parts[:, rows] = np.where(exempt, 0, own_parts)[:, copy_of]
        parts, normal = parts[:, plan.counted], plan.normal[plan.counted]

        self._fit_join(parts, normal)
        score, alone = self._join(parts)
        self.threshold_ = threshold.alarm_threshold(score[normal], self.false_alarm_rate)
        alert = score > self.threshold_
        if self.novelty_weight_ is not None:
            novel = alone[alert & normal] <= self.threshold_
            self.novelty_share_ = float(novel.sum() / max(len(novel), 1))
        self.held_out_ = {
            "normal_rows": int(normal.sum()),
            "attack_rows": int((~normal).sum()),
            "false_positive_rate": float(alert[normal].mean()),
            "detection_rate": np.nan if normal.all() else float(alert[~normal].mean()),
        }
        self.false_alarm_rate_, messages = plan.check(alert)
        self.warnings_ += messages

        self.exempt_: NDArray | None = None
        if (loud := exempt & (self._join(own_parts)[0] > self.threshold_)).any():
            self.exempt_ = self._raw_rows(ColumnValues(self._features(repeated[loud])))
            self.warnings_.append(
                f"The detector exempts {len(self.exempt_):,} much-repeated normal flows that score "
                "like attacks. Exact copies of them never raise an alert, even those that are "
                "attacks."
            )

    def _fit_join(self, parts: NDArray, normal: NDArray) -> None:
        """Learn from held-out scores how to put the two on one scale."""
        rate, share = self.false_alarm_rate, self.novelty_share
        self.novelty_weight_: float | None = None
        self.novelty_share_ = 0.0
        if self.novelty_ is None:
            return
        self.tails_ = [threshold.tail_of(scores) for scores in parts[:, normal]]
        self.offset_ = float(np.log(rate))
        if self.model_ is None:
            self.share_ = self.novelty_share_ = 1.0
        elif isinstance(share, str):
            self.novelty_weight_ = threshold.choose_novelty_weight(parts, self.tails_, normal, rate)
            # The sum, and the classifier's surprise alone, each get their threshold at ½.
            total = threshold.add_surprises(parts[:, normal], self.tails_, self.novelty_weight_)
            known = threshold.surprise(parts[0, normal], self.tails_[0])
            self.offset_ = -threshold.alarm_threshold(total, rate)
            self.classifier_offset_ = -threshold.alarm_threshold(known, rate)
        else:
            self.share_ = self.novelty_share_ = share

    def _join(self, parts: NDArray) -> tuple[NDArray, NDArray]:
        """One score from 0 to 1 for each flow, and the classifier's own on the same scale."""
        if self.novelty_ is None:
            return parts[0], parts[0]
        if self.novelty_weight_ is None:
            known, novel = map(threshold.surprise, parts, self.tails_)
            scores = expit(threshold.weigh(known, novel, self.share_) + self.offset_)
            return scores.max(axis=0), scores[0]
        total = threshold.add_surprises(parts, self.tails_, self.novelty_weight_)
        known = threshold.surprise(parts[0], self.tails_[0])
        return expit(total + self.offset_), expit(known + self.classifier_offset_)

    def _blocks(self, X: pd.DataFrame) -> Iterator[tuple[slice, ColumnValues]]:
        size = min(BLOCK_ROWS, BLOCK_CELLS // max(encoded_width(self.encoder_), 1) + 1)
        for rows in row_blocks(len(X), size):
            yield rows, ColumnValues(X if len(X) <= size else X.iloc[rows])

    def _score(self, values: ColumnValues) -> tuple[NDArray, NDArray, Any]:
        """Both scores, (2, n_rows); the likeliest attack's number; the novelty score's input."""
        parts, attack, encoded = np.zeros((2, len(values))), np.zeros(len(values), np.intp), None
        if self.model_ is not None:
            parts[0], attack = score_and_attack(self.model_, self.encoder_.transform(values))
            if np.isnan(parts[0]).any():
                raise ValueError("The model gave a score that is not a number. Try another model.")
        if self.novelty_ is not None:
            encoded = self.novelty_._encode(values)
            parts[1] = self.novelty_._errors(encoded[0])
        return parts, attack, encoded

    def _parts(self, X: pd.DataFrame) -> NDArray:
        blocks = self._blocks(X.set_axis(self.encoder_.columns_, axis=1))
        return np.hstack([np.empty((2, 0)), *(self._score(values)[0] for _, values in blocks)])

    def _raw_rows(self, values: ColumnValues) -> NDArray:
        return np.vstack(self.encoder_._raw(values)).T

    def _is_exempt(self, values: ColumnValues) -> NDArray:
        found = np.zeros(len(values), dtype=bool)
        if self.exempt_ is not None:
            rows = self._raw_rows(values)
            for flow in self.exempt_:
                found |= ((rows == flow) | (np.isnan(rows) & np.isnan(flow))).all(axis=1)
        return found

    def _features(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self, "threshold_")
        return match_columns(flows, self.encoder_.columns_)


def _text(names: ArrayLike, positions: Any = slice(None)) -> Any:
    """`names` at `positions`, as pandas holds text."""
    return pd.array(np.asarray(names, dtype=object)[positions], dtype=TEXT)
