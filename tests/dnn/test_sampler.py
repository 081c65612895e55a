import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.trial import TrialState
from scipy import stats
from sklearn.base import BaseEstimator

from ids_core.dnn import bayes_search, estimate_scores
from ids_core.dnn.sampler import (
    Sampler,
    Surrogate,
    expected_improvement,
    probability_of_improvement,
)
from ids_core.dnn.space import Space

SPACE = {"x": (-2.0, 2.0), "n": (1, 9), "kind": ["a", "b", "c"]}


class Point(BaseEstimator):
    def __init__(self, x=0.0, n=1, kind="a"):
        self.x, self.n, self.kind = x, n, kind

    def fit(self, X, y):
        return self


def bowl(point):
    return {"a": 1, "b": 0, "c": 2}[point.kind] + (point.x - 0.5) ** 2 + (point.n - 6) ** 2 / 4


def minimise(loss, space, n_trials, seed=0, **options):
    """Search for the lowest loss of a `Point`. A loss of NaN fails a trial."""
    options |= {"n_trials": n_trials, "random_state": seed, "scoring": lambda p, *_: -loss(p)}
    return bayes_search(Point(), space, np.zeros((5, 1)), np.zeros(5), **options)


@pytest.mark.parametrize("mean, std", [(0.3, 0.5), (-1.0, 0.2), (2.0, 1.0)])
def test_acquisitions_equal_their_integrals(mean, std):
    belief = stats.norm(mean, std)
    gain = belief.expect(lambda f: 0.1 - f, ub=0.1)
    assert expected_improvement(mean, std, 0.1) == pytest.approx(gain)
    assert probability_of_improvement(mean, std, 0.1) == pytest.approx(belief.cdf(0.09))


def test_the_surrogate_is_the_textbook_matern_posterior():
    rng = np.random.default_rng(0)
    points, new = rng.random((15, 2)), rng.random((6, 2))
    losses = np.sin(5 * points[:, 0]) + points[:, 1] + rng.normal(0, 0.2, 15)
    surrogate = Surrogate(Space({"a": (0.0, 1.0), "b": (0.0, 1.0)}), points, losses)
    amplitude, *lengths, noise = np.exp(surrogate.process.kernel_.theta)

    def matern(u, v):
        r = np.sqrt(5) * np.linalg.norm((u[:, None] - v) / lengths, axis=2)
        return amplitude * (1 + r + r**2 / 3) * np.exp(-r)

    t = np.log1p((losses - losses.min()) / (np.median(losses) - losses.min()))
    across = matern(new, points)
    gain = across @ np.linalg.inv(matern(points, points) + noise * np.eye(15))
    mean, std = surrogate.predict(new)
    np.testing.assert_allclose(mean, t.mean() + gain @ (t - t.mean()), atol=1e-6)
    np.testing.assert_allclose(std**2, t.var() * (amplitude - (gain * across).sum(1)), atol=1e-6)


def test_estimated_scores_follow_a_smooth_function_in_its_own_units():
    trials = pd.DataFrame({"rate": np.logspace(-6, 0, 13)})
    trials["score"] = 90 - (np.log10(trials["rate"]) + 2) ** 2
    wanted = pd.DataFrame({"rate": 10 ** np.array([-4.25, -2.25, -0.75])})
    estimate = estimate_scores({"rate": (1e-6, 1.0, "log")}, trials, wanted)
    np.testing.assert_allclose(estimate, [84.9375, 89.9375, 88.4375], atol=0.1)


@pytest.fixture(scope="module")
def random_searchs_loss():
    searches = (minimise(bowl, SPACE, 25, seed, sampler="random") for seed in range(9))
    return np.median([-found.best_score_ for found in searches])


@pytest.mark.parametrize("acquisition", ["ei", "pi", "lcb"])
def test_the_gp_beats_random_search_on_a_mixed_function(acquisition, random_searchs_loss):
    found = minimise(bowl, SPACE, 25, acquisition=acquisition)
    assert -found.best_score_ < random_searchs_loss / 5
    assert (found.best_params_["n"], found.best_params_["kind"]) == (6, "b")


def test_the_gp_avoids_settings_near_failed_trials():
    """The loss falls towards the failing half, where a sampler that ignores failures would stay."""
    found = minimise(lambda p: -p.x if p.x < 0.5 else np.nan, {"x": (0.0, 1.0)}, 20, n_initial=6)
    assert (found.trials_["x"][6:] > 0.6).sum() <= 2
    assert 0.45 < found.best_params_["x"] < 0.5


@pytest.mark.parametrize("n_finished", [0, 12])
def test_the_gp_avoids_settings_near_running_trials(n_finished):
    space, trials = Space(SPACE), []
    sampler = Sampler(space, "gp", "ei", n_initial=n_finished or 1, population=2, n_trials=14)
    for number in range(n_finished + 2):
        setting = sampler.propose(trials, 0)
        finished = number < n_finished
        outcome = {"value": -bowl(Point(**setting))} if finished else {"state": TrialState.RUNNING}
        trials += [
            optuna.create_trial(params=setting, distributions=space.distributions, **outcome)
        ]
    assert np.ptp(space.points([t.params for t in trials[-2:]]), axis=0).max() > 0.05
