"""The result of a drift check, and its message."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

MIN_FLOWS = 100
FEW_FLOWS = 500  # Below this, the message says that only a large change would show.
N_NAMED, N_RESCALED = 3, 5
NORMAL_CHANGED, ALERTS_CHANGED, MORE_ATTACKS = "normal traffic", "alerts", "more attacks"
# Below this effect size the detectors of the design shifts still worked, and above it none did.
LARGE_SHIFT = 0.5
ADVICE = {
    NORMAL_CHANGED: (
        "The flows that raise no alert have changed. Either normal traffic is different, so that "
        "the false-alarm rate may not hold, or attacks are being missed. Label a few flows"
    ),
    ALERTS_CHANGED: (
        "The change lies mostly in the flows that raise alerts, so look at those. They may be "
        "attacks unlike those of training. If they are normal traffic, label a few flows"
    ),
}


class ScaleWarning(UserWarning):
    """A feature's values are orders of magnitude from those of training."""


@dataclass(frozen=True, eq=False, repr=False)
class Drift:
    """What `Detector.drift` returns. Printing it gives the finding in words, and the next step.

    Attributes
    ----------
    shifted : whether the flows differ from training by more than chance. A different share of the
        attacks that training had is no shift.
    large : whether a feature has shifted in half of the flows or more, so that adapting is advised.
    features : the names of all the features, worst first.
    table : a row for each, in that order. `effect_size` is the share of the flows that would have
        to change their value's bin to match training. `evidence` is 1 for the largest difference
        that a hold-out of training had by chance. A feature has `shifted` if both are large, or if
        it is in `rescaled`.
    effect_size : that of the worst feature.
    cause : for a shift, "normal traffic" if most flows raise no alert and those have changed, and
        otherwise "alerts". Without a shift, "more attacks" if known ones are commoner, or None.
    attack_share, training_attack_share : the share of attacks in the mixture of training's classes
        that is closest to the flows, and in training. After a shift, the first means little.
    n_flows, n_training_flows : the numbers compared. With under 100 flows, only `rescaled` can
        show a shift.
    rescaled : the power of ten by which a feature moved, for those that seem to have a new unit.
    """

    table: pd.DataFrame
    cause: str | None
    attack_share: float
    training_attack_share: float
    n_flows: int
    n_training_flows: int
    rescaled: dict[str, int]

    @property
    def shifted(self) -> bool:
        return bool(self.table["shifted"].any())

    @property
    def features(self) -> list[str]:
        return self.table.index.tolist()

    @property
    def effect_size(self) -> float:
        return float(self.table["effect_size"].iloc[0])

    @property
    def large(self) -> bool:
        return bool(self.table.query("shifted")["effect_size"].max() >= LARGE_SHIFT)

    def summary(self, first_step: str = "call `suggest`") -> Iterator[str]:
        """The finding in a few lines. Only a `large` shift is a warning, with advice to adapt."""
        yield from (f"Warning: {message}" for message in describe_scales(self.rescaled))
        moved = self.table["effect_size"][self.table["shifted"]].drop(list(self.rescaled))
        if self.n_flows < MIN_FLOWS:
            yield f"Drift was not checked: that needs {MIN_FLOWS} flows or more."
        elif len(moved):
            names = ", ".join(f"{name!r} ({size:.0%})" for name, size in moved[:N_NAMED].items())
            most = f"The features that moved most, with the share of the flows that moved: {names}."
            if self.large:
                yield f"Warning: these flows have drifted far from those of training. {most}"
                yield f"{ADVICE[str(self.cause)]} and adapt the detector: {first_step}"
            else:
                yield f"These flows differ a little from training's, as real traffic does. {most}"
        elif not self.shifted:
            yield "No drift from the training flows was found."
            if min(self.n_flows, self.n_training_flows) < FEW_FLOWS:
                yield (
                    f"With {self.n_flows:,} flows here and {self.n_training_flows:,} in training, "
                    "only a large change would show."
                )
            if self.cause == MORE_ATTACKS:
                yield (
                    f"Attacks like those of training are more common: about {self.attack_share:.0%}"
                    f" of the flows, against {self.training_attack_share:.0%}. Look at the alerts."
                )

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def describe_scales(changed: dict[str, int]) -> Iterator[str]:
    """One message about all the changed features, if there are any."""
    if parts := [
        f"{name!r} is about {_power(abs(power))} times {'larger' if power > 0 else 'smaller'}"
        for name, power in changed.items()
    ]:
        more = f", and {len(parts) - N_RESCALED} more differ as much" * (len(parts) > N_RESCALED)
        yield (
            f"Some values are orders of magnitude from training's: {', '.join(parts[:N_RESCALED])}"
            f"{more}. If the exporter or a unit has changed, the verdicts cannot be trusted. "
            "Convert the values, or train on flows from this exporter."
        )


def _power(power: int) -> str:
    return f"{10**power:,}" if power <= 9 else f"1e{power}"
