"""A program written against the release. It passes every argument of every name by keyword.

test_surface.py checks that it leaves none out, and that the arguments keep their positions.
"""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ids_core import (
    DataUnavailable,
    Detector,
    ELMClassifier,
    FlowEncoder,
    Flows,
    KELMClassifier,
    KernelAlignment,
    MKELMClassifier,
    ReliefF,
    TransferELMClassifier,
    detection_scores,
    iter_flows,
    load_dataset,
    load_model,
    maximize,
    read_flows,
    save_model,
    simulate_dataset,
)
from ids_core.cluster import fit_parquet
from ids_core.compare import Entrant, Task
from ids_core.dnn import PAPER_SPACE, DNNClassifier, SearchResult, bayes_search
from ids_core.federated import Federation, fit_fltrelm, fit_pooled
from ids_core.lab import Experiment, duration, mean_sd, plots, say, show
from tests.released.support import FEATURES, STORED, SURFACE, stored_rows

TABLE, LABELS = stored_rows()
X, y = pd.read_csv(STORED / "encoded.csv").to_numpy(), LABELS.to_numpy(dtype=object)
CLASSES = ["flood", "normal", "scan"]
DATASETS = json.loads(SURFACE.read_text("utf-8"))["datasets"]
SPLITS = [(name, split) for name, splits in DATASETS.items() for split in splits]


@pytest.fixture(scope="module")
def flows():
    return read_flows(STORED / "flows.csv")


def assert_classifies(model):
    """Always answering "normal" is right on about 60% of the rows."""
    assert model.classes_.tolist() == CLASSES
    assert_array_equal(model.predict(X=X), model.classes_[model.decision_function(X=X).argmax(1)])
    assert model.score(X, y) > 0.8


def test_reading(tmp_path):
    path = tmp_path / "flows.csv"
    path.write_text(
        "An export\nsrc_ip;size;zone;kind\n"
        "10.0.0.1;1,5;1;ok\n10.0.0.2;;2;Scan\n10.0.0.3;inf;1;fine\n"
    )
    read = read_flows(
        path=path,
        label="kind",
        normal=["ok", "fine"],
        sep=";",
        decimal=",",
        skiprows=1,
        symbolic=["zone"],
    )
    assert_array_equal(read.X["size"], [1.5, np.nan, np.inf])
    assert read.X["zone"].tolist() == ["1", "2", "1"]
    assert read.y.tolist() == read.attack.tolist() == ["normal", "scan", "normal"]
    assert read.meta["src_ip"].tolist() == ["10.0.0.1", "10.0.0.2", "10.0.0.3"]
    assert (read.format, list(read.set_aside), read.simulated) == ("table", ["src_ip"], False)
    assert dict(read.gaps) == dict(read.infinities) == {"size": 1}

    chunks = iter_flows(
        path=path,
        label="kind",
        normal=["ok", "fine"],
        sep=";",
        decimal=",",
        skiprows=1,
        symbolic=["zone"],
        chunk_rows=2,
    )
    first, second = chunks
    assert (len(first), len(second)) == (2, 1)
    pd.testing.assert_frame_equal(pd.concat([first.X, second.X]), read.X)
    assert read_flows(STORED / "flows.csv", label=False).y is None


def test_flows_made_by_hand():
    made = Flows(
        X=TABLE,
        y=LABELS,
        attack=LABELS,
        meta=TABLE[[]],
        simulated=True,
        format="mine",
        set_aside={"id": "a row number"},
    )
    some = made.take(positions=[5, 2])
    assert (len(some), some.X.index.tolist(), some.y.tolist()) == (2, [5, 2], [y[5], y[2]])
    assert (some.simulated, some.format, some.set_aside) == (True, "mine", {"id": "a row number"})


@pytest.mark.parametrize(("name", "split"), SPLITS)
def test_each_data_set_is_looked_for_at_its_place_in_the_data_folder(name, split, no_data):
    with pytest.raises(DataUnavailable, match="IDS_OFFLINE"):
        load_dataset(name=name, split=split, detectors=False)
    path = no_data / DATASETS[name][split]
    path.parent.mkdir()
    path.write_text("These are not the published bytes.")
    with pytest.raises(ValueError, match="sha256") as refusal:
        load_dataset(name, split)
    assert not isinstance(refusal.value, DataUnavailable)
    assert issubclass(DataUnavailable, ValueError)


