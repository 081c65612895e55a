"""Model files of versions 3 and 4, and what today's code adds to older ones.

See also tests/released. If a test fails, fix the code: never write a fixture again.
"""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ids_core import Detector, ELMClassifier
from ids_core._utils.digests import fingerprint

FIXTURES = Path(__file__).parent / "fixtures"
TEXT = {"unusual_features": str}  # the column may be empty


@pytest.mark.parametrize("name", ["v3_default", "v3_normal_only", "v4_default", "v4_adapted"])
def test_each_kind_of_stored_detector_gives_the_verdicts_that_it_gave(name):
    detector = Detector.load(FIXTURES / "detectors" / f"simulated_{name}.ids")
    expected = pd.read_csv(FIXTURES / "detectors" / f"simulated_{name}.csv", dtype=TEXT)
    verdicts = detector.predict(expected)
    assert_allclose(verdicts["score"], expected["score"], atol=1e-6)
    for column in ("prediction", "alert", "reason", "unusual_features"):
        assert verdicts[column].tolist() == expected[column].fillna("").tolist()
    assert detector.simulated_
    assert (detector.false_alarm_rate_ == 0.05) == (detector.correction_ is None)


def test_a_detector_of_version_2_has_the_attributes_that_came_later():
    detector = Detector.load(FIXTURES / "detectors" / "simulated_v2_elm.ids")
    assert (detector.false_alarm_rate_, detector.novelty_share_) == (0.05, 0.75)
    assert detector.warnings_ == []


def test_a_parameter_that_a_later_release_adds_leaves_a_search_the_same():
    class Later(ELMClassifier):
        def __init__(self, n_hidden=500, added=1):
            self.n_hidden, self.added = n_hidden, added

    Later.__qualname__ = "ELMClassifier"
    assert fingerprint(Later(5)) == fingerprint(ELMClassifier(5))
    assert fingerprint(Later(5, added=2)) != fingerprint(ELMClassifier(5))
