import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from ids_core.elm.autoencoder import ELMAutoencoder

X = np.random.default_rng(0).integers(9, size=(5000, 4)) / 8  # two blocks, with repeated rows


def test_it_follows_scikit_learn():
    check_estimator(ELMAutoencoder(10), on_skip=None)


def test_it_is_ridge_regression_from_the_hidden_layer_to_the_input():
    model = ELMAutoencoder(30, C=2.0, random_state=0).fit(X)
    centred = X - X.mean(axis=0)
    H = np.maximum(centred @ model.input_weights_ + model.biases_, 0)
    rebuilt = Ridge(alpha=0.5, fit_intercept=False).fit(H, centred).predict(H)
    assert_allclose(model.squared_errors(X), (rebuilt - centred) ** 2, atol=1e-12)


def test_a_weight_counts_as_copies_of_its_row():
    copies = np.arange(len(X)) % 3
    weighted = ELMAutoencoder(30, random_state=0).fit(X, sample_weight=copies)
    repeated = ELMAutoencoder(30, random_state=0).fit(X.repeat(copies, axis=0))
    assert_allclose(weighted.squared_errors(X), repeated.squared_errors(X), atol=1e-12)
