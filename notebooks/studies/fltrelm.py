"""What the FLTrELM notebooks share: the data sets, their division, and the paper's settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import multilabel_confusion_matrix

from ids_core.data.flows import Flows
from ids_core.data.splits import stratified_folds, stratified_sample
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.transfer import TransferELMClassifier
from ids_core.features.encoding import FlowEncoder
from ids_core.federated.in_process import fit_fltrelm
from ids_core.io.read import read_flows
from ids_core.lab.experiment import Experiment

Labelled = tuple[NDArray, NDArray]

ISCX_SHARE = 0.03  # the paper's 2% for training and 1% for testing
DESCRIBED = "FLTrELM as described"  # Algorithm 1
EVERY_ROUND = "FLTrELM, transfer in every round"  # section 3.2
VARIANT = "FLTrELM, our variant"  # `fit_fltrelm`'s default
ON_TREES, ON_ELMS = "TrAdaBoost, trees", "TrAdaBoost, ELMs"
FOLDS, OFFICIAL = "cross-validation", "official split"
C1_GRID = (0.0, 0.3, 0.6, 1.0)


def load_benchmarks(run: Experiment, iscx2012: str = "") -> dict[str, tuple[Flows, Flows]]:
    """(train, test) by name, for NSL-KDD, KDD99 and a third set.

    The third is ISCX2012 if its file or folder is given, else the CIC-IDS2017 sample. Neither has
    an official split, so it is split two to one at random.
    """
    benchmarks = {
        title: (run.load(name, "train", small_rows=900), run.load(name, "test", small_rows=900))
        for title, name in [("NSL-KDD", "nsl-kdd"), ("KDD99", "kdd99")]
    }
    if iscx2012:
        title, flows = "ISCX2012", read_flows(iscx2012)
        if flows.y is None:
            raise ValueError(f"{iscx2012} has no labels. Give ISCX2012's labelled flow files.")
        flows = flows.take(stratified_sample(flows.y, round(ISCX_SHARE * len(flows)), 0))
    else:
        title, flows = "CIC-IDS2017 sample", run.load("cic-ids2017", "sample", small_rows=1500)
    held_out = stratified_folds(np.asarray(flows.y), 3, np.random.default_rng(0)) == 2
    return benchmarks | {title: (flows.take(~held_out), flows.take(held_out))}


def sample(flows: Flows, n_rows: int, seed: int) -> Flows:
    """A stratified sample, in which a rare class gets 4% of the rows if it has enough."""
    return flows.take(stratified_sample(np.asarray(flows.y), n_rows, seed, at_least=n_rows // 25))


def equal_parts(flows: Flows, n_parts: int, seed: int) -> list[Flows]:
    """Split the flows at random into parts of the same size and class mix."""
    folds = stratified_folds(np.asarray(flows.y), n_parts, np.random.default_rng(seed))
    return [flows.take(folds == fold) for fold in range(n_parts)]


def draw(flows: Flows, sizes: Sequence[int], seed: int) -> tuple[list[Flows], Flows]:
    """Disjoint random samples of these sizes, each in random order, and the rows left over."""
    if sum(sizes) >= len(flows):
        raise ValueError(
            f"{sum(sizes):,} labels leave none of {len(flows):,} rows to score. Ask for fewer "
            "labels, or give more data."
        )
    shuffled = np.random.default_rng(seed).permutation(len(flows))
    *drawn, rest = np.split(shuffled, np.cumsum(sizes))
    return [flows.take(rows) for rows in drawn], flows.take(rest)


class SharedSetup:
    """The encoder, hidden layer, classes and cloud model, which all come from the public rows."""

    def __init__(
        self,
        public: Flows,
        classes: Sequence[str],
        n_hidden: int,
        seed: int,
        numeric: str = "standard",
    ) -> None:
        # The paper's encoding: integer codes scaled to [0, 1] for symbols, z-scores for numbers.
        self.encoder = FlowEncoder(numeric=numeric, categorical="codes").fit(public.X)
        self.classes, self.n_hidden, self.seed = sorted(set(classes)), n_hidden, seed
        self.public = self.encode(public)
        self.cloud = self.fit_elm(self.public)

    def encode(self, flows: Flows) -> Labelled:
        return self.encoder.transform(flows.X), np.asarray(flows.y, dtype=str)

    def fit_elm(self, rows: Labelled) -> ELMClassifier:
        """An ELM on these rows alone, with the shared hidden layer."""
        elm = ELMClassifier(self.n_hidden, random_state=self.seed)
        return elm.partial_fit(*rows, classes=self.classes)


def stack(*parts: Labelled) -> Labelled:
    """Join several (X, y) pairs into one."""
    return np.vstack([X for X, _ in parts]), np.concatenate([y for _, y in parts])


def predict_own(models: Sequence[Any], scored: Sequence[Labelled]) -> tuple[NDArray, NDArray]:
    """(truth, prediction) over all organisations, each of which uses its model on its own rows."""
    predictions = [model.predict(X) for model, (X, _) in zip(models, scored, strict=True)]
    return np.concatenate([y for _, y in scored]), np.concatenate(predictions)


def own_accuracy(models: Sequence[Any], scored: Sequence[Labelled]) -> float:
    """The share of `predict_own`'s rows that are given the right class."""
    return float(np.equal(*predict_own(models, scored)).mean())


def count_classes(truth: NDArray, guess: NDArray, weights: pd.Series) -> pd.DataFrame:
    """tp, fp, fn and tn for each class of `weights`. A row counts as its true class's weight."""
    tallies = multilabel_confusion_matrix(
        truth, guess, labels=weights.index, sample_weight=weights[truth].to_numpy(float)
    )
    counts = pd.DataFrame(tallies.reshape(-1, 4), weights.index, ["tn", "fp", "fn", "tp"])
    return counts.rename_axis("class").reset_index()


def average(
    cloud: ELMClassifier, parties: Sequence[Labelled], encrypted: bool = False
) -> ELMClassifier:
    """Steps 2 to 4 of Algorithm 1. With C1 = 0, each party trains a plain ELM."""
    return fit_fltrelm(cloud, parties, C1=0, public_share=0, rounds=1, encrypted=encrypted).cloud


def personalise(shared: ELMClassifier, parties: Sequence[Labelled], C1: float) -> list[Any]:
    """Step 5 of Algorithm 1, which is its only transfer."""
    return [TransferELMClassifier(shared, C1).fit(*own) for own in parties]


def cross_validate_c1(
    cloud: ELMClassifier, parties: Sequence[Labelled], seed: int, n_folds: int = 3
) -> pd.Series:
    """The accuracy of Algorithm 1 for each C1, on folds of the parties' labelled rows.

    The largest C1 comes first, so that `idxmax` settles a tie in favour of more transfer.
    """
    rng = np.random.default_rng(seed)
    split = [(X, y, stratified_folds(y, n_folds, rng)) for X, y in parties]
    accuracy = pd.Series(0.0, pd.Index(C1_GRID[::-1], name="C1"), name="accuracy")
    for fold in range(n_folds):
        learned = [(X[folds != fold], y[folds != fold]) for X, y, folds in split]
        held_out = [(X[folds == fold], y[folds == fold]) for X, y, folds in split]
        shared = average(cloud, learned)
        for C1 in accuracy.index:
            accuracy.loc[C1] += own_accuracy(personalise(shared, learned, C1), held_out) / n_folds
    return accuracy.round(12)  # equal counts must tie, whatever the order of the sum
