from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from ids_core import Detector
from ids_core.cli import evaluation
from ids_core.cli.evaluation import TrainedMethod, train_method
from ids_core.cli.split import split_flows


def verdicts_of(predictions, scores=0.0):
    verdicts = pd.DataFrame({"prediction": predictions, "score": scores, "classifier": scores})
    return verdicts.assign(alert=verdicts["prediction"] != "normal")


def labelled(flows, y):
    return replace(flows.take(np.arange(len(y))), y=pd.Series(y))


def test_precision_at_low_prevalence():
    # Of 100,000 flows, 100 are attacks: 90 are caught, beside 999 false alarms.
    assert evaluation.precision_at(0.001, 0.9, 0.01) == pytest.approx(90 / 1089)
    assert np.isnan(evaluation.precision_at(0.01, 0, 0))


def test_scores_of_a_hand_worked_case(flows):
    test = labelled(flows, ["normal"] * 4 + ["dos"] * 2)
    verdicts = verdicts_of(
        ["normal"] * 3 + ["dos", "normal", "scan"], [0.1, 0.2, 0.3, 0.9, 0.6, 0.95]
    )
    [row] = evaluation.score_methods([TrainedMethod("X", None, verdicts, 1.0)], test).to_dict(
        "records"
    )
    assert (row["detection_rate"], row["false_positive_rate"]) == (0.5, 0.25)
    assert (row["accuracy"], row["roc_auc"]) == (5 / 6, 7 / 8)
    assert row["precision_at_1_in_100"] == pytest.approx(0.5 / (0.5 + 99 * 0.25))


def test_confusion_matches_scikit_learn(flows):
    guess = np.random.default_rng(0).choice(["normal", "flood", "scan"], 400)
    table = evaluation.confusion(verdicts_of(guess), flows)
    assert list(table) == ["normal", "flood", "scan"]
    assert (table.to_numpy() == confusion_matrix(flows.y, guess, labels=list(table))[:2]).all()


def test_confusion_merges_the_rarest_of_many_classes(flows):
    y = ["normal"] + [f"attack {kind}" for kind in range(20) for _ in range(kind + 1)]
    table = evaluation.confusion(verdicts_of(y), labelled(flows, y))
    assert np.diag(table).tolist() == [1, *range(20, 10, -1), 55]


def test_alerts_are_counted_by_class_and_by_the_features_that_they_name(flows):
    test = labelled(flows, ["dos"] * 3 + ["normal"] * 2)
    verdicts = verdicts_of(["anomaly", "anomaly", "normal", "anomaly", "normal"])
    verdicts["unusual_features"] = ["a, b", "a", "", "c, a", ""]
    counts = evaluation.alerts_by_class(verdicts, test)
    assert list(counts.itertuples(name=None)) == [("normal", 2, 1), ("dos", 3, 2)]
    named = evaluation.unusual_features(verdicts, test)
    assert list(named.itertuples(name=None)) == [("a", 1, 2), ("c", 1, 0), ("b", 0, 1)]
    verdicts["unusual_features"] = ""
    assert evaluation.unusual_features(verdicts, test).empty


def test_the_novelty_share_is_the_detectors_own_unless_given(flows):
    for given, expected in ((None, Detector().novelty_share), (0, 0)):
        trained = train_method("elm", split_flows(flows), 0.05, novelty_share=given)
        assert trained.detector.novelty_share == expected


@pytest.mark.parametrize("assume_normal", [False, True])
def test_the_detector_is_told_if_the_flows_are_only_assumed_normal(flows, assume_normal):
    split = split_flows(flows.take(flows.y == "normal"), assume_normal=assume_normal)
    expected = Detector("elm", 0.05).fit(split.train, assume_normal=assume_normal)
    assert train_method("elm", split, 0.05).detector.threshold_ == expected.threshold_


def test_the_informative_column_matters_most(flows):
    split = split_flows(flows)
    trained = train_method("elm", split, 0.05)
    importance = evaluation.feature_importance(trained.detector, split.test)
    assert importance.index[0] == "size"
    assert importance["size"] > 0.3 > 0.1 > importance.drop("size").abs().max()


def test_a_column_that_only_the_novelty_score_uses_does_not_matter(flows):
    flows.X["echo"] = flows.X["noise"]
    split = split_flows(flows)
    detector = train_method("elm", split, 0.05).detector
    assert detector.novelty_ is not None
    assert abs(evaluation.feature_importance(detector, split.test)["echo"]) < 0.05


def test_federating_keeps_most_of_the_elms_roc_auc(flows):
    split = split_flows(flows)
    methods = [train_method(method, split, 0.05) for method in ("elm", "fltrelm")]
    alone, federated = evaluation.score_methods(methods, split.test)["roc_auc"]
    assert federated > alone - 0.03 > 0.9


def test_accuracy_is_the_classifiers_own_also_beside_a_novelty_score(flows):
    split = split_flows(flows)
    trained = train_method("elm", split, 0.3)
    model, encoder = trained.detector.model_, trained.detector.encoder_
    assert trained.detector.novelty_ is not None
    expected = model.score(encoder.transform(split.test.X), split.test.y)
    assert evaluation.score_methods([trained], split.test).loc[0, "accuracy"] == expected
