import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from ids_core import Detector, FlowEncoder, Flows
from ids_core.detector.classifiers import CLASSIFIERS
from ids_core.detector.inputs import sample_within_limits
from ids_core.detector.model_file import save_model
from tests.made_up import as_flows, make_flows

pytestmark = pytest.mark.filterwarnings("ignore::ids_core.ThresholdWarning")


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Scores a row by its first encoded value, whatever it was trained on."""

    def fit(self, X, y):
        self.classes_ = np.array(["attack", "normal"])
        return self

    def predict_proba(self, X):
        return np.column_stack([X[:, 0], 1 - X[:, 0]])


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(make_flows(200))


@pytest.fixture(scope="module")
def new():
    return make_flows(1000, seed=1)


@pytest.mark.parametrize(
    "model",
    [
        *CLASSIFIERS,
        LogisticRegression(C=100),
        LinearSVC(C=10),
        OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0),
    ],
    ids=str,
)
def test_every_model_works_untuned(model, new):
    verdicts = Detector(model, 0.2).fit(make_flows(500)).predict(new)
    attack = new.y != "normal"
    assert (verdicts["prediction"] == new.y)[attack].mean() > 0.9
    assert verdicts["alert"][~attack].mean() < 0.35
    assert verdicts["score"].between(0, 1).all()


def test_the_default_works_on_200_rows(detector, new):
    verdicts = detector.predict(new)
    assert list(verdicts) == ["prediction", "score", "alert"]
    assert (verdicts["prediction"] == new.y).mean() > 0.95
    assert verdicts["alert"].equals(verdicts["score"] > detector.threshold_)
    assert verdicts["alert"].equals(verdicts["prediction"] != "normal")
    assert detector.n_rows_ == 200


@pytest.mark.parametrize("attack", ["attack", "scan"])
def test_two_classes_work_whichever_sorts_first(attack):
    flows = make_flows(200)
    flows = as_flows(flows.X, flows.y.where(flows.y == "normal", attack))
    assert (Detector("elm").fit(flows).predict(flows)["prediction"] == flows.y).mean() > 0.95


def test_the_threshold_of_a_hand_worked_case():
    # Of 99 normal scores, 5% allows the 5th highest, 95: a new one beats it 5 times in 100.
    # The next attack scores 100, and the threshold lies halfway.
    X = pd.DataFrame({"x": [*range(1, 100), 0, 0, 100, 100]}, dtype=float)
    flows = as_flows(X, ["normal"] * 99 + ["attack", "attack", "other", "other"])
    detector = Detector(FirstColumn(), 0.05, novelty_share=0, encoder=FlowEncoder()).fit(flows)
    alerts = detector.predict(pd.DataFrame({"x": [95, 97.4, 97.6]}))["alert"]
    assert alerts.tolist() == [False, False, True]
    assert detector.held_out_["false_positive_rate"] == 2 / 99


@pytest.mark.parametrize(("n_rows", "rate"), [(1500, 0.02), (10_000, 0.02), (3000, 0.2)])
def test_new_normal_flows_raise_alerts_at_the_stated_rate(n_rows, rate):
    detector = Detector(LogisticRegression(), rate).fit(make_flows(n_rows, gap=1.5))
    new = make_flows(20_000, seed=1, gap=1.5)
    deviation = np.sqrt(rate * (1 - rate) / detector.held_out_["normal_rows"])
    alerts = detector.predict(new)["alert"][new.y == "normal"]
    assert alerts.mean() == pytest.approx(rate, abs=3 * deviation)


def test_copies_of_training_rows_never_set_the_threshold():
    # Labels are noise, so only memory could separate them: each row's copies are its neighbours.
    flows = make_flows(400, gap=0).take(np.repeat(np.arange(400), 3))
    detector = Detector(KNeighborsClassifier(3), 0.1).fit(flows)
    assert detector.held_out_["detection_rate"] < 0.2


def test_a_large_table_is_sampled_and_keeps_its_rare_class():
    flows = make_flows(100_000)
    flows = flows.take((flows.y != "scan") | (flows.X.index < 200))
    detector = Detector(GaussianNB(), max_rows=1000).fit(flows)
    assert detector.n_rows_ == 1000
    assert detector.model_.class_count_[2] == (flows.y == "scan").sum()


def test_a_single_attack_row_is_enough_to_fit():
    flows = make_flows(100)
    flows = flows.take((flows.y == "normal") | (flows.X.index == (flows.y == "scan").idxmax()))
    assert list(Detector("elm").fit(flows).classes_) == ["normal", "scan"]


@given(st.lists(st.integers(0, 49), max_size=30))
def test_a_verdict_depends_on_its_own_row_alone(with_novelty, new, rows):
    verdicts = with_novelty.predict(new.take(np.array(rows, dtype=int)))
    assert_frame_equal(verdicts, with_novelty.predict(new.X[:50]).iloc[rows], atol=1e-9)


def test_a_table_of_several_blocks_gets_the_verdicts_of_its_pieces(with_novelty):
    X = make_flows(5000, seed=2).X
    pieces = [with_novelty.predict(X[start : start + 1000]) for start in range(0, 5000, 1000)]
    assert_frame_equal(with_novelty.predict(X), pd.concat(pieces), atol=1e-9)


def test_columns_are_matched_by_name_without_labels(detector, new):
    renamed = new.X.rename(columns={"src_bytes": " Src Bytes"}).iloc[:, ::-1].assign(note="x")
    assert_frame_equal(detector.predict(renamed), detector.predict(new))
    aside = Flows(new.X.drop(columns="protocol"), None, None, new.X[["protocol"]])
    assert_frame_equal(detector.predict(aside), detector.predict(new))


def test_wild_values_are_scored_and_counted(detector):
    wild = pd.DataFrame({"src_bytes": [1e30, np.inf, np.nan], "duration": 150, "protocol": "gre"})
    assert detector.predict(wild)["prediction"].tolist() == ["flood", "flood", "normal"]
    totals = detector.count_repairs(wild).sum().to_dict()
    assert totals == {"gaps": 1, "infinities": 1, "unseen": 3}


# One of the 180 normal flows gets the values of a flood. Trees score it as one, so they need a
# rate that does not let the highest normal score set the threshold.
@pytest.mark.parametrize(("model", "rate"), [("kelm", 0.01), ("leaf-elm", 0.03)])
def test_wild_values_in_training_do_not_spoil_the_detector(new, model, rate):
    flows = make_flows(300)
    flows.X.loc[:5, "src_bytes"] = [1e30, -1e30, np.inf, -np.inf, np.nan, 1e30]
    assert (Detector(model, rate).fit(flows).predict(new)["prediction"] == new.y).mean() > 0.93


def test_a_missing_column_is_named(detector, new):
    with pytest.raises(ValueError, match="lack 1 of the 3 columns used in training: 'duration'"):
        detector.predict(new.X.drop(columns="duration"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f: f.take(f.y == "none"), "no flows to learn from"),
        (lambda f: f.take(f.y != "normal"), "No flow is normal.*'flood', 'scan'"),
        (lambda f: replace(f, y=None), "no labels.*`label`.*`assume_normal`"),
        (lambda f: replace(f, y=f.y.where(f.y.index > 2)), "3 flows have no label"),
        (lambda f: replace(f, y=f.y.where(f.y.index < 9, f.y.index.astype(str))), "limit is 100"),
        (lambda f: replace(f, X=f.X[["protocol"]]), "distinct normal flows"),
        (lambda f: f.X, "not a DataFrame"),
    ],
)
def test_flows_that_cannot_be_learned_are_explained(spoil, message):
    with pytest.raises(ValueError, match=message):
        Detector().fit(spoil(make_flows(200)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "svm"}, "model must be one of leaf-elm, kelm"),
        ({"false_alarm_rate": 1}, r"between 0 and 1 \(0.01 is 1%\)"),
        ({"novelty_share": 75}, "novelty_share must be from 0"),
        ({"max_rows": 0}, "max_rows"),
    ],
)
def test_bad_parameters_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        Detector(**options).fit(make_flows(50))


def test_fitting_leaves_the_given_model_alone(new):
    given_model = GaussianNB()
    Detector(given_model).fit(new)
    assert not hasattr(given_model, "classes_")


@pytest.fixture(scope="module")
def with_novelty():
    """Enough normal flows for a novelty score."""
    return Detector(LogisticRegression(C=100), 0.05, novelty_share=0.75).fit(make_flows(2000))


@pytest.fixture(scope="module")
def strange():
    """A plain flow, a known flood, and two of kinds that no attack in training is like."""
    rows = [(5, 5, "tcp"), (11, 5, "tcp"), (5, -5, "tcp"), (5, 5, "gre")]
    X = pd.DataFrame(rows, [7, 7, 3, 1], ["src_bytes", "duration", "protocol"])
    return X.assign(src_bytes=np.exp(X["src_bytes"]), duration=np.exp(X["duration"]))


def test_an_alert_from_novelty_says_so_and_names_the_feature(with_novelty, strange):
    verdicts = with_novelty.predict(strange)
    assert verdicts["reason"].tolist() == ["", "classifier", "novelty", "novelty"]
    assert [top.split(",")[0] for top in verdicts["unusual_features"]] == [
        *("", "", "duration", "protocol")
    ]
    assert verdicts["alert"].equals(verdicts["score"] > with_novelty.threshold_)
    assert verdicts["alert"].equals(verdicts["prediction"] != "normal")


def test_the_classifier_alone_misses_new_kinds_and_keeps_its_scores(with_novelty, strange):
    alone = clone(with_novelty).set_params(novelty_share=0).fit(make_flows(2000)).predict(strange)
    assert (alone["score"] > 0.5).tolist() == [False, True, False, False]
    assert_allclose(with_novelty.score_parts(strange)["classifier"], alone["score"])


def test_false_alarms_are_shared_as_stated():
    flows = make_flows(2000)
    new = make_flows(5000, seed=1)
    reasons = Detector(GaussianNB(), 0.1, novelty_share=0.9).fit(flows).predict(new)["reason"]
    shares = reasons[new.y == "normal"].value_counts(normalize=True)
    assert shares["classifier"] == pytest.approx(0.01, abs=0.015)
    assert shares["novelty"] == pytest.approx(0.09, abs=0.04)


@pytest.mark.parametrize(("n_normal", "used"), [(78, False), (80, True)])
@pytest.mark.parametrize("share", [0.75, "auto"])
def test_novelty_needs_a_held_out_flow_for_each_share(n_normal, used, share):
    flows = make_flows(300)
    flows = flows.take((flows.y != "normal") | ((flows.y == "normal").cumsum() <= n_normal))
    assert (
        Detector(GaussianNB(), 0.05, novelty_share=share).fit(flows).novelty_ is not None
    ) == used


def test_a_symbol_that_only_attacks_have_stays_a_symbol():
    flows = make_flows(200)
    flows.X["alarm"] = pd.Series(np.where(flows.y == "flood", "loud", None), dtype=object)
    verdicts = Detector("elm", 0.1).fit(flows).predict(flows)
    assert (verdicts["reason"][flows.y == "flood"] == "classifier").all()


def test_verdicts_with_novelty_do_not_depend_on_saving_or_later_settings(
    with_novelty, new, tmp_path
):
    whole = with_novelty.predict(new)
    with_novelty.save(tmp_path / "model.ids")
    loaded = Detector.load(tmp_path / "model.ids").set_params(novelty_share=0, false_alarm_rate=0.5)
    assert_frame_equal(loaded.predict(new), whole, check_exact=True)
    assert_frame_equal(loaded.predict(new.X[:0]), whole[:0])


def test_an_unfitted_detector_neither_predicts_nor_saves(new, tmp_path):
    with pytest.raises(NotFittedError):
        Detector().predict(new)
    with pytest.raises(NotFittedError):
        Detector().save(tmp_path / "model.ids")


def test_a_new_process_predicts_identically_without_the_extras(detector, new, tmp_path):
    detector.save(tmp_path / "model.ids")
    new.X.to_parquet(tmp_path / "new.parquet")
    script = """
