"""Setting the threshold: which training rows are held out for it, and where it goes.

Identical rows are held out together, so that a model gets no credit for memorising them. The
exception is a frequent flow, which has very many copies. It will occur again, and the final model
will have seen it. So it is never held out, and it counts with the score that the final model
gives it.
"""

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from ids_core.data.flows import NORMAL
from ids_core.data.splits import assign_folds, row_groups

N_FOLDS = 5
# A novelty score improves quickly with more rows, so five folds would set its threshold too high.
N_FOLDS_NORMAL_ONLY = 10
# With this many held-out false alarms, the rate's standard error is about a third of the rate.
ENOUGH_ALARMS = 10
FEW_ALARMS = 3  # a threshold that rests on fewer held-out false alarms gets a warning
# A flow is frequent if it has this many copies, and they could use up this share of the allowed
# false alarms.
MIN_COPIES, SHARE_OF_ALARMS = 5, 0.25
# Without this margin, rounding could make a copy of a held-out flow raise an alert.
ROUNDING = 1e-5


class ThresholdWarning(UserWarning):
    """A detector may not keep to its stated false-alarm rate."""


@dataclass(frozen=True)
class HoldOut:
    """A plan for setting a threshold. Each array has an entry for each row that counts towards it.

    Attributes
    ----------
    rate : the stated false-alarm rate.
    rows : the row's position among the training rows.
    normal : whether it is normal.
    groups : a number that identical rows share.
    folds : the fold that holds it out, or −1 for a frequent flow or the only flow of its class.
    must_alert : whether it is a copy of a frequent normal flow whose copies are mostly attacks.
    """

    rate: float
    rows: NDArray
    normal: NDArray
    groups: NDArray
    folds: NDArray
    must_alert: NDArray

    @property
    def n_distinct_normal(self) -> int:
        return len(np.unique(self.groups[self.normal]))


def plan_hold_out(X: pd.DataFrame, y: NDArray, rate: float, seed: int | None) -> HoldOut:
    """Assign the rows to folds, and use as many folds as give enough distinct normal flows."""
    normal, groups = y == NORMAL, row_groups(X)
    normals, attacks = (np.bincount(groups, side)[groups] for side in (normal, ~normal))
    often_normal = _is_frequent(normals, rate * normal.sum())
    frequent = often_normal | _is_frequent(attacks, rate * (~normal).sum())
    if len(np.unique(groups[normal & ~frequent])) < N_FOLDS:
        frequent[:] = False  # nothing else is left to hold out
    n_normal = len(np.unique(groups[normal & ~frequent]))
    n_folds = N_FOLDS_NORMAL_ONLY if normal.all() else N_FOLDS
    folds = np.full(len(y), -1)
    rng = check_random_state(seed)
    folds[~frequent] = assign_folds(pd.factorize(groups[~frequent])[0], y[~frequent], n_folds, rng)
    if len(set(folds[normal]) - {-1}) < N_FOLDS:
        raise ValueError(
            f"Setting a threshold needs at least {N_FOLDS} distinct normal flows, and "
            f"there are {n_normal}. Add normal traffic: a few hundred flows are a start."
        )
    n_used = min(ceil(n_folds * ENOUGH_ALARMS / (n_normal * rate)), n_folds)
    # Frequent flows count in the same proportion as the others: n_used of every n_folds copies.
    copy_number = pd.Series(groups).groupby([groups, normal]).cumcount().to_numpy()
    turn = np.where(folds < 0, copy_number % n_folds, folds)
    rows = np.flatnonzero(turn < n_used)
    # A majority must not come from chance, or only from the file's being mostly attacks.
    mostly_attacks = attacks - normals > 2 * np.sqrt(attacks + normals)
    mostly_attacks &= attacks * normal.sum() > normals * (~normal).sum()
    must_alert = frequent & often_normal & mostly_attacks
    return HoldOut(rate, rows, normal[rows], groups[rows], folds[rows], must_alert[rows])