def test_simulation():
    made = simulate_dataset(
        name="kyoto", split="2015-01", n_rows=60, random_state=1, detectors=True
    )
    assert (made.X.shape, made.simulated, made.format) == ((60, 18), True, "kyoto")
    assert set(made.y) == {"normal", "attack"}


def test_detection_scores():
    scores = detection_scores(y_true=[0, 0, 1, 2], y_pred=[0, 1, 2, 2], normal=0)
    expected = {
        "accuracy": 3 / 4,
        "detection_rate": 1,
        "false_positive_rate": 1 / 2,
        "precision": 2 / 3,
        "f1": 4 / 5,
        "mcc": 3**-0.5,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_the_encoder():
    encoder = FlowEncoder(
        numeric="ramps", categorical="onehot", n_bins=2, max_categories=5, drop_constant=True
    )
    encoder.fit(X=TABLE.assign(constant=1.0), y=None)
    odd = pd.DataFrame(
        {"duration": [np.nan], "protocol": "gre", "src_bytes": np.inf, "constant": 1}
    )
    assert encoder.transform(X=odd).shape == (1, 6)
    assert "protocol=tcp" in encoder.get_feature_names_out(input_features=None)
    assert list(encoder.categories_["protocol"]) == ["tcp", "udp"]
    assert encoder.source_.tolist() == [0, 0, 1, 1, 2, 2]
    assert encoder.discrete_.tolist() == [False, False, True, True, False, False]
    assert dict(encoder.count_repairs(X=odd).sum()) == {"gaps": 1, "infinities": 1, "unseen": 1}


@pytest.mark.parametrize("numeric", ["minmax", "standard", "bins", "log", "ramps"])
def test_each_encoding_is_what_it_was(numeric):
    stored = load_model(STORED / "models" / f"encoder_{numeric}.ids")
    assert_allclose(clone(stored).fit_transform(TABLE), stored.transform(TABLE), atol=1e-9)


def test_relieff():
    relief = ReliefF(
        n_neighbors=3, n_features_to_select=2, n_samples=100, discrete=[1, 2], random_state=0
    )
    relief.fit(X=X, y=y)
    assert relief.feature_importances_.shape == (4,)
    assert relief.get_support().tolist() == [True, False, False, True]
    assert_array_equal(relief.transform(X), X[:, [0, 3]])


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "relu"])
def test_the_elm(activation):
    elm = ELMClassifier(n_hidden=20, C=100.0, activation=activation, random_state=0)
    assert_classifies(elm.fit(X=X, y=y, sample_weight=np.full(120, 2.0)))
    H = elm.hidden(X=X)
    assert (elm.input_weights_.shape, elm.biases_.shape) == ((4, 20), (20,))
    assert_allclose(elm.gram_, 2 * H.T @ H)
    assert_allclose((elm.gram_ + np.eye(20) / 100) @ elm.coef_, elm.moments_, atol=1e-6)

    in_parts = clone(elm)
    for rows in (slice(60), slice(60, None)):
        in_parts.partial_fit(X=X[rows], y=y[rows], classes=CLASSES, sample_weight=np.full(60, 2.0))
    assert_allclose(in_parts.coef_, elm.coef_, atol=1e-6)


def test_the_kernel_elm():
    kelm = KELMClassifier(C=50.0, widths=[0.5, 2], weights=[1, 3], n_centers=30, random_state=0)
    assert_classifies(kelm.fit(X=X, y=y, sample_weight=np.ones(120)))
    assert (kelm.centers_.shape, kelm.coef_.shape) == ((30, 4), (30, 3))
    assert (kelm.weights_.tolist(), kelm.widths_.tolist()) == ([1, 3], [0.5, 2])


