import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from ids_core.detector.novelty import NoveltyModel


def normal_flows(n_rows, seed):
    """Bytes follow packets, and only DNS uses UDP."""
    rng = np.random.default_rng(seed)
    packets, service = np.exp(rng.normal(3, 1, n_rows)), rng.choice(["http", "dns"], n_rows)
    return pd.DataFrame(
        {
            "service": service,
            "packets": packets,
            "protocol": np.where(service == "dns", "udp", "tcp"),
            "bytes": 500 * packets * np.exp(rng.normal(0, 0.1, n_rows)),
            "urgent": 0.0,
            "duration": np.exp(rng.normal(1, 1, n_rows)),
        }
    )


@pytest.fixture(scope="module")
def model():
    return NoveltyModel(n_hidden=200, random_state=0).fit(normal_flows(2000, 0))


@pytest.fixture
def new():
    return normal_flows(200, 1)


@pytest.mark.parametrize(
    ("column", "value"), [("service", "irc"), ("urgent", 3.0), ("duration", 1e30)]
)
def test_a_value_never_seen_is_novel_and_is_named(model, new, column, value):
    odd = new.assign(**{column: value})
    assert model.novelty(odd).min() > model.novelty(new).max()
    assert {top.split(",")[0] for top in model.unusual_features(odd)} == {column}


def test_usual_values_in_an_unusual_pairing_are_novel(model, new):
    swapped = new.assign(protocol=new["protocol"].map({"udp": "tcp", "tcp": "udp"}))
    novelty = np.r_[model.novelty(new), model.novelty(swapped)]
    assert roc_auc_score(np.repeat([0, 1], len(new)), novelty) > 0.99
    assert {top.split(",")[0] for top in model.unusual_features(swapped)} <= {"service", "protocol"}


def test_a_departure_is_the_residual_of_a_ridge_regression_on_the_other_features(new):
    X = np.log(new[["packets", "bytes", "duration"]])
    model = NoveltyModel(["standard"], n_hidden=5).fit(X)
    Z = model.encoders_[0].transform(X)
    ridge = Ridge(1e-3 * len(Z)).fit(Z[:, [0, 2]], Z[:, 1])
    residual = Z[:, 1] - ridge.predict(Z[:, [0, 2]])
    variance = residual.var() + 1e-3 * (1 + ridge.coef_ @ ridge.coef_)
    assert_allclose(Z @ model.departures_[:, 1], residual / variance**0.5, atol=1e-8)


def test_blocks_and_the_order_of_columns_change_nothing(model, new):
    shuffled = new.iloc[:, ::-1].assign(note="x")
    assert_allclose(model.novelty(pd.concat([shuffled] * 42))[-200:], model.novelty(new))
    assert (model.unusual_features(shuffled) == model.unusual_features(new)).all()


def test_gaps_and_a_column_of_identifiers_give_finite_scores(new):
    flows = new.assign(tag=[f"id{i}" for i in new.index], bytes=np.nan, packets=np.inf)
    assert np.isfinite(NoveltyModel(n_hidden=20).fit(flows).novelty(flows)).all()


def test_bad_input_is_explained(model, new):
    with pytest.raises(ValueError, match="'bytes'"):
        model.novelty(new.drop(columns="bytes"))
