"""The leaderboard's tasks: which rows tune a method, which train it, and which test it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core._utils.checks import check_count
from ids_core.compare.labels import CUP_COSTS, classes_of, types_of
from ids_core.data.datasets import load_dataset
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows, two_classes
from ids_core.data.splits import assign_folds, grouped_split, is_new, row_groups, stratified_sample

TUNING_ROWS = 20_000
ALL = "all"  # the subset that holds every test row
Load = Callable[[str, str], Flows]


@dataclass(frozen=True, eq=False)
class Task:
    """Flows and their split, made by `Task.official` or `Task.grouped_folds`.

    Attributes
    ----------
    train, test : the flows, without their undetermined rows. With folds they are the same.
    runs : for each run, its positions in `train` and in `test`.
    tuning : positions in `train` that every run learns from, and so none is a test row.
    protocol : how the rows were split, in words.
    binary : whether all attacks are one class.
    subsets : masks of `test` by name, each scored apart as well.
    costs : what each decision (column) costs for each true class (row), if there is such a table.
    seeds : the seed of each run. If there are none, a run's number is its seed.
    consecutive : whether folds and tuning rows are unbroken stretches of the file, and not random
        samples. That suits a model that reads a flow's neighbours.
    """

    train: Flows
    test: Flows
    runs: list[tuple[NDArray, NDArray]]
    tuning: NDArray
    protocol: str
    binary: bool = False
    subsets: Mapping[str, NDArray] = field(default_factory=dict)
    costs: pd.DataFrame | None = None
    seeds: tuple[int, ...] = ()
    consecutive: bool = False

    @classmethod
    def official(cls, train: Flows, test: Flows, *, seeds: int = 1, **options: Any) -> Self:
        """Train on one file and test on another.

        `options` are `binary`, `subsets`, `costs` and `consecutive`.
        """
        check_count("seeds", seeds)
        _check_labels(train, test)
        options["subsets"] = _determined_subsets(test, options.get("subsets", {}))
        train, test = train.determined(), test.determined()
        n_tuning = min(TUNING_ROWS, 3 * len(train) // 4)
        tuning = stratified_sample(classes_of(train), n_tuning, 0, at_least=n_tuning // 500 + 4)
        if options.get("consecutive"):
            tuning = np.arange(len(train) - n_tuning, len(train))
        runs = [(np.arange(len(train)), np.arange(len(test)))] * seeds
        return cls(train, test, runs, tuning, "official split", **options)

    @classmethod
    def grouped_folds(cls, flows: Flows, *, n_folds: int = 3, **options: Any) -> Self:
        """Cross-validate on one file. Identical rows share a fold, unless folds are `consecutive`.

        There is one more fold than `n_folds`. It tunes the methods, and is never used for testing.
        """
        check_count("n_folds", n_folds)
        _check_labels(flows)
        options["subsets"] = _determined_subsets(flows, options.get("subsets", {}))
        flows = flows.determined()
        groups, rng = row_groups(flows.X), np.random.RandomState(0)
        fold = assign_folds(groups, classes_of(flows), n_folds + 1, rng).clip(0)
        if consecutive := options.get("consecutive"):
            fold = np.arange(len(flows)) * (n_folds + 1) // len(flows)
        if fold.max() < n_folds:
            raise ValueError(f"There are too few distinct flows for {n_folds} folds: add more.")
        spare = np.flatnonzero(fold == 0)
        tuning = spare[stratified_sample(classes_of(flows).iloc[spare], TUNING_ROWS, 0)]
        if consecutive:
            tuning = spare[:TUNING_ROWS]
        runs = [
            (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(1, n_folds + 1)
        ]
        protocol = f"{'consecutive' if consecutive else 'grouped'} folds of one file"
        return cls(flows, flows, runs, tuning, protocol, **options)

    def tuning_split(self) -> tuple[NDArray, NDArray]:
        """The positions in `tuning` that a trial learns from, and the quarter that scores it."""
        if self.consecutive:
            cut = 3 * len(self.tuning) // 4
            return np.arange(cut), np.arange(cut, len(self.tuning))
        sample = self.train.take(self.tuning)
        return grouped_split(sample.X, self.labels(sample), 0.25, 0)

    def with_seeds(self, seeds: Iterable[int]) -> Self:
        """The same task, in which each split of the rows is run once with each seed."""
        splits = [run for run, repeat in zip(self.runs, self.repeats, strict=True) if repeat == 0]
        runs = [(split, int(seed)) for seed in seeds for split in splits]
        return replace(self, runs=[split for split, _ in runs], seeds=tuple(s for _, s in runs))

    def seed(self, run: int) -> int:
        """The `random_state` of every model in this run."""
        return self.seeds[run] if self.seeds else run

    def labels(self, flows: Flows) -> NDArray:
        """The classes that this task asks for."""
        return np.array(two_classes(flows) if self.binary else flows.y, dtype=object)

    @property
    def repeats(self) -> list[int]:
        """For each run, the number of earlier runs that had the same rows."""
        return [
            sum(all(map(np.array_equal, run, earlier)) for earlier in self.runs[:i])
            for i, run in enumerate(self.runs)
        ]

    @property
    def simulated(self) -> bool:
        """Whether any of the flows were made up."""
        return self.train.simulated or self.test.simulated

    @property
    def judged(self) -> NDArray:
        """The positions in `test` of all runs, end to end."""
        return np.concatenate([test for _, test in self.runs])

    @property
    def unseen(self) -> NDArray:
        """A mask of `test`: attacks of a type that `train` lacks."""
        return ~np.asarray(types_of(self.test).isin(types_of(self.train).unique()))


def without_repeats(flows: Flows) -> Flows:
    """Each row once for each label that it has."""
    return flows.take(
        ~pd.DataFrame({"row": row_groups(flows.X), "y": classes_of(flows).array}).duplicated()
    )


def _determined_subsets(test: Flows, subsets: Mapping[str, ArrayLike]) -> dict[str, NDArray]:
    """Drop the undetermined rows from each of the caller's masks, as they are from `test`."""
    masks = {name: np.asarray(mask) for name, mask in subsets.items()}
    for name, mask in masks.items():
        if name == ALL or mask.dtype != bool or mask.shape != (len(test),):
            raise ValueError(
                f"Subset {name!r} must be a mask of the {len(test):,} test flows, the undetermined "
                f"ones included, and must not be called {ALL!r}."
            )
    return {name: mask[~test.undetermined] for name, mask in masks.items()}


