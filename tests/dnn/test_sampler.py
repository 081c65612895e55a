import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.trial import TrialState
from scipy import stats

from ids_core.dnn.sampler import Sampler, expected_improvement, probability_of_improvement
from ids_core.dnn.space import Space
from ids_core.dnn.surrogate import Surrogate, estimate_scores

SPACE = {"x": (-2.0, 2.0), "n": (1, 9), "kind": ["a", "b", "c"]}


def bowl(x, n, kind):
    return {"a": 1, "b": 0, "c": 2}[kind] + (x - 0.5) ** 2 + (n - 6) ** 2 / 4


def trial(sampler, setting, state, value=None):
    ranges = sampler.space.distributions
    return optuna.create_trial(state=state, value=value, params=setting, distributions=ranges)


def minimise(loss, space, n_trials, seed=0, **options):
    """Return the sampler and its trials, whose value is −loss. A loss of NaN fails a trial."""
    sampler, trials = Sampler(Space(space), **options), []
    for _ in range(n_trials):
        setting = sampler.propose(trials, seed)
        value = loss(**setting)
        outcome = (TrialState.FAIL,) if np.isnan(value) else (TrialState.COMPLETE, -value)
        trials.append(trial(sampler, setting, *outcome))
    return sampler, trials


def best(trials):
    return max((t for t in trials if t.value is not None), key=lambda t: t.value)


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
    searches = (minimise(bowl, SPACE, 25, seed, method="random") for seed in range(9))
    return np.median([-best(trials).value for _, trials in searches])


@pytest.mark.parametrize("acquisition", ["ei", "pi", "lcb"])
def test_the_gp_beats_random_search_on_a_mixed_function(acquisition, random_searchs_loss):
    found = best(minimise(bowl, SPACE, 25, acquisition=acquisition)[1])
    assert -found.value < random_searchs_loss / 5
    assert (found.params["n"], found.params["kind"]) == (6, "b")


def test_a_finite_space_is_covered_once_and_then_refused():
    sampler, trials = minimise(lambda n: n, {"n": (1, 8)}, 8, n_initial=2)
    assert sorted(t.params["n"] for t in trials) == list(range(1, 9))
    with pytest.raises(ValueError, match="all 8 settings have been tried"):
        sampler.propose(trials, 0)


def test_the_gp_avoids_settings_near_failed_trials():
    """The loss falls towards the failing half, where a sampler that ignores failures would stay."""
    _, trials = minimise(lambda x: -x if x < 0.5 else np.nan, {"x": (0.0, 1.0)}, 20, n_initial=6)
    assert sum(t.params["x"] > 0.6 for t in trials[6:]) <= 2
    assert 0.45 < best(trials).params["x"] < 0.5


def test_the_gp_avoids_settings_near_running_trials():
    sampler, trials = minimise(bowl, SPACE, 12)
    first = sampler.propose(trials, 0)
    second = sampler.propose([*trials, trial(sampler, first, TrialState.RUNNING)], 0)
    assert np.ptp(sampler.space.points([first, second]), axis=0).max() > 0.05
