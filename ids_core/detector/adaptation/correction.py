"""The correction to a detector's verdicts that is learned from a few labels.

For each flow it estimates the chance that the old verdict is wrong, by kernel ridge regression on
the labelled flows that had the same verdict. Flows that are far from every labelled mistake keep
their verdicts, so labels that agree with the detector change nothing.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ids_core._utils.blocks import row_blocks
from ids_core.data.flows import NORMAL
from ids_core.detector.adaptation.pool import Pool, distances, even_scales, kernel, learn_scales

MAX_CENTERS, BLOCK_ROWS = 2000, 2048
# Half of the noise is shared with near copies, so that they get a labelled flow's label.
COPY_WIDTH, NOISE = 0.1, 0.02
RADIUS = 0.5  # a flow keeps its verdict unless a labelled mistake is this close
# Real flows lie in clusters: among 500, the nearest is typically within about this distance.
SPACING, SPACING_ROWS = 0.4, 500
NAME_DISTANCE = 0.7  # within this, an alert that was named like a labelled attack takes its label


class Side(NamedTuple):
    """How the verdicts on one side of the threshold are corrected.

    Attributes
    ----------
    alert : the old verdict.
    width : the width of the kernel.
    enough : the chance of a mistake above which the verdict is reversed.
    reach : how far past the threshold a score can then go, as a share of the way to 0 or 1. It is
        small, so that a wrong reversal costs little ranking.
    """

    alert: bool
    width: float
    enough: float
    reach: float


# A wrong new alert is a false alarm, so it needs a high chance. Ending alerts could hide attacks
# that the pool lacks, so that kernel is narrow.
SIDES = Side(False, 1.0, 0.9, 0.1), Side(True, 0.5, 0.5, 0.01)


class Correction(BaseEstimator):
    """Reverses the old detector's verdicts near labelled flows on which it was wrong.

    Parameters
    ----------
    old_threshold, old_classes : the `threshold_` and `classes_` that `Detector.fit` gave.

    Attributes
    ----------
    encoder_, scales_ : the pool's ramps, and a factor for each, which define distances.
    to_values_ : a matrix that turns those ramps into log values.
    unit_ : the unit of the widths and the radius, in those distances.
    keys_ : a hash of each distinct labelled flow.
    centers_, opinions_, alerts_ : those flows, encoded and scaled; the old detector's opinions of
        them; and its verdicts.
    targets_ : their labels, 1 for an attack and −1 for normal. Copies that disagree have the mean.
    coef_ : their weights in the regression.
    classes_, names_ : the old classes and the new, and each flow's commonest attack among them.
    old_names_ : the position in `old_classes` of the name that each had, or −1 without an alert.
    """

    def __init__(self, old_threshold: float, old_classes: NDArray) -> None:
        self.old_threshold = old_threshold
        self.old_classes = old_classes

    def fit(self, pool: Pool, keys: NDArray, encoded: NDArray, old: NDArray, y: NDArray) -> Self:
        """Learn from labelled flows: their keys, their encoding, their old scores and classes."""
        self.encoder_, self.to_values_ = pool.encoder, _ramps_to_values(pool)
        self.classes_ = np.array(sorted({*self.old_classes, *y}), dtype=object)
        self.keys_, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.zeros((len(first), len(self.classes_)))
        np.add.at(counts, (copy_of, self.classes_.searchsorted(y)), 1)
        targets = 1 - 2 * counts[:, self.classes_ == NORMAL].sum(axis=1) / counts.sum(axis=1)
        encoded, old = encoded[first], old[first]

        rows = np.arange(len(first))
        if len(rows) > MAX_CENTERS:
            # Keep a random half, and the flows that it predicts worst. Keys are in a random order.
            half, rest = np.split(rows, [MAX_CENTERS // 2])
            self._fit_mistakes(encoded[half], old[half], targets[half], pool)
            agreement = targets[rest] * (self.scores(encoded[rest], old[rest]) - self.old_threshold)
            rows = np.concatenate([half, rest[np.argsort(agreement, kind="stable")[: len(half)]]])
        self._fit_mistakes(encoded[rows], old[rows], targets[rows], pool)
        self.names_ = np.where(self.classes_ == NORMAL, -1, counts[rows]).argmax(axis=1)
        self.old_names_ = np.where(self.alerts_, old["attack"][rows], -1)
        return self

    def verdicts(self, encoded: NDArray, old: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Each flow's score, its likeliest attack in `classes_`, and whether a label named that."""
        d = distances(encoded * self.scales_, self.centers_)
        attack = self.classes_.searchsorted(self.old_classes)[old["attack"]]
        score, named = self._scores(encoded, old), np.zeros(len(d), dtype=bool)
        if (attacks := self.targets_ > 0).any():
            nearest = np.flatnonzero(attacks)[d[:, attacks].argmin(axis=1)]
            named = d[np.arange(len(d)), nearest] < NAME_DISTANCE * self.unit_
            named &= self.old_names_[nearest] == old["attack"]
            named |= (score > self.old_threshold) & (old["score"] <= self.old_threshold)
            attack = np.where(named, self.names_[nearest], attack)
        return score, attack, named

    def scores(self, encoded: NDArray, old: NDArray) -> NDArray:
        """The scores of `verdicts`, for any number of flows."""
        blocks = row_blocks(len(old), BLOCK_ROWS)
        return np.concatenate([self._scores(encoded[rows], old[rows]) for rows in blocks])

    def _fit_mistakes(self, encoded: NDArray, old: NDArray, targets: NDArray, pool: Pool) -> None:
        self.opinions_, self.targets_ = old["opinion"].copy(), targets
        self.alerts_ = old["score"] > self.old_threshold
        self.scales_ = learn_scales(encoded, self.opinions_, targets, pool.variances)
        self.unit_ = _unit(pool.encoded[:SPACING_ROWS] * self.scales_)
        self.centers_, self.coef_ = encoded * self.scales_, np.zeros(len(targets))
        wrong = (1 - np.where(self.alerts_, targets, -targets)) / 2
        for side in SIDES:
            own = self.alerts_ == side.alert
            K = _similarity(self._distances(encoded[own], old[own], side), side)
            self.coef_[own] = np.linalg.solve(K + NOISE * np.eye(len(K)), wrong[own])

    def _distances(self, encoded: NDArray, old: NDArray, side: Side) -> NDArray:
        """From each flow to each labelled flow that had this side's verdict."""
        own = self.alerts_ == side.alert
        by_rank = distances(encoded * self.scales_, self.centers_[own]) / self.unit_
        if not side.alert:
            return by_rank
        # Ranks spread out a frequent service's flows, which a few labels should clear together.
        labelled = self.centers_[own] / self.scales_ @ self.to_values_
        by_value = distances(encoded @ self.to_values_, labelled) / self.unit_
        # A doubtful false alarm says little about an alert of which the old detector is sure.
        by_opinion = old["opinion"][:, None] - self.opinions_[own]
        return np.sqrt((0.3 * by_rank) ** 2 + (0.7 * by_value) ** 2 + by_opinion**2)

    def _scores(self, encoded: NDArray, old: NDArray) -> NDArray:
        """Move each score towards the threshold as a mistake gets likelier, and then past it."""
        threshold, score = self.old_threshold, old["score"].copy()
        for side in SIDES:
            rows, own = (old["score"] > threshold) == side.alert, self.alerts_ == side.alert
            d = self._distances(encoded[rows], old[rows], side)
            wrong = (_similarity(d, side) @ self.coef_[own]).clip(0, 1)
            # Many distant mistakes must not add up to a reversal.
            nearest = d[:, (self.targets_[own] > 0) != side.alert].min(axis=1, initial=np.inf)
            wrong = np.minimum(wrong, side.enough * RADIUS / np.maximum(nearest, 1e-9))
            # A threshold can lie just above 1, if the highest normal flows tied there.
            room = -threshold if side.alert else abs(1 - threshold)
            kept = score[rows] + (threshold - score[rows]) * wrong / side.enough
            reversed = threshold + side.reach * room * (wrong - side.enough) / (1 - side.enough)
            score[rows] = np.where(wrong > side.enough, reversed, kept)
        return score


def _ramps_to_values(pool: Pool) -> NDArray:
    """Each number is the sum of its ramps, weighted by their widths. The total variance is 1."""
    encoder, matrix = pool.encoder, np.diag(1.0 * pool.encoder.discrete_)
    for name, edges in encoder.edges_.items():
        ramps = np.flatnonzero(encoder.source_ == encoder.columns_.index(name))
        matrix[ramps, ramps[0]] = np.diff(edges) / np.ptp(edges)
    matrix = matrix[:, matrix.any(axis=0)]
    return matrix * even_scales((pool.encoded @ matrix).var(axis=0))


def _unit(flows: NDArray) -> float:
    """1, or more if the flows are so evenly spread that none would be near a labelled one."""
    if len(flows) < SPACING_ROWS // 2:
        return 1.0  # a few flows are far apart in any case
    nearest = np.sort(distances(flows, flows), axis=1)[:, 1]
    return max(float(np.median(nearest)) / SPACING, 1.0)


def _similarity(d: NDArray, side: Side) -> NDArray:
    return kernel(d, side.width) + NOISE * kernel(d, COPY_WIDTH)
