"""Which training rows set a detector's threshold, and how far that threshold can be trusted.

Identical rows are held out together, so that a model's memory does not pass for skill. A
much-repeated flow is the exception. It will occur again, and the final model will have seen it. So
it is never held out, and it counts with the score that the final model gives it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core.data.flows import NORMAL
from ids_core.data.splits import assign_folds, row_groups

N_FOLDS = 5
# A novelty score improves so fast with more rows that fifths would set its threshold too high.
N_FOLDS_NORMAL_ONLY = 10
ENOUGH_ALARMS = 10  # a threshold that rests on this many false alarms is good to about a third
FEW_ALARMS = 3
# A flow is much repeated if it has this many copies, and they could use up this part of the
# false alarms.
LEAST_COPIES, PART_OF_ALARMS = 5, 0.25


class ThresholdWarning(UserWarning):
    """A detector may not keep to its stated false-alarm rate."""


@dataclass(frozen=True)
class HoldOut:
    """A plan for setting a threshold. Each array has an entry for each training row.

    Attributes
    ----------
    rate : the stated false-alarm rate.
    normal : whether the row is normal.
    groups : a number that identical rows share.
    folds : the fold that holds the row out, or −1 if none does.
    repeated : whether it is a copy of a much-repeated flow.
    exempt : whether that flow must raise no alert, because most of its copies are normal or
        those alone are more than the rate allows.
    counted : whether the row counts towards the threshold.
    """

    rate: float
    normal: NDArray
    groups: NDArray
    folds: NDArray
    repeated: NDArray
    exempt: NDArray
    counted: NDArray

    @property
    def n_distinct(self) -> int:
        """The distinct normal flows that count."""
        return len(np.unique(self.groups[self.normal & self.counted]))

    def check(self, alert: NDArray) -> tuple[float, list[str]]:
        """The false-alarm rate that holds, and any warnings. `alert` is for the counted rows."""
        normal, repeated = self.normal[self.counted], self.repeated[self.counted]
        found, asked = float(alert[normal].mean()), _percent(self.rate)
        # Copies of a held-out flow add less evidence than as many distinct flows (Kish's formula).
        copies = np.bincount(self.groups[self.counted][normal & ~repeated])
        n_rows = int(normal.sum() * copies.sum() / (copies @ copies))
        holds, warnings = self.rate, []
        if self.rate * (n_rows + 1) < FEW_ALARMS:
            holds = max(int(self.rate * (n_rows + 1)), 1) / (n_rows + 1)
            warnings.append(
                f"{self.n_distinct:,} distinct normal flows are too few to set a threshold for "
                f"{asked} false alarms well. Expect about {_percent(holds)}, but one or two flows "
                "decide it. Add normal traffic, or allow more false alarms."
            )
        elif found < self.rate / 2:
            holds = found
            warnings.append(
                f"So many normal flows have the same score that no threshold gives {asked} false "
                f"alarms. The next lower rate, {_percent(holds)}, is the one that holds."
            )
        return holds, [*warnings, *self._repeat_warnings(alert[normal & ~repeated].mean())]

    def _repeat_warnings(self, rate_of_others: float) -> Iterator[str]:
        rows = self.normal & self.repeated
        shares = np.bincount(self.groups[rows], minlength=1) / self.normal.sum()
        if rows.any() and max(shares.max(), rate_of_others) >= 2 * self.rate:
            yield (
                f"{_percent(shares.sum())} of the normal flows are copies of "
                f"{np.count_nonzero(shares):,} much-repeated ones, and the false-alarm rate holds "
                f"only while that goes on. Of the other normal flows, {_percent(rate_of_others)} "
                "raise an alert. One new flow that is repeated as often as the commonest could "
                f"alone bring the rate to {_percent(shares.max())}."
            )


def plan_hold_out(X: pd.DataFrame, y: NDArray, rate: float, seed: int | None) -> HoldOut:
    """Hold out folds of the rows in turn, until they have enough distinct normal flows."""
    normal, groups = y == NORMAL, row_groups(X)
    normals, attacks = (np.bincount(groups, side)[groups] for side in (normal, ~normal))
    repeated = _is_many(normals, rate * normal.sum()) | _is_many(attacks, rate * (~normal).sum())
    if len(np.unique(groups[normal & ~repeated])) < N_FOLDS:
        repeated[:] = False  # nothing else is left to hold out
    n_normal = len(np.unique(groups[normal & ~repeated]))
    n_folds = N_FOLDS_NORMAL_ONLY if normal.all() else N_FOLDS
    folds = np.full(len(y), -1)
    folds[~repeated] = assign_folds(pd.factorize(groups[~repeated])[0], y[~repeated], n_folds, seed)
    if len(set(folds[normal]) - {-1}) < N_FOLDS:
        raise ValueError(
            f"Setting a threshold takes {N_FOLDS} distinct normal flows at the very least, and "
            f"there are {n_normal}. Add normal traffic: a few hundred flows are a start."
        )
    n_used = min(ceil(n_folds * ENOUGH_ALARMS / (n_normal * rate)), n_folds)
    folds[folds >= n_used] = -1
    counted = (folds >= 0) | (repeated & (np.cumsum(repeated) % n_folds < n_used))
    exempt = repeated & ((normals > attacks) | (normals > rate * normal.sum()))
    return HoldOut(rate, normal, groups, folds, repeated, exempt, counted)


def _is_many(copies: NDArray, n_alarms: float) -> NDArray:
    return copies >= max(LEAST_COPIES, PART_OF_ALARMS * n_alarms)


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"
