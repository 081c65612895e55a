"""Turns a federation's model into a party's `Detector`, with a threshold of the party's own."""

import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import row_groups
from ids_core.detector.detector import NO_THRESHOLD, Detector, frozen_columns
from ids_core.detector.inputs import check_labels
from ids_core.detector.threshold import N_FOLDS, ThresholdWarning
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.in_process import check_parties, run_plan
from ids_core.federated.party import OwnFlows, Party, cloud_elm, with_encoder
from ids_core.federated.protocol import Plan

Refit = Callable[[pd.DataFrame, NDArray], Any]


def fit_detectors(
    cloud: Pipeline,
    parties: Iterable[Flows],
    false_alarm_rate: float = 0.01,
    *,
    method: str = "pooled",
    encrypted: bool = True,
    **settings: Any,
) -> list[Detector]:
    """Run a federation, and give each party a `Detector` with its personal model and own threshold.

    A party sets its threshold by cross-validation on its own flows, and sends nothing more for it.
    One with too few normal flows gets a `ThresholdWarning`. One that has only normal flows, or only
    attacks, gets the shared model in place of a personal one.

    Parameters
    ----------
    cloud : the result of `share_trees`, or a Pipeline of a FlowEncoder and an ELMClassifier that
        was fitted on public rows. Pooling includes those rows.
    parties : each organisation's labelled flows. They may be all normal, or all attacks.
    false_alarm_rate : as in `Detector`.
    method : "pooled" or "fltrelm".
    encrypted, settings : as in `fit_fltrelm`, whose `rounds`, `C1` and so on are the settings.
    """
    unfitted_detector(cloud, false_alarm_rate)  # it refuses a wrong model or rate before the run
    given = list(parties) if isinstance(parties, Iterable) else []
    if not given or not all(isinstance(flows, Flows) for flows in given):
        raise ValueError("parties must be a list of Flows, one for each organisation.")
    given = [flows.determined() for flows in given]
    check_parties((flows.X, flows.y) for flows in given)
    plan = Plan(method, len(given), **settings)
    owns = [OwnFlows(f"party {number}", cloud) for number in range(1, len(given) + 1)]
    for own, flows in zip(owns, given, strict=True):
        own.add(flows)
    members, _ = run_plan(plan, cloud_elm(cloud), [own.sums() for own in owns], encrypted)
    return [party_detector(*pair, false_alarm_rate) for pair in zip(members, owns, strict=True)]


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
        return detector.fit(None)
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
    clone(detector).fit(None)  # this checks the parameters
    return detector


def _with_threshold(
    detector: Detector, flows: Flows, refit_without: Refit | None, assume_normal: bool
) -> Detector:
    if not isinstance(flows, Flows) or flows.y is None or assume_normal:
        check_labels(flows, assume_normal)
    flows = flows.determined()
    X = frozen_columns(flows, detector.encoder.estimator)
    normal = X if assume_normal else X[np.asarray(flows.y == NORMAL)]
    if len(normal) and len(np.unique(row_groups(normal))) >= N_FOLDS:
        return detector.fit(flows, assume_normal=assume_normal, model_without=refit_without)
    warnings.warn(NO_THRESHOLD, ThresholdWarning, stacklevel=3)
    detector.fit(None).simulated_ = flows.simulated
    return detector
