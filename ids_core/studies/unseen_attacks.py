"""Rehearsing unseen attacks without a test set: whole attack types are kept from training."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ids_core.compare.labels import classes_of, types_of
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import row_groups


class Rehearsal(NamedTuple):
    """Rows to learn from, and rows to judge on, which share no flow. `unseen` names the types."""

    learn: Flows
    judge: Flows
    unseen: list[str]


def deal_types(flows: Flows, n_folds: int, seed: int) -> list[list[str]]:
    """Deal the attack types into folds, each class's in turn, so that no fold takes a whole one."""
    flows = flows.determined(warn=False)  # `rehearse` counts them
    attacks = flows.y != NORMAL
    classes = classes_of(flows)[attacks].groupby(types_of(flows)[attacks]).first()
    if len(classes) < n_folds:
        raise ValueError(f"{n_folds} folds need as many attack types; there are {len(classes)}.")
    types = classes.sample(frac=1, random_state=seed).sort_values(kind="stable").index
    return [list(types[fold::n_folds]) for fold in range(n_folds)]


def rehearse(
    flows: Flows, unseen: list[str], seed: int, *, n_normal: int, n_per_type: int
) -> Rehearsal:
    """Split the distinct flows so that the types in `unseen` are judged and never learned.

    Normal flows and other types are split two to one. Learning takes at most `n_normal` normal
    flows and `n_per_type` of a type, and judging half as many. The normal flows depend on the seed
    alone, so one novelty model serves every fold. Undetermined flows are left out.
    """
    flows = flows.determined()
    first = np.unique(row_groups(flows.X), return_index=True)[1]
    distinct = np.random.default_rng(seed).permutation(first)
    learn, judge = [], []
    for name, rows in pd.Series(distinct).groupby(types_of(flows).to_numpy()[distinct]):
        most = n_normal if name == NORMAL else n_per_type
        n_learn = 0 if name in unseen else min(most, len(rows) - len(rows) // 3)
        learn.extend(rows.iloc[:n_learn])
        judge.extend(rows.iloc[n_learn:].iloc[: most // 2])
    return Rehearsal(flows.take(np.sort(learn)), flows.take(np.sort(judge)), unseen)


def type_recall(rehearsal: Rehearsal, alert: ArrayLike) -> pd.DataFrame:
    """For each attack type judged: its `recall`, and whether it was `unseen`."""
    recall = pd.Series(alert).groupby(types_of(rehearsal.judge).to_numpy()).mean().drop(NORMAL)
    return pd.DataFrame(
        {
            "type": recall.index,
            "unseen": recall.index.isin(rehearsal.unseen),
            "recall": recall.array,
        }
    )


def row_weights(rehearsal: Rehearsal) -> NDArray:
    """Weigh the judged rows as half normal, a quarter known attacks and a quarter unseen ones.

    Within each quarter all types weigh alike: the next attack is a new type, not a new row.
    """
    types = types_of(rehearsal.judge)
    kind = pd.Series(np.where(types == NORMAL, 0, 1 + types.isin(rehearsal.unseen)), types.index)
    rows_of_type, types_of_kind = types.map(types.value_counts()), types.groupby(kind).nunique()
    return (np.where(kind == 0, 0.5, 0.25) / rows_of_type / kind.map(types_of_kind)).to_numpy()
