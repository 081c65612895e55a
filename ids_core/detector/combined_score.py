"""Combining the classifier's score and the novelty score into one.

The two have different units, so each is first converted to a surprise: −log of the share of
held-out normal flows that score at least as high. The surprises are then combined by a weighted
sum or by a maximum. Throughout, `parts` has the shape (2, n_rows), with the classifier's scores
first, and `tails` has the `tail_of` each.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ids_core.detector.threshold import HoldOut, alarm_threshold

N_KNOTS = 256
NOVELTY_WEIGHTS = (0.02, 0.1, 0.25, 0.5, 1.0)
# Both are shares of the held-out attacks. A greater novelty weight may lose MAX_LOSS more than it
# gains. Gains count only up to MAX_GAIN, because a larger one is mostly luck on a steep ROC curve.
MAX_LOSS, MAX_GAIN = 0.002, 0.005
EXCESS_WEIGHT = 3.0  # the extra weight of a score above that of every held-out normal flow
SUREST = 1 - 1e-15  # a score of exactly 0 or 1 has no log-odds


def tail_of(normal_scores: ArrayLike) -> NDArray:
    """A table from which `surprise` interpolates. The scores must not be negative.

    Its shape is (2, n_knots): increasing scores, densest among the highest, and their surprises.
    """
    scores = np.sort(np.asarray(normal_scores, dtype=float))
    n = len(scores)
    knots = np.unique(scores[-np.geomspace(1, n, N_KNOTS).round().astype(int)])
    as_high = n - np.searchsorted(scores, knots)
    # The last knot stands for a flow that outscores every normal one by more than rounding can.
    beyond = knots[-1] * 1.001 + 1e-12
    return np.array([np.append(knots, beyond), np.log((n + 1) / np.append(as_high + 1, 1))])


def surprise(scores: ArrayLike, tail: NDArray) -> NDArray:
    """The surprise of each score. It keeps rising past the tail, so extreme flows stay in order."""
    return np.interp(np.asarray(scores, dtype=float), *tail) + _excess(scores, tail)


def _excess(scores: ArrayLike, tail: NDArray) -> NDArray:
    """The log of the factor by which each score exceeds the end of the tail, or 0."""
    return np.log(np.maximum(np.asarray(scores, dtype=float) / tail[0, -1], 1))


def weigh(known: NDArray, novel: NDArray, novelty_share: float) -> NDArray:
    """Add to each of two surprises the log of its share of the false alarms; (2, n_rows).

    The maximum of the two results exceeds x for at most about exp(−x) of normal flows.
    """
    with np.errstate(divide="ignore"):
        return np.array([known + np.log1p(-novelty_share), novel + np.log(novelty_share)])


def add_surprises(parts: NDArray, tails: list[NDArray], novelty_weight: float) -> NDArray:
    """The classifier's surprise plus a multiple of the novelty score's, as in Fisher's method.

    An attack of a new kind often raises both scores a little, and neither a lot. A sum catches
    it where the maximum would not.
    """
    known, novel = (
        surprise(scores, tail) + EXCESS_WEIGHT * _excess(scores, tail)
        for scores, tail in zip(parts, tails, strict=True)
    )
    return known + novelty_weight * novel


def choose_novelty_weight(parts: NDArray, tails: list[NDArray], plan: HoldOut) -> float:
    """The greatest weight that still catches almost all the attacks that the smallest catches.

    The held-out attacks are of known kinds. They cannot show what the novelty score gains on
    new kinds, but they do show what it costs.
    """
    if (normal := plan.normal).all():
        return NOVELTY_WEIGHTS[len(NOVELTY_WEIGHTS) // 2]
    # Compare at several rates, because at one rate a few normal flows would decide the result.
    rates = np.minimum(plan.rate * np.array([0.5, 0.75, 1, 1.25, 1.5]), 0.99)

    def caught(weight: float) -> NDArray:
        score = add_surprises(parts, tails, weight)
        return score[~normal, None] > [alarm_threshold(score[normal], rate) for rate in rates]

    chosen, *greater = NOVELTY_WEIGHTS
    before = caught(chosen)
    for weight in greater:
        after = caught(weight)
        if not after[plan.must_alert[~normal]][:, rates >= plan.rate].all():
            break  # no false alarms are left to spend on novelty
        lost, gained = np.mean(before & ~after), np.mean(after & ~before)
        if lost - min(float(gained), MAX_GAIN) > MAX_LOSS:
            break
        chosen = weight
    return chosen
