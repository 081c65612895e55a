import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from numpy.testing import assert_array_equal
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from ids_core import (
    Detector,
    ELMClassifier,
    ELMRegressor,
    FlowEncoder,
    KELMClassifier,
    KELMRegressor,
    MetaheuristicSelector,
    MKELMClassifier,
    ReliefF,
    TransferELMClassifier,
)
from ids_core.detector import model_file
from ids_core.detector.model_file import load_model, save_model
from ids_core.dnn import DNNClassifier
from tests.made_up import make_flows

rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.random(90), "b": rng.random(90), "s": rng.choice(["x", "y"], 90)})
y = np.array(["dos", "normal", "probe"])[(3 * X["a"]).astype(int)]
ENCODED = FlowEncoder().fit_transform(X)

MODELS = {
    "elm": lambda: ELMClassifier(20),
    "kelm": KELMClassifier,
    "mkelm": lambda: MKELMClassifier(population=4, iterations=1),
    "laplace": lambda: KELMClassifier(kernel="laplace", class_weight={"dos": 2}),
    "transfer": lambda: TransferELMClassifier(FrozenEstimator(ELMClassifier(20).fit(ENCODED, y))),
    "relieff": lambda: make_pipeline(ReliefF(3, 2), ELMClassifier(20)),
    "dnn": lambda: DNNClassifier(epochs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1),
    "forest": lambda: ensemble.RandomForestClassifier(2),
    "boosting": lambda: ensemble.HistGradientBoostingClassifier(max_iter=2),
    "voting": lambda: ensemble.VotingClassifier([("a", LogisticRegression())], voting="soft"),
    "calibrated": lambda: CalibratedClassifierCV(SVC(), cv=2),
    "neighbours": KNeighborsClassifier,
    "mlp": lambda: MLPClassifier(4, tol=10),
}


def scores(model):
    return (getattr(model, "predict_proba", None) or model.decision_function)(X)


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


@pytest.fixture
def path(tmp_path):
    save_model(ELMClassifier(5, random_state=0).fit(ENCODED, y), tmp_path / "a model")
    return tmp_path / "a model"


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_scores_identically(name, tmp_path):
    model = make_pipeline(FlowEncoder(), MODELS[name]()).fit(X, y)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(scores(loaded), scores(model))
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("regressor", [ELMRegressor(20), KELMRegressor()])
def test_a_loaded_regressor_predicts_identically(regressor, path):
    save_model(regressor.fit(ENCODED, X["a"]), path)
    assert_array_equal(load_model(path).predict(ENCODED), regressor.predict(ENCODED))


def guess(box, population, iterations, rng):
    while True:
        yield box.sample(population, rng)


def test_a_model_found_by_the_users_optimiser_is_saved_with_its_name(path):
    search = {"population": 3, "iterations": 1}
    mkelm = MKELMClassifier(optimizer=guess, **search)
    model = make_pipeline(FlowEncoder(), MetaheuristicSelector(method=guess, **search), mkelm)
    save_model(model.fit(X, y), path, keep_sums=True)
    loaded = load_model(path)
    assert_array_equal(scores(loaded), scores(model))
    assert (loaded[-1].optimizer, mkelm.optimizer) == ("<guess>", guess)
    with pytest.raises(ValueError, match="<guess>"):
        loaded.fit(X, y)


def test_bagged_elms_from_a_version_4_file_still_count_votes(path):
    bagging = ensemble.BaggingClassifier(ELMClassifier(5), 4, random_state=0).fit(ENCODED, y)
    members = zip(bagging.estimators_, bagging.estimators_features_, strict=True)
    votes = [np.eye(3)[elm.predict(ENCODED[:, columns])] for elm, columns in members]
    save_model(bagging, path)
    rewrite(path, model_file.HEADER, lambda _: json.dumps({"version": 4}))
    save_model(load_model(path), path)
    assert_array_equal(load_model(path).predict_proba(ENCODED), np.mean(votes, axis=0))


