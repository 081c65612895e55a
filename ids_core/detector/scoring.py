"""Scoring flows with the fitted parts of a detector, a block of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import first_of_each
from ids_core.detector import combined_score
from ids_core.detector.adaptation.correction import Correction
from ids_core.detector.adaptation.process import OLD_SCORES, old_scores
from ids_core.detector.classifier_score import score_and_attack
from ids_core.detector.column_matching import match_columns
from ids_core.detector.drift.histograms import numeric_features
from ids_core.detector.novelty import NoveltyModel
from ids_core.detector.training_rows import encoded_width
from ids_core.detector.upgrade import READER_VERSION, as_in_training, is_exempt
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues, SomeRows

BLOCK_ROWS, BLOCK_CELLS = 2048, 4_000_000  # the most that is scored at once
VERDICTS = np.dtype([("score", "f8"), ("attack", "i8"), ("novel", "?"), ("unusual", "O")])
TEXT = pd.Series(dtype=str).dtype


class Scoring(BaseEstimator):
    """The part of `Detector` that scores. `Detector` fits the attributes, and describes them."""

    encoder_: FlowEncoder
    model_: Any
    novelty_: NoveltyModel | None
    correction_: Correction | None
    classes_: NDArray
    exempt_: NDArray | None  # only in a model file of version 3 or 4
    threshold_: float
    novelty_share_: float
    format_: str | None
    reader_version_: int
    # The arguments of the functions in `combined_score`.
    novelty_weight_: float | None
    tails_: list[NDArray]
    share_: float
    offset_: float
    classifier_offset_: float

    def _predict(self, X: pd.DataFrame) -> pd.DataFrame:
        """The verdicts on flows that have the trained columns."""
        found = self._per_flow(self._verdicts, X, np.empty(0, VERDICTS))
        alert = found["score"] > self.threshold_
        prediction = _text([*self.classes_, NORMAL], np.where(alert, found["attack"], -1))
        verdicts = {"prediction": prediction, "score": found["score"].copy(), "alert": alert}
        if self.novelty_ is not None:
            reason = alert.astype(int) + found["novel"]
            verdicts["reason"] = _text(["", "classifier", "novelty"], reason)
            verdicts["unusual_features"] = _text(found["unusual"])
        return pd.DataFrame(verdicts, X.index, copy=False)

    def _verdicts(self, values: ColumnValues) -> NDArray:
        old, novel, encoded = self._fitted_scores(values)
        score, attack = old["score"], old["attack"]
        if correction := self.correction_:
            score, attack, named = correction.verdicts(correction.encoder_.transform(values), old)
            novel &= ~named
        novel &= score > self.threshold_
        found = np.empty(len(values), VERDICTS)
        found["score"], found["attack"], found["novel"], found["unusual"] = score, attack, novel, ""
        if self.novelty_ is not None and novel.any():
            names = self.novelty_._unusual_features(encoded[0][novel], encoded[1])
            found["unusual"][novel] = [", ".join(features) for features in names]
        return found

    def _classifier_score(self, X: pd.DataFrame) -> NDArray:
        """The score from 0 to 1 that is learned from labels: after `adapt`, the corrected one."""

        def of_block(values: ColumnValues) -> NDArray:
            if correction := self.correction_:
                old = self._fitted_scores(values)[0]
                return correction.scores(correction.encoder_.transform(values), old)
            return score_and_attack(self.model_, self.encoder_.transform(values))[0]

        return self._per_flow(of_block, X, np.empty(0))

    def _old_scores(self, X: pd.DataFrame) -> NDArray:
        """What the models of `fit` say of each flow, before any correction. See `old_scores`."""
        return self._per_flow(lambda part: self._fitted_scores(part)[0], X, np.empty(0, OLD_SCORES))

    def _fitted_scores(self, values: ColumnValues) -> tuple[NDArray, NDArray, Any]:
        """A block's `old_scores`, a mask of its alerts from novelty, and its encoding for that."""
        parts, attack, encoded = self._score_block(values)
        score, classifier_only = self._combine(parts)
        classifier = parts[0]
        if self.exempt_ is not None:
            exempt = is_exempt(self.encoder_, values, self.exempt_)
            score, classifier = np.where(exempt, 0, [score, classifier])
        threshold = self.correction_.old_threshold if self.correction_ else self.threshold_
        old = old_scores(score, threshold, None if self.model_ is None else classifier, attack)
        return old, (score > threshold) & (classifier_only <= threshold), encoded

    def _combine(self, parts: NDArray) -> tuple[NDArray, NDArray]:
        """The combined score from 0 to 1, and the classifier's score on the same scale."""
        if self.novelty_ is None:
            return parts[0], parts[0]
        if self.novelty_weight_ is None:
            return combined_score.combine_by_maximum(parts, self.tails_, self.share_, self.offset_)
        return combined_score.combine_by_sum(
            parts, self.tails_, self.novelty_weight_, self.offset_, self.classifier_offset_
        )

    def _per_flow(
        self, function: Callable[[ColumnValues], NDArray], X: pd.DataFrame, empty: NDArray
    ) -> NDArray:
        """Apply the function to blocks of distinct flows, on threads, and give each copy its row.

        Flows repeat often, so this saves time. Copies then also tie exactly, although some
        processors round by a row's position in its block.
        """
        values = ColumnValues(X)
        if len(X) <= 1:
            return function(values) if len(X) else empty
        groups = values.groups(numeric_features(self.encoder_), self.encoder_.categories_)
        first = first_of_each(groups)
        size = min(BLOCK_ROWS, BLOCK_CELLS // max(encoded_width(self.encoder_), 1) + 1)
        blocks = [SomeRows(values, first[rows]) for rows in row_blocks(len(first), size)]
        return np.concatenate(list(map_blocks(function, blocks)))[groups]

    def _score_block(self, values: ColumnValues) -> tuple[NDArray, NDArray, Any]:
        """Score a block of flows.

        It returns both scores, in the shape (2, n_rows); the position of the likeliest attack in
        `classes_`; and the flows as the novelty model encoded them, or None.
        """
        parts, attack, encoded = np.zeros((2, len(values))), np.zeros(len(values), np.intp), None
        if self.model_ is not None:
            parts[0], attack = score_and_attack(self.model_, self.encoder_.transform(values))
            if np.isnan(parts[0]).any():
                raise ValueError("The model gave a score that is not a number. Try another model.")
        if self.novelty_ is not None:
            encoded = self.novelty_._encode(values)
            parts[1] = self.novelty_._errors(encoded[0])
        return parts, attack, encoded

    def _score_parts(self, X: pd.DataFrame) -> NDArray:
        """Both scores, in the shape (2, n_rows)."""
        X = X.set_axis(self.encoder_.columns_, axis=1)
        return self._per_flow(lambda part: self._score_block(part)[0].T, X, np.empty((0, 2))).T

    def _features(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self, "threshold_")
        if self.reader_version_ < READER_VERSION:
            flows = as_in_training(flows, self.encoder_, self.reader_version_)
        return match_columns(flows, self.encoder_.columns_, self.format_)


def _text(names: ArrayLike, positions: Any = slice(None)) -> Any:
    """The `names` at `positions`, in pandas' default type for text."""
    return pd.array(np.asarray(names, dtype=object)[positions], dtype=TEXT)
