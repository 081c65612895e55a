"""The surrogate model: a Gaussian process that predicts the loss of untried settings."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from ids_core.dnn.space import Space


class Surrogate:
    """A Matérn 5/2 process, with a length scale for each input and a noise term.

    It models log(1 + (loss − best) / (median − best)). That is linear near the best loss, and
    stops a few terrible trials from hiding the differences among the good ones. A loss that is
    not finite (a failed trial) counts as the worst seen plus the gap from the best to the median.
    """

    def __init__(self, space: Space, points: np.ndarray, losses: np.ndarray) -> None:
        self.space = space
        finished = np.isfinite(losses)
        known = losses[finished] if finished.any() else np.zeros(1)
        self.best = known.min()
        self.spread = np.median(known) - self.best or np.ptp(known) or 1.0
        filled = np.where(finished, losses, known.max() + self.spread)
        self.targets = np.log1p((filled - self.best) / self.spread)

        features = space.features(points)
        kernel = ConstantKernel(1.0, (0.05, 100)) * Matern(
            np.ones(features.shape[1]), (0.02, 50), nu=2.5
        ) + WhiteKernel(1e-3, (1e-8, 1))
        self.process = GaussianProcessRegressor(
            kernel, optimizer=_maximum_a_posteriori, normalize_y=True
        )
        with warnings.catch_warnings():
            # A noiseless loss takes the noise term to its lower bound, as it should.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.process.fit(features, self.targets)

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the transformed loss's mean and standard deviation. The best trial has 0."""
        mean, std = self.process.predict(self.space.features(points), return_std=True)
        # With the noise left in, repeating almost the same setting would seem worthwhile.
        noise = self.process.kernel_.k2.noise_level * (self.targets.var() or 1.0)
        return mean, np.sqrt(np.maximum(std**2 - noise, 1e-18))

    def loss(self, points: np.ndarray) -> np.ndarray:
        """Return the median loss that the process predicts, in the loss's own units."""
        return self.best + self.spread * np.expm1(self.predict(points)[0])


def estimate_scores(
    space: Mapping[str, Any], trials: pd.DataFrame, settings: pd.DataFrame
) -> np.ndarray:
    """Return the score that a search's Gaussian process expects at each row of `settings`.

    Both tables have a column for each parameter of `space`, and `trials` has `score` too, as
    `bayes_search` gives it. This is what a landscape plot shows.
    """
    ranges = Space(space)
    names = list(ranges.distributions)
    tried, wanted = (ranges.points(table[names].to_dict("records")) for table in (trials, settings))
    return -Surrogate(ranges, tried, -trials["score"].to_numpy(float)).loss(wanted)


def _maximum_a_posteriori(
    negative_log_likelihood: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: ArrayLike,
) -> tuple[np.ndarray, float]:
    """Fit the kernel's log parameters under normal priors centred on their starting values.

    Ten trials are too few for ten length scales: without priors, most would end at a bound.
    """
    precision = np.append(np.full(len(start) - 1, 1.0), 1 / 4**2)  # the last is the noise

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = negative_log_likelihood(theta)
        prior_gradient = precision * (theta - start)
        return value + prior_gradient @ (theta - start) / 2, gradient + prior_gradient

    found = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-5})
    return found.x, found.fun
