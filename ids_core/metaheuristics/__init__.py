"""Nature-inspired optimisers: one short file each, the loop that runs them, and their shared types.

Equations are numbered as in the multiple-kernel ELM paper (docs/mkelm.md).
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Positions = NDArray  # (n_agents, n_dimensions)
Fitness = NDArray  # (n_agents,): higher is better, and never NaN
Rng = np.random.Generator
Generations = Generator[Positions, Fitness, None]


@dataclass(frozen=True)
class Box:
    """Lower and upper bounds, each (n_dimensions,)."""

    low: NDArray
    high: NDArray

    @property
    def span(self) -> NDArray:
        return self.high - self.low

    def sample(self, n_agents: int, rng: Rng) -> Positions:
        return rng.uniform(self.low, self.high, (n_agents, len(self.low)))

    def clip(self, positions: Positions) -> Positions:
        return np.clip(positions, self.low, self.high)


class MealpyOptimizer(Protocol):
    def solve(self, problem: dict[str, Any], *, seed: int) -> Any: ...


# Ours are called as (box, population, iterations, rng). They yield positions and are sent their
# fitness, until the budget is spent. `iterations` is for those that follow a schedule.
Optimizer = Callable[[Box, int, int, Rng], Generations] | MealpyOptimizer
