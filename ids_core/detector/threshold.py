"""The threshold that gives a stated false-alarm rate, and warnings about when it may not."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ids_core.detector.holdout import HoldOut

FEW_ALARMS = 3  # a threshold that rests on fewer held-out false alarms gets a warning


class ThresholdWarning(UserWarning):
    """A detector may not keep to its stated false-alarm rate."""


def alarm_threshold(normal_scores: ArrayLike, false_alarm_rate: float) -> float:
    """The score that a new normal flow exceeds with probability `false_alarm_rate`.

    A new score exceeds the k-th highest of n earlier ones with probability k / (n + 1).
    """
    scores = np.sort(normal_scores)
    kth = scores[-max(int(false_alarm_rate * (len(scores) + 1)), 1)]
    # Without the margin, rounding could make a copy of the k-th row raise an alert.
    return float(kth + 1e-5 * abs(kth))


def check_threshold(plan: HoldOut, alert: NDArray) -> tuple[float, list[str]]:
    """The false-alarm rate to expect, and any warnings, given the alerts on the counted rows."""
    normal, frequent = plan.normal[plan.counted], plan.frequent[plan.counted]
    observed, stated = float(alert[normal].mean()), short_percent(plan.rate)
    # Copies of one flow are less evidence than distinct flows: this is Kish's effective size.
    copies = np.bincount(plan.groups[plan.counted][normal & ~frequent])
    n_rows = int(normal.sum() * copies.sum() / (copies @ copies))
    expected, warnings = plan.rate, []
    if plan.rate * (n_rows + 1) < FEW_ALARMS:
        expected = max(int(plan.rate * (n_rows + 1)), 1) / (n_rows + 1)
        warnings.append(
            f"{plan.n_distinct_normal:,} distinct normal flows are too few to set a reliable "
            f"threshold for {stated} false alarms. Expect about {short_percent(expected)}, but "
            "the threshold depends on just one or two flows. Add normal traffic, or allow more "
            "false alarms."
        )
    elif observed < plan.rate / 2:
        expected = observed
        warnings.append(
            f"So many normal flows have the same score that no threshold gives {stated} false "
            f"alarms. Expect the next lower rate, {short_percent(expected)}."
        )
    return expected, [*warnings, *_frequent_flow_warnings(plan, alert[normal & ~frequent].mean())]


def short_percent(share: float, significant_digits: int = 2) -> str:
    """A share in percent, without trailing zeros: 0.05 gives "5%"."""
    return f"{float(f'{100 * share:.{significant_digits}g}'):g}%"


def _frequent_flow_warnings(plan: HoldOut, rate_of_others: float) -> Iterator[str]:
    rows = plan.normal & plan.frequent
    shares = np.bincount(plan.groups[rows], minlength=1) / plan.normal.sum()
    if rows.any() and max(shares.max(), rate_of_others) >= 2 * plan.rate:
        yield (
            f"{short_percent(shares.sum())} of the normal flows are copies of "
            f"{np.count_nonzero(shares):,} frequent flows, and the false-alarm rate holds only "
            "while those stay as frequent. Of the other normal flows, "
            f"{short_percent(rate_of_others)} raise an alert. A single new flow that is as "
            f"frequent as the commonest could raise the rate to {short_percent(shares.max())}."
        )
