"""The Gaussian process that models a flow's label, ±1, given the old detector's opinion of it.

With o for that opinion, from −1 to 1, and d for the distance between two encoded flows:

    mean        TRUST · o
    covariance  exp(−(d / WIDTH)^1.5) + TRUST_VARIANCE · o o′,  plus NOISE for a flow with itself

The second term lets the labels revise the trust everywhere at once, even to below zero.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

TRUST, TRUST_VARIANCE = 0.5, 0.3
WIDTH, NOISE = 1.5, 0.06  # Distances are scaled so that the pool's total variance is 1.
OLD_SCORES = np.dtype([("score", "f8"), ("margin", "f8"), ("opinion", "f8"), ("attack", "i8")])
SUREST = 1 - 1e-15  # a score of exactly 0 or 1 has no log-odds


def old_scores(
    score: NDArray, threshold: float, classifier: NDArray | None, attack: NDArray
) -> NDArray:
    """What adaptation needs of the old detector, with a record for each flow.

    `classifier` is its classifier's score if it has one, and `attack` is the position of its
    likeliest attack. The margin is in log-odds above the threshold.
    """
    odds, least = (logit(np.clip(p, 1 - SUREST, SUREST)) for p in (score, threshold))
    old = np.empty(len(score), OLD_SCORES)
    old["score"], old["margin"], old["attack"] = score, odds - least, attack
    old["opinion"] = np.tanh(old["margin"] / 4)
    if classifier is not None:
        old["opinion"] = (old["opinion"] + (2.5 * (classifier - 0.5)).clip(-1, 1)) / 2
    return old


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
