"""How a claim gets its verdict. Scores are fractions, and are shown as percentages."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ids_core.compare.uncertainty import margin
from ids_core.lab.tables import mean_sd

REPRODUCED, INCONCLUSIVE = "reproduced", "inconclusive"
DIFFERS, NOT_REPRODUCED = "differs under our reconstruction", "not reproduced"
INCONSISTENT, MISPRINT, UNCHECKED = "inconsistent", "misprint", "cannot be checked"
VERDICTS = (REPRODUCED, INCONCLUSIVE, DIFFERS, NOT_REPRODUCED, INCONSISTENT, MISPRINT, UNCHECKED)
MARGIN = 0.005
LOWER_IS_BETTER = ("false_positive_rate",)
CAPITALS = ("f1", "r2l", "u2r")

Reader = Callable[[str], pd.DataFrame]


class Finding(NamedTuple):
    """What we measured, in words and numbers; the verdict; and the rule that gave it."""

    measured: str
    verdict: str
    rule: str


class Claim(NamedTuple):
    """Something that a paper says, and what we found.

    `guess` names the data or the equations that we had to supply. `settings` names lesser choices
    that the paper leaves open, such as the number of epochs. `main` marks the three or four claims
    that the paper was written to make.
    """

    where: str
    says: str
    finding: Finding
    notebook: int
    guess: str = ""
    settings: str = ""
    main: bool = False

    @property
    def verdict(self) -> str:
        """The finding's verdict, except that evidence that rests on a guess refutes nothing."""
        refuted = self.finding.verdict == NOT_REPRODUCED
        return DIFFERS if refuted and self.guess else self.finding.verdict


def reaches(runs: pd.DataFrame, paper: Mapping[str, float]) -> Finding:
    """No mean is worse than the paper's by more than half a point or two standard deviations,
    whichever is more. The first score is always shown, and the others where they fall short.
    """
    short: list[bool] = []
    shown: list[str] = []
    for score, printed in paper.items():
        ours = _measured(runs[score])
        lag = (printed - ours.mean()) * (-1 if score in LOWER_IS_BETTER else 1)
        short.append(lag > np.nanmax([MARGIN, 2 * ours.std()]))
        if short[-1] or not shown:
            printed_too = f" (paper {100 * printed:.2f})" if shown else ""
            shown.append(f"{_spelled(score)} {mean_sd(ours)}{printed_too}")
    return holds(not any(short), "; ".join(shown), "figure")


def beats(leads: Mapping[str, pd.Series], scale: float = 100, digits: int = 2) -> Finding:
    """Each series of paired differences has a 95% t-interval that lies wholly above zero.

    An interval wholly below zero is evidence against the claim. Anything else is inconclusive.
    """
    lows, _, highs, shown = _intervals(leads, scale, digits)
    return weighed(min(lows) > 0, min(highs) < 0, shown, "lead")


def matches(leads: Mapping[str, pd.Series]) -> Finding:
    """No series of paired differences has a mean worse than minus half a point.

    An interval wholly below that is evidence against the claim. Anything else is inconclusive.
    """
    _, means, highs, shown = _intervals(leads, 100, 2)
    return weighed(min(means) >= -100 * MARGIN, min(highs) < -100 * MARGIN, shown, "parity")


def _intervals(
    leads: Mapping[str, pd.Series], scale: float, digits: int
) -> tuple[list[float], list[float], list[float], str]:
    lows, means, highs, shown = [], [], [], []
    for name, series in leads.items():
        lead = _measured(series)
        low, mean, high = scale * (lead.mean() + np.array([-margin(lead), 0, margin(lead)]))
        lows.append(low)
        means.append(mean)
        highs.append(high)
        shown.append(f"{name} {mean:+z.{digits}f} [{low:z.{digits}f}, {high:z.{digits}f}]")
    return lows, means, highs, "; ".join(shown)


def weighed(supported: object, refuted: object, measured: str, rule: str) -> Finding:
    """A claim about a noisy quantity, which is inconclusive without evidence either way."""
    verdict = REPRODUCED if supported else NOT_REPRODUCED if refuted else INCONCLUSIVE
    return Finding(measured, verdict, rule)


def holds(condition: object, measured: str, rule: str = "as stated") -> Finding:
    """A bound or a count that our results satisfy or not, by more than chance could change."""
    return Finding(measured, REPRODUCED if condition else NOT_REPRODUCED, rule)


def self_consistent(condition: object, measured: str) -> Finding:
    """A check of the paper against itself."""
    return Finding(measured, REPRODUCED if condition else INCONSISTENT, "arithmetic")


def printed_rightly(condition: object, measured: str) -> Finding:
    """A check of a detail that changes none of the paper's conclusions if it is wrong."""
    return Finding(measured, REPRODUCED if condition else MISPRINT, "arithmetic")


def unchecked(reason: str) -> Finding:
    return Finding(reason, UNCHECKED, "none")


def paired(runs: pd.DataFrame, score: str, on: list[str]) -> pd.DataFrame:
    """A column for each method, and a row for each value of `on`, which they share."""
    return runs.pivot(index=on, columns="method", values=score)


def per_dataset(lead: pd.Series) -> dict[str, pd.Series]:
    return {str(name): part for name, part in lead.groupby("dataset", sort=False)}


def listed(values: pd.Series, form: str) -> str:
    """Each label of the index, then its value."""
    return "; ".join(f"{name} {value:{form}}" for name, value in values.items())


def _spelled(score: str) -> str:
    return " ".join(word.upper() if word in CAPITALS else word for word in score.split("_"))


def _measured(values: pd.Series) -> pd.Series:
    if values.isna().all():
        raise ValueError(f"No stored result gives {values.name}: run the papers' notebooks again.")
    return values.dropna()
