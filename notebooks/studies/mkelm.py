"""The multiple-kernel paper's protocol, as notebook 11 walks through it and the others reuse it."""

from collections.abc import Mapping
from dataclasses import dataclass
from time import process_time

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist
from sklearn.base import ClassifierMixin

from ids_core._utils.rows import distinct_rows
from ids_core.data.flows import Flows
from ids_core.data.splits import class_halves, is_new
from ids_core.elm.multikernel import KernelFitness
from ids_core.features.encoding import FlowEncoder
from ids_core.features.selection import ReliefF
from ids_core.lab.experiment import Experiment
from ids_core.metrics import class_recall, detection_scores

SOURCES = {
    "KDD99": ("kdd99", "train"),
    "NSL-KDD": ("nsl-kdd", "train"),
    "Kyoto": ("kyoto", "2015-01"),
}
# The paper does not state its sample. These class sizes fit the rates in its Tables 5, 6 and 8.
KDD_HALF = {"normal": 5000, "dos": 4000, "probe": 2000, "r2l": 400, "u2r": 26}
# Two seeds' test halves share a part ρ of their rows. These are ρ / (1 − ρ), for `margin`.
OVERLAP = {"KDD99": 0.14, "NSL-KDD": 0.12, "Kyoto": 1.0}
SMALL_HALF = 150  # rows a class, at most
HEADINGS = {
    "accuracy": "accuracy",
    "detection_rate": "detection rate",
    "false_positive_rate": "false positives",
    "f1": "F1",
    "mcc": "MCC",
}


@dataclass(frozen=True)
class Halves:
    """A training and a test half, binned and cut to the features that ReliefF chose."""

    X: NDArray
    y: NDArray
    X_test: NDArray
    y_test: NDArray
    importances: dict[str, float]  # of all features
    new: NDArray  # whether a test row, as it is in the file, is absent from the training half

    def fit_and_score(self, model: ClassifierMixin) -> dict[str, float]:
        """Fit on the training half, and score once on the test half. The time is CPU time."""
        start = process_time()
        model.fit(self.X, self.y)
        seconds = process_time() - start
        first, group = distinct_rows(self.X_test)  # Up to three in five test inputs are repeats.
        truth, predicted = self.y_test, model.predict(self.X_test[first])[group]
        scores = detection_scores(truth, predicted)
        scores |= class_recall(truth, predicted).add_prefix("recall_").to_dict()
        new_inputs = is_new(self.X_test, self.X)
        for name, rows in {"new_rows": self.new, "new_inputs": new_inputs}.items():
            scores[f"share_{name}"] = rows.mean()
            scores[f"accuracy_{name}"] = detection_scores(truth[rows], predicted[rows])["accuracy"]
        return scores | {"train_seconds": seconds}


def load(run: Experiment, dataset: str, *, detectors: bool = True) -> Flows:
    """One of the paper's three data sets."""
    return run.load(*SOURCES[dataset], small_rows=None, detectors=detectors)


def search_budget(run: Experiment) -> dict[str, int]:
    """The population and iterations of the paper's largest search."""
    population, iterations = run.pick(full=(25, 20), small=(5, 3))
    return {"population": population, "iterations": iterations}


def headings(*scores: str) -> dict[str, str]:
    """A table's heading for each of these scores."""
    return {score: HEADINGS[score] for score in scores}


def half_sizes(run: Experiment, flows: Flows) -> dict[str, int]:
    """The rows of each class in a half: the inferred KDD sample, or else half of each class."""
    assert flows.y is not None
    sizes = (flows.y.value_counts() // 2).to_dict()
    if run.small:
        return {name: min(size, SMALL_HALF) for name, size in sizes.items()}
    return KDD_HALF if sizes.keys() == KDD_HALF.keys() else sizes


def draw(flows: Flows, sizes: Mapping[str, int] | None, seed: int) -> tuple[Flows, Flows]:
    """Draw the training half and the test half, not yet encoded."""
    first, second = class_halves(np.asarray(flows.y), sizes, seed)
    return flows.take(first), flows.take(second)


def prepare(train: Flows, test: Flows, n_features: int = 15) -> Halves:
    """Bin, rank and select, all by the training half alone."""
    encoder = FlowEncoder(numeric="bins", categorical="codes", n_bins=20).fit(train.X)
    X, y = encoder.transform(train.X), np.asarray(train.y, dtype=str)
    relieff = ReliefF(10, n_features, discrete=encoder.discrete_).fit(X, y)
    return Halves(
        X=relieff.transform(X),
        y=y,
        X_test=relieff.transform(encoder.transform(test.X)),
        y_test=np.asarray(test.y, dtype=str),
        importances=dict(zip(train.X, relieff.feature_importances_, strict=True)),
        new=is_new(test.X, train.X),
    )


def halves_by_seed(run: Experiment, dataset: str, seeds: range) -> list[Halves]:
    """The whole protocol, once for each seed."""
    flows = load(run, dataset)
    return [prepare(*draw(flows, half_sizes(run, flows), seed)) for seed in seeds]


def centred_alignment(X: NDArray, y: NDArray) -> KernelFitness:
    """The alignment after both matrices' row and column means are removed, within 10⁻⁴.

    Centring needs each row's sum of kernel values, so every row gets its own histogram of
    distances, in bins 1% wide. The pass holds n × n arrays, so it suits a few thousand rows.
    """
    n = len(y)
    ideal = np.where(y[:, None] == y, 1.0, -1.0)
    ideal += ideal.mean() - ideal.mean(axis=0) - ideal.mean(axis=1, keepdims=True)
    distances = cdist(X, X, "sqeuclidean").ravel()
    bins = pd.factorize(np.round(100 * np.log(distances + 1e-12)))[0]
    pairs = np.bincount(bins)
    mean_distance = np.bincount(bins, distances) / pairs
    agreement = np.bincount(bins, ideal.ravel()) / np.linalg.norm(ideal)
    by_row = coo_array((np.ones(n * n), (np.repeat(np.arange(n), n), bins))).tocsr()

    def align(weights: NDArray, widths: NDArray) -> float:
        kernel = np.exp(-mean_distance[:, None] / widths) @ weights
        kernel -= pairs @ kernel / n**2  # With its mean gone, only the row sums remain to remove.
        sums = by_row @ kernel
        squared_norm = pairs @ kernel**2 - 2 * sums @ sums / n
        return float(agreement @ kernel / np.sqrt(squared_norm)) if squared_norm > 0 else -1.0

    return align
