"""The loop that runs every optimiser. It enforces bounds and budget, and keeps the best point."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult

from ids_core._utils.checks import check_count
from ids_core.metaheuristics.ba import bats
from ids_core.metaheuristics.box import Box, Optimizer
from ids_core.metaheuristics.de import differential_evolution
from ids_core.metaheuristics.ga import genetic_algorithm
from ids_core.metaheuristics.gwo import grey_wolves
from ids_core.metaheuristics.pso import particle_swarm
from ids_core.metaheuristics.random_search import random_search

METHODS: dict[str, Optimizer] = {
    "pso": particle_swarm,
    "ga": genetic_algorithm,
    "gwo": grey_wolves,
    "ba": bats,
    "de": differential_evolution,
    "random": random_search,
}


def maximize(
    f: Callable[[NDArray], float],
    bounds: ArrayLike,
    *,
    method: str | Optimizer = "pso",
    population: int = 25,
    iterations: int = 20,
    random_state: int | np.random.Generator | None = None,
) -> OptimizeResult:
    """Search a box for the highest value of `f`.

    Parameters
    ----------
    f : takes one point, (n_dimensions,), always within bounds. NaN counts as the worst value.
    bounds : a (low, high) pair for each dimension.
    method : "pso", "ga", "gwo", "ba", "de", "random", or a generator function of your own,
        called as (box, population, iterations, rng), that yields positions and is sent their
        fitness.

    Returns
    -------
    `x` and `fun`, the best point evaluated and its value; `nfev`, the number of evaluations;
    `history`, the best value so far after the first generation and after each iteration.
    """
    check_count("population", population, least=2)
    check_count("iterations", iterations, least=0)
    box = _check_bounds(bounds)
    if not callable(method) and method not in METHODS:
        raise ValueError(f"method must be one of {list(METHODS)} or a function, not {method!r}.")
    optimizer = method if callable(method) else METHODS[method]
    generations = optimizer(box, population, iterations, np.random.default_rng(random_state))

    x, fun, nfev, history = None, -np.inf, 0, []
    proposed = next(generations)
    while True:
        positions = _check_positions(proposed, box)
        fitness = np.array([float(f(point.copy())) for point in positions])
        fitness[np.isnan(fitness)] = -np.inf
        if fitness.max() > fun:
            x, fun = positions[fitness.argmax()], float(fitness.max())
        nfev += len(positions)
        history.append(fun)
        if len(history) > iterations:
            break
        try:
            proposed = generations.send(fitness)
        except StopIteration:
            break
    if x is None:
        raise ValueError(f"f was NaN or −inf at all {nfev} points tried: check f and its bounds.")
    return OptimizeResult(x=x, fun=fun, nfev=nfev, history=np.array(history))


def _check_bounds(bounds: ArrayLike) -> Box:
    pairs = np.asarray(bounds, dtype=float)
    if pairs.shape[1:] != (2,) or not pairs.size or not np.isfinite(pairs).all():
        raise ValueError(
            f"bounds must be a finite (low, high) pair for each dimension, not {bounds!r}."
        )
    if (pairs[:, 0] > pairs[:, 1]).any():
        raise ValueError(f"bounds has a low above its high: {bounds!r}.")
    return Box(*pairs.T)


def _check_positions(proposed: ArrayLike, box: Box) -> NDArray:
    positions = np.asarray(proposed, dtype=float)
    if positions.shape[1:] != box.low.shape or not positions.size or np.isnan(positions).any():
        raise ValueError(
            f"An optimiser must yield an (n_agents, {len(box.low)}) array without NaN; "
            f"this one has shape {positions.shape}."
        )
    return box.clip(positions)
