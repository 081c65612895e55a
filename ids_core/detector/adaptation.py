"""Adapting a detector: picking the flows of a `pool` to label, and correcting its verdicts.

A flow's label, ±1, is modelled as a Gaussian process. With o for the old detector's opinion of the
flow, from −1 to 1, and d for the distance between two encoded flows:

    mean        TRUST · o
    covariance  exp(−(d / WIDTH)^1.5) + TRUST_VARIANCE · o o′,  plus NOISE for a flow with itself

The second term lets the labels revise the trust everywhere at once, even to below zero.

**Picking.** A flow is at stake in proportion to its copies and to the chance that its verdict is
wrong. Each pick is the flow whose label would most reduce the variance of all flows, weighted by
their stakes. A label's effect on the variance does not depend on what it says, so a whole batch can
be picked at once, and each pick avoids the neighbours of those before it.

**Correcting.** Kernel ridge regression on the labelled flows that had the same verdict estimates
the chance that a flow's old verdict is wrong. Flows that are far from every labelled mistake keep
their verdicts, so labels that agree with the detector change nothing.

Every constant here and in `pool` was chosen on the design stage of `studies.shifts`.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit
from sklearn.base import BaseEstimator

from ids_core._utils.blocks import row_blocks
from ids_core.data.flows import NORMAL
from ids_core.detector.pool import Pool, priority_sample

TRUST, TRUST_VARIANCE = 0.5, 0.3
WIDTH, NOISE = 1.5, 0.06  # Distances are scaled so that the pool's total variance is 1.
N_CANDIDATES = 1000
MAX_GREEDY = 500  # Further picks are random, weighted by their stakes.
MAX_PENDING = 1000
NO_ROWS = np.empty(0, np.intp)
# The chance of a wrong verdict falls by this log-odds for each deviation from the threshold. A
# Gaussian tail would be too sure, and could leave a very frequent flow unlabelled and wrong.
DOUBT_SLOPE = 1.4
STEEPNESS = 3.5  # the log-odds of an attack, for a flow whose expected label is 1
MAX_CENTERS, BLOCK_ROWS = 2000, 2048
# Half of the ridge is shared with near copies, so that they get a labelled flow's label.
COPY_WIDTH, RIDGE = 0.1, 0.02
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
            self.coef_[own] = np.linalg.solve(K + RIDGE * np.eye(len(K)), wrong[own])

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
    return kernel(d, side.width) + RIDGE * kernel(d, COPY_WIDTH)


def pick(
    pool: Pool, correction: Correction | None, n: int, exclude: NDArray, seed: int | None
) -> NDArray[np.intp]:
    """The positions of up to `n` distinct flows, none of them labelled or a copy of `exclude`."""
    keys, n_sampled = pool.keys[pool.positions], len(pool.weights)
    labelled = np.isin(keys, correction.keys_) if correction else np.zeros(len(keys), dtype=bool)
    excluded = np.isin(keys, pool.keys[exclude])
    free = np.flatnonzero(~labelled & ~excluded)
    sampled, others = free[free < n_sampled], free[free >= n_sampled]
    # An excluded flow may be waiting for its label, so its neighbours have less to teach.
    pending = np.flatnonzero((excluded & ~labelled)[:n_sampled])[:MAX_PENDING]
    posterior = Posterior(pool, correction, pending)

    doubts = [posterior.doubt(sampled[rows]) for rows in row_blocks(len(sampled), BLOCK_ROWS)]
    stakes = pool.weights[sampled] * np.concatenate([np.empty(0), *doubts])
    rng = np.random.default_rng(seed).spawn(1)[0]  # independent of the one that sampled the pool
    order, stakes = priority_sample(stakes, N_CANDIDATES, rng)
    candidates = sampled[order[:N_CANDIDATES]]
    best = greedy_picks(posterior.covariance(candidates), stakes, min(n, MAX_GREEDY))
    ranked = np.concatenate([candidates[best], np.delete(sampled[order], best), others])
    return pool.positions[ranked[:n]]


def greedy_picks(C: NDArray, stakes: NDArray, n: int) -> NDArray[np.intp]:
    """Pick up to `n` rows of the covariance C, each maximising Σⱼ stakesⱼ Cᵢⱼ² / Cᵢᵢ.

    After a pick, C loses the outer product of a vector with itself. Only those vectors are kept,
    and the sums are updated from them, so that a pick costs one product of C with a vector.
    """
    picks = np.empty(min(n, len(C)), np.intp)
    sums, variances, lost = C**2 @ stakes, C.diagonal().copy(), np.zeros((len(picks), len(C)))
    for step in range(len(picks)):
        gains = sums / np.maximum(variances, 1e-9)
        gains[picks[:step]] = -np.inf
        # In single precision, two equal gains tie whatever the processor's rounding.
        picks[step] = best = gains.astype(np.float32).argmax()
        earlier = lost[:step]
        lost[step] = x = (C[best] - earlier[:, best] @ earlier) / np.sqrt(variances[best])
        weighted = stakes * x
        sums += x * (x * (x @ weighted) - 2 * (C @ weighted - earlier @ weighted @ earlier))
        variances -= x**2
    return picks


def estimate_rates(correction: Correction, pool: Pool) -> tuple[float, float]:
    """The share of the pool that raises an alert, and the false-alarm rate that labels suggest."""
    alert = correction.scores(pool.encoded, pool.old) > correction.old_threshold
    mean = Posterior(pool, correction).mean(pool.encoded, pool.old["opinion"])
    normal = pool.weights * expit(-STEEPNESS * mean)
    return float(np.average(alert, weights=pool.weights)), float(normal @ alert / normal.sum())


class Posterior:
    """The process on a pool's sample, given the labels so far and the flows that await one."""

    def __init__(
        self, pool: Pool, correction: Correction | None, pending: NDArray = NO_ROWS
    ) -> None:
        self.pool, self.opinions = pool, pool.old["opinion"]
        self.scales = correction.scales_ if correction else even_scales(pool.variances)
        known, opinions = pool.encoded[pending] * self.scales, self.opinions[pending]
        residuals = np.empty(0)
        if correction:
            known = np.vstack([correction.centers_, known])
            opinions = np.concatenate([correction.opinions_, opinions])
            residuals = correction.targets_ - TRUST * correction.opinions_
        self.known = known, opinions
        noise = NOISE * np.eye(len(known))
        self.root = cholesky(covariance(*self.known, *self.known) + noise, lower=True)
        # The labelled flows come first, so the corner of the factor is that of their covariance.
        corner = self.root[: len(residuals), : len(residuals)]
        self.weights = cho_solve((corner, True), residuals)

    def mean(self, encoded: NDArray, opinions: NDArray) -> NDArray:
        """The expected label of any flows, from −1 for normal to 1 for an attack."""
        n_labelled = len(self.weights)
        labelled = (part[:n_labelled] for part in self.known)
        between = covariance(encoded * self.scales, opinions, *labelled)
        return TRUST * opinions + between @ self.weights

    def doubt(self, rows: NDArray) -> NDArray:
        """The chance that the sign of the mean is wrong, for each of these flows."""
        opinions = self.opinions[rows]
        prior = 1 + TRUST_VARIANCE * opinions**2 + NOISE
        deviation = np.sqrt(prior - (self._explained(rows) ** 2).sum(axis=0))
        return expit(-DOUBT_SLOPE * abs(self.mean(self.pool.encoded[rows], opinions)) / deviation)

    def covariance(self, rows: NDArray) -> NDArray:
        """The covariance of these flows' labels."""
        flows, explained = self._flows(rows), self._explained(rows)
        prior = covariance(*flows, *flows) + NOISE * np.eye(len(rows))
        return prior - explained.T @ explained

    def _flows(self, rows: NDArray) -> tuple[NDArray, NDArray]:
        return self.pool.encoded[rows] * self.scales, self.opinions[rows]

    def _explained(self, rows: NDArray) -> NDArray:
        between = covariance(*self.known, *self._flows(rows))
        return solve_triangular(self.root, between, lower=True, check_finite=False)


