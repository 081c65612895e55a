"""Checks on the data: what it holds, and what in it could make the test scores misleading."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ids_core._utils.checks import option
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import row_groups, stratified_sample
from ids_core.detector.classifiers import MAX_CATEGORIES
from ids_core.detector.training.split import Split
from ids_core.features.encoding import FlowEncoder
from ids_core.io.formats import named

# A column leaks the label if its `single_column_accuracy` meets this condition.
LEAK = "balanced >= 0.97 or (balanced >= 0.95 and plain >= 0.99)"
FEW_ROWS = 20
SAMPLE_ROWS = 40_000


@dataclass(frozen=True)
class Health:
    """The findings of `check_health`.

    Attributes
    ----------
    classes : the `training` and `test` rows of each class.
    set_aside : for each column that is not a feature, the `reason`.
    repairs : the `gaps` (missing values), `infinities` and `unseen` categories of each column.
    constant : the columns that never vary in training.
    n_repeated : training rows whose features repeat an earlier row's.
    warnings : a message for each thing that could make the scores misleading.
    """

    classes: pd.DataFrame
    set_aside: pd.DataFrame
    repairs: pd.DataFrame
    constant: list[str]
    n_repeated: int
    warnings: list[str]


def check_health(split: Split) -> Health:
    """Count classes, repairs and repeated rows, and look for leaks."""
    train, test = split.train, split.test
    counts = {
        "training": pd.Series(train.y).value_counts(),
        "test": pd.Series(test.y).value_counts(),
    }
    classes = pd.DataFrame(counts).fillna(0).astype(int).rename_axis("class")
    classes = classes.sort_index().sort_values("training", ascending=False, kind="stable")

    encoder = FlowEncoder(max_categories=max(len(train), 1)).fit(train.X)
    repairs = (encoder.count_repairs(train.X) + encoder.count_repairs(test.X)).rename_axis("column")
    n_values = train.X.nunique(dropna=False)

    warnings = list(_leak_warnings(train))
    if split.unused_labels:
        warnings.append(
            f"These columns look like labels: {_listed(split.unused_labels)}. They were used "
            "neither as labels nor as features, so any attacks that they mark were taken as "
            f"normal. To use one, give {option('label')} and {option('normal')} in place of "
            f"{option('assume_normal')}."
        )
    if not split.novelty_only:
        warnings += _class_warnings(classes)
    unknown = [name for name in encoder.categories_ if name not in named(train.format).features]
    varied = [name for name in unknown if n_values[name] > max(100, len(train) / 10)]
    if varied:
        warnings.append(
            f"These columns have so many different values that they may be identifiers: "
            f"{_listed(varied)}. Only the {MAX_CATEGORIES} commonest values of each are used."
        )
    return Health(
        classes=classes,
        set_aside=pd.DataFrame(train.set_aside.items(), columns=["column", "reason"]),
        repairs=repairs[repairs.any(axis=1)],
        constant=list(n_values.index[n_values == 1]),
        n_repeated=len(train) - len(np.unique(row_groups(train.X))),
        warnings=warnings,
    )


def single_column_accuracy(flows: Flows) -> pd.DataFrame:
    """How well each column alone tells attacks from normal flows, best first.

    Half of the rows train a rule that calls each bin or category normal or attack. The other half
    gives its accuracy: `balanced` for an even mix of the two, and `plain` for the mix in `flows`.
    """
    attack = np.asarray(flows.y != NORMAL)
    mix = np.bincount(attack) / len(attack)
    rows = stratified_sample(attack, SAMPLE_ROWS, 0, at_least=SAMPLE_ROWS // 4)
    X, attack = flows.X.iloc[rows], attack[rows]
    learn = np.isin(np.arange(len(X)), stratified_sample(attack, len(X) // 2, 0))
    encoder = FlowEncoder("bins", "codes", n_bins=256, max_categories=1000).fit(X[learn])
    recalls = {}
    for name, values in zip(X, encoder.transform(X).T, strict=True):
        cells, cell = np.unique(values, return_inverse=True)
        attacks, normals = (
            np.bincount(cell[learn & kind], minlength=len(cells)) / (learn & kind).sum()
            for kind in (attack, ~attack)
        )
        right = pd.Series((attacks > normals)[cell] == attack)
        recalls[name] = right[~learn].groupby(attack[~learn]).mean()
    table = pd.DataFrame(recalls).reindex([False, True], fill_value=0.0).T
    accuracy = pd.DataFrame({"balanced": table.mean(axis=1), "plain": table @ mix})
    return accuracy.sort_values("balanced", ascending=False, kind="stable")


def _leak_warnings(train: Flows) -> Iterator[str]:
    n_normal = np.sum(train.y == NORMAL)
    if min(n_normal, len(train) - n_normal) < FEW_ROWS:
        return  # many columns can separate so few rows by chance, and there is another warning
    if len(leaks := single_column_accuracy(train).query(LEAK)["balanced"]):
        others = f" So does each of {_listed(leaks.index[1:])}." if len(leaks) > 1 else ""
        yield (
            f"Column {leaks.index[0]!r} nearly gives away the label: alone, it has a balanced "
            f"accuracy of {leaks.iloc[0]:.1%}.{others} If that comes from how the data was made or "
            "labelled, delete such columns and train again."
        )


def _class_warnings(classes: pd.DataFrame) -> Iterator[str]:
    if len(new := classes.index[classes["training"] == 0]):
        yield f"Only the test rows have {_listed(new)}. The detector was not trained on that."
    if len(few := classes.index[classes["training"].between(1, FEW_ROWS - 1)]):
        yield f"Training has under {FEW_ROWS} rows of {_listed(few)}: too few to learn well."


def _listed(names: Iterable[str], most: int = 6) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")
