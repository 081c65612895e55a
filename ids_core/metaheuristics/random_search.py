"""Random search: the control that any optimiser must beat."""

from ids_core.metaheuristics import Box, Generations, Rng


def random_search(box: Box, population: int, iterations: int, rng: Rng) -> Generations:
    """Draw every generation afresh."""
    while True:
        yield box.sample(population, rng)