def test_training_sums_are_left_out_unless_asked_for(tmp_path):
    elm = ELMClassifier(300, random_state=0).fit(ENCODED, y)
    save_model(make_pipeline(TransferELMClassifier(FrozenEstimator(elm))), tmp_path / "slim")
    save_model(elm, tmp_path / "whole", keep_sums=True)
    assert (tmp_path / "slim").stat().st_size < elm.gram_.nbytes / 20
    resumed = load_model(tmp_path / "whole").partial_fit(ENCODED, y)
    assert_array_equal(resumed.coef_, elm.partial_fit(ENCODED, y).coef_)


def test_a_model_that_holds_code_is_not_saved_and_the_old_file_stays(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=r"cannot hold .*scores"):
        save_model(make_pipeline(FunctionTransformer(scores)), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_type_outside_the_list_is_refused_before_it_is_built(path, tmp_path):
    marker = tmp_path / "made"
    with zipfile.ZipFile(path) as archive:
        schema = json.loads(archive.read("schema.json"))
    text = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode"}
    arguments = {"__class__": "tuple", "__module__": "builtins", "__loader__": "TupleNode"}
    arguments["content"] = [text | {"content": json.dumps(str(marker)), "is_json": True}]
    schema |= {"__class__": "FileHandler", "__module__": "logging", "content": arguments}
    schema["__loader__"] = "ConstructorFromReduceNode"
    rewrite(path, "schema.json", lambda _: json.dumps(schema))
    with pytest.raises(ValueError, match=r"refused.*logging\.FileHandler"):
        load_model(path)
    assert not marker.exists()
    skops.io.load(path, trusted=["logging.FileHandler"]).close()
    assert marker.exists()  # so it was the list that stopped it


def test_a_newer_file_is_refused(path):
    rewrite(path, model_file.HEADER, lambda _: json.dumps({"version": model_file.VERSION + 1}))
    with pytest.raises(ValueError, match=r"newer ids-core.*Upgrade"):
        load_model(path)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: pickle.dumps(ELMClassifier()),
        lambda content: skops.io.dumps(LogisticRegression()),
    ],
)
def test_other_bytes_are_refused(path, spoil):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match="a model is damaged, or is not an ids-core model"):
        load_model(path)


def test_a_changed_byte_never_changes_the_model(path):
    content, expected = path.read_bytes(), load_model(path).decision_function(ENCODED)

    @given(st.integers(0, 999), st.integers(1, 255))
    def check(place, flip):
        spoilt = bytearray(content)
        spoilt[place * len(content) // 1000] ^= flip
        path.write_bytes(spoilt)
        try:
            model = load_model(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert_array_equal(model.decision_function(ENCODED), expected)

    check()


def test_a_file_that_says_it_unpacks_past_4_gb_is_refused(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("large.npy", b"")
        archive.getinfo("large.npy").file_size = 5 * 2**30
    with pytest.raises(ValueError, match="damaged"):
        load_model(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"no model file at .*absent"):
        load_model(tmp_path / "absent")


@pytest.mark.parametrize(
    ("model", "is_private"), [("kelm", True), (KNeighborsClassifier(), True), ("leaf-elm", False)]
)
def test_a_model_that_holds_flows_is_its_owners_alone(model, is_private, tmp_path):
    flows, path = make_flows(100), tmp_path / "model.ids"
    path.touch()
    path.chmod(0o664)
    detector = Detector(model, 0.1, novelty_share=0).fit(flows)
    detector.save(path)
    assert path.stat().st_mode & 0o777 == (0o600 if is_private else 0o664)
    detector.adapt(flows.take(range(5)), flows).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_model_from_another_scikit_learn_is_refused_for_that_reason(tmp_path):
    save_model(GaussianNB().fit([[0], [1]], [0, 1]), tmp_path / "model.ids")
    with (
        zipfile.ZipFile(tmp_path / "model.ids") as old,
        zipfile.ZipFile(tmp_path / "other.ids", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name).replace(sklearn.__version__.encode(), b"1.0.2")
            moved = content.replace(b".naive_", b"._naive_")
            new.writestr(name, moved)
    with pytest.raises(ValueError, match=r"saved with scikit-learn 1\.0\.2, and version"):
        load_model(tmp_path / "other.ids")
