import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.utils.estimator_checks import check_estimator

from ids_core.features.encoding import CATEGORICAL, NUMERIC, FlowEncoder


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "bytes": rng.lognormal(5, 3, 400),
            "protocol": rng.choice(["udp", "tcp", "icmp"], 400),
            "rate": rng.normal(size=400),
        }
    )


def encode(train, new=None, **options):
    encoder = FlowEncoder(**options).fit(pd.DataFrame({"x": train}))
    return encoder.transform(pd.DataFrame({"x": train if new is None else new}))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_follows_scikit_learn():
    check_estimator(FlowEncoder())


@pytest.mark.parametrize(
    ("numeric", "reference"),
    [
        ("minmax", preprocessing.MinMaxScaler()),
        ("standard", preprocessing.StandardScaler()),
    ],
)
def test_scales_like_scikit_learn(table, numeric, reference):
    train, test = table[["bytes", "rate"]][:300], table[["bytes", "rate"]][300:]
    ours = FlowEncoder(numeric).fit(train).transform(test)
    assert_allclose(ours, reference.fit(train).transform(test), atol=1e-12)


def test_log_keeps_the_sign():
    assert_allclose(encode([-9, 0, 9, 999], numeric="log").ravel(), [0, 0.25, 0.5, 1])


def test_ramps_rise_across_their_own_bin_and_level_off():
    encoder = FlowEncoder("ramps", n_bins=2).fit(pd.DataFrame({"x": [0, 1, 99, 100, 9999]}))
    ramps = encoder.transform(pd.DataFrame({"x": [-5, 9, 99, 999, 1e30]}))
    assert_allclose(ramps + 0.5, [[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1]], atol=1e-12)
    assert list(encoder.get_feature_names_out()) == ["x#1", "x#2"]


def test_one_hot_matches_scikit_learn_and_stays_in_place(table):
    encoder = FlowEncoder().fit(table)
    expected = preprocessing.OneHotEncoder(sparse_output=False).fit_transform(table[["protocol"]])
    assert_array_equal(encoder.transform(table)[:, encoder.discrete_], expected)
    names = ["bytes", "protocol=icmp", "protocol=tcp", "protocol=udp", "rate"]
    assert list(encoder.get_feature_names_out()) == names
    assert list(encoder.source_) == [0, 1, 1, 1, 2]


def test_unseen_symbols():
    assert encode(["b", "a"], ["a", "b", "new"]).tolist() == [[1, 0], [0, 1], [0, 0]]
    assert encode(["b", "a"], ["a", "b", "new"], categorical="codes").tolist() == [[0], [0.5], [1]]


def test_a_gap_among_symbols_is_a_symbol():
    assert encode(["dns", None], [np.nan, np.nan]).tolist() == [[1, 0], [1, 0]]


@pytest.mark.parametrize("new", [[6, 17], [6.0, 17.0], pd.Categorical(["6", "17"])])
def test_symbols_that_arrive_as_numbers_still_match(new):
    assert encode(["6", "17", "gre"], new).tolist() == [[0, 1, 0], [1, 0, 0]]


def test_bins_hold_equal_shares():
    bins = encode(np.random.default_rng(0).permutation(100) ** 3, numeric="bins", n_bins=5)
    values, counts = np.unique(bins, return_counts=True)
    assert values.tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert counts.tolist() == [20] * 5


@pytest.mark.parametrize("rare", [[1], range(1, 31), range(-30, 0)])
def test_bins_keep_rare_values_apart_from_the_common_one(rare):
    bins = encode([0] * 5000 + list(rare), numeric="bins").ravel()
    assert (np.abs(bins[5000:] - bins[0]) == 1).all()


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=200), st.integers(2, 12))
def test_bins_keep_order_and_their_limit(values, n_bins):
    bins = encode(sorted(values), numeric="bins", n_bins=n_bins).ravel()
    assert (np.diff(bins) >= 0).all()
    assert min(2, len(set(values))) <= len(set(bins)) <= n_bins


