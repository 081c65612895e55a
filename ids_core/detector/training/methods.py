"""Training one named method as a detector, and taking its verdicts on the test rows."""

import time
import warnings
from typing import Any, NamedTuple

import pandas as pd

from ids_core.data.flows import Flows
from ids_core.detector.detector import Detector
from ids_core.detector.threshold import ThresholdWarning
from ids_core.detector.training.split import Split

# The name that tables show for each method. FLTrELM can be compared, but not saved.
TITLES = {
    "leaf-elm": "Leaf ELM",
    "kelm": "KELM",
    "mkelm": "MKELM",
    "elm": "ELM",
    "fltrelm": "FLTrELM",
    "dnn": "DNN",
    "lightgbm": "LightGBM",
}
NOVELTY_ONLY = "Novelty score"  # the title of a detector that has no classifier


class TrainedMethod(NamedTuple):
    title: str
    detector: Detector
    verdicts: pd.DataFrame  # on the test rows, with the classifier's own score as `classifier`
    fit_seconds: float


def train_method(
    method: str, split: Split, false_alarm_rate: float, **options: Any
) -> TrainedMethod:
    """Fit a detector on the training rows, and take its verdicts on the test rows.

    `options` go to `Detector`: `model` is by default the `method`, and a `novelty_share` of None
    means its default. If the training rows have no attacks, both are ignored.
    """
    if options.get("novelty_share") is None or split.novelty_only:
        options.pop("novelty_share", None)
    start = time.perf_counter()
    detector = Detector(options.pop("model", method), false_alarm_rate, **options)
    fit_quietly(detector, split.train, split.assume_normal)
    seconds = time.perf_counter() - start
    verdicts = detector.predict(split.test)
    verdicts["classifier"] = detector.score_parts(split.test)["classifier"].to_numpy()
    title = NOVELTY_ONLY if split.novelty_only else TITLES[method]
    return TrainedMethod(title, detector, verdicts, seconds)


def fit_quietly(detector: Detector, flows: Flows, assume_normal: bool = False) -> Detector:
    """Fit without issuing a `ThresholdWarning`, for a caller that shows `warnings_` itself."""
    with warnings.catch_warnings(action="ignore", category=ThresholdWarning):
        return detector.fit(flows, assume_normal=assume_normal)