import sys
sys.modules.update(dict.fromkeys(["jax", "lightgbm", "matplotlib", "optuna", "tenseal"]))
import pandas as pd
from ids_core import Detector
Detector.load("model.ids").predict(pd.read_parquet("new.parquet")).to_parquet("out.parquet")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    verdicts = pd.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(verdicts, detector.predict(new), check_exact=True)


def test_a_file_of_another_estimator_is_not_a_detector(tmp_path):
    save_model(FlowEncoder(), tmp_path / "encoder.ids")
    with pytest.raises(ValueError, match="holds a FlowEncoder, not a Detector"):
        Detector.load(tmp_path / "encoder.ids")


@pytest.mark.parametrize(("gap", "weight"), [(8, 1.0), (1.5, 0.1)])
def test_novelty_gets_more_weight_where_that_loses_no_known_attacks(gap, weight):
    flows = make_flows(3000, gap=gap)
    # With these, a flow's novelty says nothing of its class.
    noise = pd.DataFrame(np.random.default_rng(0).lognormal(size=(3000, 4 if gap < 2 else 0)))
    flows = as_flows(flows.X.join(noise.add_prefix("noise")), flows.y)
    assert Detector(false_alarm_rate=0.02).fit(flows).novelty_weight_ == weight


def test_the_default_catches_a_new_kind_and_survives_saving(strange, new, tmp_path):
    detector = Detector(false_alarm_rate=0.02).fit(make_flows(2000, gap=8))
    verdicts = detector.predict(strange)
    assert verdicts["reason"].tolist() == ["", "classifier", "novelty", "novelty"]
    assert verdicts["unusual_features"].iloc[2].startswith("duration")
    detector.save(tmp_path / "model.ids")
    loaded = Detector.load(tmp_path / "model.ids")
    assert_frame_equal(loaded.predict(new), detector.predict(new), check_exact=True)
    assert (loaded.novelty_weight_, loaded.novelty_share_) == (1, detector.novelty_share_)


