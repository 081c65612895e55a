from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from ids_core.detector.model_file import load_model, save_model
from ids_core.elm.autoencoder import ELMAutoencoder
from ids_core.elm.solver import solve_ridge

X = np.random.default_rng(0).random((2500, 4))


def test_it_follows_scikit_learn():
    check_estimator(ELMAutoencoder(10), on_skip=None)


def test_it_is_ridge_regression_from_the_hidden_layer_to_the_input():
    model = ELMAutoencoder(30, C=2.0, random_state=0).fit(X)
    centred = X - X.mean(axis=0)
    H = np.maximum(centred @ model.input_weights_ + model.biases_, 0)
    rebuilt = Ridge(alpha=0.5, fit_intercept=False).fit(H, centred).predict(H)
    assert_allclose(model.squared_errors(X), (rebuilt - centred) ** 2, atol=1e-12)
    assert_allclose(model.score_samples(X), -((rebuilt - centred) ** 2).sum(axis=1), atol=1e-12)


@given(st.integers(101, 2499))
def test_chunks_after_the_first_may_be_cut_and_ordered_freely(cut):
    start = ELMAutoencoder(20, random_state=0).partial_fit(X[:100])
    whole = deepcopy(start).partial_fit(X[100:])
    assert_allclose(
        start.partial_fit(X[cut:]).partial_fit(X[100:cut]).coef_, whole.coef_, atol=1e-8
    )


def test_organisations_that_add_their_sums_get_the_pooled_model():
    public = ELMAutoencoder(20, random_state=0).fit(X[:100])
    parties = [deepcopy(public).partial_fit(rows) for rows in np.split(X[100:], 3)]
    gram = public.gram_ + sum(party.gram_ - public.gram_ for party in parties)
    moments = public.moments_ + sum(party.moments_ - public.moments_ for party in parties)
    pooled = deepcopy(public).partial_fit(X[100:])
    assert_allclose(solve_ridge(gram, moments, public.C), pooled.coef_, atol=1e-8)


def test_a_model_saved_without_its_sums_cannot_learn_more(tmp_path):
    save_model(ELMAutoencoder(5).fit(X), tmp_path / "model.ids")
    with pytest.raises(ValueError, match="without its training sums"):
        load_model(tmp_path / "model.ids").partial_fit(X)
