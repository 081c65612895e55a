"""A detector: a classifier, a novelty score, and a threshold for a stated false-alarm rate."""

import os
import warnings
from collections.abc import Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ids_core._utils.checks import check_count
from ids_core.data.flows import NORMAL, Flows
from ids_core.detector import combined_score
from ids_core.detector.adaptation import steps
from ids_core.detector.adaptation.process import SUREST
from ids_core.detector.bursts import in_bursts
from ids_core.detector.classifiers import ALWAYS_REFITTED, CLASSIFIERS, default_encoder
from ids_core.detector.drift.monitor import DriftMonitor
from ids_core.detector.drift.result import Drift
from ids_core.detector.drift.scales import warn_of_scales
from ids_core.detector.drift.summary import TrainingSummary, summarise
from ids_core.detector.model_file import load_model, save_model
from ids_core.detector.novelty import NoveltyModel
from ids_core.detector.scoring import Scoring
from ids_core.detector.threshold import (
    HoldOut,
    ThresholdWarning,
    expected_rate,
    place_threshold,
    plan_hold_out,
)
from ids_core.detector.training_rows import (
    MAX_ROWS,
    check_labels,
    sample_within_limits,
    without_empty_columns,
)
from ids_core.detector.upgrade import READER_VERSION, upgrade_detector
from ids_core.features.encoding import FlowEncoder

ANOMALY = "anomaly"  # the prediction for an alert, if the detector has learned no kind of attack
MIN_ALARMS_FOR_AUTO = 4  # choosing the novelty weight needs this many held-out false alarms
# The share of assumed normal flows that the novelty score does not learn. On the development rows
# of `studies.suite`, less missed hidden attacks and more was costly where there were none.
HIDDEN_SHARE = 0.016
FROM_A_FEDERATION = (
    " If it comes from a federation, use the detector.ids beside it, or make one with: "
    "python -m ids_core.federated detector"
)


