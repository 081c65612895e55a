"""From the methods' decisions on a task to the leaderboard's tables."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, hstack
from sklearn.metrics import roc_curve

from ids_core.compare.labels import classes_of, row_costs
from ids_core.compare.tasks import ALL, Task
from ids_core.compare.uncertainty import group_sums, holm, paired_test, resampled_totals
from ids_core.data.flows import NORMAL
from ids_core.data.splits import row_groups

CLASS_METRICS = ("f1_macro", "balanced_accuracy")
TOTALS = ("rows", "right", "attacks", "caught", "alarms", "unseen", "unseen_caught")
CURVE_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5)


class TaskResults:
    """The leaderboard's tables for one task.

    `outcomes` has a row for each `method` and `run`, with what `evaluate` gave for it. The runs
    are pooled: each test row counts once for each run that tested on it.
    """

    def __init__(self, task: Task, outcomes: pd.DataFrame) -> None:
        self.task, self.rows = task, task.judged
        self.by_method = {
            str(name): runs.sort_values("run")
            for name, runs in outcomes.groupby("method", sort=False)
        }
        self.names = pd.Index(sorted({*task.labels(task.train), *task.labels(task.test)}))
        # Categories are much quicker to compare than strings.
        self.truth = pd.Categorical(task.labels(task.test), self.names)[self.rows]
        self.attack = np.asarray(self.truth != NORMAL)
        self.groups = row_groups(task.test.X)[self.rows]
        self.run = np.repeat(np.arange(len(task.runs)), [len(test) for _, test in task.runs])
        self.repeat = np.array(task.repeats)[self.run]
        self.unseen = task.unseen[self.rows]
        self.right = {
            name: self._pooled(name, "predicted") == np.asarray(self.truth)
            for name in self.by_method
        }
        self.costs = [] if task.costs is None else ["cost", "cheapest_cost"]
        self.counts = {name: self._counts(name) for name in self.by_method}

    def scores(self, class_metrics: bool = False) -> pd.DataFrame:
        """A row for each subset and method. `_low` and `_high` bound a 95% bootstrap interval."""
        table, unwanted = [], [] if class_metrics else list(CLASS_METRICS)
        for subset, mask in self._subsets():
            sums = [self._sums(name, mask, self.groups) for name in self.by_method]
            resamples = np.hsplit(resampled_totals(hstack(sums, format="csr")), len(sums))
            for (name, runs), resampled in zip(self.by_method.items(), resamples, strict=True):
                by_run = self._sums(name, mask, self.run).toarray()
                rates = self._rates(by_run.sum(axis=0, keepdims=True)).iloc[0].drop(unwanted)
                bounds = self._rates(resampled).quantile([0.025, 0.975])
                row = {"subset": subset, "method": name, "rows": len(np.unique(self.rows[mask]))}
                for rate, value in rates.items():
                    low, high = bounds[rate]
                    row |= {rate: value, f"{rate}_low": low, f"{rate}_high": high}
                row["accuracy_sd"] = self._rates(by_run)["accuracy"].std()
                table.append(row | dict(runs[["fit_seconds", "predict_seconds"]].mean()))
        return pd.DataFrame(table)

    def pairs(self, metric: str = "accuracy", reference: str | None = None) -> pd.DataFrame:
        """For each subset and two methods: the `difference` in `metric`, `method` less `other`.

        Its 95% interval allows for the test rows and for the seeds, and `p_value` has Holm's
        correction within the subset. With a `reference`, that method is the only `other`.
        """
        names = list(self.by_method)
        wanted = list(combinations(names, 2))
        if reference is not None:
            wanted = [(name, reference) for name in names if name != reference]
        table = []
        for subset, mask in self._subsets():
            whole, left_out, seeded = {}, {}, {}
            for name in names:
                sums, by_seed = (self._sums(name, mask, by) for by in (self.groups, self.repeat))
                totals = sums.sum(axis=0)[None]
                whole[name], left_out[name], seeded[name] = (
                    self._rates(part)[metric].to_numpy()
                    for part in (totals, totals - sums.toarray(), by_seed.toarray())
                )
            for a, b in wanted:
                gap = (whole[a] - whole[b]).item()
                margin, p = paired_test(gap, left_out[a] - left_out[b], seeded[a] - seeded[b])
                table.append((subset, a, b, gap, gap - margin, gap + margin, p))
        numbers = ["difference", "difference_low", "difference_high", "p_value"]
        pairs = pd.DataFrame(table, columns=["subset", "method", "other", *numbers])
        pairs = pairs.astype(dict.fromkeys(numbers, float))
        adjusted = pairs.groupby("subset")["p_value"].transform(lambda p: holm(p.to_numpy()))
        return pairs.assign(p_value=adjusted)

    def predictions(self) -> pd.DataFrame:
        """A row for each method, run and test row: its `label`, `prediction` and `odds`."""
        seeds = np.array([self.task.seed(run) for run in range(len(self.task.runs))])
        rows = {
            "run": self.run,
            "seed": seeds[self.run],
            "row": self.task.test.X.index[self.rows],
            "label": np.asarray(self.truth),
        }
        return pd.concat(
            pd.DataFrame({"method": name} | rows).assign(
                prediction=self._pooled(name, "predicted"), odds=self._pooled(name, "score")
            )
            for name in self.by_method
        )

    def classes(self) -> pd.DataFrame:
        """For each method and class of the data set: its test `rows`, and the `recall`.

        On a binary task an attack is recalled if it is called an attack.
        """
        families = classes_of(self.task.test).iloc[self.rows].to_numpy()
        counts = pd.Series(self.rows).groupby(families).nunique()
        recall = pd.DataFrame(self.right).groupby(families).mean().rename_axis("class")
        table = recall.melt(var_name="method", value_name="recall", ignore_index=False)
        return table.assign(rows=table.index.map(counts)).reset_index()

    def curves(self) -> pd.DataFrame:
        """Each method's detection rate as its threshold moves, read off at fixed false alarms."""
        table = []
        for name in self.by_method:
            alarms, detected, _ = roc_curve(self.attack, self._pooled(name, "score"))
            rates = np.interp(CURVE_RATES, alarms, detected)
            table += [(name, *point) for point in zip(CURVE_RATES, rates, strict=True)]
        return pd.DataFrame(table, columns=["method", "false_positive_rate", "detection_rate"])

    def _pooled(self, method: str, column: str) -> NDArray:
        return np.concatenate([np.asarray(part) for part in self.by_method[method][column]])

    def _subsets(self) -> Iterator[tuple[str, NDArray]]:
        yield ALL, np.ones(len(self.rows), dtype=bool)
        for name, mask in self.task.subsets.items():
            yield name, np.asarray(mask)[self.rows]

    def _sums(self, method: str, mask: NDArray, groups: NDArray) -> csr_array:
        """The `_counts` of the rows in `mask`, with a row for each group."""
        return group_sums(self.counts[method][mask], groups[mask])

    def _counts(self, method: str) -> csr_array:
        """What each row adds to the totals from which every rate follows.

        The columns are `TOTALS` and the costs, then each class's rows, predictions and hits.
        """
        predicted, right = self._pooled(method, "predicted"), self.right[method]
        alert, attack, unseen = predicted != NORMAL, self.attack, self.unseen
        counts = [np.ones(len(right)), right, attack, alert & attack, alert & ~attack]
        counts += [unseen, alert & unseen]
        if (costs := self.task.costs) is not None:
            for decisions in (predicted, self._pooled(method, "cheapest")):
                counts.append(row_costs(self.truth, decisions, costs))
        one_hot = eye_array(len(self.names), format="csr")
        true, called = one_hot[self.truth.codes], one_hot[self.names.get_indexer(predicted)]
        return hstack([csr_array(np.column_stack(counts)), true, called, true * called], "csr")

    def _rates(self, totals: NDArray) -> pd.DataFrame:
        """The scores, from rows of summed `_counts`."""
        columns = [*TOTALS, *self.costs]
        t = pd.DataFrame(totals[:, : len(columns)], columns=columns)
        true, called, hits = map(pd.DataFrame, np.hsplit(totals[:, len(columns) :], 3))
        normal, alerts = t["rows"] - t["attacks"], t["caught"] + t["alarms"]
        spread = np.sqrt(t["attacks"] * normal * alerts * (t["rows"] - alerts))
        rates = {
            "accuracy": t["right"] / t["rows"],
            "mcc": ((t["caught"] * normal - t["alarms"] * t["attacks"]) / spread).fillna(0),
            "detection_rate": t["caught"] / t["attacks"],
            "false_positive_rate": t["alarms"] / normal,
            "unseen_recall": t["unseen_caught"] / t["unseen"],
            # As in scikit-learn, the means pass over a class that has nothing to count.
            "f1_macro": (2 * hits / (true + called)).mean(axis=1),
            "balanced_accuracy": (hits / true).mean(axis=1),
        }
        return pd.DataFrame(rates | {name: t[name] / t["rows"] for name in self.costs})


def tied_with_best(scores: pd.DataFrame, pairs: pd.DataFrame, level: float = 0.05) -> set[str]:
    """Within one subset: the most accurate method, and those not shown to be less so."""
    best = scores.loc[scores["accuracy"].idxmax(), "method"]
    close = pairs.loc[pairs["p_value"] >= level, ["method", "other"]]
    return {best, *close[(close == best).any(axis=1)].to_numpy().ravel()}
