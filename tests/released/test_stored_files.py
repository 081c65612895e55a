"""Users hold files like these. The keys and the federation's report are in test_federation.py."""

import gzip
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from ids_core import Detector, ELMClassifier, load_model, save_model
from ids_core.dnn import bayes_search
from ids_core.lab import Experiment
from tests.released import support
from tests.released.support import FIXTURES, STORED

TABLE, LABELS = support.stored_rows()
ENCODED = pd.read_csv(STORED / "encoded.csv").to_numpy()
# Far above rounding in single precision, which the DNN uses, and far below any change of formula.
TOLERANCE = 1e-5

DETECTORS = [
    ("simulated_detector_v1", "simulated_verdicts_v1"),
    ("simulated_detector_v2", "simulated_verdicts_v2"),
    *((f"detectors/simulated_v2_{m}",) * 2 for m in ("kelm", "mkelm", "elm", "dnn", "lightgbm")),
    ("b26182d/detector_classifier",) * 2,
]
ON_NUMBERS = [
    *("elm", "elm_with_sums", "kelm", "kelm_nystrom", "mkelm"),
    *("transfer", "transfer_frozen", "dnn", "relieff"),
]
ON_FLOWS = [
    *(f"models/encoder_{kind}" for kind in ("minmax", "standard", "bins", "log", "ramps")),
    *("models/pipeline", "federation/cloud", "federation/personal", "federation/shared"),
]
MODELS = {f"models/{name}": ENCODED for name in ON_NUMBERS} | dict.fromkeys(ON_FLOWS, TABLE)


def unpacked(path, folder):
    (folder / "search.db").write_bytes(gzip.decompress(path.read_bytes()))
    return folder / "search.db"


@pytest.mark.parametrize(("name", "verdicts_name"), DETECTORS)
def test_a_detector_gives_its_verdicts_and_can_be_saved_again(name, verdicts_name, tmp_path):
    stored = Detector.load(FIXTURES / f"{name}.ids")
    stored.save(tmp_path / "again.ids")
    expected = pd.read_csv(FIXTURES / f"{verdicts_name}.csv", keep_default_na=False, na_values=[""])
    more = ["reason", "unusual_features"] if "reason" in expected else []
    for detector in (stored, Detector.load(tmp_path / "again.ids")):
        verdicts = detector.predict(expected)
        assert list(verdicts) == ["prediction", "score", "alert", *more]
        assert_allclose(verdicts["score"], expected["score"], atol=TOLERANCE)
        assert verdicts["alert"].tolist() == (expected["prediction"] != "normal").tolist()
        for column in ("prediction", *more):
            assert verdicts[column].tolist() == expected[column].fillna("").tolist()
        assert detector.simulated_ == ("simulated" in name)
        assert clone(detector).novelty_share == (0.75 if more else 0)


@pytest.mark.parametrize("name", MODELS)
def test_an_estimator_gives_its_output_and_can_be_saved_again(name, tmp_path):
    stored, X = load_model(STORED / f"{name}.ids"), MODELS[name][:12]
    save_model(stored, tmp_path / "again.ids")
    expected = pd.read_csv(STORED / f"{name}.csv")
    output = expected.drop(columns="prediction", errors="ignore")
    for model in (stored, load_model(tmp_path / "again.ids")):
        assert_allclose(support.model_output(model, X), output, atol=TOLERANCE)
        if "prediction" in expected:
            assert model.predict(X).tolist() == expected["prediction"].tolist()
        # Cloning reads every parameter, including any that the release did not store.
        assert type(clone(model)) is type(stored)


def test_an_elm_stored_with_its_sums_trains_further():
    elm = load_model(STORED / "models/elm_with_sums.ids").partial_fit(ENCODED[:30], LABELS[:30])
    rows = np.r_[:120, :30]
    assert_allclose(elm.coef_, clone(elm).fit(ENCODED[rows], LABELS[rows]).coef_, atol=TOLERANCE)


def test_a_search_keeps_its_trials_and_goes_on(tmp_path):
    storage = unpacked(FIXTURES / "search_v1.db.gz", tmp_path)
    X, y = np.arange(60.0).reshape(30, 2) % 7, np.arange(30) % 2
    space = {"C": (0.1, 100.0, "log"), "activation": ["tanh", "relu"]}
    found = bayes_search(ELMClassifier(5), space, X, y, n_trials=4, storage=storage, random_state=0)
    assert len(found.trials_) == 4
    # Only the stored trials can have these times.
    assert_allclose(found.trials_["seconds"][:3], [0.90152496, 0.09499284, 0.09908863], atol=1e-8)


def test_a_finished_search_of_a_pipeline_returns_its_trials_and_runs_none(tmp_path):
    storage = unpacked(STORED / "search.db.gz", tmp_path)
    found = support.search_pipeline(storage, 3, diagnose=lambda _: pytest.fail("A trial ran."))
    expected = pd.read_csv(STORED / "search.csv").drop(columns="error").rename_axis("trial")
    pd.testing.assert_frame_equal(found.trials_[list(expected)], expected, check_dtype=False)
    assert (found.best_index_, found.best_estimator_[-1].n_hidden) == (1, 12)


@pytest.mark.xdist_group("released_experiments")
def test_a_result_opens_and_is_still_written_with_its_provenance(small_build):
    results = small_build / "data" / "results"
    table = support.run_experiment()
    assert (results / "released_example.csv").read_bytes() == (STORED / "result.csv").read_bytes()
    record = json.loads((results / "provenance/released_example.json").read_text("utf-8"))
    stored = json.loads((STORED / "provenance.json").read_text("utf-8"))
    for field in ("format", "parameters", "grids", "simulated", "data", "written"):
        assert record[field] == stored[field]
    assert list(record["read"]) == list(stored["read"])
    assert {"python", "numpy", "scikit-learn"} <= set(record["versions"])

    shutil.copy(STORED / "result.csv", results / "released_stored.csv")
    shutil.copy(STORED / "provenance.json", results / "provenance/released_stored.json")
    read = Experiment("released_reader", "small").read("released_stored")
    pd.testing.assert_frame_equal(read, table, check_dtype=False)
