import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_auc_score

from ids_core.data.datasets import DATASETS
from ids_core.data.flows import Flows
from ids_core.data.simulate import simulate_dataset


@pytest.mark.parametrize("name", DATASETS)
def test_traffic_is_learnable_but_not_separable(name):
    split = next(iter(DATASETS[name]))
    flows, fresh = (simulate_dataset(name, split, 1000, seed) for seed in (0, 1))
    assert flows.simulated and "simulated" in repr(flows)
    assert flows.y.value_counts().min() >= 25
    assert flows.X.duplicated().any()
    X, X_fresh = (np.log1p(part.X.select_dtypes("number")) for part in (flows, fresh))
    accuracy = LinearDiscriminantAnalysis().fit(X, flows.y).score(X_fresh, fresh.y)
    assert flows.y.value_counts(normalize=True).max() + 0.15 < accuracy < 0.99


@pytest.mark.parametrize(
    ("name", "split"),
    [(n, split) for n in ("netflow", "luflow") for split in DATASETS[n] if split != "2020-12-17"],
)
def test_attacks_can_be_detected_in_each_network_and_day(name, split):
    flows, fresh = (simulate_dataset(name, split, 1000, s).determined(warn=False) for s in (0, 1))
    model = LinearDiscriminantAnalysis().fit(np.log1p(flows.X), flows.y)
    score = 1 - model.predict_proba(np.log1p(fresh.X))[:, list(model.classes_).index("normal")]
    assert 0.85 < roc_auc_score(fresh.y != "normal", score) < 1


def test_luflow_days_have_undetermined_rows_or_only_normal_ones():
    mixed, quiet = (simulate_dataset("luflow", day, 200) for day in ("2021-01-05", "2020-12-17"))
    assert mixed.attack[mixed.undetermined].value_counts().to_dict() == {"outlier": 74}
    assert set(mixed.X["proto"]) == {1, 6, 17}
    assert mixed.meta["time_start"].is_monotonic_increasing
    assert set(quiet.y) == {"normal"}


def test_a_seed_repeats():
    first, again, other = (simulate_dataset("kdd99", "train", 50, seed).X for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)


def test_the_test_splits():
    train, test, hard = (simulate_dataset("nsl-kdd", s, 400) for s in ("train", "test", "test-21"))
    assert set(test.attack) - set(train.attack)
    assert 0 < len(hard) < len(test)
    assert hard.X.equals(test.X.loc[hard.X.index])


def test_detectors_and_too_few_rows():
    assert simulate_dataset("kyoto", "2015-01", 10, detectors=True).X.shape == (10, 18)
    with pytest.raises(ValueError, match="at least 5"):
        simulate_dataset("nsl-kdd", "train", 4)


def test_take_keeps_the_parts_together():
    flows = simulate_dataset("nsl-kdd", "train", 20)
    taken = flows.take([7, 2])
    assert taken.simulated
    assert all(list(part.index) == [7, 2] for part in (taken.X, taken.y, taken.attack, taken.meta))
    assert len(flows.take([])) == 0
    with pytest.raises(ValueError, match="X has 20 rows but y has 2"):
        Flows(flows.X, taken.y, None, pd.DataFrame(index=flows.X.index))
