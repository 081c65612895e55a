"""Finding flows that may be attacks, in traffic that was assumed to be normal.

A few dozen hidden attacks are enough for a novelty score to learn their kind as normal. Nothing in
a single flow tells a rare attack from a rare normal service, so each function needs an assumption.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom

from ids_core.elm.autoencoder import ELMAutoencoder
from ids_core.elm.solver import solve_ridge
from ids_core.novelty import NoveltyModel

N_PERIODS = 10
LEAST_ROWS = 1000
UNUSUAL = 0.01  # the share of a typical period's flows that count as unusual
BURST = 0.03  # a period with a greater share, beyond chance, has a burst
MOST_IN_BURSTS = 0.1  # of all flows; more than this is a change of traffic


def screen(
    flows: pd.DataFrame, bursts: bool, contamination: float, seed: int | None
) -> tuple[NDArray, list[str]]:
    """A mask of the flows to learn from, and a sentence on each group that is left out."""
    kept, messages = np.ones(len(flows), dtype=bool), []
    if not (bursts or contamination):
        return kept, messages
    X, _ = NoveltyModel()._fit_encoders(flows)._encode(flows)
    searches = {
        "came in a burst and are unlike those of other times": bursts and in_bursts(X, seed),
        "are the most isolated": contamination > 0 and most_isolated(X, 2 * contamination, seed),
    }
    for reason, found in searches.items():
        if np.any(found := found & kept):
            messages.append(
                f"{found.sum():,} flows {reason}, so they were left out as possible attacks. If "
                f"they are normal, flows like them can add up to {found.mean():.1%} to the false "
                "alarms."
            )
            kept &= ~found
    return kept, messages


def in_bursts(X: NDArray, seed: int | None) -> NDArray:
    """A mask of the flows that come in a burst and are unlike those of other times.

    This assumes that the encoded rows are in order of time, and that normal services recur. They
    are cut into periods, and each is scored by an autoencoder of the periods that it does not touch.
    """
    nothing = np.zeros(len(X), dtype=bool)
    if len(X) < LEAST_ROWS:
        return nothing
    periods = np.array_split(X, N_PERIODS)
    model = ELMAutoencoder(500, random_state=seed).fit(X[:: len(X) // LEAST_ROWS])
    grams, moments = zip(*map(model._sums, periods), strict=True)
    errors = []
    for number, period in enumerate(periods):
        others = [i for i in range(N_PERIODS) if abs(i - number) > 1]
        sums = (sum(parts[i] for i in others) for parts in (grams, moments))
        model.coef_ = solve_ridge(*map(np.asarray, sums), model.C)
        errors.append(-model.score_samples(period))
    limit = np.median([np.quantile(own, 1 - UNUSUAL) for own in errors])
    unusual = [own > limit for own in errors]
    found = np.concatenate(
        [own & (own.sum() > binom.isf(0.05, len(own), BURST)) for own in unusual]
    )
    return found if found.mean() <= MOST_IN_BURSTS else nothing


def most_isolated(X: NDArray, share: float, seed: int | None) -> NDArray:
    """A mask of the `share` of flows that small samples of the others explain worst.

    This assumes that attacks are rare enough for most small samples to lack them.
    """
    rng, errors = np.random.default_rng(seed), np.zeros(len(X))
    for _ in range(16):
        sample = X[rng.integers(len(X), size=100)]
        errors -= ELMAutoencoder(200, random_state=rng.integers(2**31)).fit(sample).score_samples(X)
    return errors > np.quantile(errors, 1 - share)
