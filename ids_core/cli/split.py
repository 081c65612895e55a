"""Splitting flows into training rows and test rows, and checking that the test can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core._utils.checks import command
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import grouped_split, row_groups, stratified_sample
from ids_core.detector.classifiers import MAX_CATEGORIES
from ids_core.detector.inputs import check_labels, match_columns
from ids_core.features.encoding import FlowEncoder
from ids_core.io.formats import SECOND_LABEL, named
from ids_core.io.table import quote_values
from ids_core.io.times import Clock, start_times, time_columns

TEST_SHARE = 0.25
SPLITS = ("random", "grouped", "time", "order")
OTHER_SPLITS = "If the file is in order of time, use `split='order'`."
# A column leaks the label if its `single_column_accuracy` meets this condition.
LEAK = "balanced >= 0.97 or (balanced >= 0.95 and plain >= 0.99)"
FEW_ROWS = 20
SAMPLE_ROWS = 40_000


class Split(NamedTuple):
    """The training rows and the test rows, and how they were chosen."""

    train: Flows
    test: Flows
    kind: str  # one of SPLITS, or "file"
    description: str  # of the test rows
    whole: Flows  # what the saved detector learns from: all but the rows of a test file
    assumed: tuple[bool, ...] = (False,)  # whether each of those files was taken as all normal
    unused_labels: tuple[str, ...] = ()  # the columns of such files that look like labels
    assume_normal: bool = False  # as in `Detector.fit`

    @property
    def novelty_only(self) -> bool:
        """Whether there is no attack to learn from."""
        return bool(np.all(self.train.y == NORMAL))

    @property
    def attack(self) -> NDArray[np.bool_]:
        """A mask of the test rows that are attacks."""
        return np.asarray(self.test.y != NORMAL)

    @property
    def has_times(self) -> bool:
        return bool(time_columns(self.whole))


def split_flows(
    flows: Flows,
    how: str = "random",
    second: Flows | None = None,
    seed: int = 0,
    *,
    assume_normal: bool = False,
) -> Split:
    """Hold out a quarter of `flows`, or test on the `second` file and train on all of the first.

    `how` chooses the quarter: "random" (a frequent flow is then on both sides, as it will recur),
    "grouped" (random, with identical rows on one side), "time" (the latest) or "order" (the last).
    Undetermined rows go to neither side. With `assume_normal`, unlabelled flows count as normal.
    """
    if how not in SPLITS:
        raise ValueError(f"split must be one of {', '.join(SPLITS)}, not {how!r}.")
    if second is not None and how in ("time", "order"):
        raise ValueError(f"Give either a test file or split {how!r}, not both.")
    train = _labelled(flows, assume_normal, "The flows have")
    labels = check_labels(train)
    n_attacks = int((labels != NORMAL).sum())
    if assume_normal and n_attacks:
        raise ValueError(
            f"The labels mark {n_attacks:,} flows as attacks, so the flows cannot be assumed "
            "normal. Train without `assume_normal=True`, or check `normal`."
        )
    if second is None:
        split = _hold_out_quarter(train, how, seed)
    elif second.y is None and not assume_normal:
        raise ValueError(
            f"The test file has no labels. To score such flows, use `{command('detect')}`."
        )
    else:
        test = _labelled(second, assume_normal, "The test file has")
        test = replace(test, X=match_columns(test, list(train.X.columns)))
        split = Split(train, test, "file", "a second file", train)
        if not n_attacks and split.attack.all():
            split = _with_attacks(_hold_out_quarter(train, how, seed), test)
    if n_attacks:
        _check_both_kinds(split)
    files = [flows] if second is None else [flows, second]
    return split._replace(
        assumed=tuple(file.y is None for file in files),
        assume_normal=assume_normal,
        unused_labels=tuple(dict.fromkeys(name for file in files for name in _unused_labels(file))),
    )


def _labelled(flows: Flows, assume_normal: bool, subject: str) -> Flows:
    """The flows whose class is known or assumed."""
    if flows.y is not None:
        if flows.undetermined.all():
            raise ValueError(
                f"{subject} only undetermined rows, labelled as neither normal nor an attack. "
                "Give flows whose class is known."
            )
        return flows.determined(warn=False)
    if not assume_normal:
        names = quote_values(_unused_labels(flows), 3)
        guess = f" (perhaps {names})" if names else ""
        raise ValueError(
            f"{subject} no labels that were recognised. If a column holds them{guess}, name it "
            "with `label` and its value for benign traffic with `normal`. If the traffic is all "
            "normal, train with `assume_normal=True`."
        )
    y = pd.Series(NORMAL, flows.X.index, dtype=str)
    return replace(flows, y=y, attack=y)


def _unused_labels(flows: Flows) -> list[str]:
    """The columns of unlabelled flows that look like labels."""
    if flows.y is not None:
        return []
    return [name for name, reason in flows.set_aside.items() if reason == SECOND_LABEL]


def _hold_out_quarter(flows: Flows, how: str, seed: int) -> Split:
    if how in ("random", "grouped"):
        identity = flows.X if how == "grouped" else np.arange(len(flows))
        rows = grouped_split(identity, np.asarray(flows.y), TEST_SHARE, random_state=seed)[1]
        held_out = np.isin(np.arange(len(flows)), rows)
        description = "a random quarter" + ", with identical rows on one side" * (how == "grouped")
    elif how == "order":
        held_out = np.arange(len(flows)) >= (1 - TEST_SHARE) * len(flows)
        description = "the last quarter of the file"
    else:
        held_out = (_time_ranks(flows) > (1 - TEST_SHARE) * len(flows)).to_numpy()
        description = f"the latest quarter, by {time_columns(flows)[-1]!r}"
    train, test = flows.take(~held_out), flows.take(held_out)
    if not len(test):
        raise ValueError(
            f"With {description} as the test set, no rows are left to test on. Add more varied "
            "flows, or choose another split."
        )
    return Split(train, test, how, description, flows)


def _with_attacks(split: Split, attacks: Flows) -> Split:
    """Add a test file that has only attacks to the held-out normal flows of `split`."""
    X = pd.concat([split.test.X, attacks.X], ignore_index=True)
    y = pd.concat([split.test.y, attacks.y], ignore_index=True)
    return split._replace(
        test=replace(split.test, X=X, y=y, attack=y, meta=X[[]]),
        description=f"{split.description}, and the attacks of a second file",
    )


def _check_both_kinds(split: Split) -> None:
    for side, flows in (("training", split.train), ("test", split.test)):
        normal = np.asarray(flows.y == NORMAL)
        if normal.all() or not normal.any():
            lacking = "attacks" if normal.any() else "normal flows"
            fix = "add more" if split.kind in ("random", "file") else "leave out `split`"
            raise ValueError(
                f"With {split.description} as the test set, the {side} rows have no {lacking}. "
                f"Both kinds are needed, so {fix}."
            )


def _time_ranks(flows: Flows) -> pd.Series:
    """Rank the times. Equal times share a rank, so they stay on one side."""
    if not (columns := time_columns(flows)):
        raise ValueError(f"There is no column of times to split by. {OTHER_SPLITS}")
    try:
        ranks = _ranks(flows)
    except ValueError:  # Within one day, the order of day and month does not matter.
        clocks = (replace(flows.clock or Clock(), date_order=order) for order in ("dmy", "mdy"))
        ranks, other = (_ranks(replace(flows, clock=clock)) for clock in clocks)
        if not ranks.equals(other):
            raise
    if ranks.isna().any():
        row = ranks.isna().idxmax() + 1
        raise ValueError(f"Row {row:,} of {columns[-1]!r} is not a time. {OTHER_SPLITS}")
    return ranks


def _ranks(flows: Flows) -> pd.Series:
    return pd.Series(start_times(flows, strict=True, need_date=False)).rank(method="min")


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
            f"These columns look like labels: {quote_values(split.unused_labels)}. They were used "
            "neither as labels nor as features, so any attacks that they mark were taken as "
            "normal. To use one, give `label` and `normal` in place of `assume_normal`."
        )
    if not split.novelty_only:
        warnings += _class_warnings(classes)
    unknown = [name for name in encoder.categories_ if name not in named(train.format).features]
    varied = [name for name in unknown if n_values[name] > max(100, len(train) / 10)]
    if varied:
        warnings.append(
            f"These columns have so many different values that they may be identifiers: "
            f"{quote_values(varied)}. Only the {MAX_CATEGORIES} commonest values of each are used."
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
        others = f" So does each of {quote_values(leaks.index[1:])}." if len(leaks) > 1 else ""
        yield (
            f"Column {leaks.index[0]!r} nearly gives away the label: alone, it has a balanced "
            f"accuracy of {leaks.iloc[0]:.1%}.{others} If that comes from how the data was made or "
            "labelled, delete such columns and train again."
        )


def _class_warnings(classes: pd.DataFrame) -> Iterator[str]:
    if len(new := classes.index[classes["training"] == 0]):
        yield f"Only the test rows have {quote_values(new)}. The detector was not trained on that."
    if len(few := classes.index[classes["training"].between(1, FEW_ROWS - 1)]):
        yield f"Training has under {FEW_ROWS} rows of {quote_values(few)}: too few to learn well."
