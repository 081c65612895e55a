"""Validation on unseen attacks without a test set: whole attack types are left out of training."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.compare.labels import classes_of, types_of
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import first_of_each, row_groups, stratified_folds


class TypeSplit(NamedTuple):
    """Training and validation rows that share no flow. Training lacks the types in `unseen`."""

    train: Flows
    validation: Flows
    unseen: list[str]


def attack_type_folds(flows: Flows, n_folds: int, seed: int) -> list[list[str]]:
    """Divide the attack types into folds, with the types of each class spread over the folds."""
    flows = flows.determined(warn=False)  # `hold_out_types` gives the warning
    attacks = flows.y != NORMAL
    classes = classes_of(flows)[attacks].groupby(types_of(flows)[attacks]).first()
    if len(classes) < n_folds:
        raise ValueError(f"{n_folds} folds need as many attack types; there are {len(classes)}.")
    folds = stratified_folds(classes, n_folds, np.random.RandomState(seed))
    return [list(classes.index[folds == fold]) for fold in range(n_folds)]


def hold_out_types(
    flows: Flows, unseen: list[str], seed: int, *, n_normal: int, n_per_type: int
) -> TypeSplit:
    """Split the distinct flows so that the types in `unseen` occur only in validation.

    Normal flows and other types are split two to one. Training takes at most `n_normal` normal
    flows and `n_per_type` of a type, and validation half as many. The normal flows depend on the
    seed alone, so one novelty model serves every fold. Undetermined flows are left out.
    """
    flows = flows.determined()
    first = first_of_each(row_groups(flows.X))
    distinct = np.random.default_rng(seed).permutation(first)
    train, validation = [], []
    for name, rows in pd.Series(distinct).groupby(types_of(flows).to_numpy()[distinct]):
        most = n_normal if name == NORMAL else n_per_type
        n_train = 0 if name in unseen else min(most, len(rows) - len(rows) // 3)
        train.extend(rows.iloc[:n_train])
        validation.extend(rows.iloc[n_train:].iloc[: most // 2])
    return TypeSplit(flows.take(np.sort(train)), flows.take(np.sort(validation)), unseen)


def type_recall(split: TypeSplit, alert: ArrayLike) -> pd.DataFrame:
    """For each attack type in validation: its `recall`, and whether it was `unseen`."""
    recall = pd.Series(alert).groupby(types_of(split.validation).to_numpy()).mean().drop(NORMAL)
    return pd.DataFrame(
        {
            "type": recall.index,
            "unseen": recall.index.isin(split.unseen),
            "recall": recall.array,
        }
    )


def row_weights(split: TypeSplit) -> NDArray:
    """Weigh the validation rows as half normal, a quarter known attacks and a quarter unseen ones.

    Within each quarter all types have equal weight, so that the largest floods do not dominate.
    """
    types = types_of(split.validation)
    kind = pd.Series(np.where(types == NORMAL, 0, 1 + types.isin(split.unseen)), types.index)
    rows_of_type, types_of_kind = types.map(types.value_counts()), types.groupby(kind).nunique()
    return (np.where(kind == 0, 0.5, 0.25) / rows_of_type / kind.map(types_of_kind)).to_numpy()
