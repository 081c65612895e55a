import numpy as np
import pytest

from ids_core.data.simulate import simulate_dataset
from ids_core.data.splits import row_groups
from ids_core.studies.unseen_attacks import deal_types, rehearse, row_weights, type_recall

FLOWS = simulate_dataset("kdd99", "train", 1500)
FOLDS = deal_types(FLOWS, 4, seed=0)


@pytest.fixture(scope="module")
def rehearsal():
    return rehearse(FLOWS, FOLDS[0], 0, n_normal=200, n_per_type=20)


def test_each_type_is_unseen_once_and_no_class_ever_is():
    assert sorted(np.concatenate(FOLDS)) == sorted(set(FLOWS.attack) - {"normal"})
    assert all(FLOWS.y[~FLOWS.attack.isin(fold)].nunique() == 5 for fold in FOLDS)
    with pytest.raises(ValueError, match="99 folds need as many attack types"):
        deal_types(FLOWS, 99, 0)


def test_nothing_judged_was_learned(rehearsal):
    learn, judge, unseen = rehearsal
    groups = row_groups(FLOWS.X)
    assert not set(groups[learn.X.index]) & set(groups[judge.X.index])
    assert set(unseen) <= set(judge.attack) - set(learn.attack)
    assert [(part.y == "normal").sum() for part in (learn, judge)] == [200, 100]


def test_types_weigh_alike_whatever_their_size(rehearsal):
    types, caught = rehearsal.judge.attack, rehearsal.unseen[0]
    by_type = (
        types.to_frame().assign(weight=row_weights(rehearsal)).groupby("attack")["weight"].sum()
    )
    assert [by_type.sum(), by_type["normal"]] == pytest.approx([1, 0.5])
    assert by_type[rehearsal.unseen].tolist() == pytest.approx(
        [0.25 / len(FOLDS[0])] * len(FOLDS[0])
    )
    recall = type_recall(rehearsal, (types == caught).to_numpy()).groupby("unseen")["recall"].mean()
    assert recall.tolist() == pytest.approx([0, 1 / len(FOLDS[0])])


def test_undetermined_flows_are_not_an_attack_type():
    day = simulate_dataset("luflow", "2021-01-05", 200)
    assert deal_types(day, 1, 0) == [["malicious"]]
    with pytest.warns(UserWarning, match="74 of 200 flows are undetermined"):
        learn, judge, _ = rehearse(day, [], 0, n_normal=200, n_per_type=200)
    assert set(learn.y) == set(judge.y) == {"normal", "malicious"}