def alarm_threshold(normal_scores: ArrayLike, false_alarm_rate: float) -> float:
    """The score that a new normal flow exceeds with probability `false_alarm_rate`.

    A new score exceeds the k-th highest of n earlier ones with probability k / (n + 1).
    """
    scores = np.sort(normal_scores)
    kth = scores[-max(int(false_alarm_rate * (len(scores) + 1)), 1)]
    return float(kth + ROUNDING * abs(kth))


def place_threshold(plan: HoldOut, score: NDArray, spend_all: bool = False) -> float:
    """The threshold for these held-out scores, which run from 0 to 1.

    It lies halfway between the highest normal flow that is to raise no alert and the next attack
    above that. So it loses no held-out attack, and is in the middle of any gap between the classes.
    With `spend_all` it stays low, to use the allowed false alarms for attacks of unknown kinds.
    """
    low = alarm_threshold(score[plan.normal], plan.rate)
    if (required := score[plan.must_alert].min(initial=np.inf)) <= low:
        low = score[plan.normal & (score < required * (1 - ROUNDING))].max(initial=0)
    elif spend_all:
        return low
    caught = score[~plan.normal & (score > low)]
    return float((low + caught.min()) / 2 if len(caught) else low)


def expected_rate(plan: HoldOut, alert: NDArray) -> tuple[float, list[str]]:
    """The false-alarm rate to expect, and any warnings, given the alerts on the held-out rows."""
    observed, stated = float(alert[plan.normal].mean()), short_percent(plan.rate)
    others = plan.normal & (plan.folds >= 0)
    # Copies of one flow are less evidence than distinct flows: this is Kish's effective size.
    copies = np.bincount(plan.groups[others])
    n_rows = int(plan.normal.sum() * copies.sum() / (copies @ copies))
    expected, warnings = plan.rate, []
    if observed > plan.rate and short_percent(observed) != stated:
        expected = observed
        warnings.append(
            f"Expect {short_percent(expected)} false alarms, and not {stated}: "
            f"{short_percent(plan.must_alert[plan.normal].mean())} of the normal flows are "
            "identical to flows that are more often attacks, and those must raise an alert. Check "
            "their labels, or add a column that tells them apart."
        )
    elif plan.rate * (n_rows + 1) < FEW_ALARMS:
        expected = max(int(plan.rate * (n_rows + 1)), 1) / (n_rows + 1)
        warnings.append(
            f"{plan.n_distinct_normal:,} distinct normal flows are too few to set a reliable "
            f"threshold for {stated} false alarms. Expect about {short_percent(expected)}, but "
            "the threshold depends on just one or two flows. Add normal traffic, or allow more "
            "false alarms."
        )
    elif observed < plan.rate / 2:  # the scores tie, or the classes are far apart
        return observed + 1 / (n_rows + 1), []

    shares = np.bincount(plan.groups[plan.normal & ~others], minlength=1) / plan.normal.sum()
    if shares.any() and max(shares.max(), alert[others].mean()) >= 2 * plan.rate:
        warnings.append(
            f"{short_percent(shares.sum())} of the normal flows are copies of "
            f"frequent flows ({np.count_nonzero(shares):,} in all), and the rate holds only "
            "while those stay as frequent. Of the other normal flows, "
            f"{short_percent(alert[others].mean())} raise an alert. A single new flow that is as "
            f"frequent as the commonest could raise the rate to {short_percent(shares.max())}."
        )
    return expected, warnings


def short_percent(share: float, significant_digits: int = 2) -> str:
    """A share in percent, without trailing zeros: 0.05 gives "5%"."""
    return f"{float(f'{100 * share:.{significant_digits}g}'):g}%"


def _is_frequent(n_copies: NDArray, n_alarms: float) -> NDArray:
    return n_copies >= max(MIN_COPIES, SHARE_OF_ALARMS * n_alarms)
