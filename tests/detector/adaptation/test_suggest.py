from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from ids_core import Detector
from tests.made_up import make_flows

NUMBERS = st.sampled_from([0.0, -0.0, 1.0, 150.0, -3.0, 1e300, np.inf, np.nan, -np.nan])
FLOWS = st.lists(st.tuples(NUMBERS, NUMBERS, st.sampled_from(["tcp", "gre", None])), min_size=1)


@given(FLOWS, st.integers(0, 12), st.data())
def test_suggestions_are_distinct_and_as_many_as_can_be(old, adapted, rows, n, data):
    X = pd.DataFrame(rows, columns=["src_bytes", "duration", "protocol"], index=[7] * len(rows))
    exclude = data.draw(st.lists(st.integers(0, len(rows) - 1), max_size=4))
    flows = [repr((a + 0.0, b + 0.0, protocol)) for a, b, protocol in rows]
    free = set(flows) - {flows[i] for i in exclude}
    for detector in (old, adapted):
        found = [flows[i] for i in detector.suggest(X, n, exclude=exclude)]
        assert len(found) == len(set(found) & free) == min(n, len(free))


def test_labels_and_the_order_of_rows_and_columns_change_nothing(old, pool, picked):
    assert old.suggest(replace(pool, y=pool.y[::-1], attack=None), 60).tolist() == picked.tolist()
    backwards = pool.X.iloc[::-1, ::-1].astype({"protocol": "category"})
    assert (len(pool) - 1 - old.suggest(backwards, 60)).tolist() == picked.tolist()
    assert old.suggest(pool, 10).tolist() == picked[:10].tolist()


def test_a_flow_that_was_passed_over_comes_first_once_it_is_frequent(old, pool, picked):
    flow = min(set(range(len(pool))) - set(picked))
    assert old.suggest(pool.take([*range(len(pool)), *[flow] * 5000]), 1) == [flow]


def test_the_neighbours_of_a_flow_that_awaits_its_label_are_not_next(old, pool, picked):
    near_copies = pool.X.iloc[picked[:5]].assign(duration=lambda X: X["duration"] * 1.001)
    found = old.suggest(pd.concat([pool.X, near_copies]), 10, exclude=picked[:5])
    assert found.max() < len(pool)


def test_an_adapted_detector_asks_about_new_flows_where_it_errs(adapted, pool, picked):
    found = adapted.suggest(pool, 20)
    wrong = adapted.predict(pool)["alert"] != (pool.y != "normal")
    assert wrong.iloc[found].mean() > 2 * wrong.mean()
    assert set(adapted.suggest(pool, 999)) == set(range(len(pool))) - set(picked)


def test_a_pool_beyond_every_limit_still_gives_all_its_flows(old):
    pool = make_flows(21_000, seed=3).take([*range(21_000), *[17] * 200_000])
    found = old.suggest(pool, 99_999, exclude=range(10))
    assert found[0] == 17
    assert sorted(found) == list(range(10, 21_000))


@pytest.mark.parametrize(
    ("n", "exclude", "message"),
    [
        *((n, (), "n must be a whole number") for n in (-1, 2.5, True, "5")),
        *((5, [bad], "not a position in this pool of 600") for bad in (600, -1, 1.5, "3", [1])),
        (5, np.ones(600, dtype=bool), "not a position"),
        *((5, bad, "exclude must list positions") for bad in (3, None, "12")),
    ],
)
def test_bad_arguments_are_refused(old, pool, n, exclude, message):
    with pytest.raises(ValueError, match=message):
        old.suggest(pool, n, exclude=exclude)


def test_a_bad_pool_is_refused(old, pool):
    bad = {"no flows": pool.X[:0], "lack 1": pool.X.iloc[:, 1:], "DataFrame": pool.X.to_numpy()}
    for message, flows in (bad | {"held numbers": pool.X.assign(duration="long")}).items():
        with pytest.raises(ValueError, match=message):
            old.suggest(flows, 5)
    with pytest.raises(NotFittedError):
        Detector().suggest(pool, 5)
