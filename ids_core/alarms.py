"""Thresholds for a stated false-alarm rate, and sharing that rate between two scores.

A classifier's score and a novelty score have unlike units, so each is read as a surprise: −log of
the share of held-out normal flows that score as high. Then one threshold serves both.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

N_KNOTS = 256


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
    knots, surprises = tail
    values = np.asarray(scores, dtype=float)
    return np.interp(values, knots, surprises) + np.log(np.maximum(values / knots[-1], 1))


def weigh(known: NDArray, novel: NDArray, novelty_share: float) -> NDArray:
    """(2, n_rows): two surprises, each with the log of its share of the false alarms added.

    Their maximum is the joined score. At most about exp(−e) of normal flows take it above e.
    """
    with np.errstate(divide="ignore"):
        return np.array([known + np.log1p(-novelty_share), novel + np.log(novelty_share)])
