import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from ids_core.dnn import DNNClassifier
from ids_core.dnn.training import Trainer, compiled_epoch, dropout_mask

X, y = make_moons(500, noise=0.15, random_state=0)


def network(**changes):
    """Most tests share this shape, and so one compilation."""
    return DNNClassifier(**{"n_layers": 2, "n_units": 24, "random_state": 0, **changes})


def layers_of(model):
    return list(zip(model.coefs_, model.intercepts_, strict=True))


@parametrize_with_checks([network(epochs=30, learning_rate=0.02)])
def test_follows_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("activation", ["relu", "sigmoid", "tanh"])
def test_training_equals_scikit_learns_mlp(activation, optimizer, n_classes):
    """Same first weights and same batches, the last one short, so padding is tested too."""
    rows, codes = make_blobs(300, 5, centers=n_classes, center_box=(-1, 1), random_state=0)
    model = network(activation=activation, optimizer=optimizer, learning_rate=0.01, dropout=0)
    layers = layers_of(model.set_params(epochs=1).fit(rows, codes))
    peer = MLPClassifier(
        (24, 24),
        activation=activation.replace("sigmoid", "logistic"),
        solver=optimizer,
        alpha=0,
        batch_size=128,
        learning_rate_init=0.01,
        momentum=0,
        shuffle=False,
    ).partial_fit(rows, codes, classes=range(n_classes))
    peer.coefs_ = [weights.astype(float) for weights, _ in layers]
    peer.intercepts_ = [biases.astype(float) for _, biases in layers]
    del peer._optimizer

    trainer = Trainer(layers, rows.astype(np.float32), codes, model.get_params())
    for _ in range(3):
        loss = trainer.epoch(np.arange(300), seed=0)
        assert loss == pytest.approx(peer.partial_fit(rows, codes).loss_, rel=1e-3)

    model.coefs_, model.intercepts_ = zip(*trainer.layers(), strict=True)
    assert model.coefs_[0].shape == (5, 24)
    np.testing.assert_allclose(model.predict_proba(rows), peer.predict_proba(rows), atol=2e-3)
    if optimizer == "sgd":  # the two Adams place their epsilon differently
        np.testing.assert_allclose(model.coefs_[0], peer.coefs_[0], atol=1e-6)


def test_dropout_drops_its_share_independently_and_keeps_the_mean():
    model = network(n_units=40, dropout=0.3, epochs=1).fit(X, y)
    settings = model.get_params() | {"batch_size": 512}
    constants = Trainer(layers_of(model), X, y, settings).constants
    masks = np.array(jax.jit(jax.vmap(dropout_mask, (0, None)))(np.uint32([7, 10**9]), constants))
    assert not masks[..., 40:].any()
    live = masks[..., :40]
    assert (live == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert live.mean() == pytest.approx(1, abs=0.015)
    neighbours = [(live[0], live[1]), (live[:, 1:], live[:, :-1]), (live[..., 1:], live[..., :-1])]
    for a, b in neighbours:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.025


def test_dropout_acts_in_training_only():
    plain, dropped = (network(dropout=rate, epochs=20).fit(X, y) for rate in (0, 0.6))
    assert dropped.loss_curve_[-1] > plain.loss_curve_[-1]
    assert log_loss(y, dropped.predict_proba(X)) < dropped.loss_curve_[-1]


def test_defaults_learn_from_a_few_hundred_rows():
    assert network().fit(X[:250], y[:250]).score(X[250:], y[250:]) > 0.85


def test_a_seed_repeats_and_another_differs():
    first, again, other = (network(random_state=s, epochs=3).fit(X, y) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert not np.allclose(first.predict_proba(X), other.predict_proba(X))


def test_early_stopping_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(3000, 10)), rng.integers(2, size=3000)
    stopped = network(epochs=200, patience=6, learning_rate=0.01).fit(rows, noise)
    assert stopped.best_epoch_ == np.argmin(stopped.validation_curve_) + 1
    assert stopped.n_epochs_ == stopped.best_epoch_ + 6 < 200
    short = network(epochs=stopped.best_epoch_, learning_rate=0.01).fit(rows, noise)
    np.testing.assert_array_equal(stopped.coefs_[0], short.coefs_[0])


def test_a_subclass_can_stop_training_sooner():
    class Impatient(DNNClassifier):
        def should_stop(self, losses, steps_per_epoch):
            return len(losses) == 2

    stopped = Impatient(**network().get_params()).fit(X, y)
    np.testing.assert_array_equal(stopped.coefs_[0], network(epochs=2).fit(X, y).coefs_[0])


def test_without_validation_rows_every_epoch_runs():
    model = network(epochs=4, validation_fraction=0).fit(X, y)
    assert (model.n_epochs_, model.best_epoch_, len(model.validation_curve_)) == (4, 4, 0)


def test_a_class_of_one_row_is_trained_on():
    rows, labels = np.vstack([X, [[8, 8]]]), np.append(np.where(y, "dos", "normal"), "u2r")
    assert network(learning_rate=0.03).fit(rows, labels).predict([[8, 8]]) == ["u2r"]


def test_other_settings_and_nearby_sizes_reuse_the_compilation():
    network(epochs=1).fit(X, y)
    compiled = compiled_epoch()._cache_size()
    network(
        n_units=np.int64(41), dropout=0, activation="tanh", optimizer="sgd", learning_rate=1
    ).fit(np.hstack([X, X])[:300], y[:300])
    assert compiled_epoch()._cache_size() == compiled


@pytest.mark.parametrize("scale, rate", [(1, 1e6), (1e30, 0.01)])
def test_divergence_is_an_error(scale, rate):
    with pytest.raises(ValueError, match=r"diverged.*lower learning_rate"):
        network(optimizer="sgd", learning_rate=rate).fit(X * scale, y)


@pytest.mark.parametrize(
    "name, value",
    [("n_layers", 0), ("n_units", 2.5), ("dropout", 1), ("activation", "elu"), ("epochs", 0)],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        network(**{name: value}).fit(X, y)


def test_one_class_is_refused():
    with pytest.raises(ValueError, match="one class only, 'normal'"):
        network().fit(X, ["normal"] * len(X))


def test_a_batch_larger_than_the_data_is_the_whole_of_it():
    whole, huge = (network(n_layers=1, batch_size=n, epochs=2).fit(X, y) for n in (4096, 10**12))
    np.testing.assert_array_equal(whole.coefs_[0], huge.coefs_[0])


def test_weights_are_the_same_on_one_thread_or_several():
    script = """if True:
        import numpy as np
        from ids_core.dnn import DNNClassifier
        X = np.random.default_rng(0).random((2000, 121))
        weights = DNNClassifier(epochs=2, random_state=0).fit(X, X[:, 0] > 0.5).coefs_[0].tobytes()
    """
    here = {}
    exec(script, here)
    threads = "4" if os.environ.get("PJRT_NPROC") == "1" else "1"
    command = [sys.executable, "-c", script + "    print(weights.hex())"]
    there = subprocess.check_output(command, env={**os.environ, "PJRT_NPROC": threads}, text=True)
    assert bytes.fromhex(there) == here["weights"]
