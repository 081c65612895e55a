from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import precision_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

pytest.importorskip("IPython")

from ids_core import ELMClassifier
from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import distinct_split, stratified_folds
from studies.fltrelm import (
    average,
    count_classes,
    cross_validate_c1,
    draw,
    equal_parts,
    load_benchmarks,
    own_accuracy,
    personalise,
)

FLOWS = simulate_dataset("nsl-kdd", "train", 300)


@given(st.integers(2, 10), st.integers(0, 99))
def test_equal_parts_are_disjoint_and_have_one_class_mix(n_parts, seed):
    parts = equal_parts(FLOWS, n_parts, seed)
    assert sorted(row for part in parts for row in part.X.index) == list(FLOWS.X.index)
    counts = pd.DataFrame([part.y.value_counts() for part in parts]).fillna(0)
    assert (counts.max() - counts.min() <= 1).all()


def test_drawn_rows_are_not_among_the_rest():
    (first, second), rest = draw(FLOWS, [20, 30], 0)
    assert (len(first), len(second)) == (20, 30)
    assert sorted([*first.X.index, *second.X.index, *rest.X.index]) == list(FLOWS.X.index)
    with pytest.raises(ValueError, match="fewer labels"):
        draw(FLOWS, [300], 0)


def test_a_test_row_that_repeats_any_earlier_row_is_dropped():
    a, b, c = FLOWS.X.reset_index(drop=True).drop_duplicates().index[:3]
    train, test = distinct_split(FLOWS.take([a, b, a]), FLOWS.take([b, c, c]))
    assert (list(train.X.index), list(test.X.index)) == ([a, b], [c])


def test_iscx2012_is_sampled_at_two_and_one_percent(tmp_path):
    number = np.arange(10_000)
    flows = {
        "appName": "HTTPWeb",
        "totalSourceBytes": number,
        "totalDestinationBytes": 0,
        "totalDestinationPackets": 1,
        "totalSourcePackets": 1,
        "direction": "L2R",
        "sourceTCPFlagsDescription": "S",
        "destinationTCPFlagsDescription": "A",
        "protocolName": "tcp_ip",
        "Label": np.where(number % 10, "Normal", "Attack"),
    }
    path = tmp_path / "TestbedTueJun15-1Flows.csv"
    pd.DataFrame(flows).to_csv(path, index=False)
    run = SimpleNamespace(load=lambda *_, **__: FLOWS)
    train, test = load_benchmarks(run, str(path))["ISCX2012"]
    assert (len(train), len(test)) == (200, 100)
    assert test.y.value_counts().to_dict() == {"normal": 90, "ddos": 10}
    assert not set(train.X.index) & set(test.X.index)


def half_spaces(seed, n_rows, flipped=False):
    X = np.random.default_rng(seed).normal(size=(n_rows, 6))
    return X, np.where((X.sum(axis=1) > 0) ^ flipped, "attack", "normal")


CLOUD = ELMClassifier(30, random_state=0).fit(*half_spaces(0, 300))


def test_algorithm_1_averages_plain_elms():
    parties = [half_spaces(seed, 30) for seed in (1, 2, 3)]
    mean = np.mean([clone(CLOUD).fit(*own).coef_ for own in parties], axis=0)
    np.testing.assert_allclose(average(CLOUD, parties).coef_, mean, atol=1e-6)


def test_weighted_counts_are_those_of_a_file_that_repeats_each_row():
    truth, guess = np.array(list("aaabbc")), np.array(list("abcbac"))
    weights = pd.Series({"a": 10, "b": 2, "c": 1})
    copies = weights[truth]
    found = count_classes(truth, guess, weights).set_index("class")
    expected = precision_score(truth.repeat(copies), guess.repeat(copies), average=None)
    np.testing.assert_allclose(found.tp / (found.tp + found.fp), expected)
    assert found.loc["b"].to_dict() == {"tp": 2, "fp": 10, "fn": 2, "tn": 21}


def test_c1_is_scored_on_rows_that_the_models_have_not_seen():
    rng = np.random.default_rng(0)
    noise = [(half_spaces(seed, 30)[0], rng.choice(["attack", "normal"], 30)) for seed in (1, 2, 3)]
    assert own_accuracy(personalise(CLOUD, noise, C1=0), noise) > 0.8
    assert cross_validate_c1(CLOUD, noise, seed=0).max() < 0.65


def test_without_transfer_the_search_scores_each_partys_own_elm():
    parties = [half_spaces(1, 30), half_spaces(2, 30, flipped=True)]
    rng, hits = np.random.default_rng(0), []
    for X, y in parties:
        folds = PredefinedSplit(stratified_folds(y, 3, rng))
        hits.extend(cross_val_predict(CLOUD, X, y, cv=folds) == y)
    accuracy = cross_validate_c1(CLOUD, parties, seed=0)
    assert list(accuracy.index) == [1, 0.6, 0.3, 0]
    assert accuracy[0] == pytest.approx(np.mean(hits))
