"""How the next setting of a search is chosen: by the paper's Algorithm 1, or by another sampler.

Algorithm 1 is Bayesian optimisation: fit a Gaussian process to the trials so far, and try the
setting at which an acquisition function of that process is highest.
"""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from ids_core._utils.checks import check_count
from ids_core.dnn.space import Setting, Space
from ids_core.metaheuristics import Box, Optimizer
from ids_core.metaheuristics.loop import METHODS, Stop, check_optimizer, mealpy_settings, search

SAMPLERS = ("gp", "random", "tpe")
N_CANDIDATES = 2000
PATIENCE = 20  # generations, or Optuna's proposals, in which a sampler must find an untried setting


def expected_improvement(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    """Return E[max(0, best − f)] for f ~ N(mean, std²)."""
    z = (best - mean) / std
    return std * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def probability_of_improvement(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    """Return P(f < best − 0.01). Without that margin, the search would take only tiny steps."""
    return ndtr((best - 0.01 - mean) / std)


def lower_confidence_bound(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    """Return how far mean − 1.96 std lies below the best, so that higher is better here too."""
    return best - (mean - 1.96 * std)


ACQUISITIONS = {
    "ei": expected_improvement,
    "pi": probability_of_improvement,
    "lcb": lower_confidence_bound,
}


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
    surrogate = Surrogate(ranges, tried, -trials["score"].to_numpy(float))
    return -(surrogate.best + surrogate.spread * np.expm1(surrogate.predict(wanted)[0]))


def _maximum_a_posteriori(
    negative_log_likelihood: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    bounds: np.ndarray,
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


@dataclass(frozen=True)
class Sampler:
    """Proposes untried settings. `bayes_search` describes the fields; `method` is its `sampler`.

    A proposal depends only on the seed and on the settings and scores of earlier trials. So a
    search that is resumed goes on exactly as an uninterrupted one would, unless its Optuna sampler
    has no seed, or its optimiser follows a schedule and `n_trials` has changed.
    """

    space: Space
    method: str | Optimizer | BaseSampler
    acquisition: str
    n_initial: int
    population: int
    n_trials: int
    _trial_at: dict[bytes, int] = field(default_factory=dict)  # by an optimiser's position
    _asked: list[optuna.Trial] = field(default_factory=list)  # Optuna's trial that awaits a score

    def __post_init__(self) -> None:
        is_object = isinstance(self.method, BaseSampler) or hasattr(self.method, "solve")
        is_function = callable(self.method) and not isinstance(self.method, type)
        names = sorted({*SAMPLERS, *METHODS})
        if not (is_object or is_function or self.method in names):
            raise ValueError(
                f"sampler must be one of {names}, an optimiser as `maximize` takes it, or an "
                f"instance of an Optuna sampler, not {self.method!r}"
            )
        if self.acquisition not in ACQUISITIONS:
            names = list(ACQUISITIONS)
            raise ValueError(f"acquisition must be one of {names}, not {self.acquisition!r}")
        check_count("n_initial", self.n_initial)
        check_count("population", self.population, least=2)

    @property
    def identity(self) -> tuple:
        """What a stored search must share with this sampler."""
        if self.method in SAMPLERS:
            return self.method, self.acquisition, self.n_initial
        if isinstance(self.method, BaseSampler):  # Its attributes change with Optuna's version.
            return (type(self.method),)
        if callable(optimizer := check_optimizer(self.method)):
            return self.method, self.population
        return type(optimizer), mealpy_settings(optimizer), self.population

    def propose(self, trials: list[FrozenTrial], seed: int) -> Setting:
        """Return the next setting to try after `trials`, whose scores are to be maximised."""
        space, rng = self.space, np.random.default_rng([seed, len(trials)])
        tried = space.points([t.params for t in trials])
        trial_seed, setting = int(rng.integers(2**32)), None
        if isinstance(self.method, BaseSampler):
            setting = self._propose_by_optuna(trials, tried)
        elif self.method not in SAMPLERS:
            setting = self._propose_by_optimizer(check_optimizer(self.method), trials, tried, seed)
        elif self.method == "gp" and len(trials) >= self.n_initial:
            setting = space.setting(self._propose_by_gp(trials, tried, trial_seed))
        elif self.method == "tpe" and len(trials) >= self.n_initial:
            setting = self._propose_by_tpe(trials, trial_seed)
        if setting and _is_new(space.points([setting]), tried)[0]:
            return setting
        return space.setting(rng.choice(_untried_points(space, tried, rng)))

    def _propose_by_gp(self, trials: list[FrozenTrial], tried: np.ndarray, seed: int) -> np.ndarray:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[len(trials)]))
        candidates = _untried_points(self.space, tried, rng)
        surrogate = Surrogate(self.space, tried, _losses(trials))

        def acquisition(points: np.ndarray) -> np.ndarray:
            value = ACQUISITIONS[self.acquisition](*surrogate.predict(points), 0.0)
            return np.where(_is_new(points, tried), value, -np.inf)

        # Maximise it over valid settings, by ever smaller random steps from the best.
        for step_size in (0.3, 0.1, 0.03, 0.01, 0.003):
            best = candidates[np.argsort(-acquisition(candidates), kind="stable")[:5]]
            starts = np.repeat(np.vstack([best, tried[surrogate.targets.argmin()]]), 60, axis=0)
            moved = np.clip(starts + rng.normal(0, step_size, starts.shape), 0, 1)
            candidates = np.unique(np.vstack([best, self.space.snap(moved)]), axis=0)
        return candidates[acquisition(candidates).argmax()]

    def _propose_by_tpe(self, trials: list[FrozenTrial], seed: int) -> Setting:
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        study.add_trials(map(_for_optuna, trials))
        return study.ask(dict(self.space.distributions)).params

    def _propose_by_optimizer(
        self, optimizer: Optimizer, trials: list[FrozenTrial], tried: np.ndarray, seed: int
    ) -> Setting | None:
        """Run the optimiser from its start on the stored scores, until it wants an untried setting.

        That needs no stored state but the trials, whatever the optimiser keeps in its variables.
        """
        scores, visited, repeats, wanted = -_losses(trials), set(), 0, None

        def stored_score(position: np.ndarray) -> float:
            nonlocal repeats, wanted
            if (key := position.tobytes()) not in self._trial_at:
                setting = self.space.setting(position + 0.5)
                if (number := self._find(setting, tried)) is None:
                    wanted = setting
                    raise Stop
                self._trial_at[key] = number
            repeats = repeats + 1 if self._trial_at[key] in visited else 0
            visited.add(self._trial_at[key])
            if repeats > PATIENCE * self.population:
                raise Stop
            return scores[self._trial_at[key]]

        # The cube is centred, so that a method that is drawn to the origin favours no range's end.
        half, rng = np.full(tried.shape[1], 0.5), np.random.default_rng(seed)
        search(optimizer, stored_score, Box(-half, half), self.population, self.n_trials, rng)
        return wanted

    @cached_property
    def _study(self) -> optuna.Study:
        """A study for the user's Optuna sampler, since some keep their state in one."""
        given: Any = self.method
        # A copy leaves the user's seed unspent. Genetic samplers hold a lock, which has no copy.
        locks = {id(value): value for value in vars(given).values() if hasattr(value, "acquire")}
        return optuna.create_study(sampler=deepcopy(given, locks), direction="maximize")

    def _propose_by_optuna(self, trials: list[FrozenTrial], tried: np.ndarray) -> Setting | None:
        """Ask until a setting is untried. On resuming, a seeded sampler retraces its own steps."""
        study, scores = self._study, np.nan_to_num(-_losses(trials), nan=-np.inf)
        # A study that is behind the trials, as a resumed one is, first has to catch up.
        behind = len(trials) - len(study.get_trials(deepcopy=False))
        for _ in range(PATIENCE * max(behind, 1)):
            asked = self._asked.pop() if self._asked else study.ask(dict(self.space.distributions))
            if (number := self._find(asked.params, tried)) is not None:
                with suppress(RuntimeError):  # A finished grid calls `study.stop`, which raises it.
                    study.tell(asked, scores[number])
                continue
            told = self.space.points([t.params for t in study.get_trials(deepcopy=False)])
            study.add_trials(_for_optuna(trials[i]) for i in np.flatnonzero(_is_new(tried, told)))
            self._asked.append(asked)
            return asked.params
        return None

    def _find(self, setting: Setting, tried: np.ndarray) -> int | None:
        """Return the number of the trial that had this setting, if any did."""
        same = ~_is_new(tried, self.space.points([setting]))
        return int(same.argmax()) if same.any() else None


def _for_optuna(trial: FrozenTrial) -> FrozenTrial:
    failed = trial.state == TrialState.FAIL  # A sampler would ignore it, but avoids a score of −∞.
    return optuna.create_trial(
        state=TrialState.COMPLETE if failed else trial.state,
        value=-np.inf if failed else trial.value,
        params=trial.params,
        distributions=trial.distributions,
    )


def _is_new(points: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Say which points differ from every tried one by more than rounding."""
    return (cdist(points, tried, "chebyshev") > 1e-12).all(axis=1)


def _untried_points(space: Space, tried: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return random untried points, or all of them if few are left."""
    if space.size <= N_CANDIDATES + len(tried):
        points = space.grid()
    else:
        points = space.snap(rng.random((N_CANDIDATES, len(space.distributions))))
    return points[_is_new(points, tried)]


def _losses(trials: list[FrozenTrial]) -> np.ndarray:
    """Return each trial's negated score, or NaN if it failed.

    A running trial gets the median loss, so that another process does not propose its neighbour.
    """
    losses = -np.array([t.value for t in trials], float)
    if np.isfinite(losses).any():
        running = [not t.state.is_finished() for t in trials]
        losses[running] = np.median(losses[np.isfinite(losses)])
    return losses
