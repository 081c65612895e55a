"""The protocol and the baselines with which adaptation is judged.

The pool's labels stand in for a person: a method sees only those of the flows that it picks. The
baselines' settings were chosen, as ours were, on the design stage of `studies.shifts`.
"""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.metrics import roc_curve

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import distinct_flows
from ids_core.detector.adaptation import Correction, Posterior, estimate_rates, pick
from ids_core.detector.detector import Detector
from ids_core.detector.pool import Pool, read_pool
from ids_core.detector.threshold import ThresholdWarning
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.leaf import import_lightgbm
from ids_core.elm.transfer import TransferELMClassifier
from ids_core.features.encoding import FlowEncoder
from ids_core.metrics import detection_scores

ROUND = 25
EQUAL_FALSE_ALARMS = 0.01
Scores = dict[str, float]
LABEL_WEIGHT, MIN_LEAF, SOURCE_ROWS, N_TREES = 30, 2, 20_000, 100
N_HIDDEN, C1, C2 = 500, 1.0, 8.0


def train_quietly(model: Detector, flows: Flows, seed: int) -> Detector:
    """Fit a copy of `model` with this seed, without the warnings about its threshold."""
    with warnings.catch_warnings(action="ignore", category=ThresholdWarning):
        return clone(model).set_params(random_state=seed).fit(flows)


def round_ends(counts: Sequence[int]) -> list[int]:
    """The labels spent after each round: 25 more each time up to 100, and then each of `counts`."""
    return sorted({*range(ROUND, min(max(counts), 100), ROUND), *counts} - {0})


def judge(attack: ArrayLike, score: NDArray, threshold: float) -> Scores:
    """The scores at a method's own threshold, and the attacks caught at 1% of false alarms.

    The last is read from the ROC curve of the scored rows, so it compares rankings alone.
    """
    found = detection_scores(attack, score > threshold, normal=False)
    caught, false_alarms = found["detection_rate"], found["false_positive_rate"]
    curve = roc_curve(attack, score, drop_intermediate=False)[:2]
    return {
        "accuracy": found["accuracy"],
        "balanced_accuracy": (caught + 1 - false_alarms) / 2,
        "detection_rate": caught,
        "false_positive_rate": false_alarms,
        "caught_at_equal_alarms": float(np.interp(EQUAL_FALSE_ALARMS, *curve)),
    }


