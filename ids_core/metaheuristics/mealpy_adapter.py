"""Runs one of mealpy's optimisers on our loop's budget. Nothing else needs mealpy."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ids_core.metaheuristics.box import Box, Fitness, MealpyOptimizer, Positions, Rng

HUGE = 1e30  # stands for an infinite loss, on which mealpy's arithmetic fails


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


def run_mealpy(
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
