from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ids_core.cli.split import split_flows


def stamped(flows, start, step, form):
    times = pd.Timestamp(start) + (flows.meta["ts"].astype(int) % 1000) * pd.Timedelta(step)
    return replace(flows, meta=pd.DataFrame({"ts": times.dt.strftime(form)}))


def latest_quarter(flows):
    return list(flows.meta.index[flows.meta["ts"].astype(int) % 1000 >= 300])


def normal(flows):
    return flows.take(flows.y == "normal")


def undetermined(flows, n_rows):
    return replace(flows, y=flows.y.mask(flows.y.index < n_rows, "undetermined"))


@pytest.mark.parametrize("how", ["random", "grouped", "time", "order"])
def test_flows_that_are_assumed_normal_split_in_every_way(flows, how):
    split = split_flows(replace(flows, y=None, attack=None), how, assume_normal=True)
    assert (len(split.train), len(split.test)) == (300, 100)
    assert {*split.train.y, *split.test.y} == {"normal"}
    assert split.novelty_only
    assert split.assumed == (True,)


def test_normal_flows_need_no_flag_and_can_be_tested_on_attacks(flows):
    split = split_flows(normal(flows), second=flows)
    assert split.novelty_only
    assert split.assumed == (False, False)
    assert split.attack.tolist() == (flows.y == "flood").tolist()


def test_a_test_file_of_attacks_alone_is_joined_by_held_out_normal_flows(flows):
    floods = flows.take(flows.y == "flood")
    split = split_flows(normal(flows), second=floods)
    assert split.test.X["noise"][split.attack].tolist() == floods.X["noise"].tolist()
    held_out = split.test.X["noise"][~split.attack]
    assert sorted([*held_out, *split.train.X["noise"]]) == sorted(normal(flows).X["noise"])
    assert len(held_out) == round(len(normal(flows)) / 4)


def test_undetermined_rows_go_to_neither_side(flows):
    split = split_flows(undetermined(flows, 40), "order")
    assert [*split.train.X.index, *split.test.X.index] == list(range(40, 400))
    split = split_flows(undetermined(flows, 40), second=undetermined(flows, 7))
    assert (len(split.train), len(split.test)) == (360, 393)


def test_identical_rows_stay_on_one_side(flows):
    train, test, *_ = split_flows(flows.take(np.tile(np.arange(400), 3)), "grouped")
    assert len(train) + len(test) == 1200
    assert len(test) == pytest.approx(300, abs=3)
    assert not set(train.X["noise"]) & set(test.X["noise"])


def test_numeric_times_are_not_sorted_as_text(flows):
    assert list(split_flows(flows, "time").test.X.index) == latest_quarter(flows)


@pytest.mark.parametrize(
    ("step", "form"),
    [
        ("1D", "%Y-%m-%dT%H:%M:%S"),
        ("1D", "%d/%m/%Y %H:%M"),
        ("1D", "%m/%d/%Y %H:%M"),
        ("3min", "%m/%d/%Y %I:%M %p"),
        ("3min", "%H:%M:%S"),
    ],
)
def test_the_latest_quarter_is_found_in_any_spelling(flows, step, form):
    split = split_flows(stamped(flows, "2017-07-06", step, form), "time")
    assert list(split.test.X.index) == latest_quarter(flows)


def test_dates_that_read_two_ways_are_refused(flows):
    dates = np.where(flows.X.index < 300, "01/02/2017", "02/01/2017")
    with pytest.raises(ValueError, match="day or the month first"):
        split_flows(replace(flows, meta=pd.DataFrame({"ts": dates})), "time")


def test_a_time_that_is_missing_is_named(flows):
    flows = stamped(flows, "2017-07-06", "1h", "%Y-%m-%d %H:%M")
    flows.meta.loc[6, "ts"] = None
    with pytest.raises(ValueError, match="Row 7 of 'ts' is not a time"):
        split_flows(undetermined(flows, 3), "time")


def test_order_holds_out_the_end_of_the_file(flows):
    assert list(split_flows(flows, "order").test.X.index) == list(range(300, 400))


def test_a_second_file_is_matched_by_name(flows):
    second = replace(flows, X=flows.X.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1))
    split = split_flows(flows, second=second)
    assert split.train is flows
    assert split.test.X.equals(flows.X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: split_flows(f, "latest"), "split must be one of"),
        (lambda f: split_flows(replace(f, set_aside={}), "time"), "no column of times"),
        (lambda f: split_flows(f.take(f.y.argsort()), "order"), "test rows have no attacks"),
        (lambda f: split_flows(f, "time", f), "not both"),
        (lambda f: split_flows(f, second=replace(f, y=None)), "test file has no labels"),
        (lambda f: split_flows(f, second=replace(f, X=f.X[["size"]])), "lack 2 .*'noise'"),
        (lambda f: split_flows(f.take(f.y == "flood")), "'flood'"),
        (lambda f: split_flows(replace(f, y=None)), "assume_normal=True"),
        (lambda f: split_flows(f, assume_normal=True), "cannot be assumed normal"),
        (lambda f: split_flows(undetermined(f, 400)), "flows have only undetermined"),
        (lambda f: split_flows(f, second=undetermined(f, 400)), "test file has only undetermined"),
        (lambda f: split_flows(normal(f).take([0] * 9), "grouped"), "no rows are left to test on"),
    ],
)
def test_impossible_splits_are_explained(flows, call, message):
    with pytest.raises(ValueError, match=message):
        call(flows)
