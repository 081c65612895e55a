"""`OwnExperiment`, which runs a notebook on any data and writes into a folder of its own."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import precision_recall_fscore_support

from ids_core._utils.checks import check_count
from ids_core._utils.digests import file_digest
from ids_core.data.datasets import DATASETS, ON_DEMAND
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import first_of_each, grouped_split, row_groups, stratified_sample
from ids_core.io.read import read_flows
from ids_core.lab.experiment import Experiment
from ids_core.lab.folders import BUILD, PROVENANCE
from ids_core.lab.tables import (
    as_rows,
    literal,
    say,
    show,
    to_latex,
    without_formulas,
    write_result,
)

RARE_ROWS = 20  # a sample keeps this many rows of each class that has them
MAX_CLASSES = 100


class Split(NamedTuple):
    """Training rows, test rows, and the weights that give the test rows their file's class mix."""

    train: Flows
    test: Flows
    weights: NDArray

    def class_scores(self, predicted: ArrayLike) -> pd.DataFrame:
        """Each tested class's precision, recall and F1. One never predicted has no precision."""
        truth, predicted = np.asarray(self.test.y, dtype=str), np.asarray(predicted, dtype=str)
        names = np.unique(truth)
        precision, recall, f1, _ = precision_recall_fscore_support(
            truth, predicted, labels=names, sample_weight=self.weights, zero_division=np.nan
        )
        return pd.DataFrame({"class": names, "precision": precision, "recall": recall, "f1": f1})

    def scores(self, predicted: ArrayLike) -> dict[str, float]:
        """Accuracy and macro F1 over the classes, and the two rates of alerts of any class."""
        truth, predicted = np.asarray(self.test.y), np.asarray(predicted)
        alerts = pd.Series(self.weights * (predicted != NORMAL)).groupby(truth != NORMAL).sum()
        rates = alerts / pd.Series(self.weights).groupby(truth != NORMAL).sum()
        return {
            "accuracy": float(np.average(truth == predicted, weights=self.weights)),
            "f1_macro": self.class_scores(predicted)["f1"].mean(),
            "detection_rate": rates.get(True, np.nan),
            "false_positive_rate": rates.get(False, np.nan),
        }


class OwnExperiment(Experiment):
    """An `Experiment` on your own data, which writes into a new folder in `out` (output/).

    `data` and `test` are each a file or folder of labelled flows, which `read_flows` reads with
    the `options`, or a public set such as "unsw-nb15" or "kyoto/2015-01". They become `flows`
    and `test_flows`, without their undetermined rows.
    """

    _small_formats = ("png", "pdf")

    def __init__(
        self, name: str, size: str, data: Any, test: Any = None, *, out: Any = None, **options: Any
    ) -> None:
        parent = Path(str(out or (BUILD / "small/output" if size == "small" else "output")))
        self._stem = parent.expanduser() / f"{name}-{Path(str(data)).stem}"
        super().__init__(name, size)
        self.flows = self._read_labelled(str(data), options)
        self.test_flows = self._read_labelled(str(test), options) if test else None
        rows = pd.concat([self.flows.X, self.flows.y], axis=1)
        self._distinct = self.flows.take(first_of_each(row_groups(rows)))
        if not 2 <= (n_classes := len(set(np.asarray(self.flows.y)))) <= MAX_CLASSES:
            raise ValueError(
                f"A study needs 2 to {MAX_CLASSES} classes, and {data} has {n_classes:,}. "
                "If the wrong column was taken for the classes, name the right one as label."
            )

    def class_counts(self) -> pd.DataFrame:
        """The rows of each class in the data and the test flows, with the largest class first."""
        given = {"data": self.flows, "test": self.test_flows}
        counts = {part: pd.Series(flows.y).value_counts() for part, flows in given.items() if flows}
        return pd.DataFrame(counts).fillna(0).astype(int).rename_axis("class")

    def split(self, seed: int, n_rows: int, test_rows: int) -> Split:
        """Sample training and test rows by class, keeping up to 20 rows of even the rarest.

        A row that `flows` repeats is taken once, or a single flow could decide a score. Without
        test flows, a quarter of the rows is held out.
        """
        check_count("n_rows", n_rows)
        check_count("test_rows", test_rows)
        train, test = self._distinct, self.test_flows
        mix = pd.Series((test or self.flows).y).value_counts()
        if test is None:
            train, test = map(train.take, grouped_split(train.X, np.asarray(train.y), 0.25, seed))
        if not len(test):
            raise ValueError("No class has two different flows, so none is left to test on.")
        train, test = (
            flows.take(stratified_sample(np.asarray(flows.y), n, seed, at_least=RARE_ROWS))
            for flows, n in [(train, n_rows), (test, test_rows)]
        )
        classes = pd.Series(test.y)
        return Split(train, test, classes.map(mix / classes.value_counts()).to_numpy(float))

    def save(self, table: pd.DataFrame, name: str, *, varies: Collection[str] = ()) -> None:
        """Write a result table, as `Experiment.save` does, for a spreadsheet to open safely."""
        super().save(without_formulas(table), name, varies=varies)

    def table(self, table: pd.DataFrame, name: str, digits: int = 2, *, folded: str = "") -> None:
        """Show a table, and write it as CSV and, rounded as it is shown, as LaTeX."""
        show(table, digits, folded=folded)
        if not self._redirected:  # `make export` writes the tables of a committed run
            with self._writing(Path("tables", f"{name}.csv")) as path:
                write_result(without_formulas(table), path, simulated=self.simulated)
            head, body = as_rows(table, digits)
            if self.simulated:
                head.insert(0, ["SIMULATED TRAFFIC: not a result", *[None] * (len(head[0]) - 1)])
            with self._writing(Path("tables", f"{name}.tex")) as path:
                path.write_text(to_latex(head, body), "utf-8")

    def say_folder(self) -> None:
        """Say where this run's files are."""
        folder = "a new folder in output/" if self._redirected else literal(str(self._new_folder))
        say(f"Your run's tables, figures and provenance are in {folder}.")

    def _read_labelled(self, source: str, options: dict[str, Any]) -> Flows:
        name, _, split = source.partition("/")
        path = Path(source).expanduser()
        if name in DATASETS and not path.is_file():
            split = split or next(s for s in DATASETS[name] if (name, s) not in ON_DEMAND)
            return self.load(name, split, small_rows=None).determined(warn=False)
        if not source or not path.exists():
            raise ValueError(
                f"There is no file {source!r} in {Path.cwd()}, and the public sets are "
                f"{', '.join(DATASETS)}."
            )
        flows = read_flows(path, **{k: v for k, v in options.items() if v is not None})
        if flows.y is None:
            raise ValueError(f"{source} has no column of classes that we know. Name it as label.")
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        self._data |= {str(file): sha for file in files if (sha := file_digest(file))}
        return flows.determined()

    @cached_property
    def _new_folder(self) -> Path:
        """A numbered folder that no other run has, even one that starts at the same moment."""
        self._stem.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            with suppress(FileExistsError):
                (folder := Path(f"{self._stem}-{number}")).mkdir()
                break
        return folder

    def _place(self, path: Path) -> Path:
        if self._redirected:  # `make reproduce` and `make verify` choose the folder
            return super()._place(path)
        self._check_parameters()
        self.folder = self._new_folder
        if path.parent == PROVENANCE:
            return self.folder / "provenance.json"
        return self.folder / path.parent.name / path.name

    def _write_provenance(self) -> None:
        if self._written:  # a run that fails before its first result leaves no folder
            super()._write_provenance()
