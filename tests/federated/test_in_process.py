import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline

from ids_core import ELMClassifier, FlowEncoder, TransferELMClassifier, load_dataset
from ids_core.federated import fit_fltrelm, fit_pooled

needs_tenseal = pytest.mark.skipif(not find_spec("tenseal"), reason="needs the federated extra")
CLASSES = np.array(["dos", "normal", "probe", "r2l"])


def rows(n_rows, seed, without=()):
    X, y = make_blobs(n_rows, centers=3 * np.eye(4, 6), cluster_std=0.6, random_state=seed)
    kept = ~np.isin(CLASSES[y], without)
    return X[kept], CLASSES[y][kept]


def joined(parties):
    return [np.concatenate(part) for part in zip(*parties, strict=True)]


@pytest.fixture
def cloud():
    return ELMClassifier(40, random_state=0).fit(*rows(400, 0))


PARTIES = [rows(60, 1), rows(120, 2, without=["probe"]), rows(40, 3, without=CLASSES[:3])]


@needs_tenseal
@settings(max_examples=8)
@given(st.permutations(PARTIES), st.sampled_from(["sigmoid", "tanh", "relu"]))
def test_pooling_equals_one_fit_in_any_order(parties, activation):
    elm = ELMClassifier(40, activation=activation, random_state=0)
    pooled, direct = fit_pooled(elm, parties), clone(elm).fit(*joined(PARTIES))
    assert not hasattr(elm, "coef_")
    assert pooled.coef_ == pytest.approx(direct.coef_, abs=1e-5)
    assert np.array_equal(pooled.coef_, fit_pooled(elm, PARTIES).coef_)


def test_an_unseeded_hidden_layer_is_still_shared():
    pooled, (X, y) = fit_pooled(ELMClassifier(40), PARTIES, encrypted=False), joined(PARTIES)
    assert pooled.gram_ == pytest.approx(pooled.hidden(X).T @ pooled.hidden(X))
    assert pooled.score(X, y) > 0.95


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_fitted_models_rows_are_pooled_only_on_request(cloud, warm_start):
    pooled = fit_pooled(cloud, PARTIES, encrypted=False, warm_start=warm_start)
    direct = clone(cloud).fit(*joined([rows(400, 0)] * warm_start + PARTIES))
    assert pooled.coef_ == pytest.approx(direct.coef_)
    assert TransferELMClassifier(pooled).fit(*PARTIES[0]).score(*rows(200, 9)) > 0.95


@pytest.mark.parametrize(("public_share", "share"), [(None, 1 / 4), (0, 0), (0.5, 0.5)])
def test_rounds_equal_a_plain_implementation_of_algorithm_1(cloud, public_share, share):
    result = fit_fltrelm(cloud, PARTIES, rounds=3, encrypted=False, C1=2, public_share=public_share)
    current = clone(cloud).fit(*rows(400, 0))
    for _ in range(3):
        local = [TransferELMClassifier(current, C1=2).fit(*party).coef_ for party in PARTIES]
        before = current.coef_
        current.coef_ = (1 - share) * np.mean(local, axis=0) + share * cloud.coef_
    assert result.cloud.coef_ == pytest.approx(current.coef_)
    change = np.linalg.norm(current.coef_ - before) / np.linalg.norm(current.coef_)
    assert result.history["change"].iloc[-1] == pytest.approx(change)
    for model, party in zip(result.personal, PARTIES, strict=True):
        assert model.coef_ == pytest.approx(TransferELMClassifier(current, C1=2).fit(*party).coef_)


@needs_tenseal
def test_encryption_changes_only_the_last_bits(cloud):
    encrypted, plain = (fit_fltrelm(cloud, PARTIES, rounds=3, encrypted=e) for e in (True, False))
    assert encrypted.cloud.coef_ == pytest.approx(plain.cloud.coef_, abs=1e-8)
    assert encrypted.history["bytes_per_party"][0] > 10 * plain.history["bytes_per_party"][0]


def test_a_run_ends_one_round_after_it_converges(cloud):
    changes = fit_fltrelm(cloud, PARTIES, rounds=99, tol=1e-4, encrypted=False).history["change"]
    assert (changes < 1e-4).tolist() == [False] * (len(changes) - 2) + [True] * 2


@pytest.mark.parametrize("C1", [1, 10])
def test_a_class_that_no_party_has_is_still_detected(cloud, C1):
    parties = [rows(200, seed, without=["r2l"]) for seed in (1, 2, 3)]
    result = fit_fltrelm(cloud, parties, C1=C1, encrypted=False)
    only_r2l = rows(800, 9, without=CLASSES[:3])
    assert min(model.score(*only_r2l) for model in [result.cloud, *result.personal]) > 0.9