class Trial:
    """A trained detector that meets new traffic. Each method returns `judge`'s scores.

    `rounds` and `adapted` take the steps of `Detector.suggest` and `adapt`, with the same results,
    but encode and score each flow only once.
    """

    def __init__(self, detector: Detector, source: Flows, pool: Flows, scored: Flows) -> None:
        self.detector, self.source, self.flows = detector, source, pool
        self.pool = read_pool(
            detector.features(pool), detector.encoder_, detector.old_scores, detector.random_state
        )
        self.scored, self._copy_of = distinct_flows(detector.features(scored))
        self._attack = np.asarray(scored.y != NORMAL)
        self._encoded = self.pool.encoder.transform(self.scored)
        self._old = detector.old_scores(self.scored)
        self._place = pd.Index(self.pool.keys[self.pool.positions])

    def with_wrong_labels(self, share: float, seed: int) -> Self:
        """The same trial, in which each of the pool's labels is wrong with this chance."""
        y, careless = np.asarray(self.flows.y, dtype=object), copy(self)
        wrong = np.random.default_rng(seed).random(len(y)) < share
        y = np.where(wrong, np.where(y == NORMAL, "attack", NORMAL), y)
        careless.flows = replace(self.flows, y=pd.Series(y, self.flows.X.index))
        return careless

    def unadapted(self) -> Scores:
        """The detector as it was trained."""
        return self._judge(self._old["score"], self.detector.threshold_)

    def rounds(self, ends: Sequence[int], alone: bool = False) -> NDArray:
        """The positions that are picked in rounds, with the old detector's help or `alone`."""
        picked = np.empty(0, np.intp)
        for end in ends:
            correction = self._fit(picked, alone) if len(picked) else None
            seed = self.detector.random_state
            picked = np.append(
                picked, pick(self._pool(alone), correction, end - len(picked), picked, seed)
            )
        return picked

    def adapted(self, picked: NDArray, alone: bool = False) -> Scores:
        """Our correction, or with `alone` the picker's process without the old detector."""
        correction = self._fit(picked, alone)
        if alone:
            process = Posterior(self._pool(alone), correction)
            return self._judge(process.mean(self._encoded, np.zeros(len(self._encoded))), 0)
        found = self._judge(correction.scores(self._encoded, self._old), correction.old_threshold)
        return found | {"expected_false_positive_rate": estimate_rates(correction, self.pool)[1]}

    def lightgbm(self, picked: NDArray, weight: float | None = None) -> Scores:
        """LightGBM, trained again on the source's rows and the labelled ones, which weigh more."""
        return self._judge(self._boost(picked, weight).predict(self._logs[2], raw_score=True), 0)

    def all_labels(self) -> Scores:
        """LightGBM, trained again on the source's rows and the whole pool."""
        return self.lightgbm(np.arange(len(self.flows)), weight=1)

    def lightgbm_rounds(self, ends: Sequence[int]) -> NDArray:
        """The positions that our picker gives if it is told LightGBM's doubts in each round."""
        picked, old = np.empty(0, np.intp), self.pool.old.copy()
        for end in ends:
            flows = self._logs[1][self.pool.positions]
            old["opinion"] = np.tanh(self._boost(picked).predict(flows, raw_score=True) / 4)
            pool, seed = replace(self.pool, old=old), self.detector.random_state
            picked = np.append(picked, pick(pool, None, end - len(picked), picked, seed))
        return picked

    def transfer_elm(self, picked: NDArray) -> Scores:
        """The federated paper's transfer ELM, from an ELM that was trained on the source's rows."""
        attack = np.asarray(self.flows.y != NORMAL)[picked]
        model = TransferELMClassifier(self._elm, C1, C2).fit(self._logs[1][picked], attack)
        return self._judge(model.decision_function(self._logs[2]), 0)

    def _judge(self, score: NDArray, threshold: float) -> Scores:
        return judge(self._attack, score[self._copy_of], threshold)

    def _pool(self, alone: bool) -> Pool:
        return replace(self.pool, old=np.zeros_like(self.pool.old)) if alone else self.pool

    def _fit(self, picked: NDArray, alone: bool) -> Correction:
        pool, y = self._pool(alone), np.asarray(self.flows.y, dtype=object)[picked]
        rows = self._place.get_indexer(keys := pool.keys[picked])
        correction = Correction(self.detector.threshold_, self.detector.classes_)
        return correction.fit(pool, keys, pool.encoded[rows], pool.old[rows], y)

    def _boost(self, picked: NDArray, weight: float | None = None) -> Any:
        lightgbm, (source, pool, _) = import_lightgbm(), self._logs
        source = source[:SOURCE_ROWS]
        attack = np.append(
            np.asarray(self.source.y != NORMAL)[:SOURCE_ROWS],
            np.asarray(self.flows.y != NORMAL)[picked],
        )
        weights = np.repeat([1, weight or LABEL_WEIGHT], [len(source), len(picked)])
        rows = lightgbm.Dataset(np.vstack([source, pool[picked]]), attack, weight=weights)
        settings = {"objective": "binary", "lambda_l2": 1, "min_data_in_leaf": MIN_LEAF}
        return lightgbm.train(
            settings | {"num_threads": 1, "force_col_wise": True, "verbose": -1}, rows, N_TREES
        )

    @cached_property
    def _logs(self) -> list[NDArray]:
        """The source, the pool and the scored flows, on a log scale that suits the first two."""
        encoder = FlowEncoder("log", max_categories=32).fit(
            pd.concat([self.source.X, self.flows.X])
        )
        return [encoder.transform(X) for X in (self.source.X, self.flows.X, self.scored)]

    @cached_property
    def _elm(self) -> ELMClassifier:
        elm = ELMClassifier(N_HIDDEN, random_state=self.detector.random_state)
        return elm.fit(self._logs[0], np.asarray(self.source.y != NORMAL))