def test_copies_of_a_flow_tie_even_if_rounding_depends_on_the_position(new):
    class RoundsByPosition(FirstColumn):
        def predict_proba(self, X):
            return super().predict_proba(X) * (1 - 1e-15 * np.arange(len(X)))[:, None]

    detector = Detector(RoundsByPosition(), novelty_share=0).fit(new)
    scores = detector.score_parts(new.take([0, 1, 0, 1, 0])).classifier
    assert scores.nunique() == 2


def test_undetermined_flows_are_counted_and_change_nothing(detector, new):
    flows, odd = make_flows(200), make_flows(30, seed=5)
    y = [*flows.y, *["undetermined"] * 30]
    with pytest.warns(UserWarning, match="30 of .*230"):
        found = Detector().fit(as_flows(pd.concat([flows.X, odd.X], ignore_index=True), y))
    assert_frame_equal(found.predict(new), detector.predict(new))


def categories(n_rows, n_columns):
    codes = np.random.default_rng(0).integers(32, size=(n_rows, n_columns))
    X = pd.DataFrame(codes).add_prefix("c").astype("category")
    return as_flows(X, np.where(codes[:, 0] < 8, "attack", "normal"))


def test_a_table_that_is_too_wide_once_encoded_is_refused():
    with pytest.raises(ValueError, match=r"6,600 columns once they are encoded.*limit is 6,000"):
        Detector().fit(categories(600, 200))


