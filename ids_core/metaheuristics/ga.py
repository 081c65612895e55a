"""A binary-coded genetic algorithm, with the operators of the Sheffield toolbox."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from ids_core.metaheuristics import Box, Fitness, Generations, Positions, Rng

GENERATION_GAP, CROSSOVER, MUTATION = 0.95, 0.7, 0.01
BITS = 20  # for each dimension

Genes = NDArray  # (n_agents, n_dimensions × BITS), of bool


def genetic_algorithm(box: Box, population: int, iterations: int, rng: Rng) -> Generations:
    """Select, cross and mutate; the children replace the worst of their parents' generation.

    The few survivors are evaluated again, so that a generation costs what any other method's does.
    """
    genes = rng.random((population, len(box.low) * BITS)) < 0.5
    fitness = yield decode(genes, box)
    n_children = int(GENERATION_GAP * population + 0.5)
    while True:
        children = cross(genes[select(fitness, n_children, rng)], rng)
        children ^= rng.random(children.shape) < MUTATION
        worst_first = np.argsort(fitness, kind="stable")
        genes[worst_first[:n_children]] = children
        fitness[worst_first] = yield decode(genes[worst_first], box)


def decode(genes: Genes, box: Box) -> Positions:
    """Read each run of bits as a binary fraction of the box."""
    integers = genes.reshape(len(genes), -1, BITS) @ 2 ** np.arange(BITS)[::-1]
    return box.low + box.span * integers / (2**BITS - 1)


def select(fitness: Fitness, n_parents: int, rng: Rng) -> NDArray:
    """Stochastic universal sampling on linear ranks.

    The best agent is chosen twice as often as the average one, and the worst is never chosen.
    """
    wheel = np.cumsum(rankdata(fitness) - 1)
    pointers = (rng.random() + np.arange(n_parents)) * wheel[-1] / n_parents
    return rng.permutation(np.searchsorted(wheel, pointers, side="right"))


def cross(parents: Genes, rng: Rng) -> Genes:
    """Neighbours swap their tails at one random point, with probability CROSSOVER."""
    children = parents.copy()
    for i in range(0, len(parents) - 1, 2):
        if rng.random() < CROSSOVER:
            cut = rng.integers(1, parents.shape[1])
            children[[i, i + 1], cut:] = parents[[i + 1, i], cut:]
    return children