@pytest.mark.parametrize("fitness", ["alignment", "accuracy"])
def test_the_multiple_kernel_elm(fitness):
    mkelm = MKELMClassifier(
        n_kernels=2,
        optimizer="gwo",
        population=6,
        iterations=2,
        C=50.0,
        random_state=0,
        fitness=fitness,
        search_rows=120,
        n_centers=None,
    )
    assert_classifies(mkelm.fit(X=X, y=y))
    alignment = KernelAlignment(X=X, y=y).__call__(weights=mkelm.weights_, widths=mkelm.widths_)
    assert mkelm.alignment_ == pytest.approx(alignment)
    assert (mkelm.alignment_error_, len(mkelm.history_)) == (0, 3)
    assert isinstance(mkelm.kelm_, KELMClassifier)


def test_the_transfer_elm():
    source = ELMClassifier(20, 100.0, random_state=0).fit(X[::2], y[::2])
    transfer = TransferELMClassifier(source=source, C1=5.0, C2=50.0)
    assert_classifies(transfer.fit(X=X[1::2], y=y[1::2]))
    assert (transfer.coef_.shape, transfer.multipliers_.shape) == ((20, 3), (3,))


def hill_climb(box, population, iterations, rng):
    assert_allclose(box.span, box.high - box.low)
    agents = box.sample(population, rng)
    for _ in range(iterations + 1):
        fitness = yield agents
        agents = box.clip(agents[fitness.argmax()] + rng.normal(0, 0.05, agents.shape) * box.span)


@pytest.mark.parametrize("method", ["pso", "ga", "gwo", "ba", "de", "random", hill_climb])
def test_each_optimiser(method):
    def f(x):
        return -abs(x[0] - 1)

    best = maximize(
        f=f, bounds=[(-3, 3)], method=method, population=20, iterations=5, random_state=0
    )
    assert best.x == pytest.approx([1], abs=0.3)
    assert best.fun == f(best.x) == best.history[-1]
    assert len(best.history) == 6
    assert 100 < best.nfev <= 120


def test_the_detector(flows, tmp_path):
    detector = Detector(
        model=LogisticRegression(C=100),
        false_alarm_rate=0.1,
        novelty_share=0.5,
        encoder=FlowEncoder("log"),
        max_rows=100,
        random_state=1,
    )
    detector.fit(flows=flows).save(path=tmp_path / "flows.ids")
    verdicts = Detector.load(path=tmp_path / "flows.ids").predict(flows=flows)
    pd.testing.assert_frame_equal(verdicts, detector.predict(TABLE.rename(columns=str.upper)))
    assert list(verdicts)[:5] == ["prediction", "score", "alert", "reason", "unusual_features"]
    assert_array_equal(verdicts["alert"], verdicts["score"] > detector.threshold_)
    assert detection_scores(flows.y, verdicts["prediction"])["accuracy"] > 0.75
    assert list(detector.score_parts(flows=flows)) == ["classifier", "novelty"]
    assert detector.count_repairs(flows=TABLE.assign(protocol="gre"))["unseen"].sum() == 120

    assert (detector.encoder_.numeric, detector.model_.C) == ("log", 100)
    assert detector.novelty_ is not None
    assert (detector.classes_.tolist(), detector.simulated_) == (CLASSES, False)
    assert 80 <= detector.n_rows_ <= 100
    rates = {"normal_rows", "attack_rows", "false_positive_rate", "detection_rate"}
    assert rates <= set(detector.held_out_)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("kelm", "KELMClassifier"),
        ("mkelm", "MKELMClassifier"),
        ("elm", "ELMClassifier"),
        ("dnn", "DNNClassifier"),
        ("lightgbm", "LGBMClassifier"),
    ],
)
def test_each_named_model_of_the_detector(model, kind):
    # With so many false alarms one held-out part is enough, and the model is fitted only once.
    table = pd.concat([TABLE, TABLE.assign(duration=TABLE["duration"] + 0.001)], ignore_index=True)
    labels = pd.concat([LABELS, LABELS], ignore_index=True)
    detector = Detector(model, 0.45, novelty_share=0).fit(Flows(table, labels, labels, table[[]]))
    assert type(detector.model_).__name__ == kind
    assert detector.novelty_ is None
    assert detector.predict(TABLE)["alert"][y != "normal"].mean() > 0.8


