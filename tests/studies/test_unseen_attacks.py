import numpy as np
import pytest

from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import row_groups
from studies.unseen_attacks import (
    attack_type_folds,
    hold_out_types,
    row_weights,
    type_recall,
)

FLOWS = simulate_dataset("kdd99", "train", 1500)
FOLDS = attack_type_folds(FLOWS, 4, seed=0)


@pytest.fixture(scope="module")
def split():
    return hold_out_types(FLOWS, FOLDS[0], 0, n_normal=200, n_per_type=20)


def test_each_type_is_unseen_once_and_no_class_ever_is():
    assert sorted(np.concatenate(FOLDS)) == sorted(set(FLOWS.attack) - {"normal"})
    assert all(FLOWS.y[~FLOWS.attack.isin(fold)].nunique() == 5 for fold in FOLDS)
    with pytest.raises(ValueError, match="99 folds need as many attack types"):
        attack_type_folds(FLOWS, 99, 0)


def test_no_validation_row_is_a_training_row(split):
    train, validation, unseen = split
    groups = row_groups(FLOWS.X)
    assert not set(groups[train.X.index]) & set(groups[validation.X.index])
    assert set(unseen) <= set(validation.attack) - set(train.attack)
    assert [(part.y == "normal").sum() for part in (train, validation)] == [200, 100]


def test_types_weigh_alike_whatever_their_size(split):
    types, caught = split.validation.attack, split.unseen[0]
    by_type = types.to_frame().assign(weight=row_weights(split)).groupby("attack")["weight"].sum()
    assert [by_type.sum(), by_type["normal"]] == pytest.approx([1, 0.5])
    assert by_type[split.unseen].tolist() == pytest.approx([0.25 / len(FOLDS[0])] * len(FOLDS[0]))
    recall = type_recall(split, (types == caught).to_numpy()).groupby("unseen")["recall"].mean()
    assert recall.tolist() == pytest.approx([0, 1 / len(FOLDS[0])])


def test_undetermined_flows_are_not_an_attack_type():
    day = simulate_dataset("luflow", "2021-01-05", 200)
    assert attack_type_folds(day, 1, 0) == [["malicious"]]
    with pytest.warns(UserWarning, match="74 of 200 flows are undetermined"):
        train, validation, _ = hold_out_types(day, [], 0, n_normal=200, n_per_type=200)
    assert set(train.y) == set(validation.y) == {"normal", "malicious"}
