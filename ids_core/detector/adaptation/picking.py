"""Choosing the flows whose labels would teach the Gaussian process most.

A flow is *at stake* in proportion to its copies and to the chance that its verdict is wrong. Each
pick is the flow whose label would most reduce the variance of all flows, weighted by their stakes.
A label's effect on the variance does not depend on what it says, so a whole batch can be picked at
once, and each pick avoids the neighbours of those before it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import expit

from ids_core._utils.blocks import row_blocks
from ids_core.detector.adaptation.correction import Correction
from ids_core.detector.adaptation.pool import (
    NOISE,
    TRUST,
    TRUST_VARIANCE,
    Pool,
    covariance,
    even_scales,
    priority_sample,
)

N_CANDIDATES = 1000
MAX_GREEDY = 500  # Further picks are random, weighted by their stakes.
MAX_PENDING = 1000
BLOCK_ROWS = 2048
NO_ROWS = np.empty(0, np.intp)
# The chance of a wrong verdict falls by this log-odds for each deviation from the threshold. A
# Gaussian tail would be too sure, and could leave a very frequent flow unlabelled and wrong.
DOUBT_SLOPE = 1.4
STEEPNESS = 3.5  # the log-odds of an attack, for a flow whose expected label is 1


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
