"""Users hold files like these. If a test fails, mend the code: never write a fixture again."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ids_core import Detector, ELMClassifier
from ids_core.dnn import bayes_search
from ids_core.dnn.fingerprint import fingerprint

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    ("version", "novelty_share", "more"), [(1, 0, []), (2, 0.75, ["reason", "unusual_features"])]
)
def test_a_model_file_gives_the_verdicts_that_it_always_gave(version, novelty_share, more):
    detector = Detector.load(FIXTURES / f"simulated_detector_v{version}.ids")
    expected = pd.read_csv(FIXTURES / f"simulated_verdicts_v{version}.csv")
    verdicts = detector.predict(expected)
    assert detector.simulated_
    assert detector.get_params()["novelty_share"] == novelty_share
    assert list(verdicts) == ["prediction", "score", "alert", *more]
    assert_allclose(verdicts["score"], expected["score"], atol=1e-8)
    for column in ("prediction", *more):
        assert verdicts[column].tolist() == expected[column].fillna("").tolist()


@pytest.mark.parametrize(
    "name",
    ["v2_kelm", "v2_mkelm", "v2_elm", "v2_dnn", "v2_lightgbm", "v3_default", "v3_normal_only"],
)
def test_each_kind_of_stored_detector_gives_the_verdicts_that_it_gave(name):
    detector = Detector.load(FIXTURES / "detectors" / f"simulated_{name}.ids")
    expected = pd.read_csv(FIXTURES / "detectors" / f"simulated_{name}.csv")
    verdicts = detector.predict(expected)
    assert_allclose(verdicts["score"], expected["score"], atol=1e-6)
    for column in ("prediction", "alert", "reason", "unusual_features"):
        assert verdicts[column].tolist() == expected[column].fillna("").tolist()
    assert (detector.false_alarm_rate_, detector.simulated_) == (0.05, True)
    if name.startswith("v2"):
        assert (detector.novelty_share_, detector.warnings_) == (0.75, [])


def test_a_stored_search_keeps_its_trials_and_goes_on(tmp_path):
    storage = tmp_path / "search.db"
    storage.write_bytes(gzip.decompress((FIXTURES / "search_v1.db.gz").read_bytes()))
    X, y = np.arange(60.0).reshape(30, 2) % 7, np.arange(30) % 2
    space = {"C": (0.1, 100.0, "log"), "activation": ["tanh", "relu"]}
    found = bayes_search(ELMClassifier(5), space, X, y, n_trials=4, storage=storage, random_state=0)
    assert len(found.trials_) == 4
    # Only the stored trials can have these times.
    assert_allclose(found.trials_["seconds"][:3], [0.90152496, 0.09499284, 0.09908863], atol=1e-8)


def test_a_parameter_that_a_later_release_adds_leaves_a_search_the_same():
    class Later(ELMClassifier):
        def __init__(self, n_hidden=500, added=1):
            self.n_hidden, self.added = n_hidden, added

    Later.__qualname__ = "ELMClassifier"
    assert fingerprint(Later(5)) == fingerprint(ELMClassifier(5))
    assert fingerprint(Later(5, added=2)) != fingerprint(ELMClassifier(5))
