"""The bat algorithm (eq. 17-21)."""

from itertools import count

import numpy as np

from ids_core.metaheuristics import Box, Generations, Rng

LOUDNESS, PULSE_RATE, ALPHA, GAMMA = 0.25, 0.5, 0.9, 0.9
FREQUENCIES = (0.0, 2.0)


def bats(box: Box, population: int, iterations: int, rng: Rng) -> Generations:
    """Each bat follows its velocity or searches near the best point, and quietens on success."""
    colony = box.sample(population, rng)
    fitness = yield colony
    velocity = np.zeros_like(colony)
    loudness, pulse_rate = np.full(population, LOUDNESS), np.full(population, PULSE_RATE)
    best, best_fitness = colony[fitness.argmax()].copy(), fitness.max()
    for t in count(1):
        velocity += (colony - best) * rng.uniform(*FREQUENCIES, (population, 1))
        nearby = best + rng.uniform(-0.5, 0.5, colony.shape) * loudness.mean() * box.span
        local_search = rng.random(population) > pulse_rate
        trial = box.clip(np.where(local_search[:, None], nearby, colony + velocity))
        trial_fitness = yield trial

        moves = (trial_fitness >= fitness) & (rng.random(population) < loudness)
        colony[moves], fitness[moves] = trial[moves], trial_fitness[moves]
        loudness[moves] *= ALPHA
        pulse_rate[moves] = PULSE_RATE * (1 - np.exp(-GAMMA * t))
        if trial_fitness.max() > best_fitness:
            best, best_fitness = trial[trial_fitness.argmax()], trial_fitness.max()
