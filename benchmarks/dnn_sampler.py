"""Compare the regret of the GP sampler, random search and TPE on functions with known minima.

Run: python benchmarks/dnn_sampler.py. It fails unless expected improvement's median regret is at
most a fifth of random search's on both functions.
"""

import math
import sys

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ids_core.dnn import bayes_search

TRIALS, SEEDS, TARGET = 40, 10, 0.2


class Branin(BaseEstimator):
    """Branin's function, less its minimum of 5 / 4π."""

    def __init__(self, u=0.0, v=0.0):
        self.u, self.v = u, v

    def fit(self, X, y):
        return self

    def score(self, X, y):
        valley = self.v - 5.1 * self.u**2 / (4 * math.pi**2) + 5 * self.u / math.pi - 6
        value = valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(self.u) + 10
        return 5 / (4 * math.pi) - value


class Mixed(BaseEstimator):
    """A quadratic in two integers and a log-scaled real, whose minimum depends on a category.

    The minimum is 0, at kind "c", depth 2, width 70 and rate 0.001.
    """

    def __init__(self, kind="a", depth=1, width=10, rate=0.1):
        self.kind, self.depth, self.width, self.rate = kind, depth, width, rate

    def fit(self, X, y):
        return self

    def score(self, X, y):
        floor, width = {"a": (1, 30), "b": (2, 50), "c": (0, 70), "d": (0.5, 90)}[self.kind]
        steps = [(self.depth - 2) / 2, (self.width - width) / 30, math.log10(self.rate) + 3]
        return -floor - sum(step**2 for step in steps)


PROBLEMS = {
    "Branin": (Branin(), {"u": (-5.0, 10.0), "v": (0.0, 15.0)}),
    "mixed": (
        Mixed(),
        {"kind": list("abcd"), "depth": (1, 6), "width": (10, 100), "rate": (1e-6, 0.1, "log")},
    ),
}
METHODS = {
    "random": {"sampler": "random"},
    "TPE": {"sampler": "tpe"},
    **{f"GP, {name.upper()}": {"acquisition": name} for name in ("ei", "pi", "lcb")},
}


def regret(problem, method, seed):
    unused = np.zeros((5, 1))
    options = {"n_trials": TRIALS, "random_state": seed, **METHODS[method]}
    return -bayes_search(*PROBLEMS[problem], unused, unused, **options).best_score_


if __name__ == "__main__":
    medians = pd.DataFrame(
        {
            problem: {m: np.median([regret(problem, m, s) for s in range(SEEDS)]) for m in METHODS}
            for problem in PROBLEMS
        }
    )
    ratios = medians / medians.loc["random"]
    table = pd.concat({"median regret": medians, "against random": ratios}, axis=1)
    print(table.to_string(float_format="{:.2g}".format))
    sys.exit(int((ratios.loc["GP, EI"] > TARGET).any()))
