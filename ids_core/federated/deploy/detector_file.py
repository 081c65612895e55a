"""A party's detector.ids, which `join` writes after a run and `detector` at any time."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ids_core.detector.detector import Detector
from ids_core.detector.model_file import load_model
from ids_core.detector.threshold import ThresholdWarning, short_percent
from ids_core.federated.deploy.files import DETECTOR, PERSONAL_MODEL, keep_earlier
from ids_core.federated.detector import as_detector, unfitted_detector
from ids_core.io.read import read_flows


def make_detector(
    folder: Path,
    data: Path | None,
    *,
    model: Path | None,
    false_alarms: float,
    assume_normal: bool,
    **reading: Any,
) -> None:
    """Give a federation's model a threshold on new flows. `reading` goes to `read_flows`."""
    pipeline = load_model(model or folder / PERSONAL_MODEL)
    unfitted_detector(pipeline, false_alarms)  # it refuses a wrong model before a long read
    flows = read_flows(data, symbolic=list(pipeline[0].categories_), **reading) if data else None
    save_detector(
        lambda: as_detector(pipeline, flows, false_alarms, assume_normal=assume_normal),
        folder,
        print,
    )


def save_detector(make: Callable[[], Detector], folder: Path, log: Callable[[str], None]) -> None:
    """Make a detector, save it, and say what its threshold rests on."""
    with warnings.catch_warnings(action="ignore", category=ThresholdWarning):
        detector = make()
    detector.save(keep_earlier(folder / DETECTOR, log))
    message = f"saved {DETECTOR}"
    if n_normal := detector.held_out_["normal_rows"]:
        rate = short_percent(detector.false_alarm_rate_)
        message += f", with a threshold for {rate} false alarms on {n_normal:,} normal flows"
    log(message)
    for warning in detector.warnings_:
        log(f"warning: {warning}")