class Detector(Scoring):
    """Learn from labelled flows, or from normal ones alone, then give a verdict on each new one.

    >>> detector = Detector().fit(read_flows("flows.csv"))  # doctest: +SKIP
    >>> detector.predict(read_flows("new.csv"))  # doctest: +SKIP

    Parameters
    ----------
    model : "leaf-elm", "kelm", "elm", "mkelm", "dnn", "lightgbm", or any scikit-learn classifier.
    false_alarm_rate : the share of normal flows, repeats included, that may raise an alert.
    novelty_share : how much the novelty score counts. That score catches attacks of kinds not seen
        in training. "auto" gives it the greatest weight that loses almost no held-out attacks. A
        number is its share of the false alarms. The novelty score is off if this is 0, or if
        there are too few distinct normal flows (fewer than 400 with the defaults).
    encoder : a FlowEncoder. By default, the one that suits the model.
    max_rows : a larger table is sampled down to this, and a very wide one further. Small classes
        keep all their rows.
    random_state : seeds the sample, the held-out rows and a model given by name.

    Attributes
    ----------
    encoder_, model_ : the fitted encoder and classifier. `model_` is None if no flow was an attack.
    novelty_ : the fitted `NoveltyModel`, or None.
    novelty_weight_ : the weight that "auto" chose, or None.
    novelty_share_ : the share of the false alarms that is due to the novelty score.
    correction_ : what `adapt` has learned from new labels, or None.
    classes_ : the names that `predict` can give.
    threshold_ : a flow that scores above it raises an alert.
    false_alarm_rate_ : the rate to expect. It is the stated one, or lower where scores tie or
        the classes are far apart. If it is higher, `warnings_` says why.
        After `adapt` it is only a rough estimate.
    warnings_ : reasons to distrust the threshold. `fit` also issues each as a `ThresholdWarning`.
    held_out_ : dict of `normal_rows`, `attack_rows`, `false_positive_rate` and `detection_rate`
        on the rows that set the threshold in `fit`.
    training_summary_ : what `drift` compares new flows with. It is None in an older model file.
    n_rows_ : the number of rows that it learned from.
    simulated_ : whether they were simulated.
    format_ : their `Flows.format`. It is None in a model file from before version 4.
    """

    def __init__(
        self,
        model: Any = "leaf-elm",
        false_alarm_rate: float = 0.01,
        *,
        novelty_share: float | str = "auto",
        encoder: FlowEncoder | None = None,
        max_rows: int = MAX_ROWS,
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

        If all flows are labelled normal, only a novelty score is trained. `assume_normal` treats
        unlabelled flows as normal, but does not learn the rarest, or a burst of unusual ones.
        Undetermined flows are left out, with a warning.
        """
        self._check_parameters()
        flows = flows.determined() if isinstance(flows, Flows) else flows
        labels = check_labels(flows, assume_normal)
        # A column without values teaches nothing, and would make every later value look novel.
        X = flows.X if self.encoder is not None else without_empty_columns(flows.X)
        X, y = sample_within_limits(
            X, labels, self._new_encoder(X), self.max_rows, self.random_state
        )
        self.warnings_: list[str] = []
        self.correction_ = self.exempt_ = None
        self.simulated_, self.format_ = flows.simulated, flows.format
        self.reader_version_ = READER_VERSION
        if normal_only := bool((y == NORMAL).all()):
            X = self._normal_training_rows(X, assume_normal)
            y = y[: len(X)]
        plan = plan_hold_out(X, y, self.false_alarm_rate, self.random_state)
        with_novelty = normal_only or self._enough_normal_rows(plan.n_distinct_normal)

        normal, trim = y == NORMAL, HIDDEN_SHARE if assume_normal else 0.0

        # Score each held-out fold with models that were fitted without it.
        parts, folds = np.zeros((2, len(plan.rows))), np.unique(plan.folds[plan.folds >= 0])
        for fold in folds:
            held_out = plan.rows[plan.folds == fold]
            rest = np.isin(np.arange(len(y)), held_out, invert=True)
            self._fit_classifier(X[rest], y[rest])
            self._fit_novelty(X[rest & normal] if with_novelty else None, trim)
            parts[:, plan.folds == fold] = self._score_parts(X.iloc[held_out])
        # One fold is enough only for a large table. Its models are then kept, to save time.
        if len(folds) > 1 or normal_only or self.model in ALWAYS_REFITTED:
            self._fit_classifier(X, y)
        if len(folds) > 1 or normal_only:
            self._fit_novelty(X[normal] if with_novelty else None, trim)
        self._set_threshold(X, parts, plan)
        self.training_summary_: TrainingSummary | None = summarise(X, y, self.encoder_)
        for message in self.warnings_:
            warnings.warn(message, ThresholdWarning, stacklevel=2)
        return self

    def predict(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """A verdict on each flow, in the same order and with the same index. Labels are not needed.

        `score` runs from 0 to 1 and ranks flows; it is not a calibrated probability. `alert` is
        whether it exceeds the threshold. `prediction` is then the likeliest of the attacks seen in
        training, or "anomaly" if there were none. Without an alert it is "normal".

        A detector with a novelty score adds `reason`. It is "classifier" if the classifier alone
        would have raised the alert. Otherwise it is "novelty": the flow is unlike normal ones, its
        `prediction` is a guess, and `unusual_features` names up to three features, worst first.
        """
        X = self._features(flows)
        verdicts = self._predict(X)
        warn_of_scales(self.training_summary_, self.encoder_, X)
        return verdicts

    def score_parts(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """The classifier's score and the novelty score, before they are combined.

        `classifier` runs from 0 to 1, with ½ for even odds. A score that the detector lacks is 0.
        After `adapt`, `classifier` is the corrected score, which alone decides the alert.
        """
        X = self._features(flows)
        parts = self._score_parts(X)
        if self.correction_ is not None:
            parts[0] = self._classifier_score(X)
        return pd.DataFrame(parts.T, X.index, ["classifier", "novelty"])

    def drift(self, flows: Flows | pd.DataFrame) -> Drift:
        """Whether the flows differ from training, and by how much. It reads no labels.

        The result has `shifted`, `large` and the `features` that moved most. Print it for the
        finding in words. After `adapt`, the flows are compared with that call's pool.
        """
        X = self._features(flows)
        monitor = DriftMonitor(self.training_summary_, self.encoder_)
        monitor.add(X, self._predict(X)["alert"])
        return monitor.result()

    def suggest(
        self, pool: Flows | pd.DataFrame, n: int, *, exclude: Iterable[int] = ()
    ) -> NDArray:
        """The positions in `pool` of the `n` flows most worth labelling, best first.

        It reads no labels. A flow counts for more if it is frequent, if many flows resemble it, and
        if the detector is unsure of them. No two of the flows are identical, so there are fewer
        than `n` if the pool has too few distinct ones. `exclude` holds the positions of flows that
        were suggested before: neither they nor their copies are suggested again. Nor is a flow
        from which this detector was adapted.
        """
        return steps.suggest(self, pool, n, exclude)

    def adapt(self, labelled: Flows, pool: Flows | pd.DataFrame) -> Self:
        """A new detector for traffic like `pool`, corrected by a few `labelled` flows.

        `labelled` holds every label so far: it replaces those of any earlier call. The labels of
        `pool` are not read, and this detector is not changed. Labels may all be of one class, or
        name new kinds of attack. Undetermined ones are left out, with a warning.

        Verdicts change only near labelled flows on which this detector was wrong. Chosen labels
        cannot measure a false-alarm rate, so the new detector promises none: see its `warnings_`.
        """
        return steps.adapt(self, labelled, pool)

    def count_repairs(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """Count each column's missing values (`gaps`), infinities and unseen categories."""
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
            advice = FROM_A_FEDERATION if isinstance(detector, Pipeline) else ""
            raise ValueError(f"{path} holds a {type(detector).__name__}, not a Detector.{advice}")
        return detector

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade_detector(state))

    def _check_parameters(self) -> None:
        named = isinstance(self.model, str) and self.model in CLASSIFIERS
        if not named and not hasattr(self.model, "fit"):
            names = ", ".join(CLASSIFIERS)
            raise ValueError(f"model must be one of {names}, or a classifier, not {self.model!r}.")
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
            return n_alarms >= MIN_ALARMS_FOR_AUTO
        return share > 0 and min(part for part in (share, 1 - share) if part) * n_alarms >= 1

    def _new_encoder(self, X: pd.DataFrame) -> FlowEncoder:
        given = self.encoder
        return default_encoder(self.model, X.shape[1]) if given is None else clone(given)

    def _normal_training_rows(self, X: pd.DataFrame, assume_normal: bool) -> pd.DataFrame:
        """The rows to learn from when no flow is labelled as an attack."""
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
        self.model_ = None
        self.classes_ = np.array([ANOMALY, NORMAL], dtype=object)
        if (y != NORMAL).any():
            encoded, named = self.encoder_.transform(X), isinstance(self.model, str)
            seed = self.random_state
            model = CLASSIFIERS[self.model](encoded, seed) if named else clone(self.model)
            self.model_ = model.fit(encoded, y)
            self.classes_ = np.asarray(model.classes_, dtype=object)

    def _fit_novelty(self, normal: pd.DataFrame | None, trim: float) -> None:
        self.novelty_ = None
        if normal is not None:
            # A categorical column must stay categorical, even if it is empty in all normal flows.
            symbolic = {
                name: "category" for name in normal if str(name) in self.encoder_.categories_
            }
            # When the two scores are summed, 500 neurons do as well as 1,000 in half the time.
            in_sum = self.model_ is not None and isinstance(self.novelty_share, str)
            n_hidden = 500 if in_sum else 1000
            novelty = NoveltyModel(n_hidden=n_hidden, random_state=self.random_state, trim=trim)
            self.novelty_ = novelty.fit(normal.astype(symbolic))

    def _set_threshold(self, X: pd.DataFrame, parts: NDArray, plan: HoldOut) -> None:
        """Set the threshold from `parts`, which has the scores of the held-out rows."""
        # Frequent flows have only the final models' scores. A normal flow counts with the higher of
        # its two, since fitting again moves all scores a little, and could lift a large tie.
        again = plan.normal | (plan.folds < 0)
        parts[:, again] = np.maximum(parts[:, again], self._score_parts(X.iloc[plan.rows[again]]))
        self._fit_combination(parts, plan)
        score = self._combine(parts)[0]
        self.threshold_ = place_threshold(plan, score, spend_all=self.novelty_share_ > 0)
        alert, normal = score > self.threshold_, plan.normal
        if self.novelty_weight_ is not None:
            # An alert's reason is whether the classifier alone raises it at the stated rate.
            self.classifier_offset_ += float(logit(np.clip(self.threshold_, 0.5, SUREST)))
            novel = self._combine(parts)[1][alert & normal] <= self.threshold_
            self.novelty_share_ = float(novel.sum() / max(len(novel), 1))
        self.held_out_ = {
            "normal_rows": int(normal.sum()),
            "attack_rows": int((~normal).sum()),
            "false_positive_rate": float(alert[normal].mean()),
            "detection_rate": np.nan if normal.all() else float(alert[~normal].mean()),
        }
        self.false_alarm_rate_, messages = expected_rate(plan, alert)
        self.warnings_ += messages

    def _fit_combination(self, parts: NDArray, plan: HoldOut) -> None:
        """Learn from the held-out rows how to combine the two scores."""
        rate, share, normal = plan.rate, self.novelty_share, plan.normal
        self.novelty_weight_ = None
        self.novelty_share_ = 0.0
        if self.novelty_ is None:
            return
        self.tails_ = [combined_score.tail_of(scores) for scores in parts[:, normal]]
        self.offset_ = float(np.log(rate))
        if self.model_ is None:
            self.share_ = self.novelty_share_ = 1.0
        elif isinstance(share, str):
            weight = combined_score.choose_novelty_weight(parts, self.tails_, plan)
            offsets = combined_score.offsets_of_sum(parts[:, normal], self.tails_, weight, rate)
            self.novelty_weight_, (self.offset_, self.classifier_offset_) = weight, offsets
        else:
            self.share_ = self.novelty_share_ = share
