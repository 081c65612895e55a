import numpy as np
import pandas as pd
import pytest

from ids_core import FlowEncoder
from studies.dnn import encoded_alone

TRAIN = pd.DataFrame(
    {
        "service": ["dns", "ftp", "http", "ssh"],
        "flag": ["REJ", "S0", "SF", "SF"],
        "bytes": [0.0, 10.0, 20.0, 40.0],
    }
)
TEST = TRAIN[TRAIN["service"] != "ftp"].assign(flag=["S0", "REJ", "SF"], bytes=[10.0, 20.0, 30.0])


@pytest.mark.parametrize(
    ("moved", "order"),
    [
        ("services", ["bytes", "flag", "service"]),
        ("services and flags", ["bytes", "service", "flag"]),
    ],
)
def test_a_file_encoded_alone_is_what_get_dummies_gives_once_padded(moved, order):
    encoder = FlowEncoder().fit(TRAIN)
    rows = encoded_alone(encoder.transform(TEST), encoder, moved, "own")
    read = pd.DataFrame(rows, columns=encoder.get_feature_names_out())
    trained_on = pd.get_dummies(TRAIN[order], prefix_sep="=").columns
    alone = pd.get_dummies(TEST[order].assign(bytes=[0, 0.5, 1]), dtype=float)
    np.testing.assert_allclose(read[trained_on], np.pad(alone, ((0, 0), (0, 1))))
