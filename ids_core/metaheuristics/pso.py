"""Particle swarm optimisation (eq. 11-12)."""

import numpy as np

from ids_core.metaheuristics import Box, Generations, Rng

INERTIA, C1, C2 = 0.72, 2.0, 2.0
TOP_SPEED = 0.2  # as a share of the box; without a limit, these coefficients make it diverge


def particle_swarm(box: Box, population: int, iterations: int, rng: Rng) -> Generations:
    """Pull each particle towards its own best position and the swarm's."""
    swarm = box.sample(population, rng)
    velocity = np.zeros_like(swarm)
    best, best_fitness = swarm.copy(), (yield swarm)
    while True:
        own, social = rng.random((2, *swarm.shape))
        leader = best[best_fitness.argmax()]
        velocity = INERTIA * velocity + C1 * own * (best - swarm) + C2 * social * (leader - swarm)
        velocity = np.clip(velocity, -TOP_SPEED * box.span, TOP_SPEED * box.span)
        swarm = box.clip(swarm + velocity)
        fitness = yield swarm
        better = fitness > best_fitness
        best[better], best_fitness[better] = swarm[better], fitness[better]
