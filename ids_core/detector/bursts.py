"""Finding a burst of attacks in traffic that was assumed to be normal.

A few dozen hidden attacks are enough for a novelty score to learn their kind as normal. A single
flow does not show whether it is a rare attack or a rare normal service, and dropping all rare flows
does more harm than good. But their timing differs: services recur, and most attacks come in bursts.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom

from ids_core.detector.novelty import NoveltyModel
from ids_core.elm.autoencoder import ELMAutoencoder
from ids_core.elm.solver import solve_ridge

N_PERIODS = 10
MIN_ROWS = 1000
UNUSUAL = 0.01  # the share of a typical period's flows that count as unusual
BURST = 0.03  # a period has a burst if its share of unusual flows is significantly greater
MAX_IN_BURSTS = 0.1  # a greater share of all flows is taken for a lasting change of traffic


def in_bursts(flows: pd.DataFrame, seed: int | None) -> NDArray:
    """A mask of the flows that come in a burst and are unlike those of other times.

    The flows are assumed to be in order of time, and are cut into periods. Each period is scored
    by an autoencoder that was trained on all periods except that one and its two neighbours.
    """
    no_burst = np.zeros(len(flows), dtype=bool)
    if len(flows) < MIN_ROWS:
        return no_burst
    X, _ = NoveltyModel()._fit_encoders(flows)._encode(flows)
    periods = np.array_split(X, N_PERIODS)
    model = ELMAutoencoder(500, random_state=seed).fit(X[:: len(X) // MIN_ROWS])
    grams, moments = zip(*map(model._sums, periods), strict=True)
    errors = []
    for number, period in enumerate(periods):
        others = [i for i in range(N_PERIODS) if abs(i - number) > 1]
        gram, moment = (np.sum([sums[i] for i in others], axis=0) for sums in (grams, moments))
        model.coef_ = solve_ridge(gram, moment, model.C)
        errors.append(-model.score_samples(period))
    limit = np.median([np.quantile(own, 1 - UNUSUAL) for own in errors])
    unusual = [own > limit for own in errors]
    found = np.concatenate(
        [own & (own.sum() > binom.isf(0.05, len(own), BURST)) for own in unusual]
    )
    return found if found.mean() <= MAX_IN_BURSTS else no_burst
