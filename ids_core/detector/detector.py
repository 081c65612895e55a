"""A detector: a classifier, a novelty score, and a threshold for a stated false-alarm rate."""

import os
import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.checks import check_count
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import first_of_each, stratified_sample
from ids_core.detector import combined_score, inputs, upgrade
from ids_core.detector.adaptation import Correction, estimate_rates, pick
from ids_core.detector.classifiers import CLASSIFIERS, default_encoder, score_and_attack
from ids_core.detector.combined_score import SUREST, add_surprises, surprise
from ids_core.detector.drift import Drift, DriftMonitor, TrainingSummary, summarise
from ids_core.detector.histograms import numeric_features
from ids_core.detector.model_file import load_model, save_model
from ids_core.detector.novelty import NoveltyModel, in_bursts
from ids_core.detector.pool import OLD_SCORES, flow_keys, old_scores, read_pool
from ids_core.detector.scales import warn_of_scales
from ids_core.detector.threshold import (
    HoldOut,
    ThresholdWarning,
    alarm_threshold,
    expected_rate,
    place_threshold,
    plan_hold_out,
    short_percent,
)
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues, SomeRows
from ids_core.io.table import quote_values

ANOMALY = "anomaly"  # the prediction for an alert, if the detector has learned no kind of attack
MIN_ALARMS_FOR_AUTO = 4  # choosing the novelty weight needs this many held-out false alarms
# The share of assumed normal flows that the novelty score barely learns. On the development rows
# of `studies.suite`, less missed hidden attacks and more was costly where there were none.
HIDDEN_SHARE = 0.016
MAX_LABELS = SUMMARY_ROWS = 20_000  # in `adapt`
BLOCK_ROWS, BLOCK_CELLS = 2048, 4_000_000  # the most that is scored at once
VERDICTS = np.dtype([("score", "f8"), ("attack", "i8"), ("novel", "?")])
TEXT = pd.Series(dtype=str).dtype
NO_THRESHOLD = (
    "There were too few distinct normal flows to set a threshold on. This detector raises an alert "
    "where its classifier finds an attack likelier than not, and promises no false-alarm rate. Set "
    "a threshold on a few hundred normal flows, or adapt the detector."
)
FROM_A_FEDERATION = (
    " If it comes from a federation, use the detector.ids beside it, or make one with: "
    "python -m ids_core.federated detector"
)


