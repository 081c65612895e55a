"""Thresholds for a stated false-alarm rate, and two ways to join two scores under one threshold.

A classifier's score and a novelty score have unlike units, so each is read as a surprise: −log of
the share of held-out normal flows that score as high. Then one threshold serves both.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

N_KNOTS = 256
NOVELTY_WEIGHTS = (0.02, 0.1, 0.25, 0.5, 1.0)
# As shares of the held-out attacks: the net loss that a greater weight may cause, and the most
# gain that may offset a loss. A larger gain means that the ROC curve is steep, and is mostly luck.
TOLERATED_LOSS, COUNTED_GAIN = 0.002, 0.005
BEYOND = 3.0  # the extra weight of a score above that of every held-out normal flow


def alarm_threshold(normal_scores: ArrayLike, false_alarm_rate: float) -> float:
    """With n normal scores, a new one exceeds the k-th highest with chance k / (n + 1)."""
    scores = np.sort(normal_scores)
    kth = scores[-max(int(false_alarm_rate * (len(scores) + 1)), 1)]
    # The margin keeps copies of that very row quiet, however a later sum is rounded.
    return float(kth + 1e-5 * abs(kth))


def tail_of(normal_scores: ArrayLike) -> NDArray:
    """(2, n_knots): rising scores, densest among the highest, and their surprises.

    Scores must not be negative.
    """
    scores = np.sort(np.asarray(normal_scores, dtype=float))
    n = len(scores)
    knots = np.unique(scores[-np.geomspace(1, n, N_KNOTS).round().astype(int)])
    as_high = n - np.searchsorted(scores, knots)
    # A last knot, clear of rounding, stands for the flow that outscores every normal one.
    beyond = knots[-1] * 1.001 + 1e-12
    return np.array([np.append(knots, beyond), np.log((n + 1) / np.append(as_high + 1, 1))])


def surprise(scores: ArrayLike, tail: NDArray) -> NDArray:
    """Read off the tail. Past its end this goes on rising, so the worst flows keep their order."""
    return np.interp(np.asarray(scores, dtype=float), *tail) + _excess(scores, tail)


def _excess(scores: ArrayLike, tail: NDArray) -> NDArray:
    """The log of the factor by which each score passes the end of the tail, or 0."""
    return np.log(np.maximum(np.asarray(scores, dtype=float) / tail[0, -1], 1))


def weigh(known: NDArray, novel: NDArray, novelty_share: float) -> NDArray:
    """(2, n_rows): two surprises, each with the log of its share of the false alarms added.

    Their maximum is the joined score. At most about exp(−e) of normal flows take it above e.
    """
    with np.errstate(divide="ignore"):
        return np.array([known + np.log1p(-novelty_share), novel + np.log(novelty_share)])


def add_surprises(parts: NDArray, tails: list[NDArray], novelty_weight: float) -> NDArray:
    """The classifier's surprise plus a multiple of the novelty score's, as in Fisher's method.

    An attack of a new kind is often somewhat suspect to both scores, and extreme to neither. A
    sum catches it where their maximum would not.
    """
    known, novel = (
        surprise(scores, tail) + BEYOND * _excess(scores, tail)
        for scores, tail in zip(parts, tails, strict=True)
    )
    return known + novelty_weight * novel


def choose_novelty_weight(
    parts: NDArray, tails: list[NDArray], normal: NDArray, false_alarm_rate: float
) -> float:
    """The greatest weight that loses almost none of the held-out attacks that the least catches.

    Known attacks cannot show what novelty gains on other kinds, but they do show what it costs.
    """
    if normal.all():
        return NOVELTY_WEIGHTS[len(NOVELTY_WEIGHTS) // 2]
    # At one rate alone, a few normal flows would decide the comparison.
    rates = np.minimum(false_alarm_rate * np.array([0.5, 0.75, 1, 1.25, 1.5]), 0.99)

    def caught(weight: float) -> NDArray:
        score = add_surprises(parts, tails, weight)
        return score[~normal, None] > [alarm_threshold(score[normal], rate) for rate in rates]

    chosen, *greater = NOVELTY_WEIGHTS
    before = caught(chosen)
    for weight in greater:
        after = caught(weight)
        lost, gained = np.mean(before & ~after), np.mean(after & ~before)
        if lost - min(float(gained), COUNTED_GAIN) > TOLERATED_LOSS:
            break
        chosen = weight
    return chosen
