import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mealpy import ABC, GA, SHADE, WOA, FloatVar

from ids_core import maximize
from ids_core.metaheuristics.loop import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


def bowl(x):
    return -np.sum((x - 1.7) ** 2)


@every_method
@given(
    st.integers(0, 999), st.integers(2, 9), st.integers(0, 5), st.floats(-50, 50), st.floats(0, 9)
)
def test_it_returns_the_best_of_points_in_bounds(method, seed, population, iterations, low, span):
    bounds, seen = np.array([(low, low + span), (0, 1)]), []
    found = maximize(
        lambda x: seen.append(x) or bowl(x),
        bounds,
        method=method,
        population=population,
        iterations=iterations,
        random_state=seed,
    )
    assert ((bounds[:, 0] <= seen) & (seen <= bounds[:, 1])).all()
    assert found.nfev == len(seen) == population * (iterations + 1)
    assert found.fun == bowl(found.x) == max(map(bowl, seen)) == found.history[-1]
    assert len(found.history) == iterations + 1
    assert (np.diff(found.history) >= 0).all()


@every_method
def test_a_seed_repeats(method):
    a, b, c = (maximize(bowl, [(-5, 5)] * 3, method=method, random_state=s).x for s in (0, 0, 1))
    assert a.tolist() == b.tolist() != c.tolist()


@every_method
@pytest.mark.filterwarnings("error")
def test_nan_never_wins(method):
    found = maximize(
        lambda x: np.nan if x[0] > -3 else x[0], [(-5, 5)], method=method, random_state=0
    )
    assert -3.3 < found.fun == found.x[0] <= -3
    with pytest.raises(ValueError, match="NaN"):
        maximize(lambda x: np.nan, [(0, 1)], method=method)


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"random"}))
def test_it_beats_random_search(method):
    def regret(method):
        return -np.median(
            [maximize(bowl, [(-5, 5)] * 8, method=method, random_state=s).fun for s in range(7)]
        )

    assert regret(method) < regret("random") / 2


def test_a_users_own_optimiser_is_kept_in_bounds_and_budget():
    def march(box, population, iterations, rng):
        place = box.low[None]
        while True:
            yield place
            place = place + 1

    found = maximize(lambda x: x[0], [(0, 4.5)], method=march, population=2, iterations=3)
    assert found.history.tolist() == [1, 3, 4.5, 4.5]


def in_batches(size):
    def sample(box, population, iterations, rng):
        for _ in range(iterations + 1):
            yield box.sample(size, rng)

    return sample


@pytest.mark.parametrize("max_evaluations", [None, 1, 60, 613])
@pytest.mark.parametrize(
    "method", [*METHODS, in_batches(1), in_batches(250), WOA.OriginalWOA(), ABC.OriginalABC]
)
def test_every_optimiser_gets_the_same_evaluations(method, max_evaluations):
    values = []
    found = maximize(
        lambda x: values.append(bowl(x)) or values[-1],
        [(-5, 5)] * 2,
        method=method,
        max_evaluations=max_evaluations,
        random_state=0,
    )
    assert found.nfev == len(values) == (max_evaluations or 525)
    ends = range(25, len(values) + 25, 25)
    assert found.history.tolist() == [max(values[:end]) for end in ends]


def test_an_optimiser_that_ends_early_is_given_the_iterations_to_spend_the_rest():
    given = []

    def one_at_a_time(box, population, iterations, rng):
        given.append(iterations)
        return in_batches(1)(box, population, iterations, rng)

    maximize(bowl, [(0, 1)], method=one_at_a_time)
    assert given[:2] == [20, 480]


def test_the_budget_sets_the_schedule():
    a, b = (
        maximize(bowl, [(-5, 5)], method="gwo", population=5, random_state=0, **budget)
        for budget in ({"iterations": 7}, {"max_evaluations": 40})
    )
    assert a.history.tolist() == b.history.tolist()


def test_a_mealpy_optimiser_keeps_its_settings_and_gives_mealpys_own_result():
    settings = {"pc": 0.6, "crossover": "arithmetic", "selection": "random"}
    given = GA.BaseGA(**settings)
    found = maximize(bowl, [(-5, 5)] * 3, method=given, population=10, random_state=0)
    values = []
    problem = {
        "obj_func": lambda x: values.append(bowl(x)) or -values[-1],
        "bounds": FloatVar([-5] * 3, [5] * 3),
        "log_to": None,
    }
    seed = int(np.random.default_rng(0).integers(2**32))
    GA.BaseGA(20, 10, **settings).solve(problem, seed=seed)
    assert found.fun == max(values[:210])
    assert (given.epoch, given.pop_size, given.problem) == (10_000, 100, None)


def test_a_seed_repeats_a_mealpy_optimiser_that_uses_the_global_generator():
    a, b = (
        maximize(bowl, [(-5, 5)] * 3, method=SHADE.OriginalSHADE(), iterations=3, random_state=0)
        for _ in range(2)
    )
    assert a.fun == b.fun


def test_nan_never_wins_with_mealpy():
    found = maximize(
        lambda x: np.nan if x[0] > 0 else x[0], [(-5, 5)], method=ABC.OriginalABC(), random_state=0
    )
    assert -0.3 < found.fun <= 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(1, 0)]}, "low above"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": (0, 1)}, "pair"),
        ({"method": "PSO"}, "one of"),
        ({"population": 1}, "population"),
        ({"max_evaluations": 0}, "max_evaluations"),
        ({"method": lambda *_: (x for x in [np.full((2, 1), np.nan)])}, "without NaN"),
        ({"method": lambda *_: (x for x in [])}, "ended without any"),
        ({"method": lambda *_: np.zeros((2, 1))}, "not return them"),
        ({"method": WOA.OriginalWOA(), "population": 3}, "cannot run a population of 3"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        maximize(bowl, **{"bounds": [(0, 1)], **options})