def _check_labels(*files: Flows) -> None:
    for flows in files:
        if not isinstance(flows, Flows):
            raise ValueError(f"A task takes what read_flows gives, not a {type(flows).__name__}.")
        if not set(classes_of(flows).unique()) - {UNDETERMINED} > {NORMAL}:
            raise ValueError(
                "A task needs labelled flows, both normal ones and attacks. Check the `label` and "
                "`normal` that read_flows was given."
            )


def public_tasks(*names: str, load: Load = load_dataset) -> dict[str, Task]:
    """Return the tasks with these names, or all those of the committed leaderboard.

    Its tasks are "NSL-KDD", "NSL-KDD (5 classes)", "KDD99", "Kyoto", "LUFlow", "CIC-IDS2017",
    "UNSW-NB15 (folds)", "NetFlow ToN-IoT", "NetFlow BoT-IoT", "NetFlow UNSW-NB15" and "NetFlow
    CSE-CIC". Others come only by name: "UNSW-NB15", which is that data set's official split, and
    tasks that tell the attacks apart, such as "NetFlow ToN-IoT (10 classes)".
    `load(name, split)` reads a file: give `simulate_dataset` to try things out without the data.
    """
    if unknown := [name for name in names if name not in BUILDERS]:
        raise ValueError(
            f"There is no public task {unknown[0]!r}: choose from {', '.join(BUILDERS)}. "
            "For a file of your own, pass what read_flows gives."
        )
    load = cache(load)
    return {name: BUILDERS[name](load) for name in names or COMMITTED}


def _nsl_kdd(load: Load, seeds: int, binary: bool) -> Task:
    train, test = load("nsl-kdd", "train"), load("nsl-kdd", "test")
    hard = {"KDDTest-21": (test.meta["difficulty"] != "21").to_numpy()}
    return Task.official(train, test, seeds=seeds, binary=binary, subsets=hard)


def _kdd99(load: Load) -> Task:
    train, test = load("kdd99", "train"), load("kdd99", "test")
    new = {"new rows": is_new(test.X, train.X)}
    return Task.official(without_repeats(train), test, subsets=new, costs=CUP_COSTS)


def _two_files(name: str, train: str, test: str, load: Load, binary: bool = True) -> Task:
    files = (load(name, split).determined(warn=False) for split in (train, test))
    return Task.official(*files, binary=binary)


def _folds(name: str, split: str, load: Load, binary: bool = True) -> Task:
    return Task.grouped_folds(load(name, split), binary=binary)


def _netflow(network: str, load: Load, binary: bool = True) -> Task:
    # A few flows have so many copies that they can decide a score, so each also counts just once.
    flows = load("netflow", network)
    first_copies = ~flows.X.duplicated().to_numpy()
    return Task.grouped_folds(flows, binary=binary, subsets={"distinct rows": first_copies})


COMMITTED: dict[str, Callable[[Load], Task]] = {
    "NSL-KDD": partial(_nsl_kdd, seeds=3, binary=True),
    "NSL-KDD (5 classes)": partial(_nsl_kdd, seeds=1, binary=False),
    "KDD99": _kdd99,
    "Kyoto": partial(_two_files, "kyoto", "2015-01", "2015-02"),
    "LUFlow": partial(_two_files, "luflow", "2020-07-08", "2021-01-05"),
    "CIC-IDS2017": partial(_folds, "cic-ids2017", "sample", binary=False),
    "UNSW-NB15 (folds)": partial(_folds, "unsw-nb15", "test"),
    "NetFlow ToN-IoT": partial(_netflow, "ton-iot"),
    "NetFlow BoT-IoT": partial(_netflow, "bot-iot"),
    "NetFlow UNSW-NB15": partial(_netflow, "unsw-nb15"),
    "NetFlow CSE-CIC": partial(_netflow, "cse-cic-ids2018"),
}
BUILDERS = COMMITTED | {
    # The committed results were made without UNSW-NB15's training file.
    "UNSW-NB15": partial(_two_files, "unsw-nb15", "train", "test"),
    "UNSW-NB15 (10 classes)": partial(_two_files, "unsw-nb15", "train", "test", binary=False),
    "UNSW-NB15 (folds, 10 classes)": partial(_folds, "unsw-nb15", "test", binary=False),
    "NetFlow ToN-IoT (10 classes)": partial(_netflow, "ton-iot", binary=False),
    "NetFlow BoT-IoT (5 classes)": partial(_netflow, "bot-iot", binary=False),
    "NetFlow UNSW-NB15 (10 classes)": partial(_netflow, "unsw-nb15", binary=False),
    "NetFlow CSE-CIC (15 classes)": partial(_netflow, "cse-cic-ids2018", binary=False),
}
