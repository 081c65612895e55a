import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from scipy.spatial.distance import pdist

from ids_core.dnn import PAPER_SPACE
from ids_core.dnn.space import Space

EVERY_KIND = Space(
    {
        **PAPER_SPACE,
        "log_integer": (1, 1000, "log"),
        "stepped": FloatDistribution(0.1, 0.7, step=0.2),
        "even": IntDistribution(-4, 8, step=2),
        "fixed": (0.5, 0.5),
    }
)


def test_the_papers_space_is_table_2():
    assert Space(PAPER_SPACE).distributions == {
        "n_layers": IntDistribution(1, 3),
        "n_units": IntDistribution(10, 100),
        "dropout": FloatDistribution(0.1, 0.6),
        "activation": CategoricalDistribution(["relu", "sigmoid", "tanh"]),
        "optimizer": CategoricalDistribution(["adam", "sgd"]),
        "learning_rate": FloatDistribution(1e-6, 0.1, log=True),
    }


@given(st.lists(st.floats(0, 1), min_size=10, max_size=10))
def test_every_point_is_a_legal_setting_that_maps_back_to_the_rounded_point(units):
    point = np.array(units)
    setting = EVERY_KIND.setting(point)
    for name, distribution in EVERY_KIND.distributions.items():
        assert distribution._contains(distribution.to_internal_repr(setting[name]))
    assert type(setting["n_units"]) is int
    np.testing.assert_allclose(EVERY_KIND.points([setting]), EVERY_KIND.snap(point[None]))


def test_integers_get_equal_intervals_and_a_log_scale_equal_decades():
    space = Space({"n": (1, 3), "rate": (1e-6, 1.0, "log")})
    settings = [space.setting([u, u]) for u in (np.arange(60) + 0.5) / 60]
    assert np.bincount([s["n"] for s in settings]).tolist() == [0, 20, 20, 20]
    assert np.bincount([int(-math.log10(s["rate"])) for s in settings]).tolist() == [10] * 6


def test_categories_are_equally_far_apart():
    space = Space({"kind": list("abcd")})
    np.testing.assert_allclose(pdist(space.features(space.grid())), 1)


def test_size_counts_distinct_settings():
    assert Space({"n": (1, 3), "kind": ["a", "b", "a"], "fixed": (0.5, 0.5)}).size == 6
    assert Space(PAPER_SPACE).size == math.inf


def test_equal_choices_of_different_types_stay_apart():
    space = Space({"max_features": [1, 1.0, True, 1, "sqrt"]})  # one feature, or all of them
    settings = [space.setting(point) for point in space.grid()]
    assert [repr(space.resolve(s)["max_features"]) for s in settings] == [
        "1",
        "1.0",
        "True",
        "'sqrt'",
    ]
    np.testing.assert_array_equal(space.points(settings), space.grid())


@pytest.mark.parametrize(
    "bad", [(3, 1), (0.0, 1.0, "log"), (0, math.inf), (0, math.nan), (1, 2, 3), [], ("a", "b"), 5]
)
def test_a_bad_range_is_named(bad):
    with pytest.raises(ValueError, match=r"space\['C'\]"):
        Space({"C": bad})
