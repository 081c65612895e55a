"""Differential evolution, rand-to-best/2 with binomial crossover (eq. 22-23)."""

import numpy as np

from ids_core.metaheuristics import Box, Generations, Positions, Rng

FACTORS, CROSSOVER = (0.2, 0.8), 0.2


def differential_evolution(box: Box, population: int, iterations: int, rng: Rng) -> Generations:
    """Cross each agent with its mutant, and keep the child if it is better."""
    agents = box.sample(population, rng)
    fitness = yield agents
    while True:
        crossed = rng.random(agents.shape) < CROSSOVER
        crossed[np.arange(population), rng.integers(agents.shape[1], size=population)] = True
        mutants = mutate(agents, agents[fitness.argmax()], rng)
        children = box.clip(np.where(crossed, mutants, agents))
        child_fitness = yield children
        better = child_fitness > fitness
        agents[better], fitness[better] = children[better], child_fitness[better]


def mutate(agents: Positions, best: Positions, rng: Rng) -> Positions:
    """Step towards the best, and along two differences between four other agents."""
    n = len(agents)
    offsets = rng.permuted(np.tile(np.arange(1, n), (n, 1)), axis=1)
    others = (np.arange(n)[:, None] + offsets[:, np.arange(4) % (n - 1)]) % n  # repeats if n < 5
    r1, r2, r3, r4 = agents[others.T]
    F = rng.uniform(*FACTORS, (n, 1))
    return agents + F * (best - agents) + F * (r1 - r2) + F * (r3 - r4)
