"""Turns a federation's model into a party's `Detector`, with a threshold of the party's own."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import row_groups
from ids_core.detector.column_matching import match_columns
from ids_core.detector.detector import Detector
from ids_core.detector.threshold import N_FOLDS, HoldOut, ThresholdWarning
from ids_core.detector.training_rows import check_labels
from ids_core.detector.upgrade import upgrade_detector
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.own_flows import OwnFlows
from ids_core.federated.party import Party, with_encoder

Refit = Callable[[pd.DataFrame, NDArray], Any]
NO_THRESHOLD = (
    f"Fewer than {N_FOLDS} distinct normal flows were left to set a threshold on. This detector "
    "raises an alert where the federation's model finds an attack likelier than not, and promises "
    "no false-alarm rate. Set a threshold on a few hundred normal flows, or adapt the detector."
)


def as_detector(
    model: Pipeline,
    flows: Flows | None = None,
    false_alarm_rate: float = 0.01,
    *,
    novelty_share: float | str = "auto",
    assume_normal: bool = False,
) -> Detector:
    """A `Detector` that scores with a federation's model, at a threshold set on one party's flows.

    The model is not trained further. The flows also give the detector its novelty score and the
    summary with which it checks drift, so it should stay with their owner.

    Parameters
    ----------
    model : a personal or shared model, which is a Pipeline of a FlowEncoder and a classifier.
    flows : flows that the federation has not learned from. Normal ones are enough. With none, the
        threshold is ½ and `false_alarm_rate_` is NaN: a newcomer starts from that, and adapts it.
    false_alarm_rate, novelty_share, assume_normal : as in `Detector` and its `fit`.
    """
    detector = unfitted_detector(model, false_alarm_rate, novelty_share)
    if not np.any(getattr(model[-1], "coef_", True)):
        raise ValueError("This model has learned no flows yet. Use one that a run has produced.")
    if flows is None:
        return _without_threshold(detector, simulated=False)
    return _with_threshold(detector, flows, None, assume_normal)


def party_detector(party: Party, own: OwnFlows, false_alarm_rate: float) -> Detector:
    """The detector of a party that has finished a run with `own` flows.

    The models have learned from them. So each fold of them is scored by the model that the party
    would have had without that fold, which it works out alone from its sums.
    """
    assert party.personal is not None, "the run has not finished"
    # A personal model of only normal flows, or of only attacks, learns to call everything that.
    one_sided = not (own.n_normal and own.n_attacks)

    def refit_without(X: pd.DataFrame, y: NDArray) -> Any:
        shared, personal = party.models_from(own.sums_without(X, y))
        return shared if one_sided else personal

    model = with_encoder(own.model, party.cloud if one_sided else party.personal)
    detector = unfitted_detector(model, false_alarm_rate)
    return _with_threshold(detector, own.sample, refit_without, assume_normal=False)


def unfitted_detector(
    model: Pipeline, false_alarm_rate: float, novelty_share: float | str = "auto"
) -> Detector:
    """A detector that holds a copy of `model`. It raises ValueError if it could not be fitted."""
    steps = [step for _, step in model.steps] if isinstance(model, Pipeline) else []
    if len(steps) < 2 or not isinstance(steps[0], FlowEncoder) or not hasattr(model, "classes_"):
        raise ValueError(
            "A detector needs a fitted Pipeline of a FlowEncoder and a classifier, not this "
            f"{type(model).__name__}. Start the federation from a cloud model of that form."
        )
    if NORMAL not in model.classes_.tolist():
        raise ValueError(
            f"The model's classes are {model.classes_.tolist()[:6]}, and a detector needs one "
            f"named {NORMAL!r}. Train on the labels that `read_flows` gives."
        )
    encoder, classifier = deepcopy((steps[0], steps[1] if len(steps) == 2 else model[1:]))
    detector = Detector(
        FrozenEstimator(classifier),
        false_alarm_rate,
        novelty_share=novelty_share,
        encoder=FrozenEstimator(encoder),
    )
    detector._check_parameters()
    return detector


def _with_threshold(
    detector: Detector, flows: Flows, refit_without: Refit | None, assume_normal: bool
) -> Detector:
    if not isinstance(flows, Flows) or flows.y is None or assume_normal:
        check_labels(flows, assume_normal)
    fitting = _FixedClassifierDetector(**detector.get_params(deep=False))
    flows = _with_columns(flows.determined(), fitting.encoder.columns_)
    normal = flows.X if assume_normal else flows.X[np.asarray(flows.y == NORMAL)]
    n_normal = len(np.unique(row_groups(normal))) if len(normal) else 0
    if n_normal < N_FOLDS:
        warnings.warn(NO_THRESHOLD, ThresholdWarning, stacklevel=3)
        return _without_threshold(detector, flows.simulated)
    fitting._flows, fitting._refit_without = flows, refit_without
    fitting._with_novelty = detector._enough_normal_rows(n_normal)
    fitting.fit(flows, assume_normal=assume_normal)
    detector.__dict__.update(
        {name: part for name, part in vars(fitting).items() if name[-1] == "_"}
    )
    return detector


def _without_threshold(detector: Detector, simulated: bool) -> Detector:
    fixed = _FixedClassifierDetector(**detector.get_params(deep=False))
    fixed._use_fixed_models(n_rows=0)
    rates = dict.fromkeys(["false_positive_rate", "detection_rate"], np.nan)
    state = vars(fixed) | {
        "threshold_": 0.5,
        "false_alarm_rate_": np.nan,
        "warnings_": [NO_THRESHOLD],
        "held_out_": {"normal_rows": 0, "attack_rows": 0} | rates,
        "simulated_": simulated,
    }
    detector.__dict__.update(upgrade_detector(state))  # like an old file, it has no optional parts
    return detector


class _FixedClassifierDetector(Detector):
    """Runs `Detector.fit` with an encoder and a classifier that are fitted already."""

    encoder: FrozenEstimator
    _flows: Flows
    _refit_without: Refit | None
    _with_novelty: bool

    def _use_fixed_models(self, n_rows: int) -> None:
        self.encoder_, self.model_ = self.encoder.estimator, self.model.estimator
        self.classes_ = np.asarray(self.model.estimator.classes_, dtype=object)
        self.n_rows_ = n_rows

    def _new_encoder(self, X: pd.DataFrame) -> FlowEncoder:
        return clone(self.encoder.estimator)  # `fit` uses it only to judge the table's size

    def _fit_classifier(self, X: pd.DataFrame, y: NDArray) -> None:
        self._use_fixed_models(len(y))
        if self._refit_without and len(X) < len(self._flows):
            left_out = self._flows.take(~self._flows.X.index.isin(X.index))
            self.model_ = self._refit_without(left_out.X, np.asarray(left_out.y))

    def _set_threshold(self, X: pd.DataFrame, parts: NDArray, plan: HoldOut) -> None:
        self._use_fixed_models(len(X))  # a large table would keep its one fold's classifier
        super()._set_threshold(X, parts, plan)

    # Given only normal flows, a `Detector` insists on a novelty score. This one can do without.

    def _normal_training_rows(self, X: pd.DataFrame, assume_normal: bool) -> pd.DataFrame:
        return super()._normal_training_rows(X, assume_normal) if self.novelty_share else X

    def _fit_novelty(self, normal: pd.DataFrame | None, trim: float) -> None:
        super()._fit_novelty(normal if self._with_novelty else None, trim)


def _with_columns(flows: Flows, columns: list[str]) -> Flows:
    """The flows with the model's columns, and numbered from 0 so that the index identifies rows."""
    parts = match_columns(flows, columns), flows.y, flows.attack, flows.meta
    X, y, attack, meta = (None if p is None else p.reset_index(drop=True) for p in parts)
    return replace(flows, X=X, y=y, attack=attack, meta=meta)