def distances(A: NDArray, B: NDArray) -> NDArray:
    """The Euclidean distance from each row of A to each row of B."""
    squares = A @ B.T
    squares *= -2
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def kernel(d: NDArray, width: float = WIDTH) -> NDArray:
    """The similarity of flows at the distances `d`."""
    exponent = np.sqrt(d)
    exponent *= d
    exponent /= -(width**1.5)
    # An exponential that underflows is many times slower.
    return np.exp(np.maximum(exponent, -100, out=exponent), out=exponent)


def covariance(A: NDArray, a: NDArray, B: NDArray, b: NDArray) -> NDArray:
    """The covariance of the flows A and B, on which the old opinions are a and b, without noise."""
    return kernel(distances(A, B)) + np.outer(TRUST_VARIANCE * a, b)


def even_scales(variances: NDArray) -> NDArray:
    """The same factor for every column, such that their variances add up to 1."""
    total = variances.sum()
    return np.full(len(variances), total**-0.5 if total > 1e-12 else 1.0)


def learn_scales(
    encoded: NDArray, opinions: NDArray, targets: NDArray, variances: NDArray
) -> NDArray:
    """A factor for each column, which stretches those that tell the labels apart.

    It fits the process once, and measures the mean squared slope of the fit along each column, as
    one step of a recursive feature machine does. Half of the total variance is then shared out by
    those slopes, and the other half evenly.
    """
    even = even_scales(variances)
    if not np.ptp(targets):
        return even
    Z = encoded * even
    K = covariance(Z, opinions, Z, opinions) + NOISE * np.eye(len(Z))
    coef, d = np.linalg.solve(K, targets - TRUST * opinions), distances(Z, Z)
    pull = coef * kernel(d) / np.sqrt(np.maximum(d, 0.01))
    np.fill_diagonal(pull, 0)
    slopes = ((pull.sum(axis=1)[:, None] * Z - pull @ Z) ** 2).mean(axis=0)
    total = slopes @ variances
    return np.sqrt((slopes / total + even**2) / 2) if total > 1e-12 else even
