"""Each update rule against the paper's equation, worked by hand with fixed random numbers."""

import numpy as np
import pytest

from ids_core import maximize
from ids_core.metaheuristics import Box, ba, de, ga, gwo, pso

BOX = Box(np.array([0.0]), np.array([100.0]))


class Dice:
    """Starts the agents at given places; every later draw is the same share of its range."""

    def __init__(self, share, start=None):
        self.share, self.start = share, start

    def random(self, size):
        return np.full(size, self.share)

    def uniform(self, low, high, size):
        start, self.start = self.start, None
        return low + (high - low) * self.random(size) if start is None else np.array(start)[:, None]

    def permuted(self, values, axis):
        return values


def test_particle_swarm():
    swarm = pso.particle_swarm(BOX, 2, 2, Dice(0.25, [10.0, 20.0]))
    next(swarm)
    assert swarm.send(np.array([0.0, 1.0]))[:, 0].tolist() == [10 + 2 * 0.25 * 10, 20]
    velocity = 0.72 * 5 + 2 * 0.25 * (10 - 15) + 2 * 0.25 * (20 - 15)
    assert swarm.send(np.array([-1.0, 1.0]))[0, 0] == pytest.approx(15 + velocity)


def test_grey_wolves():
    # A = 2·1·0.75 − 1 = 0.5 and C = 1.5.
    moved = gwo.encircle(np.array([[4.0]]), np.array([[2.0], [4.0], [6.0]]), 1, Dice(0.75))
    assert moved[0, 0] == pytest.approx(np.mean([2 - 0.5 * 1, 4 - 0.5 * 2, 6 - 0.5 * 5]))


@pytest.mark.parametrize(
    ("share", "expected"), [(0.4, 10 - 10 * 0.8), (0.9, 20 + 0.4 * 0.25 * 100)]
)
def test_bats_fly_or_flit(share, expected):
    colony = ba.bats(BOX, 2, 1, Dice(share, [10.0, 20.0]))
    next(colony)
    assert colony.send(np.array([0.0, 1.0]))[0, 0] == pytest.approx(expected)


def test_rand_to_best_2():
    agents = np.array([[1.0], [2.0], [4.0], [8.0], [16.0]])
    mutant = de.mutate(agents, agents[4], Dice(0.5))[0, 0]
    assert mutant == pytest.approx(1 + 0.5 * (16 - 1) + 0.5 * (2 - 4) + 0.5 * (8 - 16))


def test_genes_are_binary_fractions():
    genes = np.array([[0] * 20, [1] + [0] * 19, [1] * 20], dtype=bool)
    assert ga.decode(genes, BOX)[:, 0] == pytest.approx([0, 50, 100], abs=1e-4)


def test_selection_follows_rank_not_value():
    parents = ga.select(np.array([1e9, -np.inf, 0.0]), 30, np.random.default_rng(0))
    assert np.bincount(parents).tolist() == [20, 0, 10]


def test_crossover_swaps_tails_seven_times_in_ten():
    parents = np.tile([[False], [True]], (500, 40))
    children = ga.cross(parents, np.random.default_rng(0))
    assert (children[::2] != children[1::2]).all()
    assert (np.diff(children).sum(axis=1) <= 1).all()
    assert children[::2].any(axis=1).mean() == pytest.approx(0.7, abs=0.05)


def test_the_generation_gap_spares_one_in_twenty():
    seen = []
    budget = {"population": 20, "iterations": 1, "random_state": 0}
    maximize(lambda x: seen.append(x.sum()) or seen[-1], [(0, 1)] * 200, method="ga", **budget)
    assert set(seen[:20]) & set(seen[20:]) == {max(seen[:20])}
