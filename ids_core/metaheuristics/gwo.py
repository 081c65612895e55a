"""Grey wolf optimisation (eq. 13-16)."""

import numpy as np

from ids_core.metaheuristics import Box, Generations, Positions, Rng


def grey_wolves(box: Box, population: int, iterations: int, rng: Rng) -> Generations:
    """Move each wolf towards the three best points so far, in steps that shrink to zero."""
    pack = box.sample(population, rng)
    seen, fitness = pack, (yield pack)
    for t in range(iterations):
        top = np.argsort(-fitness, kind="stable")[:3]
        pack = box.clip(encircle(pack, seen[top], 2 - 2 * t / iterations, rng))
        seen, fitness = np.vstack([seen[top], pack]), np.append(fitness[top], (yield pack))


def encircle(pack: Positions, leaders: Positions, a: float, rng: Rng) -> Positions:
    """Each wolf takes a step X − A·|C·X − wolf| from each leader X, and goes to their mean."""
    r1, r2 = rng.random((2, len(leaders), *pack.shape))
    A, C, X = 2 * a * r1 - a, 2 * r2, leaders[:, np.newaxis]
    return np.mean(X - A * np.abs(C * X - pack), axis=0)