def test_saving_a_pipeline(tmp_path):
    model = make_pipeline(FlowEncoder("log"), ELMClassifier(10)).fit(TABLE, y)
    for keep_sums in (False, True):
        save_model(model=model, path=tmp_path / "model.ids", keep_sums=keep_sums)
        loaded = load_model(path=tmp_path / "model.ids")
        assert_allclose(loaded.decision_function(TABLE), model.decision_function(TABLE))
        assert hasattr(loaded[-1], "gram_") == keep_sums


def test_the_dnn():
    dnn = DNNClassifier(
        n_layers=1,
        n_units=16,
        dropout=0.05,
        activation="tanh",
        optimizer="adam",
        learning_rate=0.05,
        epochs=30,
        batch_size=16,
        random_state=0,
        validation_fraction=0.2,
        patience=10,
    )
    dnn.fit(X=X, y=y)
    assert (dnn.predict(X=X) == y).mean() > 0.8
    assert_allclose(np.exp(dnn.predict_log_proba(X=X)), dnn.predict_proba(X=X), atol=1e-6)
    assert dnn.classes_.tolist() == CLASSES
    assert [w.shape for w in (*dnn.coefs_, *dnn.intercepts_)] == [(4, 16), (16, 3), (16,), (3,)]
    assert 1 <= dnn.best_epoch_ <= dnn.n_epochs_ == len(dnn.loss_curve_)
    assert len(dnn.validation_curve_) == dnn.n_epochs_
    tuned = {"n_layers", "n_units", "dropout", "activation", "optimizer", "learning_rate"}
    assert set(PAPER_SPACE) == tuned


@pytest.mark.parametrize(
    ("sampler", "acquisition", "stored"),
    [("gp", "ei", 0), ("gp", "pi", 0), ("gp", "lcb", 0), ("tpe", "ei", 0), ("random", "ei", 1)],
)
def test_the_search(sampler, acquisition, stored, tmp_path):
    found = bayes_search(
        estimator=ELMClassifier(),
        space={"n_hidden": (2, 20), "C": (0.1, 100.0, "log"), "activation": ["tanh", "relu"]},
        X=X,
        y=y,
        sampler=sampler,
        n_trials=3,
        storage=tmp_path / "search.db" if stored else None,
        random_state=0,
        acquisition=acquisition,
        n_initial=2,
        cv=2,
        scoring="f1_macro",
        refit=True,
        diagnose=lambda model: {"neurons": model.n_hidden},
    )
    assert isinstance(found, SearchResult)
    assert (tmp_path / "search.db").exists() == stored
    copy = SearchResult(
        best_params_=found.best_params_,
        best_score_=found.best_score_,
        best_index_=found.best_index_,
        best_estimator_=found.best_estimator_,
        trials_=found.trials_,
    )
    trials = copy.trials_
    assert {"score", "error", "seconds", "propose_seconds"} <= set(trials)
    assert trials["neurons"].tolist() == trials["n_hidden"].tolist()
    assert copy.best_score_ == trials["score"].max() == trials["score"][copy.best_index_]
    assert copy.best_estimator_.coef_.shape == (copy.best_params_["n_hidden"], 3)


def test_federated_training():
    cloud = ELMClassifier(20, 100.0, random_state=0).fit(X[:40], y[:40])
    parties = [(X[40:80], y[40:80]), (X[80:], y[80:])]
    result = fit_fltrelm(
        cloud=cloud, parties=parties, rounds=2, encrypted=True, C1=5, C2=50, tol=0, public_share=0.2
    )
    shared, personal, history = result
    assert isinstance(result, Federation)
    named = Federation(cloud=shared, personal=personal, history=history)
    for model in (named.cloud, *named.personal):
        assert_classifies(model)
    assert named.history["round"].tolist() == [1, 2]
    assert (history[["change", "bytes_per_party"]] > 0).all(axis=None)

    pooled = fit_pooled(estimator=cloud, parties=parties, encrypted=False, warm_start=True)
    assert_allclose(pooled.coef_, clone(cloud).fit(X, y).coef_, atol=1e-5)


