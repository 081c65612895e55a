import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from ids_core.metrics import class_recall, detection_scores

CLASSES = ["normal", "dos", "probe"]


@given(st.integers(0, 999))
def test_equals_scikit_learn_with_attack_as_positive(seed):
    truth, guess = np.random.default_rng(seed).choice(CLASSES, (2, 90))
    pair = truth != "normal", guess != "normal"
    assert detection_scores(truth, guess) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(*pair),
            "detection_rate": metrics.recall_score(*pair),
            "false_positive_rate": 1 - metrics.recall_score(*pair, pos_label=False),
            "precision": metrics.precision_score(*pair),
            "f1": metrics.f1_score(*pair),
            "mcc": metrics.matthews_corrcoef(*pair),
        }
    )
    expected = metrics.recall_score(truth, guess, labels=CLASSES, average=None)
    np.testing.assert_allclose(class_recall(truth, guess)[CLASSES], expected)


def test_a_rate_with_nothing_to_count_is_nan():
    scores = detection_scores(["normal", "dos"], ["normal", "normal"])
    assert np.isnan(scores["precision"])
    assert (scores["mcc"], scores["f1"], scores["accuracy"]) == (0, 0, 0.5)


def test_labels_without_normal_are_not_all_taken_for_attacks():
    with pytest.raises(ValueError, match="normal="):
        detection_scores([0, 1, 1], [0, 0, 1])
    assert detection_scores([0, 1, 1], [0, 0, 1], normal=0)["detection_rate"] == 0.5


@pytest.mark.parametrize("pair", [([], []), (["normal"], ["dos", "dos"]), ([None], ["dos"])])
def test_unpaired_labels_are_refused(pair):
    with pytest.raises(ValueError, match="prediction"):
        detection_scores(*pair)


def test_undetermined_rows_are_neither_normal_nor_attacks():
    truth = ["normal", "undetermined", "normal", "dos", "undetermined", "dos", "dos"]
    guess = ["normal", "dos", "dos", "dos", "normal", "dos", "normal"]
    with pytest.warns(UserWarning, match="2 of 7 flows are undetermined") as caught:
        scores = detection_scores(truth, guess)
    assert [warning.filename for warning in caught] == [__file__]
    rates = [scores[name] for name in ("accuracy", "detection_rate", "false_positive_rate")]
    assert rates == [3 / 5, 2 / 3, 1 / 2]
    with pytest.warns(UserWarning, match="2 of 7"):
        assert class_recall(truth, guess).to_dict() == {"dos": 2 / 3, "normal": 1 / 2}


def test_undetermined_is_neither_the_only_label_nor_a_prediction():
    with pytest.raises(ValueError, match="Every true label is undetermined"):
        detection_scores(["undetermined"], ["normal"])
    with pytest.raises(ValueError, match=r"Train the model on flows\.determined"):
        detection_scores(["normal", "dos"], ["normal", "undetermined"])
