"""Train each method as a detector, and score it once on the test rows."""

import time
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import stratified_sample
from ids_core.detector.detector import Detector, ThresholdWarning
from ids_core.detector.recipes import RECIPES, elm
from ids_core.detector.training.split import Split
from ids_core.federated.classifier import FederatedELMClassifier

NAMES = {
    "leaf-elm": "Leaf ELM",
    "kelm": "KELM",
    "mkelm": "MKELM",
    "elm": "ELM",
    "fltrelm": "FLTrELM",
    "dnn": "DNN",
    "lightgbm": "LightGBM",
}
NOVELTY_ONLY = "Novelty score"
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


def fit_quietly(detector: Detector, flows: Flows, assume_normal: bool = False) -> Detector:
    """Fit without a `ThresholdWarning`, for a caller that shows `warnings_` itself."""
    with warnings.catch_warnings(action="ignore", category=ThresholdWarning):
        return detector.fit(flows, assume_normal=assume_normal)


def run_trial(method: str, split: Split, false_alarm_rate: float, **options: Any) -> Trial:
    """Fit a detector on the training rows, and take its verdicts on the test rows.

    A `novelty_share` of None means the detector's default. Without attacks to learn from, no
    classifier is trained and neither that nor `method` makes a difference.
    """
    if options.get("novelty_share") is None or split.novelty_only:
        options.pop("novelty_share", None)
    start = time.perf_counter()
    model = FederatedELMClassifier(elm(split.train.X, 0)) if method == "fltrelm" else method
    detector = Detector(model, false_alarm_rate, **options)
    fit_quietly(detector, split.train, split.assume_normal)
    seconds = time.perf_counter() - start
    verdicts = detector.predict(split.test)
    verdicts["classifier"] = detector.score_parts(split.test)["classifier"].to_numpy()
    return Trial(NOVELTY_ONLY if split.novelty_only else NAMES[method], detector, verdicts, seconds)


def precision_at(prevalence: float, detection_rate: float, false_alarm_rate: float) -> float:
    """The share of alerts that are real, where `prevalence` of all flows are attacks."""
    true, false = prevalence * detection_rate, (1 - prevalence) * false_alarm_rate
    return true / (true + false) if true + false else np.nan


def score_trials(trials: Iterable[Trial], test: Flows) -> pd.DataFrame:
    """Fractions, a row a method, with NaN for what these test rows cannot show.

    `accuracy` is the classifier's alone, at even odds.
    """
    attack = np.asarray(test.y != NORMAL)
    rows = []
    for name, _, verdicts, seconds in trials:
        alert = verdicts["alert"].to_numpy()
        rates = alert[attack].mean() if attack.any() else np.nan, alert[~attack].mean()
        accuracy = np.mean((verdicts["classifier"].to_numpy() > 0.5) == attack)
        rows.append(
            {
                "method": name,
                "detection_rate": rates[0],
                "false_positive_rate": rates[1],
                "precision_at_1_in_100": precision_at(0.01, *rates),
                "precision_at_1_in_1000": precision_at(0.001, *rates),
                "accuracy": np.nan if name == NOVELTY_ONLY else accuracy,
                "roc_auc": roc_auc_score(attack, verdicts["score"]) if attack.any() else np.nan,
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


def alerts_by_class(trial: Trial, test: Flows) -> pd.DataFrame:
    """The test `flows` of each class and their `alerts`: normal first, then the largest."""
    alerts = trial.verdicts["alert"].groupby(np.asarray(test.y, dtype=object))
    table = alerts.agg(flows="size", alerts="sum").rename_axis("class")
    table = table.sort_values("flows", ascending=False, kind="stable")
    return table.sort_index(key=lambda names: names != NORMAL, kind="stable")


def unusual_features(trial: Trial, test: Flows) -> pd.DataFrame:
    """How many alerts on `normal` flows and on `attacks` named each feature, most first."""
    kind = np.where(test.y == NORMAL, NORMAL, "attacks")
    named = trial.verdicts["unusual_features"].set_axis(kind).str.split(", ").explode()
    counts = named[named != ""].groupby(level=0).value_counts().unstack(0, fill_value=0)
    table = counts.reindex(columns=[NORMAL, "attacks"], fill_value=0).rename_axis("column")
    # By their share of each kind's mentions, so that the commoner kind does not hide the other.
    weight = (table / table.sum()).sum(axis=1).sort_index()
    table = table.loc[weight.sort_values(ascending=False, kind="stable").index]
    return table if (kind != NORMAL).any() else table[[NORMAL]]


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
