"""Tuning and running a method on a task. Every method goes through these same steps."""

from collections.abc import Callable, Sequence
from functools import cache
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import matthews_corrcoef
from threadpoolctl import threadpool_limits

from ids_core.compare.entrants import Entrant, Model, draw_settings, judges_rows_alone
from ids_core.compare.labels import cheapest_class
from ids_core.compare.tasks import Task
from ids_core.data.flows import Flows
from ids_core.data.splits import distinct_flows
from ids_core.features.encoding import FlowEncoder

ENCODINGS = ("log", "ramps", "bins", "minmax")
RAW = "none"  # the encoding of an entrant that takes the flows as they are
RANDOM_ROWS = 20_000
ROUNDING = 1e-12

Encode = Callable[[pd.DataFrame], Any]


def tune(
    task: Task, entrant: Entrant, n_trials: int = 10, encodings: Sequence[str] = ENCODINGS
) -> pd.DataFrame:
    """A row for each trial: its `encoding`, its `setting` as JSON, `mcc`, and whether `chosen`.

    The first trials try each encoding with the estimator's current parameters. The rest draw
    settings at random, on the best encoding. All are fitted on three quarters of the task's tuning
    rows, and scored on the others. An encoding that the estimator refuses has no `mcc`.
    """
    sample = task.train.take(task.tuning)
    y = task.labels(sample)
    train, held_out = task.tuning_split()

    @cache
    def encoded(encoding: str) -> Any:
        return _encoder(encoding, sample.X.iloc[train])(sample.X)

    def trial(encoding: str, setting: str) -> dict[str, Any]:
        X = encoded(encoding)
        with threadpool_limits(1):
            model = Model(entrant, setting, 0, X.take(train, axis=0), y[train])
            mcc = matthews_corrcoef(y[held_out], model.predict(X.take(held_out, axis=0)))
        return {"encoding": encoding, "setting": setting, "mcc": mcc}

    trials, refusals = [], []
    for encoding in encodings[:n_trials]:
        try:
            trials.append(trial(encoding, "{}"))
        except ValueError as refusal:  # naive Bayes, say, takes no negative number
            refusals.append(refusal)
            trials.append({"encoding": encoding, "setting": "{}", "mcc": np.nan})
    if len(refusals) == len(trials):
        raise refusals[0]
    best = encodings[int(np.nanargmax([row["mcc"] for row in trials]))]
    trials += [trial(best, setting) for setting in draw_settings(entrant, n_trials - len(trials))]
    table = pd.DataFrame(trials)
    return table.assign(chosen=table.index == table["mcc"].idxmax())


def evaluate(task: Task, entrant: Entrant, encoding: str, setting: str, run: int) -> dict[str, Any]:
    """Fit on one run's training rows, on one core, and decide on its test rows.

    Gives `predicted`, `score` (the odds of an attack) and, if the task has costs, `cheapest`, with
    an entry for each test row; `fit_seconds`; and `predict_seconds` for 100,000 rows. Both are CPU
    times, and include encoding. A model gets every row, in order, unless it is known to judge each
    row alone: then one copy serves for all.
    """
    train, test = (
        flows.take(rows)
        for flows, rows in zip((task.train, task.test), task.runs[run], strict=True)
    )
    alone = judges_rows_alone(entrant.estimator)
    rows, groups = distinct_flows(test.X) if alone else (test.X, np.arange(len(test)))
    with threadpool_limits(1):
        start = process_time()
        encode, model = _fit(entrant, encoding, setting, train, task.labels(train), task.seed(run))
        fitted = process_time()
        predicted = model.predict(encode(rows))
        finished = process_time()
        # The rows are encoded again, because an estimator may have changed them in place.
        odds, votes = model.odds_and_votes(encode(rows))
    outcome = {
        "predicted": pd.Categorical(predicted)[groups],
        "score": odds[groups],
        "fit_seconds": fitted - start,
        "predict_seconds": (finished - fitted) * 100_000 / len(rows),
    }
    if task.costs is not None:
        outcome["cheapest"] = pd.Categorical(cheapest_class(votes, task.costs))[groups]
    return outcome


def split_gap(task: Task, entrant: Entrant, encoding: str, setting: str) -> dict[str, float]:
    """One model's accuracy on other rows of its training file, and on the test file.

    The model learns from the tuning rows alone. Both files are sampled to 20,000 rows at most.
    """
    sample, rng = task.train.take(task.tuning), np.random.default_rng(0)
    rest = np.setdiff1d(np.arange(len(task.train)), task.tuning)
    splits = {
        "random_split": task.train.take(np.sort(rng.permutation(rest)[:RANDOM_ROWS])),
        "official_split": task.test.take(np.sort(rng.permutation(len(task.test))[:RANDOM_ROWS])),
    }
    with threadpool_limits(1):
        encode, model = _fit(entrant, encoding, setting, sample, task.labels(sample), 0)
        return {
            name: float(np.mean(model.predict(encode(flows.X)) == task.labels(flows)))
            for name, flows in splits.items()
        }


def _encoder(encoding: str, train: pd.DataFrame) -> Encode:
    if encoding == RAW:
        return lambda X: X[train.columns].copy()
    if encoding != "ramps":
        return FlowEncoder(encoding, n_bins=20).fit(train).transform
    encoder = FlowEncoder(encoding, n_bins=8).fit(train)
    return lambda X: _exact_zeros(encoder.transform(X))


def _exact_zeros(ramps: NDArray) -> NDArray:
    """Make the middle of a ramp exactly 0, in place.

    A count often lies there, as 1 does between 0 and 3 on a log scale. Whether it comes out as 0 or
    as ±1e-16 depends on the processor's logarithm, and LightGBM gives 0 a bin of its own.
    `FlowEncoder` cannot do this itself, because stored trees may split between those two values.
    """
    ramps[(ramps > -ROUNDING) & (ramps < ROUNDING)] = 0
    return ramps


def _fit(
    entrant: Entrant, encoding: str, setting: str, flows: Flows, y: NDArray, seed: int
) -> tuple[Encode, Model]:
    encode = _encoder(encoding, flows.X)
    return encode, Model(entrant, setting, seed, encode(flows.X), y)
