import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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

    found = maximize(lambda x: x[0], [(0, 2.5)], method=march, iterations=4)
    assert found.history.tolist() == [0, 1, 2, 2.5, 2.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": [(1, 0)]}, "low above"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": (0, 1)}, "pair"),
        ({"method": "PSO"}, "one of"),
        ({"population": 1}, "population"),
        ({"method": lambda *_: iter([np.full((2, 1), np.nan)])}, "without NaN"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        maximize(bowl, **{"bounds": [(0, 1)], **options})