class Detector(BaseEstimator):
    """Learn from labelled flows, or from normal ones alone, then give a verdict on each new one.

    >>> detector = Detector().fit(read_flows("flows.csv"))  # doctest: +SKIP
    >>> detector.predict(read_flows("new.csv"))  # doctest: +SKIP

    Parameters
    ----------
    model : "leaf-elm", "kelm", "elm", "mkelm", "dnn", "lightgbm", or any scikit-learn classifier.
        One that is fitted already goes in a `FrozenEstimator`, and so does its `encoder`.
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

    novelty_: NoveltyModel | None
    novelty_weight_: float | None
    correction_: Correction | None
    training_summary_: TrainingSummary | None
    exempt_: NDArray | None  # only in a model file of version 3 or 4

    def __init__(
        self,
        model: Any = "leaf-elm",
        false_alarm_rate: float = 0.01,
        *,
        novelty_share: float | str = "auto",
        encoder: FlowEncoder | FrozenEstimator | None = None,
        max_rows: int = inputs.MAX_ROWS,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.false_alarm_rate = false_alarm_rate
        self.novelty_share = novelty_share
        self.encoder: Any = encoder
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(
        self,
        flows: Flows | None,
        *,
        assume_normal: bool = False,
        model_without: Callable[[pd.DataFrame, NDArray], Any] | None = None,
    ) -> Self:
        """Fit the models, and set the threshold on rows that they have not seen.

        If all flows are labelled normal, only a novelty score is trained. `assume_normal` treats
        unlabelled flows as normal, but barely learns the rarest, and drops a burst of odd ones.
        Undetermined flows are left out, with a warning.

        A frozen classifier is not trained, and if `flows` is None its threshold is ½. If it has
        learned from `flows`, `model_without(X, y)` must give it as it would be without those rows.
        """
        self._check_parameters()
        if flows is None and self._is_frozen:
            return self._fit_without_flows()
        flows = flows.determined() if isinstance(flows, Flows) else flows
        X, y = self._training_rows(flows, assume_normal)
        normal, trim = y == NORMAL, HIDDEN_SHARE if assume_normal else 0.0
        plan = plan_hold_out(X, y, self.false_alarm_rate, self.random_state)
        with_novelty = (normal.all() and not self._is_frozen) or self._enough_normal_rows(plan)

        # Score each held-out fold with models that were fitted without it.
        parts, folds = np.zeros((2, len(plan.rows))), np.unique(plan.folds[plan.folds >= 0])
        for fold in folds:
            held_out = plan.rows[plan.folds == fold]
            rest = np.isin(np.arange(len(y)), held_out, invert=True)
            self._fit_classifier(X[rest], y[rest])
            if model_without:
                self.model_ = model_without(X.iloc[held_out], y[held_out])
            self._fit_novelty(X[rest & normal] if with_novelty else None, trim)
            parts[:, plan.folds == fold] = self._score_parts(X.iloc[held_out])
        # One fold is enough only for a large table. Its slow models are then kept, to save time.
        if len(folds) > 1 or normal.all() or self.model == "leaf-elm" or self._is_frozen:
            self._fit_classifier(X, y)
        if len(folds) > 1 or normal.all():
            self._fit_novelty(X[normal] if with_novelty else None, trim)
        self._set_threshold(X, parts, plan)
        self.training_summary_ = summarise(X, y, self.encoder_)
        for message in self.warnings_:
            warnings.warn(message, ThresholdWarning, stacklevel=2)
        return self

    def features(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """The trained columns of the flows. Every method that takes flows takes this table too."""
        check_is_fitted(self, "threshold_")
        if self.reader_version_ < upgrade.READER_VERSION:
            flows = upgrade.as_in_training(flows, self.encoder_, self.reader_version_)
        return inputs.match_columns(flows, self.encoder_.columns_, self.format_)

    def predict(self, flows: Flows | pd.DataFrame, *, check_scales: bool = True) -> pd.DataFrame:
        """A verdict on each flow, in the same order and with the same index. Labels are not needed.

        `score` runs from 0 to 1 and ranks flows; it is not a calibrated probability. `alert` is
        whether it exceeds the threshold. `prediction` is then the likeliest of the attacks seen in
        training, or "anomaly" if there were none. Without an alert it is "normal".

        A detector with a novelty score adds `reason`. It is "classifier" if the classifier alone
        would have raised the alert. Otherwise it is "novelty": the flow is unlike normal ones, its
        `prediction` is a guess, and `unusual_features` names up to three features, worst first.

        With `check_scales`, a feature whose unit seems to have changed gets a `ScaleWarning`.
        """
        X = self.features(flows)
        found = self._per_flow(self._verdicts, X, VERDICTS)
        alert = found["score"] > self.threshold_
        prediction = _text([*self.classes_, NORMAL], np.where(alert, found["attack"], -1))
        verdicts = {"prediction": prediction, "score": found["score"].copy(), "alert": alert}
        if self.novelty_ is not None:
            novel, name = found["novel"], self.novelty_.unusual_features
            unusual: Iterable[str] = self._per_flow(name, X[novel], object) if novel.any() else []
            verdicts["reason"] = _text(["", "classifier", "novelty"], alert.astype(int) + novel)
            verdicts["unusual_features"] = _text(["", *unusual], novel * novel.cumsum())
        if check_scales:
            warn_of_scales(self.training_summary_, self.encoder_, X)
        return pd.DataFrame(verdicts, X.index, copy=False)

    def score_parts(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """The `classifier_score` and the novelty score, before they are combined.

        A score that the detector lacks is 0.
        """
        X = self.features(flows)
        parts = self._score_parts(X)
        if self.correction_ is not None:
            parts[0] = self.classifier_score(X)
        return pd.DataFrame(parts.T, X.index, ["classifier", "novelty"])

    def classifier_score(self, flows: Flows | pd.DataFrame) -> NDArray:
        """The score that is learned from labels, from 0 to 1 with ½ for even odds.

        Without a classifier it is 0. After `adapt` it is the corrected score, which alone decides.
        """

        def of_block(values: ColumnValues) -> NDArray:
            if correction := self.correction_:
                old = self._fitted_scores(values)[0]
                return correction.scores(correction.encoder_.transform(values), old)
            if self.model_ is None:
                return np.zeros(len(values))
            return score_and_attack(self.model_, self.encoder_.transform(values))[0]

        return self._per_flow(of_block, self.features(flows), float)

    def old_scores(self, flows: Flows | pd.DataFrame) -> NDArray:
        """What the models of `fit` say of each flow, whatever `adapt` has learned since.

        A flow's record has its `score`, its `margin` in log-odds above the threshold, an `opinion`
        from −1 to 1, and the position of its likeliest `attack`.
        """
        X = self.features(flows)
        return self._per_flow(lambda part: self._fitted_scores(part)[0], X, OLD_SCORES)

    def drift(self, flows: Flows | pd.DataFrame) -> Drift:
        """Whether the flows differ from training, and by how much. It reads no labels.

        The result has `shifted`, `large` and the `features` that moved most. Print it for the
        finding in words. After `adapt`, the flows are compared with that call's pool.
        """
        X = self.features(flows)
        monitor = DriftMonitor(self.training_summary_, self.encoder_)
        monitor.add(X, self.predict(X, check_scales=False)["alert"])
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
        check_count("n", n, least=0)
        X, correction = self.features(pool), self.correction_
        encoder = correction.encoder_ if correction else None
        sampled = read_pool(X, self.encoder_, self.old_scores, self._seed, encoder=encoder)
        return pick(sampled, correction, n, inputs.check_positions(exclude, len(X)), self._seed)

    def adapt(self, labelled: Flows, pool: Flows | pd.DataFrame) -> Self:
        """A new detector for traffic like `pool`, corrected by a few `labelled` flows.

        `labelled` holds every label so far: it replaces those of any earlier call. The labels of
        `pool` are not read, and this detector is not changed. Labels may all be of one class, or
        name new kinds of attack. Undetermined ones are left out, with a warning.

        Verdicts change only near labelled flows on which this detector was wrong. Chosen labels
        cannot measure a false-alarm rate, so the new detector promises none: see its `warnings_`.
        """
        y, pool_X = inputs.check_new_labels(labelled, self.classes_), self.features(pool)
        X = self.features(labelled)[~labelled.undetermined]
        keys, earlier = flow_keys(X, self.encoder_), self.correction_
        if earlier and (n_lost := np.isin(earlier.keys_, keys, invert=True).sum()):
            warnings.warn(
                f"{n_lost:,} flows from which this detector was adapted are not among the labelled "
                "ones, so the new detector forgets them. To keep them, give every label so far.",
                stacklevel=2,
            )
        if len(y) > MAX_LABELS:
            rows = stratified_sample(y, MAX_LABELS, self._seed, at_least=inputs.MAX_CLASSES)
            X, y, keys = X.iloc[rows], y[rows], keys[rows]
        sampled = read_pool(pool_X, self.encoder_, self.old_scores, self._seed, labelled=X)
        correction = Correction(self.threshold_, self.classes_)
        if earlier:  # start again from what `fit` gave, so that no label counts twice
            correction = Correction(earlier.old_threshold, earlier.old_classes)
        correction.fit(sampled, keys, sampled.encoder.transform(X), self.old_scores(X), y)

        new = deepcopy(self)
        new.correction_, new.classes_ = correction, correction.classes_
        new.threshold_ = correction.old_threshold
        new.simulated_ |= labelled.simulated or (isinstance(pool, Flows) and pool.simulated)
        alert_rate, new.false_alarm_rate_ = estimate_rates(correction, sampled)
        new.warnings_ = _warnings_after_adapting(correction, len(y), alert_rate)
        rng, size = np.random.default_rng(self._seed), min(len(pool_X), SUMMARY_ROWS)
        typical = pool_X.iloc[rng.choice(len(pool_X), size, replace=False)]
        predicted = new.predict(typical, check_scales=False)["prediction"]
        new.training_summary_ = summarise(typical, predicted, new.encoder_)
        return new

    def count_repairs(self, flows: Flows | pd.DataFrame) -> pd.DataFrame:
        """Count each column's missing values (`gaps`), infinities and unseen categories."""
        X = self.features(flows)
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
        super().__setstate__(upgrade.upgrade_detector(state))

    @property
    def _is_frozen(self) -> bool:
        return isinstance(self.model, FrozenEstimator) and isinstance(self.encoder, FrozenEstimator)

    @property
    def _seed(self) -> int | None:
        """A `RandomState` is copied, because drawing from it would change the detector."""
        if isinstance(seed := self.random_state, np.random.RandomState):
            return deepcopy(seed).randint(2**31 - 1)
        return seed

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

    def _enough_normal_rows(self, plan: HoldOut) -> bool:
        """Whether each score's share of the false alarms comes to one held-out flow or more."""
        n_alarms, share = plan.rate * (plan.n_distinct_normal + 1), self.novelty_share
        if isinstance(share, str):
            return n_alarms >= MIN_ALARMS_FOR_AUTO
        return share > 0 and min(part for part in (share, 1 - share) if part) * n_alarms >= 1

    def _training_rows(self, flows: Any, assume_normal: bool) -> tuple[pd.DataFrame, NDArray]:
        """Check and sample the flows, and start the record of a new fit."""
        labels, X = inputs.check_labels(flows, assume_normal), flows.X
        if self._is_frozen:
            X = frozen_columns(flows, self.encoder.estimator)
        elif self.encoder is None:
            # A column without values teaches nothing, and would make every later value look novel.
            X = inputs.without_empty_columns(X)
        encoder = self._new_encoder(X)
        X, y = inputs.sample_within_limits(X, labels, encoder, self.max_rows, self.random_state)
        if (y == NORMAL).all() and self.novelty_share == 0 and not self._is_frozen:
            raise ValueError(
                "All the flows are normal, so only a novelty score can be learned, but "
                "novelty_share is 0. Leave it at its default, or add labelled attacks."
            )
        self.simulated_, self.format_ = flows.simulated, flows.format
        self.reader_version_ = upgrade.ANY_READER if self._is_frozen else upgrade.READER_VERSION
        self.correction_ = self.exempt_ = None
        self.warnings_: list[str] = []
        may_hide_attacks = assume_normal and self.novelty_share != 0
        if may_hide_attacks and (burst := in_bursts(X, self.random_state)).any():
            self.warnings_.append(
                f"{burst.sum():,} flows came in a burst and are unlike those of other times, so "
                "they were left out as possible attacks. If they are normal, flows like them can "
                f"add up to {burst.mean():.1%} to the false alarms."
            )
            return X[~burst], y[~burst]
        return X, y

    def _fit_without_flows(self) -> Self:
        self._fit_classifier(pd.DataFrame(), np.empty(0))
        self.novelty_ = self.novelty_weight_ = self.correction_ = self.exempt_ = None
        self.training_summary_ = self.format_ = None
        self.reader_version_ = upgrade.ANY_READER
        self.simulated_, self.novelty_share_ = False, 0.0
        self.threshold_, self.false_alarm_rate_, self.warnings_ = 0.5, np.nan, [NO_THRESHOLD]
        rates = dict.fromkeys(["false_positive_rate", "detection_rate"], np.nan)
        self.held_out_ = {"normal_rows": 0, "attack_rows": 0} | rates
        return self

    def _new_encoder(self, X: pd.DataFrame) -> FlowEncoder:
        given = self.encoder.estimator if self._is_frozen else self.encoder
        return default_encoder(self.model, X.shape[1]) if given is None else clone(given)

    def _fit_classifier(self, X: pd.DataFrame, y: NDArray) -> None:
        self.n_rows_ = len(y)
        if self._is_frozen:
            self.encoder_, self.model_ = self.encoder.estimator, self.model.estimator
        else:
            self.encoder_, self.model_ = self._new_encoder(X).fit(X), None
        if self.model_ is None and (y != NORMAL).any():
            encoded, named = self.encoder_.transform(X), isinstance(self.model, str)
            seed = self.random_state
            model = CLASSIFIERS[self.model](encoded, seed) if named else clone(self.model)
            self.model_ = model.fit(encoded, y)
        classes = [ANOMALY, NORMAL] if self.model_ is None else self.model_.classes_
        self.classes_ = np.asarray(classes, dtype=object)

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
            self.novelty_weight_ = combined_score.choose_novelty_weight(parts, self.tails_, plan)
            total = add_surprises(parts[:, normal], self.tails_, self.novelty_weight_)
            known = surprise(parts[0, normal], self.tails_[0])
            # These offsets put the threshold of each score at ½.
            self.offset_ = -alarm_threshold(total, rate)
            self.classifier_offset_ = -alarm_threshold(known, rate)
        else:
            self.share_ = self.novelty_share_ = share

    def _verdicts(self, values: ColumnValues) -> NDArray:
        old, novel = self._fitted_scores(values)
        score, attack = old["score"], old["attack"]
        if correction := self.correction_:
            score, attack, named = correction.verdicts(correction.encoder_.transform(values), old)
            novel &= ~named
        novel &= score > self.threshold_
        found = np.empty(len(values), VERDICTS)
        found["score"], found["attack"], found["novel"] = score, attack, novel
        return found

    def _fitted_scores(self, values: ColumnValues) -> tuple[NDArray, NDArray]:
        """A block's `old_scores`, and a mask of its alerts from novelty."""
        parts, attack = self._score_block(values)
        score, classifier_only = self._combine(parts)
        classifier = parts[0]
        if self.exempt_ is not None:
            exempt = upgrade.is_exempt(self.encoder_, values, self.exempt_)
            score, classifier = np.where(exempt, 0, [score, classifier])
        threshold = self.correction_.old_threshold if self.correction_ else self.threshold_
        old = old_scores(score, threshold, None if self.model_ is None else classifier, attack)
        return old, (score > threshold) & (classifier_only <= threshold)

    def _combine(self, parts: NDArray) -> tuple[NDArray, NDArray]:
        """The combined score from 0 to 1, and the classifier's score on the same scale."""
        if self.novelty_ is None:
            return parts[0], parts[0]
        known = surprise(parts[0], self.tails_[0])
        if self.novelty_weight_ is None:
            novel = surprise(parts[1], self.tails_[1])
            scores = expit(combined_score.weigh(known, novel, self.share_) + self.offset_)
            return scores.max(axis=0), scores[0]
        total = add_surprises(parts, self.tails_, self.novelty_weight_)
        return expit(total + self.offset_), expit(known + self.classifier_offset_)

    def _per_flow(
        self, function: Callable[[ColumnValues], NDArray], X: pd.DataFrame, dtype: Any
    ) -> NDArray:
        """Apply the function to blocks of distinct flows, on threads, and give each copy its row.

        Flows repeat often, so this saves time. Copies then also tie exactly, although some
        processors round by a row's position in its block.
        """
        values = ColumnValues(X)
        if len(X) <= 1:
            return function(values) if len(X) else np.empty(0, dtype)
        groups = values.groups(numeric_features(self.encoder_), self.encoder_.categories_)
        first = first_of_each(groups)
        size = min(BLOCK_ROWS, BLOCK_CELLS // max(inputs.encoded_width(self.encoder_), 1) + 1)
        blocks = [SomeRows(values, first[rows]) for rows in row_blocks(len(first), size)]
        return np.concatenate(list(map_blocks(function, blocks)))[groups]

    def _score_block(self, values: ColumnValues) -> tuple[NDArray, NDArray]:
        """Both scores of a block, and the position of each likeliest attack in `classes_`."""
        parts, attack = np.zeros((2, len(values))), np.zeros(len(values), np.intp)
        if self.model_ is not None:
            parts[0], attack = score_and_attack(self.model_, self.encoder_.transform(values))
            if np.isnan(parts[0]).any():
                raise ValueError("The model gave a score that is not a number. Try another model.")
        if self.novelty_ is not None:
            parts[1] = self.novelty_.errors(values)
        return parts, attack

    def _score_parts(self, X: pd.DataFrame) -> NDArray:
        """Both scores, in the shape (2, n_rows)."""
        X = X.set_axis(self.encoder_.columns_, axis=1)
        return self._per_flow(lambda part: self._score_block(part)[0].T, X, (float, 2)).T


def fit_quietly(detector: Detector, flows: Flows, assume_normal: bool = False) -> Detector:
    """Fit without issuing a `ThresholdWarning`, for a caller that shows `warnings_` itself."""
    with warnings.catch_warnings(action="ignore", category=ThresholdWarning):
        return detector.fit(flows, assume_normal=assume_normal)


def _warnings_after_adapting(correction: Correction, n_labels: int, alert_rate: float) -> list[str]:
    labels = "one label" if n_labels == 1 else f"{n_labels:,} labels"
    messages = [
        f"This detector was adapted with {labels}. Chosen labels are not a random sample, so they "
        f"cannot measure its false alarms. {short_percent(alert_rate, 3)} of the flows that it was "
        "adapted to raise an alert, true or false. To tell which, label a random sample of those."
    ]
    if new := sorted({*correction.classes_} - {*correction.old_classes}):
        messages.append(f"These labels were learned as new kinds of attack: {quote_values(new)}.")
    return messages


def _text(names: list[str], positions: NDArray) -> Any:
    """The `names` at `positions`, in pandas' default type for text."""
    return pd.array(names, dtype=TEXT).take(positions)


def frozen_columns(flows: Flows, encoder: FlowEncoder) -> pd.DataFrame:
    """The columns of the flows that an encoder, fitted by any release, was fitted on."""
    as_read = upgrade.as_in_training(flows, encoder, upgrade.ANY_READER)
    return inputs.match_columns(as_read, encoder.columns_)
