"""What detectors from earlier model files need, to give the verdicts that they gave."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ids_core.data.flows import NORMAL
from ids_core.detector.adaptation.correction import Correction
from ids_core.detector.adaptation.process import distances, kernel
from ids_core.features.encoding import FlowEncoder
from ids_core.features.values import ColumnValues


def upgrade_detector(state: dict[str, Any]) -> dict[str, Any]:
    """Add the attributes that a `Detector` from a file of an earlier version lacks."""
    defaults: dict[str, Any] = {"novelty_share": 0.0}
    if "threshold_" in state:  # the detector is fitted
        defaults |= {
            "novelty_": None,
            "novelty_weight_": None,
            "novelty_share_": state.get("share_", 0.0) if state.get("novelty_") else 0.0,
            "reader_version_": 3 if state.get("format_") is None else 4,
            "exempt_": None,
            "correction_": None,
            "format_": None,
            "training_summary_": None,
            "false_alarm_rate_": state["false_alarm_rate"],
            "warnings_": [],
        }
    if (stored := state.get("correction_")) and hasattr(stored, "trust_"):
        correction = Version4Correction(stored.old_threshold, stored.old_classes)
        correction.__dict__.update(vars(stored))
        state = state | {"correction_": correction}
    return defaults | state


def is_exempt(encoder: FlowEncoder, flows: ColumnValues, exempt: NDArray) -> NDArray:
    """A mask of the flows that equal a row of `exempt`. Versions 3 and 4 give those the score 0."""
    rows, found = np.vstack(encoder._raw(flows)).T, np.zeros(len(flows), dtype=bool)
    for flow in exempt:
        found |= ((rows == flow) | (np.isnan(rows) & np.isnan(flow))).all(axis=1)
    return found


class Version4Correction(Correction):
    """The stored mean of a Gaussian process on the labels, which replaces the old score."""

    trust_: float
    width_: float
    kept_margin_: float
    copy_coef_: NDArray
    name_coef_: NDArray

    def verdicts(self, encoded: NDArray, old: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        d = distances(encoded * self.scales_, self.centers_)
        to_attacks = d[:, self.targets_ > 0]
        votes = kernel(to_attacks, 0.7) @ self.name_coef_
        old_attack = self.classes_.searchsorted(self.old_classes)[old["attack"]]
        votes[np.arange(len(d)), old_attack] += np.where(old["margin"] > 0, 0.5, 0.02)
        attack = np.where(self.classes_ == NORMAL, -np.inf, votes).argmax(axis=1)
        return self._scores(encoded, old), attack, to_attacks.min(axis=1, initial=np.inf) < 0.7

    def _scores(self, encoded: NDArray, old: NDArray) -> NDArray:
        d = distances(encoded * self.scales_, self.centers_)
        mean = self.trust_ * old["opinion"] + kernel(d, self.width_) @ self.coef_
        mean += kernel(d, 0.1) @ self.copy_coef_
        # An old alert with a large margin stands, away from normal labels.
        excess = old["margin"] - self.kept_margin_
        kept = (excess > 0) & (d[:, self.targets_ <= 0].min(axis=1, initial=np.inf) > 0.15)
        return expit(3.5 * np.where(kept, np.maximum(mean, 0.3 * np.tanh(excess)), mean))