def test_a_later_run_goes_on_from_the_last_and_takes_new_organisations(cloud):
    first = fit_fltrelm(cloud, PARTIES, rounds=2, encrypted=False)
    later = fit_fltrelm(first.cloud, PARTIES, rounds=2, encrypted=False)
    whole = fit_fltrelm(cloud, PARTIES, rounds=4, encrypted=False)
    assert np.array_equal(later.cloud.coef_, whole.cloud.coef_)

    rng = np.random.default_rng(0)
    new_attack = rng.normal([0, 3, 0, 0, 4, 0], 0.3, (200, 6))  # beside the normal traffic
    newcomer = joined([rows(100, 4), (new_attack[:100], np.full(100, "dos"))])
    grown = fit_fltrelm(later.cloud, [*PARTIES, newcomer], encrypted=False)
    before, after = (run.cloud.decision_function(new_attack[100:])[:, 0] for run in (later, grown))
    assert after.mean() > before.mean() + 0.2
    assert grown.personal[3].score(new_attack[100:], np.full(100, "dos")) > 0.9


def test_a_party_may_have_its_own_symbols_and_column_order():
    def flows(seed, service):
        X, y = rows(200, seed)
        return pd.DataFrame(X).add_prefix("x").assign(service=service), y

    cloud = make_pipeline(FlowEncoder(), ELMClassifier(40, random_state=0)).fit(*flows(0, "http"))
    X, y = flows(2, "gopher")
    parties = [flows(1, "http"), (X[X.columns[::-1]], y)]
    assert fit_fltrelm(cloud, parties, encrypted=False).personal[1].score(*flows(3, "gopher")) > 0.9
    assert fit_pooled(cloud, parties, encrypted=False).score(*flows(3, "gopher")) > 0.9


def test_bad_input_names_the_party_and_the_cause(cloud):
    X, y = PARTIES[0]
    for parties, options, cause in [
        ([], {}, "list of"),
        (PARTIES[0], {}, "list of"),
        ([(X, y), (X[:0], y[:0])], {}, "party 2 has no labelled rows"),
        ([(X, y), (X[:, :3], y)], {}, "party 2: X has 3 features"),
        ([(X * np.nan, y)], {}, "party 1: Input X contains NaN"),
        ([(X, np.full(len(y), "worm"))], {}, r"party 1: y has \['worm'\]"),
        (PARTIES, {"rounds": 0}, "rounds"),
        (PARTIES, {"public_share": 1}, "public_share"),
        (PARTIES, {"tol": np.nan}, "tol"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit_fltrelm(cloud, parties, encrypted=False, **options)
    with pytest.raises(ValueError, match="fitted on public rows"):
        fit_fltrelm(ELMClassifier(), PARTIES)
    with pytest.raises(ValueError, match="fitted on public rows"):
        fit_pooled(make_pipeline(FlowEncoder(), ELMClassifier()), PARTIES)


@needs_tenseal
def test_sums_that_could_overflow_are_refused():
    X, y = PARTIES[0]
    with pytest.raises(ValueError, match=r"party 2 has a value .* could overflow"):
        fit_pooled(ELMClassifier(10, activation="relu", random_state=0), [(X, y), (X * 1e5, y)])


def test_without_tenseal_the_message_says_how_to_install_it():
    code = (
        "import sys; sys.modules['tenseal'] = None\n"
        "from ids_core import ELMClassifier; from ids_core.federated import fit_pooled\n"
        "for encrypted in (False, True):\n"
        "    fit_pooled(ELMClassifier(3), [([[0], [1]], [0, 1])], encrypted=encrypted); print('ok')"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout == "ok\n"
    assert "-m pip install 'tenseal>=" in run.stderr


@needs_tenseal
def test_pooling_kddtrain_gives_the_pooled_predictions(data_dir):
    train, test = load_dataset("nsl-kdd", "train-20"), load_dataset("nsl-kdd", "test")
    encoder = FlowEncoder("standard", "codes").fit(train.X)
    X, y, unseen = encoder.transform(train.X), train.y.to_numpy(), encoder.transform(test.X)
    elm = ELMClassifier(random_state=0)
    pooled = fit_pooled(elm, [(X[i::3], y[i::3]) for i in range(3)])
    assert (pooled.predict(unseen) == elm.fit(X, y).predict(unseen)).mean() >= 0.9999
