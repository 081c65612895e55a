"""The loop that runs every optimiser. It enforces bounds and budget, and keeps the best point."""

import inspect
from collections.abc import Callable, Generator
from contextlib import suppress
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import OptimizeResult

from ids_core._utils.checks import check_count
from ids_core.metaheuristics import (
    Box,
    Fitness,
    Generations,
    MealpyOptimizer,
    Optimizer,
    Positions,
    Rng,
)
from ids_core.metaheuristics.ba import bats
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
HUGE = 1e30  # stands for an infinite loss, on which mealpy's arithmetic fails


class Stop(Exception):
    """Raised by a fitness to end the search that asked for it."""


def maximize(
    f: Callable[[NDArray], float],
    bounds: ArrayLike,
    *,
    method: str | Optimizer = "pso",
    population: int = 25,
    iterations: int = 20,
    max_evaluations: int | None = None,
    random_state: int | np.random.Generator | None = None,
) -> OptimizeResult:
    """Search a box for the highest value of `f`, which every method calls equally often.

    Parameters
    ----------
    f : takes one point, (n_dimensions,), always within bounds. NaN counts as the worst value.
    bounds : a (low, high) pair for each dimension.
    method : "pso", "ga", "gwo", "ba", "de" or "random"; a generator function of your own, called
        as (box, population, iterations, rng), that yields positions and is sent their fitness;
        or one of mealpy's optimisers, whose `pop_size` and `epoch` are set from the next two.
    population, iterations : the budget is population × (iterations + 1) evaluations. A method is
        stopped when that is spent, and started again if it ends sooner.
    max_evaluations : the budget itself, in place of `iterations`.

    Returns
    -------
    `x` and `fun`, the best point evaluated and its value; `nfev`, the number of evaluations;
    `history`, the best value so far after every `population` evaluations, and after the last.
    """
    check_count("population", population, least=2)
    check_count("iterations", iterations, least=0)
    budget = population * (iterations + 1) if max_evaluations is None else max_evaluations
    check_count("max_evaluations", budget)
    box, optimizer = check_bounds(bounds), check_optimizer(method)
    x, fun, nfev, history = None, -np.inf, 0, []

    def evaluate(point: NDArray) -> float:
        nonlocal x, fun, nfev
        value = float(f(point.copy()))
        if value > fun:
            x, fun = point.copy(), value
        nfev += 1
        if nfev % population == 0 or nfev == budget:
            history.append(fun)
        if nfev == budget:
            raise Stop
        return value

    search(optimizer, evaluate, box, population, budget, np.random.default_rng(random_state))
    if x is None:
        raise ValueError(f"f was NaN or −inf at all {nfev} points tried: check f and its bounds.")
    return OptimizeResult(x=x, fun=fun, nfev=nfev, history=np.array(history))


def search(
    optimizer: Optimizer,
    f: Callable[[NDArray], float],
    box: Box,
    population: int,
    planned: int,
    rng: Rng,
) -> None:
    """Run an optimiser, scheduled for `planned` evaluations, until `f` raises `Stop`."""
    spent = 0

    def evaluate(positions: ArrayLike) -> Fitness:
        nonlocal spent
        fitness = np.array([f(point) for point in _check_positions(positions, box)])
        spent += len(fitness)
        return np.where(np.isnan(fitness), -np.inf, fitness)

    iterations = max(ceil(planned / population) - 1, 1)
    with suppress(Stop):
        while True:
            before = spent
            if callable(optimizer):
                _run_generator(optimizer(box, population, iterations, rng), evaluate)
            else:
                _run_mealpy(optimizer, evaluate, box, population, iterations, rng)
            if spent == before:
                raise ValueError("An optimiser must yield positions; this one ended without any.")
            # One that tries few points an iteration gets enough iterations to spend the rest.
            enough = ceil(iterations * (planned - spent) / (spent - before))
            iterations = max(iterations, min(enough, planned - spent))


def _run_generator(generations: Generations, evaluate: Callable[[ArrayLike], Fitness]) -> None:
    if not isinstance(generations, Generator):
        raise ValueError("An optimiser must yield its positions, not return them.")
    fitness: Any = None
    while True:
        try:
            positions = generations.send(fitness)
        except StopIteration:
            return
        fitness = evaluate(positions)


def check_optimizer(method: str | Optimizer) -> Optimizer:
    """Return the optimiser that `method` names or is."""
    if hasattr(method, "solve"):
        return method() if isinstance(method, type) else method
    if isinstance(method, str) and method in METHODS:
        return METHODS[method]
    if callable(method):
        return method
    raise ValueError(
        f"The method must be one of {list(METHODS)}, a generator function or one of mealpy's, "
        f"not {method!r}."
    )


def check_bounds(bounds: ArrayLike) -> Box:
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


def mealpy_settings(optimizer: MealpyOptimizer) -> dict[str, Any]:
    """The arguments that it was made with, apart from the two that the budget sets."""
    from mealpy import Optimizer

    named, state = inspect.signature(type(optimizer)).parameters, vars(optimizer)
    names = state.keys() & named
    # Settings such as a GA's `crossover` come through **kwargs, and show only as attributes.
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in named.values()):
        plain = {name for name in state if isinstance(state[name], str | int | float | tuple)}
        names |= plain - vars(Optimizer()).keys()
    return {name: state[name] for name in sorted(names - {"epoch", "pop_size"})}


def _run_mealpy(
    optimizer: MealpyOptimizer,
    evaluate: Callable[[Positions], Fitness],
    box: Box,
    population: int,
    iterations: int,
    rng: Rng,
) -> None:
    """Run a new optimiser with the same settings, so that the caller's is left as it was."""
    from mealpy import FloatVar

    def loss(point: NDArray) -> float:
        if np.isnan(point).any():  # Some divide by zero once their agents have gathered.
            point = np.where(np.isnan(point), box.sample(1, rng)[0], point)
        return float(np.clip(-evaluate(point[np.newaxis])[0], -HUGE, HUGE))

    settings = mealpy_settings(optimizer) | {"epoch": iterations, "pop_size": population}
    try:
        fresh = type(optimizer)(**settings)
    except (TypeError, ValueError) as error:
        effort = f"a population of {population} for {iterations} iterations"
        raise ValueError(f"{type(optimizer).__name__} cannot run {effort}: {error}") from error
    problem = {"obj_func": loss, "bounds": FloatVar(box.low, box.high), "log_to": None}
    # A few, such as SHADE, also draw from NumPy's global generator.
    seed, outside = int(rng.integers(2**32)), np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        fresh.solve(problem, seed=seed)
    finally:
        np.random.set_state(outside)  # noqa: NPY002