def test_training_from_parquet(tmp_path):
    TABLE.assign(kind=LABELS, unused=1.0).to_parquet(tmp_path / "flows.parquet")
    model = make_pipeline(FlowEncoder("log"), ELMClassifier(10, random_state=0))
    fitted = fit_parquet(
        estimator=model,
        path=tmp_path / "flows.parquet",
        label="kind",
        features=FEATURES,
        scheduler=None,
        sample_rows=200,
    )
    expected = model.fit(TABLE, y).decision_function(TABLE)
    assert_allclose(fitted.decision_function(TABLE), expected, atol=1e-6)


def test_entrants_and_tasks(flows):
    entrant = Entrant(estimator=LogisticRegression(C=3), space={"C": [1, 10]})
    assert (entrant.estimator.C, entrant.space) == (3, {"C": [1, 10]})
    assert not Entrant(LogisticRegression()).space

    costs = pd.DataFrame(1 - np.eye(3), CLASSES, CLASSES)
    train, test = flows.take(range(80)), flows.take(range(80, 120))
    subsets = {"tcp": np.asarray(test.X["protocol"] == "tcp")}
    task = Task.official(
        train=train, test=test, seeds=2, binary=False, subsets=subsets, costs=costs
    )
    assert (len(task.train), len(task.test), len(task.runs)) == (80, 40, 2)
    assert (list(task.subsets), task.costs.shape) == (["tcp"], (3, 3))
    task = Task.grouped_folds(flows=flows, n_folds=2, binary=True, subsets={}, costs=None)
    assert (len(task.runs), task.binary) == (2, True)
    assert all(set(train).isdisjoint(test) for train, test in task.runs)
    assert set(task.tuning) <= set(task.runs[0][0])
    assert "folds" in task.protocol


@pytest.mark.xdist_group("released_experiments")
def test_a_notebook(small_build):
    run = Experiment(name="released_program", size="small")
    assert (run.small, run.pick(full=5, small=2)) == (True, 2)
    made_up = run.load(name="kyoto", split="2015-01", small_rows=100, detectors=True)
    assert (made_up.X.shape, made_up.simulated) == ((100, 18), True)
    assert run.workspace(label="search").is_dir()
    assert len(run.published(name="mkelm_fitness")) == 2

    def score(neurons, seed):
        return {"method": "ELM", "accuracy": neurons / 100 + seed / 10}

    scores = run.map(score, parallel=True, neurons=[10, 20], seed=range(2))
    assert scores["accuracy"].tolist() == pytest.approx([0.1, 0.2, 0.2, 0.3])
    run.save(table=scores, name="released_scores", varies=["seed"])
    pd.testing.assert_frame_equal(run.read(name="released_scores"), scores, check_dtype=False)

    figure, (ax, _) = plots.panels(n_rows=1, n_columns=2, height=2, width=4, sharey=True)
    plots.bands(ax=ax, table=scores, x="neurons", y="accuracy", by="method")
    plots.legend(figure=figure, n_columns=2)
    assert_allclose(ax.lines[0].get_ydata(), [0.15, 0.25])
    assert [text.get_text() for text in figure.legends[0].texts] == ["ELM"]
    assert ax.lines[0].get_marker() == plots.look(name="ELM")["marker"]
    assert plots.palette(names=["ELM"]) == {"ELM": plots.look("ELM")["color"]}
    run.figure(figure=figure, name="released_accuracy")
    assert (small_build / "figures/released_accuracy.png").read_bytes().startswith(b"\x89PNG")


def test_numbers_in_prose(capsys):
    assert mean_sd(values=pd.Series([0.1, 0.2, 0.3]), scale=10, digits=1) == "2.0 ± 1.0"
    assert duration(seconds=1.5) == "1.50 s"
    say(text="**Done.**")
    show(table=pd.DataFrame({"f1": [0.12345]}), digits=3, folded="All scores")
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("**Done.**", "0.123<", "All scores"))
