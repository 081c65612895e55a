import numpy as np
import optuna
import pandas as pd
import pytest
from scipy import stats

from ids_core.dnn.sampler import GPSampler, expected_improvement, probability_of_improvement
from ids_core.dnn.space import Space
from ids_core.dnn.surrogate import Surrogate, estimate_scores

SPACE = {"x": (-2.0, 2.0), "n": (1, 9), "kind": ["a", "b", "c"]}
optuna.logging.set_verbosity(optuna.logging.ERROR)


def bowl(trial):
    x, n = trial.suggest_float("x", -2, 2), trial.suggest_int("n", 1, 9)
    floor = {"a": 1, "b": 0, "c": 2}[trial.suggest_categorical("kind", ["a", "b", "c"])]
    return floor + (x - 0.5) ** 2 + (n - 6) ** 2 / 4


def run(sampler, objective, n_trials, **options):
    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, n_trials)
    return study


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


@pytest.mark.parametrize("acquisition", ["ei", "pi", "lcb"])
def test_it_beats_random_search_on_a_mixed_function(acquisition):
    study = run(GPSampler(SPACE, acquisition=acquisition, random_state=0), bowl, 25)
    chance = [run(optuna.samplers.RandomSampler(seed), bowl, 25).best_value for seed in range(9)]
    assert study.best_value < np.median(chance) / 5
    assert (study.best_params["n"], study.best_params["kind"]) == (6, "b")


def test_maximising_mirrors_minimising():
    low = run(GPSampler(SPACE, random_state=1), bowl, 13)
    high = run(GPSampler(SPACE, random_state=1), lambda t: -bowl(t), 13, direction="maximize")
    assert [t.params for t in low.trials] == [t.params for t in high.trials]


def test_a_finite_space_is_covered_once_and_then_refused():
    study = run(
        GPSampler({"n": (1, 8)}, n_initial=2, random_state=0), lambda t: t.suggest_int("n", 1, 8), 8
    )
    assert sorted(t.value for t in study.trials) == list(range(1, 9))
    with pytest.raises(ValueError, match="all 8 settings have been tried"):
        study.ask({"n": optuna.distributions.IntDistribution(1, 8)})


def test_failures_steer_it_away():
    """The loss falls towards the failing half, where a sampler that ignores failures would stay."""

    def cliff(trial):
        x = trial.suggest_float("x", 0, 1)
        return -x if x < 0.5 else np.nan

    study = run(GPSampler({"x": (0.0, 1.0)}, n_initial=6, random_state=0), cliff, 20)
    assert sum(t.params["x"] > 0.6 for t in study.trials[6:]) <= 2
    assert 0.45 < study.best_params["x"] < 0.5


def test_running_trials_keep_proposals_apart():
    study = run(GPSampler(SPACE, random_state=0), bowl, 12)
    space = Space(SPACE)
    first, second = space.points([study.ask(space.distributions).params for _ in range(2)])
    assert np.abs(first - second).max() > 0.05


def test_a_parameter_outside_the_space_is_drawn_at_random():
    study = run(GPSampler(SPACE, random_state=0), lambda t: bowl(t) + t.suggest_float("z", 0, 1), 4)
    assert len({t.params["z"] for t in study.trials}) == 4
