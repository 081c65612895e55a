"""Train each method as a detector, and score it once on the test rows."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import stratified_sample
from ids_core.detector import Detector
from ids_core.federated.dealt import DealtFederation
from ids_core.metrics import detection_scores
from ids_core.own_flows.split import Split
from ids_core.recipes import RECIPES, elm

NAMES = {
    "kelm": "KELM",
    "mkelm": "MKELM",
    "elm": "ELM",
    "fltrelm": "FLTrELM",
    "dnn": "DNN",
    "lightgbm": "LightGBM",
}
MAX_SHOWN_CLASSES = 12


class Trial(NamedTuple):
    name: str
    detector: Detector
    verdicts: pd.DataFrame  # on the test rows, with the classifier's own score as `classifier`
    fit_seconds: float


def methods_beside(method: str, others: Iterable[str] = NAMES) -> list[str]:
    """The method to save, then the others to compare it with."""
    if method not in RECIPES:
        raise ValueError(f"method must be one of {', '.join(RECIPES)}, not {method!r}.")
    return list(dict.fromkeys([method, *others]))


def run_trial(method: str, split: Split, false_alarm_rate: float, **options: Any) -> Trial:
    """Fit a detector on the training rows, and take its verdicts on the test rows."""
    start = time.perf_counter()
    model = DealtFederation(elm(split.train.X, 0)) if method == "fltrelm" else method
    detector = Detector(model, false_alarm_rate, **options).fit(split.train)
    seconds = time.perf_counter() - start
    verdicts = detector.predict(split.test)
    verdicts["classifier"] = detector.score_parts(split.test)["classifier"].to_numpy()
    return Trial(NAMES[method], detector, verdicts, seconds)


def precision_at(prevalence: float, detection_rate: float, false_alarm_rate: float) -> float:
    """The share of alerts that are real, where `prevalence` of all flows are attacks."""
    true, false = prevalence * detection_rate, (1 - prevalence) * false_alarm_rate
    return true / (true + false) if true + false else np.nan


def score_trials(trials: Iterable[Trial], test: Flows) -> pd.DataFrame:
    """Fractions, a row a method. `accuracy` is the classifier's alone, at even odds."""
    attack = np.asarray(test.y != NORMAL)
    rows = []
    for name, _, verdicts, seconds in trials:
        scores = detection_scores(attack, verdicts["alert"], normal=False)
        rates = scores["detection_rate"], scores["false_positive_rate"]
        rows.append(
            {
                "method": name,
                "detection_rate": rates[0],
                "false_positive_rate": rates[1],
                "precision_at_1_in_100": precision_at(0.01, *rates),
                "precision_at_1_in_1000": precision_at(0.001, *rates),
                "accuracy": np.mean((verdicts["classifier"].to_numpy() > 0.5) == attack),
                "roc_auc": roc_auc_score(attack, verdicts["score"]),
                "fit_seconds": seconds,
            }
        )
    return pd.DataFrame(rows)


def confusion(trial: Trial, test: Flows) -> pd.DataFrame:
    """Test rows by true class and prediction: normal first, and the rarest of very many merged."""
    truth, guess = np.asarray(test.y, dtype=object), trial.verdicts["prediction"].to_numpy(object)
    sizes = pd.Series(truth).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    order = list(dict.fromkeys([NORMAL, *sizes.index, *sorted(set(guess))]))
    if len(order) > MAX_SHOWN_CLASSES:
        order[MAX_SHOWN_CLASSES - 1 :] = ["(all others)"]
    place = pd.Index(order).get_indexer  # -1, the last place, for a merged class
    counts = np.zeros((len(order), len(order)), dtype=int)
    np.add.at(counts, (place(truth), place(guess)), 1)
    table = pd.DataFrame(counts, pd.Index(order, name="truly"), pd.Index(order, name="called"))
    return table[table.any(axis=1)]


def feature_importance(detector: Detector, test: Flows, n_rows: int = 2000) -> pd.Series:
    """The balanced accuracy that the classifier loses when one column is shuffled, most first.

    The novelty score is left out: shuffling almost any column makes a flow look novel.
    """
    attack = np.asarray(test.y != NORMAL)
    n_rows = min(n_rows, max(100_000 // test.X.shape[1], 200))
    rows = stratified_sample(attack, n_rows, 0, at_least=n_rows // 2)
    X, attack = test.X.iloc[rows], attack[rows]
    shuffle = np.random.default_rng(0).permutation(len(X))

    def balanced_accuracy(table: pd.DataFrame) -> float:
        alert = detector.score_parts(table)["classifier"].to_numpy() > 0.5
        return (alert[attack].mean() + 1 - alert[~attack].mean()) / 2

    whole, lost = balanced_accuracy(X), {}
    for name in X:
        shuffled = X.copy()
        shuffled[name] = X[name].array[shuffle]
        lost[name] = round(whole - balanced_accuracy(shuffled), 9)
    return pd.Series(lost).rename_axis("column").sort_values(ascending=False, kind="stable")
