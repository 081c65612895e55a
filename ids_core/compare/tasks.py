"""A task of the leaderboard: which rows tune a method, which train it, and which test it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core._utils.checks import check_count
from ids_core.compare.labels import classes_of, types_of
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows, two_classes
from ids_core.data.splits import assign_folds, grouped_split, row_groups, stratified_sample

TUNING_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Task:
    """A column of the leaderboard. Make one with `Task.official` or `Task.grouped_folds`.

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

    def __post_init__(self) -> None:
        if any(isinstance(f, Flows) and f.undetermined.any() for f in (self.train, self.test)):
            raise ValueError("A task cannot hold undetermined flows. Give it flows.determined().")

    @classmethod
    def official(cls, train: Flows, test: Flows, *, seeds: int = 1, **options: Any) -> Self:
        """Train on one file and test on another.

        `options` are `binary`, `subsets`, `costs` and `consecutive`.
        """
        check_count("seeds", seeds)
        _check_labels(train, test)
        options = _with_determined_subsets(test, options)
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
        options = _with_determined_subsets(flows, options)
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


def _with_determined_subsets(test: Flows, options: dict[str, Any]) -> dict[str, Any]:
    """Drop the undetermined rows from each of the caller's masks, as they are from `test`."""
    determined = ~test.undetermined
    if determined.all():
        return options
    subsets = {name: np.asarray(mask) for name, mask in options.get("subsets", {}).items()}
    for name, mask in subsets.items():
        if len(mask) != len(test):
            raise ValueError(
                f"Subset {name!r} has {len(mask):,} entries. Give one for each of the "
                f"{len(test):,} test flows, the undetermined ones included."
            )
    return options | {"subsets": {name: mask[determined] for name, mask in subsets.items()}}


def _check_labels(*files: Flows) -> None:
    for flows in files:
        if not isinstance(flows, Flows):
            raise ValueError(f"A task takes what read_flows gives, not a {type(flows).__name__}.")
        if not set(classes_of(flows).unique()) - {UNDETERMINED} > {NORMAL}:
            raise ValueError(
                "A task needs labelled flows, both normal ones and attacks. Check the `label` and "
                "`normal` that read_flows was given."
            )
