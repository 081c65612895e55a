"""What is in the data, and what in it could make the scores mislead."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import stratified_sample
from ids_core.detector.recipes import MAX_CATEGORIES
from ids_core.detector.training.split import Split
from ids_core.features.encoding import FlowEncoder

GIVEAWAY = "balanced >= 0.97 or (balanced >= 0.95 and plain >= 0.99)"  # one column's accuracy
FEW_ROWS = 20
SAMPLE_ROWS = 40_000


@dataclass(frozen=True)
class Health:
    """The findings of `check_health`.

    Attributes
    ----------
    classes : the `training` and `test` rows of each class.
    set_aside : for each column that is not a feature, the `reason`.
    repairs : the `gaps`, `infinities` and `unseen` symbols of each column that has any.
    constant : the columns that never vary in training.
    n_repeated : training rows whose features repeat an earlier row's.
    n_shared : test rows whose features occur in training.
    warnings : sentences about whatever could make the scores mislead.
    """

    classes: pd.DataFrame
    set_aside: pd.DataFrame
    repairs: pd.DataFrame
    constant: list[str]
    n_repeated: int
    n_shared: int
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
    seen, tested = (_row_hashes(flows.X, encoder.categories_) for flows in (train, test))
    n_shared = int(tested.isin(seen).sum())

    warnings = list(_leak_warnings(train))
    if split.unread_labels:
        warnings.append(
            f"What looks like a label, in {_listed(split.unread_labels)}, was used neither as a "
            "label nor as a feature. Any attacks that it marks were taken as normal. To use it, "
            "give LABEL and NORMAL in place of ASSUME_NORMAL."
        )
    if n_shared:
        warnings.append(
            f"{n_shared:,} of the {len(test):,} test rows ({n_shared / len(test):.1%}) also occur "
            "in training. A model can score on those from memory, so new traffic may go worse."
        )
    if not split.novelty_only:
        warnings += _class_warnings(classes)
    crowded = [name for name in encoder.categories_ if n_values[name] > max(100, len(train) / 10)]
    if crowded:
        warnings.append(
            f"So many different values occur in {_listed(crowded)} that it may be an identifier. "
            f"At most the {MAX_CATEGORIES} commonest are used."
        )
    return Health(
        classes=classes,
        set_aside=pd.DataFrame(train.set_aside.items(), columns=["column", "reason"]),
        repairs=repairs[repairs.any(axis=1)],
        constant=list(n_values.index[n_values == 1]),
        n_repeated=int(seen.duplicated().sum()),
        n_shared=n_shared,
        warnings=warnings,
    )


def single_column_accuracy(flows: Flows) -> pd.DataFrame:
    """How well each column alone tells attacks from normal flows, best first.

    Half of the rows say, for each bin or symbol, which kind it is more typical of. The other half
    gives the accuracy: `balanced` on an even mix of the two kinds, and `plain` on their own mix.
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
        return  # many columns single out a handful of rows, and small classes have their warning
    if len(leaks := single_column_accuracy(train).query(GIVEAWAY)["balanced"]):
        others = f" So does each of {_listed(leaks.index[1:])}." if len(leaks) > 1 else ""
        yield (
            f"Column {leaks.index[0]!r} all but gives away the label: alone, it is right on "
            f"{leaks.iloc[0]:.1%} of a balanced mix.{others} If that comes from how the data was "
            "made or labelled, delete such columns and train again."
        )


def _class_warnings(classes: pd.DataFrame) -> Iterator[str]:
    if len(new := classes.index[classes["training"] == 0]):
        yield f"Only the test rows have {_listed(new)}. The detector has not learned that."
    if len(few := classes.index[classes["training"].between(1, FEW_ROWS - 1)]):
        yield f"Training has under {FEW_ROWS} rows of {_listed(few)}: too few to learn well."


def _row_hashes(X: pd.DataFrame, symbolic: Iterable[str]) -> pd.Series:
    """Equal for equal rows of two files, even where one holds a column as whole numbers."""
    dtypes = dict.fromkeys(X, "float64") | dict.fromkeys(symbolic, "string")
    return pd.util.hash_pandas_object(X.astype(dtypes), index=False)


def _listed(names: Iterable[str], most: int = 6) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")
