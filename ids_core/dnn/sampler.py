"""How the next setting of a search is chosen: by the paper's Algorithm 1, by TPE, or at random.

Algorithm 1 is Bayesian optimisation: fit a Gaussian process to the trials so far, and try the
setting at which an acquisition function of that process is highest.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from ids_core._utils.checks import check_count
from ids_core.dnn.space import Setting, Space
from ids_core.dnn.surrogate import Surrogate

SAMPLERS = ("gp", "random", "tpe")
N_CANDIDATES = 2000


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


@dataclass(frozen=True)
class Sampler:
    """Proposes untried settings. `bayes_search` describes the fields; `method` is its `sampler`.

    A proposal depends only on the seed and on the settings and scores of earlier trials. So a
    search that is resumed goes on exactly as an uninterrupted one would.
    """

    space: Space
    method: str = "gp"
    acquisition: str = "ei"
    n_initial: int = 10

    def __post_init__(self) -> None:
        if self.method not in SAMPLERS:
            raise ValueError(f"sampler must be one of {list(SAMPLERS)}, not {self.method!r}")
        if self.acquisition not in ACQUISITIONS:
            names = list(ACQUISITIONS)
            raise ValueError(f"acquisition must be one of {names}, not {self.acquisition!r}")
        check_count("n_initial", self.n_initial)

    def propose(self, trials: list[FrozenTrial], seed: int) -> Setting:
        """Return the next setting to try after `trials`, whose scores are to be maximised."""
        space, rng = self.space, np.random.default_rng([seed, len(trials)])
        tried = space.points([t.params for t in trials])
        trial_seed = int(rng.integers(2**32))
        if self.method != "random" and len(trials) >= self.n_initial:
            if self.method == "gp":
                setting = space.setting(self._propose_by_gp(trials, tried, trial_seed))
            else:
                setting = self._propose_by_tpe(trials, trial_seed)
            if _is_new(space.points([setting]), tried)[0]:
                return setting
        return space.setting(rng.choice(_untried_points(space, tried, rng)))

    def _propose_by_gp(self, trials: list[FrozenTrial], tried: np.ndarray, seed: int) -> np.ndarray:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[len(trials)]))
        candidates = _untried_points(self.space, tried, rng)
        if not any(t.state.is_finished() for t in trials):
            return rng.choice(candidates)
        surrogate = Surrogate(self.space, tried, _losses(trials))

        def acquisition(points: np.ndarray) -> np.ndarray:
            value = ACQUISITIONS[self.acquisition](*surrogate.predict(points), 0.0)
            return np.where(_is_new(points, tried), value, -np.inf)

        best_tried = tried[[surrogate.targets.argmin()]]
        return _local_search(acquisition, candidates, best_tried, self.space, rng)

    def _propose_by_tpe(self, trials: list[FrozenTrial], seed: int) -> Setting:
        sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)
        study = optuna.create_study(sampler=sampler, direction="maximize")
        for trial in trials:
            failed = trial.state == TrialState.FAIL  # TPE would ignore it, but avoids a score of −∞
            copy = optuna.create_trial(
                state=TrialState.COMPLETE if failed else trial.state,
                value=-np.inf if failed else trial.value,
                params=trial.params,
                distributions=trial.distributions,
            )
            study.add_trial(copy)
        return study.ask(dict(self.space.distributions)).params


def _is_new(points: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Say which points differ from every tried one by more than rounding."""
    return (cdist(points, tried, "chebyshev") > 1e-12).all(axis=1)


def _untried_points(space: Space, tried: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return random untried points, or all of them if few are left."""
    if space.size <= N_CANDIDATES + len(tried):
        points = space.grid()
    else:
        points = space.snap(rng.random((N_CANDIDATES, len(space.distributions))))
    points = points[_is_new(points, tried)]
    if not len(points):
        raise ValueError(f"all {len(tried)} settings have been tried: ask for no more trials")
    return points


def _losses(trials: list[FrozenTrial]) -> np.ndarray:
    """Return each trial's negated score, or NaN if it failed.

    A running trial gets the median loss, so that another process does not propose its neighbour.
    """
    losses = -np.array([t.value for t in trials], float)
    if np.isfinite(losses).any():
        running = [not t.state.is_finished() for t in trials]
        losses[running] = np.median(losses[np.isfinite(losses)])
    return losses


def _local_search(
    acquisition: Callable[[np.ndarray], np.ndarray],
    candidates: np.ndarray,
    best_tried: np.ndarray,
    space: Space,
    rng: np.random.Generator,
) -> np.ndarray:
    """Maximise `acquisition` over valid settings, by ever smaller random steps from the best."""
    for step_size in (0.3, 0.1, 0.03, 0.01, 0.003):
        best = candidates[np.argsort(-acquisition(candidates), kind="stable")[:5]]
        starts = np.repeat(np.vstack([best, best_tried]), 60, axis=0)
        moved = np.clip(starts + rng.normal(0, step_size, starts.shape), 0, 1)
        candidates = np.unique(np.vstack([best, space.snap(moved)]), axis=0)
    return candidates[acquisition(candidates).argmax()]
