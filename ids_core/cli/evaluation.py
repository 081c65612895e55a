"""Training each method as a detector, and tables of how they did on the test rows."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score

from ids_core.cli.split import Split
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import stratified_sample
from ids_core.detector.classifiers import elm
from ids_core.detector.detector import Detector, fit_quietly
from ids_core.detector.novelty import rarity
from ids_core.federated.classifier import FederatedELMClassifier
from ids_core.io.endpoints import endpoint_columns
from ids_core.metrics import detection_scores

# The name that tables show for each method. FLTrELM can be compared, but not saved.
TITLES = {
    "leaf-elm": "Leaf ELM",
    "kelm": "KELM",
    "mkelm": "MKELM",
    "elm": "ELM",
    "fltrelm": "FLTrELM",
    "dnn": "DNN",
    "lightgbm": "LightGBM",
}
NOVELTY_ONLY = "Novelty score"  # the title of a detector that has no classifier
MAX_SHOWN_CLASSES = 12
OTHER_CLASSES = "(all others)"
IMPORTANCE_ROWS = 2000
UNUSUAL_SHARE, N_KINDS = 0.05, 10


class TrainedMethod(NamedTuple):
    title: str
    detector: Detector
    verdicts: pd.DataFrame  # on the test rows, with the classifier's own score as `classifier`
    fit_seconds: float


def train_method(
    method: str, split: Split, false_alarm_rate: float, **options: Any
) -> TrainedMethod:
    """Fit a detector on the training rows, and take its verdicts on the test rows.

    `options` go to `Detector`, and a `novelty_share` of None means its default. If the training
    rows have no attacks, `method` and `novelty_share` are ignored.
    """
    if options.get("novelty_share") is None or split.novelty_only:
        options.pop("novelty_share", None)
    start = time.perf_counter()
    model = FederatedELMClassifier(elm(split.train.X, 0)) if method == "fltrelm" else method
    detector = Detector(model, false_alarm_rate, **options)
    fit_quietly(detector, split.train, split.assume_normal)
    seconds = time.perf_counter() - start
    verdicts = detector.predict(split.test)
    verdicts["classifier"] = detector.classifier_score(split.test)
    title = NOVELTY_ONLY if split.novelty_only else TITLES[method]
    return TrainedMethod(title, detector, verdicts, seconds)


def precision_at(prevalence: float, detection_rate: float, false_alarm_rate: float) -> float:
    """The share of alerts that are real, if attacks are the share `prevalence` of all flows."""
    true, false = prevalence * detection_rate, (1 - prevalence) * false_alarm_rate
    return true / (true + false) if true + false else np.nan


def confidence_interval(events: NDArray) -> tuple[float, float]:
    """The exact 95% interval of the share of `events` that are true."""
    return tuple(binomtest(int(events.sum()), len(events)).proportion_ci())


def score_methods(methods: Iterable[TrainedMethod], test: Flows) -> pd.DataFrame:
    """A row of scores for each method. They are fractions, or NaN if they cannot be measured.

    `accuracy` is that of the classifier alone, with its threshold at ½.
    """
    attack = np.asarray(test.y != NORMAL)
    rows = []
    for title, _, verdicts, seconds in methods:
        scores = detection_scores(np.asarray(test.y), verdicts["prediction"])
        rates = scores["detection_rate"], scores["false_positive_rate"]
        accuracy = np.mean((verdicts["classifier"].to_numpy() > 0.5) == attack)
        rows.append(
            {
                "method": title,
                "detection_rate": rates[0],
                "false_positive_rate": rates[1],
                "precision_at_1_in_100": precision_at(0.01, *rates),
                "precision_at_1_in_1000": precision_at(0.001, *rates),
                "accuracy": np.nan if title == NOVELTY_ONLY else accuracy,
                "roc_auc": roc_auc_score(attack, verdicts["score"]) if attack.any() else np.nan,
                "fit_seconds": seconds,
            }
        )
    return pd.DataFrame(rows)


def confusion(verdicts: pd.DataFrame, test: Flows) -> pd.DataFrame:
    """The confusion matrix, with normal first. If there are many classes, the rarest are merged."""
    truth, guess = np.asarray(test.y, dtype=object), verdicts["prediction"].to_numpy(object)
    sizes = pd.Series(truth).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    order = list(dict.fromkeys([NORMAL, *sizes.index, *sorted(set(guess))]))
    if len(order) > MAX_SHOWN_CLASSES:
        order[MAX_SHOWN_CLASSES - 1 :] = [OTHER_CLASSES]
    truth, guess = (np.where(np.isin(y, order), y, OTHER_CLASSES) for y in (truth, guess))
    counts = confusion_matrix(truth, guess, labels=order)
    table = pd.DataFrame(counts, pd.Index(order, name="true"), pd.Index(order, name="predicted"))
    return table[table.any(axis=1)]


def alerts_by_class(verdicts: pd.DataFrame, test: Flows) -> pd.DataFrame:
    """The number of test `flows` and of `alerts` in each class: normal first, then by size."""
    alerts = verdicts["alert"].groupby(np.asarray(test.y, dtype=object))
    table = alerts.agg(flows="size", alerts="sum").rename_axis("class")
    table = table.sort_values("flows", ascending=False, kind="stable")
    return table.sort_index(key=lambda names: names != NORMAL, kind="stable")


def unusual_features(verdicts: pd.DataFrame, test: Flows) -> pd.DataFrame:
    """How many alerts on `normal` flows and on `attacks` named each feature, most first."""
    kind = np.where(test.y == NORMAL, NORMAL, "attacks")
    named = verdicts["unusual_features"].set_axis(kind).str.split(", ").explode()
    counts = named[named != ""].groupby(level=0).value_counts().unstack(0, fill_value=0)
    table = counts.reindex(columns=[NORMAL, "attacks"], fill_value=0).rename_axis("column")
    # Rank by shares, not counts, so that the kind with more alerts does not decide the order.
    weight = (table / table.sum()).sum(axis=1).sort_index()
    table = table.loc[weight.sort_values(ascending=False, kind="stable").index]
    return table if (kind != NORMAL).any() else table[[NORMAL]]


def unusual_kinds(detector: Detector, flows: Flows) -> pd.DataFrame:
    """The rarest training flows in kinds, most striking first, for a person to look at.

    Flows are of one kind if the same three features are their rarest, with the same symbols. A
    kind has its number of `flows` and of `alerts`, and an example's `row`, `values` and `ends`.
    """
    parts = rarity(flows.X).round(9)
    excess = parts.sum(axis=1) - np.quantile(parts.sum(axis=1), 1 - UNUSUAL_SHARE)
    rows = np.flatnonzero(excess > 0)
    rare, rarest = flows.take(rows), np.argsort(-parts[rows], axis=1, kind="stable")[:, :3]
    cells, symbolic = rare.X.to_numpy(object), flows.X.columns.isin(detector.encoder_.categories_)
    alert = detector.predict(rare.X, check_scales=False)["alert"]
    table = pd.DataFrame({"excess": excess[rows], "alert": alert})
    table["row"] = rare.X.index + 1
    table["kind"] = [
        str([(j, flow[j] if symbolic[j] else "") for j in sorted(own)])
        for flow, own in zip(cells, rarest, strict=True)
    ]
    table["values"] = [
        ", ".join(f"{rare.X.columns[j]} = {flow[j]:{'' if symbolic[j] else 'g'}}" for j in own)
        for flow, own in zip(cells, rarest, strict=True)
    ]
    roles = endpoint_columns(rare)
    ends = rare.meta[[roles[role][0] for role in ("source_ip", "destination_ip") if role in roles]]
    table["ends"] = [" → ".join(map(str, pair)) for pair in ends.to_numpy()]
    example = {name: (name, "first") for name in ("row", "values", "ends")}
    kinds = table.groupby("kind").agg(
        excess=("excess", "sum"), flows=("row", "size"), alerts=("alert", "sum"), **example
    )
    return kinds.nlargest(N_KINDS, "excess").drop(columns="excess").reset_index(drop=True)


def feature_importance(detector: Detector, test: Flows) -> pd.Series:
    """The balanced accuracy that the classifier loses when one column is shuffled, most first.

    The novelty score is left out: shuffling almost any column makes a flow look novel.
    """
    attack = np.asarray(test.y != NORMAL)
    n_rows = min(IMPORTANCE_ROWS, max(100_000 // test.X.shape[1], 200))
    rows = stratified_sample(attack, n_rows, 0, at_least=n_rows // 2)
    X, attack = test.X.iloc[rows], attack[rows]
    shuffle = np.random.default_rng(0).permutation(len(X))

    def balanced_accuracy(table: pd.DataFrame) -> float:
        alert = detector.classifier_score(table) > 0.5
        return (alert[attack].mean() + 1 - alert[~attack].mean()) / 2

    unshuffled, lost = balanced_accuracy(X), {}
    for name in X:
        shuffled = X.copy()
        shuffled[name] = X[name].array[shuffle]
        lost[name] = round(unshuffled - balanced_accuracy(shuffled), 9)
    return pd.Series(lost).rename_axis("column").sort_values(ascending=False, kind="stable")
