"""A detector: a classifier, a novelty score, and a threshold for a stated false-alarm rate."""

import os
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from ids_core.alarms import alarm_threshold, surprise, tail_of, weigh
from ids_core.blocks import row_blocks
from ids_core.checks import check_count
from ids_core.data.encoding import FlowEncoder, select_columns
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.formats import key
from ids_core.data.splits import deal_groups, row_groups, stratified_sample
from ids_core.novelty import NoveltyModel
from ids_core.recipes import RECIPES, default_encoder
from ids_core.scores import score_and_votes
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
    novelty_share : the part of those false alarms that goes to a novelty score, which catches
        attacks of kinds not seen in training. 0 leaves it out. So do too few normal flows to
        set both parts of the threshold: the defaults need 400 distinct ones.
    encoder : a FlowEncoder. By default, the one that suits the model.
    max_rows : a larger table is sampled down to this, and a very wide one further. Small classes
        keep all their rows.
    random_state : seeds the sample, the held-out rows and a model given by name.

    Attributes
    ----------
    encoder_, model_ : the fitted classifier.
    novelty_ : the fitted `NoveltyModel`, or None.
    classes_ : the names that `predict` can give.
    threshold_ : a flow that scores above it raises an alert.
    held_out_ : dict of `normal_rows`, `attack_rows`, `false_positive_rate` and `detection_rate`
        on the rows that set the threshold.
    n_rows_ : the number of rows that `model_` learned from.
    simulated_ : whether they were simulated.
    """

    # What a version-1 file, which has neither, means.
    novelty_share: float = 0.0
    novelty_: NoveltyModel | None = None

    def __init__(
        self,
        model: Any = "kelm",
        false_alarm_rate: float = 0.01,
        *,
        novelty_share: float = 0.75,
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
        folds = deal_groups(groups, y, N_FOLDS, self.random_state)
        if (n_distinct := len(set(folds[normal]))) < N_FOLDS:
            raise ValueError(
                f"Setting a threshold takes {N_FOLDS} distinct normal flows at the very least, and "
                f"there are {n_distinct}. Add normal traffic: a few hundred flows are a start."
            )
        n_held_out = len(np.unique(groups[normal & (folds == 0)]))
        one_is_enough = n_held_out * self.false_alarm_rate >= ENOUGH_ALARMS
        held_out = folds == 0 if one_is_enough else folds >= 0
        with_novelty = self._can_share(len(np.unique(groups[normal & held_out])))
        parts = np.empty((2, len(y)))
        for fold in np.unique(folds[held_out]):
            self._learn(X[folds != fold], y[folds != fold], with_novelty)
            parts[:, folds == fold] = self._judge(X[folds == fold])[0]
        if not one_is_enough:
            self._learn(X, y, with_novelty)
        self._set_threshold(parts[:, held_out], normal[held_out])
        self.simulated_ = flows.simulated
        return self

    def predict(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """One row for each flow, in order and under its index. Labels are not needed.

        `score` runs from 0 to 1 and ranks flows; it is not a calibrated probability. `alert` is
        whether it exceeds the threshold. `prediction` is then the likeliest of the attacks seen in
        training, else "normal".

        A detector with a novelty score adds `reason`. It is "classifier" if that would have raised
        the alert alone, and otherwise "novelty": the flow is merely unlike normal ones, its
        `prediction` is a guess, and `unusual_features` names up to three features, worst first.
        """
        X = self._features(flows)
        parts, attack = self._judge(X)
        scores = self._weigh(parts)
        score = scores.max(axis=0)
        alert = score > self.threshold_
        prediction = pd.Series(np.where(alert, attack, NORMAL), X.index, dtype=str)
        verdicts = {"prediction": prediction, "score": score, "alert": alert}
        if self.novelty_ is not None:
            novel = alert & (scores[0] <= self.threshold_)
            reason = np.select([novel, alert], ["novelty", "classifier"], "")
            unusual = np.full(len(X), "", dtype=object)
            unusual[novel] = [", ".join(top) for top in self.novelty_.unusual_features(X[novel])]
            verdicts["reason"] = pd.Series(reason, X.index, dtype=str)
            verdicts["unusual_features"] = pd.Series(unusual, X.index, dtype=str)
        return pd.DataFrame(verdicts, X.index)

    def score_parts(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """The two scores behind `score`, before they are joined.

        `classifier` runs from 0 to 1, with ½ for even odds. `novelty` is 0 if there is none.
        """
        X = self._features(flows)
        return pd.DataFrame(self._judge(X)[0].T, X.index, ["classifier", "novelty"])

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
        share: Any = self.novelty_share
        if not isinstance(share, Real) or not 0 <= float(share) <= 1:
            raise ValueError(
                f"novelty_share must be from 0 (no novelty score) to 1, not {share!r}."
            )
        check_count("max_rows", self.max_rows, least=50)

    def _can_share(self, n_normal: int) -> bool:
        """Whether each score's share of the false alarms comes to one held-out flow or more."""
        least = min(share for share in (self.novelty_share, 1 - self.novelty_share) if share)
        return self.novelty_share > 0 and least * self.false_alarm_rate * (n_normal + 1) >= 1

    def _learn(self, X: pd.DataFrame, y: NDArray, with_novelty: bool) -> None:
        given = self.encoder
        encoder = default_encoder(self.model, X.shape[1]) if given is None else clone(given)
        encoded = encoder.fit(X).transform(X)
        if isinstance(self.model, str):
            model = RECIPES[self.model](encoded, self.random_state)
        else:
            model = clone(self.model)
        self.encoder_, self.model_ = encoder, model.fit(encoded, y)
        self.classes_, self.n_rows_ = np.asarray(model.classes_, dtype=object), len(y)
        self.novelty_ = None
        if with_novelty:
            # A column of symbols stays one, even if normal flows leave it empty.
            symbolic = {name: "category" for name in X if str(name) in encoder.categories_}
            normal = X[y == NORMAL].astype(symbolic)
            self.novelty_ = NoveltyModel(random_state=self.random_state).fit(normal)

    def _judge(self, X: pd.DataFrame) -> tuple[NDArray, NDArray]:
        """Both scores, (2, n_rows), and the likeliest attacks. One block is encoded at a time."""
        parts, attack = np.zeros((2, len(X))), np.empty(len(X), dtype=object)
        for rows in row_blocks(len(X), BLOCK_ROWS):
            block = X.iloc[rows]
            parts[0, rows], votes = score_and_votes(self.model_, self.encoder_.transform(block))
            if np.isnan(parts[0, rows]).any():
                raise ValueError("The model gave a score that is not a number. Try another model.")
            attack[rows] = votes.drop(columns=NORMAL).idxmax(axis=1)
            if self.novelty_ is not None:
                parts[1, rows] = self.novelty_.novelty(block)
        return parts, attack

    def _weigh(self, parts: NDArray) -> NDArray:
        """Both scores on one scale from 0 to 1, on which the threshold comes out near ½."""
        if self.novelty_ is None:
            return parts
        known, novel = map(surprise, parts, self.tails_)
        return expit(weigh(known, novel, self.share_) + self.offset_)

    def _set_threshold(self, parts: NDArray, normal: NDArray) -> None:
        if self.novelty_ is not None:
            self.tails_ = [tail_of(scores) for scores in parts[:, normal]]
            self.share_, self.offset_ = self.novelty_share, float(np.log(self.false_alarm_rate))
        score = self._weigh(parts).max(axis=0)
        self.threshold_ = alarm_threshold(score[normal], self.false_alarm_rate)
        alert = score > self.threshold_
        self.held_out_ = {
            "normal_rows": int(normal.sum()),
            "attack_rows": int((~normal).sum()),
            "false_positive_rate": float(alert[normal].mean()),
            "detection_rate": np.nan if normal.all() else float(alert[~normal].mean()),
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
