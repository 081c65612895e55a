"""The paper's Algorithm 1, Bayesian optimisation with a Gaussian process, as an Optuna sampler."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from ids_core.dnn.space import Setting, Space
from ids_core.dnn.surrogate import Surrogate

N_CANDIDATES = 2000


def expected_improvement(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    """E[max(0, best − f)] for f ~ N(mean, std²)."""
    z = (best - mean) / std
    return std * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def probability_of_improvement(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    """P(f < best − 0.01). Without the margin, the surest step is a vanishingly small one."""
    return ndtr((best - 0.01 - mean) / std)


def lower_confidence_bound(mean: np.ndarray, std: np.ndarray, best: float) -> np.ndarray:
    """How far mean − 1.96 std lies below the best, so that more is better here too."""
    return best - (mean - 1.96 * std)


ACQUISITIONS = {
    "ei": expected_improvement,
    "pi": probability_of_improvement,
    "lcb": lower_confidence_bound,
}


class GPSampler(BaseSampler):
    """Propose the untried setting that a Matérn Gaussian process finds most promising.

    A proposal depends only on the seed, the trial's number and the trials before it, so a study
    that is resumed goes on as an unbroken one would. Failed and pruned trials count as worse than
    any other, and trials that are still running as middling, which keeps workers apart.

    Parameters
    ----------
    space : mapping of name to range
        As for `bayes_search`. The objective must suggest these same ranges.
    acquisition : "ei", "pi" or "lcb"
        Expected improvement, probability of improvement, or lower confidence bound.
    n_initial : int
        Random trials before the process is first fitted.
    random_state : int or None
    """

    def __init__(
        self,
        space: Mapping[str, Any],
        *,
        acquisition: str = "ei",
        n_initial: int = 10,
        random_state: int | None = None,
    ) -> None:
        if acquisition not in ACQUISITIONS:
            raise ValueError(f"acquisition must be one of {list(ACQUISITIONS)}: {acquisition!r}")
        self._space = Space(space)
        self._acquisition = ACQUISITIONS[acquisition]
        self._n_initial = n_initial
        self._entropy = np.random.SeedSequence(random_state).entropy

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return dict(self._space.distributions)

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: Any) -> Setting:
        space = self._space
        rng = np.random.default_rng(np.random.SeedSequence(self._entropy, spawn_key=[trial.number]))
        others = [t for t in study.get_trials(deepcopy=False) if set(search_space) <= set(t.params)]
        tried = space.points([t.params for t in others])
        candidates = untried_points(space, tried, rng)
        if len(others) < self._n_initial or not any(t.state.is_finished() for t in others):
            return space.setting(rng.choice(candidates))

        surrogate = Surrogate(space, tried, _losses(others, study.direction))

        def promise(points: np.ndarray) -> np.ndarray:
            value = self._acquisition(*surrogate.predict(points), 0.0)
            return np.where(is_new(points, tried), value, -np.inf)

        incumbent = tried[[surrogate.targets.argmin()]]
        return space.setting(_climb(promise, candidates, incumbent, space, rng))

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, distribution: BaseDistribution
    ) -> Any:
        """Draw a parameter that is not in the space at random."""
        key = [trial.number, *param_name.encode()]
        seed = int(np.random.SeedSequence(self._entropy, spawn_key=key).generate_state(1)[0])
        return RandomSampler(seed).sample_independent(study, trial, param_name, distribution)


def is_new(points: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Say which points differ from every tried one by more than rounding."""
    return (cdist(points, tried, "chebyshev") > 1e-12).all(axis=1)


def untried_points(space: Space, tried: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return random untried points, or all of them where few are left."""
    if space.size <= N_CANDIDATES + len(tried):
        points = space.grid()
    else:
        points = space.snap(rng.random((N_CANDIDATES, len(space.distributions))))
    points = points[is_new(points, tried)]
    if not len(points):
        raise ValueError(f"all {len(tried)} settings have been tried: ask for no more trials")
    return points


def _losses(trials: list[FrozenTrial], direction: StudyDirection) -> np.ndarray:
    sign = 1 if direction == StudyDirection.MINIMIZE else -1
    values = [t.value if t.state == TrialState.COMPLETE else np.nan for t in trials]
    losses = sign * np.array(values, float)
    if np.isfinite(losses).any():
        running = [not t.state.is_finished() for t in trials]
        losses[running] = np.median(losses[np.isfinite(losses)])
    return losses


def _climb(
    promise: Callable[[np.ndarray], np.ndarray],
    candidates: np.ndarray,
    incumbent: np.ndarray,
    space: Space,
    rng: np.random.Generator,
) -> np.ndarray:
    """Maximise over real settings only, by ever smaller random steps from the best candidates."""
    for reach in (0.3, 0.1, 0.03, 0.01, 0.003):
        leaders = candidates[np.argsort(-promise(candidates), kind="stable")[:5]]
        starts = np.repeat(np.vstack([leaders, incumbent]), 60, axis=0)
        moved = np.clip(starts + rng.normal(0, reach, starts.shape), 0, 1)
        candidates = np.unique(np.vstack([leaders, space.snap(moved)]), axis=0)
    return candidates[promise(candidates).argmax()]