def test_gaps_and_infinities_are_filled_from_training_rows_and_counted():
    train = pd.DataFrame({"x": [0, 2, 10, np.inf, np.nan], "s": list("aabba")})
    new = pd.DataFrame({"x": [np.nan, np.inf, -np.inf, 20], "s": list("azzz")})
    encoder = FlowEncoder().fit(train)
    assert encoder.transform(new)[:, 0].tolist() == [0.2, 1, 0, 2]
    assert encoder.count_repairs(new).to_dict("index") == {
        "x": {"gaps": 1, "infinities": 2, "unseen": 0},
        "s": {"gaps": 0, "infinities": 0, "unseen": 3},
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("numeric", NUMERIC)
@given(st.lists(st.floats(), min_size=1), st.lists(st.floats(), min_size=1))
def test_any_floats_give_output_that_float32_can_square(numeric, train, new):
    assert np.isfinite(encode(train, new, numeric=numeric).astype(np.float32) ** 2).all()


def test_values_up_to_1e30_keep_their_order():
    assert (np.diff(encode([0, 1, 1e3, 1e30], numeric="log").ravel()) > 0.005).all()


@pytest.mark.parametrize("numeric", NUMERIC)
@pytest.mark.parametrize("categorical", CATEGORICAL)
def test_other_rows_and_column_order_do_not_change_a_row(table, numeric, categorical):
    encoder = FlowEncoder(numeric, categorical).fit(table)
    shuffled = table[["rate", "protocol", "bytes"]].assign(extra="ignored")
    assert_array_equal(encoder.transform(shuffled[7:8]), encoder.transform(table)[7:8])
    assert encoder.transform(table[:0]).shape == (0, len(encoder.discrete_))


def test_a_million_distinct_strings_take_little_memory():
    column = pd.DataFrame({"uid": pd.Series(np.arange(1_000_000)).astype(str)})
    column.loc[:9, "uid"] = "repeated"
    encoder = FlowEncoder().fit(column)
    assert encoder.categories_ == {"uid": ["repeated"]}
    tracemalloc.start()
    encoded = encoder.transform(column[:20_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert encoded.sum() == 10
    assert peak < 20e6


def test_the_commonest_symbols_are_kept():
    table = pd.DataFrame({"s": list("zzzzyyyxxxww")})
    assert FlowEncoder(max_categories=2).fit(table).categories_ == {"s": ["x", "z"]}


def test_constant_columns_are_zero_or_dropped(table):
    table = table.assign(stuck=0.1, site="a", empty=np.nan)
    assert not FlowEncoder("standard").fit_transform(table)[:, [5, 7]].any()
    kept = FlowEncoder(categorical="codes", drop_constant=True).fit(table)
    assert list(kept.get_feature_names_out()) == ["bytes", "protocol", "rate"]
    assert kept.transform(table).shape == (400, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="rate"), "lack 1 of the 3 columns .*'rate'"),
        (lambda table: table.assign(bytes="1.2 M"), "'bytes' held numbers .* '1.2 M'"),
        (lambda table: table[["rate", "rate"]], "Two columns are named 'rate'"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(table, change, message):
    with pytest.raises(ValueError, match=message):
        FlowEncoder().fit(table).transform(change(table))


def test_times_and_unknown_options_are_refused(table):
    with pytest.raises(ValueError, match="'when' holds times"):
        FlowEncoder().fit(table.assign(when=pd.Timestamp("2020-01-01")))
    with pytest.raises(ValueError, match="numeric must be one of minmax"):
        FlowEncoder("zscore").fit(table)


@pytest.mark.parametrize("numeric", ["minmax", "log", "bins", "ramps"])
def test_a_single_row_of_any_dtype_is_encoded_as_in_a_large_table(numeric):
    table = pd.DataFrame(
        {
            "floats": np.float32([0.1, np.nan, np.inf, 7] * 5),
            "whole": pd.array([1, None, 3, 2**60] * 5, dtype="Int64"),
            "flags": [True, False, True, True] * 5,
            "text": pd.array(["tcp", None, "6", "udp"] * 5, dtype="string"),
            "codes": pd.Categorical([6, None, 17, 6] * 5),
            "mixed": [6.0, "icmp", None, 6] * 5,
        }
    )
    encoder = FlowEncoder(numeric).fit(table)
    alone = np.vstack([encoder.transform(table.iloc[[row]]) for row in range(4)])
    np.testing.assert_array_equal(alone, encoder.transform(table)[:4])
