"""The two steps of adaptation, behind `Detector.suggest` and `Detector.adapt`."""

import warnings
from collections.abc import Iterable
from copy import deepcopy
from numbers import Integral
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ids_core._utils.checks import check_count
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows, warn_undetermined
from ids_core.data.splits import stratified_sample
from ids_core.detector.adaptation.correction import Correction
from ids_core.detector.adaptation.picking import Posterior, pick
from ids_core.detector.adaptation.pool import Pool, flow_keys, read_pool, seed_of
from ids_core.detector.drift.summary import summarise
from ids_core.detector.threshold import short_percent
from ids_core.detector.training_rows import MAX_CLASSES
from ids_core.io.labels import BENIGN, standard_label
from ids_core.io.table import quote_values

if TYPE_CHECKING:
    from ids_core.detector.detector import Detector

Fitted = TypeVar("Fitted", bound="Detector")
MAX_LABELS = SUMMARY_ROWS = 20_000
STEEPNESS = 3.5  # the log-odds of an attack, for a flow whose expected label is 1
NOT_ATTACKS = {*BENIGN, UNDETERMINED, "0", "false", ""}


def suggest(
    detector: "Detector", pool: Flows | pd.DataFrame, n: int, exclude: Iterable[int]
) -> NDArray[np.intp]:
    """As `Detector.suggest`."""
    check_count("n", n, least=0)
    X = _pool_features(detector, pool)
    excluded, correction = _check_positions(exclude, len(X)), detector.correction_
    sampled = read_pool(detector, X, encoder=correction.encoder_ if correction else None)
    return pick(sampled, correction, n, excluded, picking_rng(detector))


def adapt(detector: Fitted, labelled: Flows, pool: Flows | pd.DataFrame) -> Fitted:
    """As `Detector.adapt`."""
    pool_X = _pool_features(detector, pool)
    X, y = _check_labelled(detector, labelled)
    keys, earlier = flow_keys(X, detector.encoder_), detector.correction_
    if earlier and (n_lost := np.isin(earlier.keys_, keys, invert=True).sum()):
        warnings.warn(
            f"{n_lost:,} flows from which this detector was adapted are not among the labelled "
            "ones, so the new detector forgets them. To keep them, give every label so far.",
            stacklevel=3,
        )
    if len(y) > MAX_LABELS:
        rows = stratified_sample(y, MAX_LABELS, seed_of(detector), at_least=MAX_CLASSES)
        X, y, keys = X.iloc[rows], y[rows], keys[rows]
    sampled = read_pool(detector, pool_X, labelled=X)
    correction = new_correction(detector)
    correction.fit(sampled, keys, sampled.encoder.transform(X), detector._old_scores(X), y)

    adapted = deepcopy(detector)
    adapted.correction_, adapted.classes_ = correction, correction.classes_
    adapted.threshold_ = correction.old_threshold
    adapted.simulated_ |= labelled.simulated or (isinstance(pool, Flows) and pool.simulated)
    alert_rate, adapted.false_alarm_rate_ = estimate_rates(correction, sampled)
    adapted.warnings_ = _warnings(correction, len(y), alert_rate)
    rng = np.random.default_rng(seed_of(detector))
    typical = pool_X.iloc[rng.choice(len(pool_X), min(len(pool_X), SUMMARY_ROWS), replace=False)]
    predicted = adapted._predict(typical)["prediction"]
    adapted.training_summary_ = summarise(typical, predicted, adapted.encoder_)
    return adapted


def new_correction(detector: "Detector") -> Correction:
    """An unfitted correction to what `fit` gave, so that no label counts twice."""
    if earlier := detector.correction_:
        return Correction(earlier.old_threshold, earlier.old_classes)
    return Correction(detector.threshold_, detector.classes_)


def picking_rng(detector: "Detector") -> np.random.Generator:
    """Random numbers that are independent of those that sampled the pool."""
    return np.random.default_rng(seed_of(detector)).spawn(1)[0]


def estimate_rates(correction: Correction, pool: Pool) -> tuple[float, float]:
    """The share of the pool that raises an alert, and the false-alarm rate that labels suggest."""
    alert = correction.scores(pool.encoded, pool.old) > correction.old_threshold
    mean = Posterior(pool, correction).mean(pool.encoded, pool.old["opinion"])
    normal = pool.weights * expit(-STEEPNESS * mean)
    return float(np.average(alert, weights=pool.weights)), float(normal @ alert / normal.sum())


def _warnings(correction: Correction, n_labels: int, alert_rate: float) -> list[str]:
    labels = "one label" if n_labels == 1 else f"{n_labels:,} labels"
    messages = [
        f"This detector was adapted with {labels}. Chosen labels are not a random sample, so they "
        f"cannot measure its false alarms. {short_percent(alert_rate, 3)} of the flows that it was "
        "adapted to raise an alert, true or false. To tell which, label a random sample of those."
    ]
    if new := sorted({*correction.classes_} - {*correction.old_classes}):
        messages.append(f"These labels were learned as new kinds of attack: {quote_values(new)}.")
    return messages


def _pool_features(detector: "Detector", pool: Flows | pd.DataFrame) -> pd.DataFrame:
    X = detector._features(pool)
    if not len(X):
        raise ValueError("The pool has no flows. Give a sample of the new traffic.")
    return X


def _check_positions(exclude: Iterable[int], n_rows: int) -> NDArray[np.intp]:
    if isinstance(exclude, str | bytes | pd.DataFrame) or not np.iterable(exclude):
        raise ValueError(
            f"exclude must list positions in the pool, not a {type(exclude).__name__}."
        )
    positions = list(exclude)
    for position in positions:
        whole = isinstance(position, Integral) and not isinstance(position, bool)
        if not whole or not 0 <= position < n_rows:
            raise ValueError(
                f"exclude holds {position!r}, which is not a position in this pool of {n_rows:,} "
                "flows. Give whole numbers from 0, as suggest returned them for the same pool."
            )
    return np.array(positions, dtype=np.intp)


def _check_labelled(detector: "Detector", labelled: Flows) -> tuple[pd.DataFrame, NDArray]:
    """The features and the classes of the flows that are labelled as normal or as an attack."""
    if not isinstance(labelled, Flows):
        raise ValueError(
            "labelled must be Flows with labels, such as pool.take(positions), not a "
            f"{type(labelled).__name__}."
        )
    if labelled.y is None:
        raise ValueError("The labelled flows have no labels. Give each a class in `y`.")
    if n_missing := pd.isna(labelled.y).sum():
        raise ValueError(f"{n_missing:,} flows have no label. Label them, or leave them out.")
    undetermined = labelled.undetermined
    if undetermined.all():
        raise ValueError("No flow is labelled as normal or as an attack. Label at least one.")
    if undetermined.any():
        warn_undetermined(int(undetermined.sum()), len(labelled), stacklevel=4)
    y = np.array([str(label) for label in labelled.y], dtype=object)[~undetermined]
    new = sorted(set(y) - {*detector.classes_})
    # Labels of one class are allowed, so nothing else would show that these were read as attacks.
    if misspelt := [name for name in new if standard_label(name) in NOT_ATTACKS]:
        raise ValueError(
            f"The label {misspelt[0]!r} would name a new kind of attack. Label benign flows "
            f"{NORMAL!r}, and those that you cannot judge {UNDETERMINED!r}."
        )
    if len(new) > MAX_CLASSES:
        raise ValueError(
            f"The labels name {len(new):,} new kinds of attack, and the limit is {MAX_CLASSES}. "
            "Check that they are labels, or merge the attacks into families."
        )
    return detector._features(labelled)[~undetermined], y