def test_the_row_limit_depends_on_the_encoded_width():
    flows = categories(20_000, 120)
    X, _ = sample_within_limits(flows.X, flows.y, FlowEncoder(), 200_000, seed=0)
    assert len(X) == 64_000_000 // (33 * 120)


@pytest.fixture(scope="module")
def frozen():
    flows = make_flows(300)
    encoder = FlowEncoder("log").fit(flows.X)
    model = LogisticRegression(C=100).fit(encoder.transform(flows.X), flows.y)
    return Detector(FrozenEstimator(model), 0.05, novelty_share=0, encoder=FrozenEstimator(encoder))


def test_a_fitted_classifier_gets_a_threshold_from_normal_flows_and_is_not_trained(frozen, new):
    normal = new.X[new.y == "normal"][:99]
    scores = 1 - frozen.model.predict_proba(frozen.encoder.transform(normal))[:, 1]
    detector = clone(frozen).fit(as_flows(normal.iloc[:, ::-1], "normal"))
    assert_allclose(detector.predict(normal)["score"], scores, atol=1e-12)
    assert detector.threshold_ == pytest.approx(np.sort(scores)[-5], rel=1e-4)


def test_without_flows_a_fitted_classifier_alerts_above_even_odds(frozen, new):
    normal = frozen.model.predict_proba(frozen.encoder.transform(new.X))[:, 1]
    assert clone(frozen).fit(None).predict(new)["alert"].tolist() == (normal < 0.5).tolist()
    with pytest.raises(ValueError, match="not a NoneType"):
        Detector().fit(None)
