"""A hidden layer without public data: each party grows a few trees, and all use all their leaves.

The trees are sent to the other parties, so they see a party's numbers only after rounding to a
public grid, and only its common symbols.

The settings were chosen on the design half of the NetFlow files (`studies.shifts`), by the mean
balanced accuracy of the pooled model.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_random_state

from ids_core.data.flows import NORMAL
from ids_core.data.splits import distinct_flows
from ids_core.elm import leaf
from ids_core.elm.base import check_class_names
from ids_core.elm.leaf import BOOSTING, MAX_HIDDEN, LeafELMClassifier
from ids_core.elm.solver import DEFAULT_C2, merge_repeats
from ids_core.features.encoding import FlowEncoder

N_TREES, N_LEAVES, LEARNING_RATE = 16, 31, 0.3  # for each party
SIDE_WEIGHT = 12.5  # of a party's normal flows together, and of its attacks. It suits C = 8.
MAX_SYMBOLS = 32  # of a column, from each party
MIN_FLOWS = 10  # a symbol is shared only if this many distinct flows have it
LARGEST_NUMBER = 2.0**64  # what an infinity becomes
STEPS = 4  # of the grid, for each doubling
GRID = 2 ** ((np.arange(-20 * STEPS, 64 * STEPS) + 0.5) / STEPS)  # no whole number is on it


class SharedTreesELM(LeafELMClassifier):
    """A leaf ELM in which the normal flows of each party weigh the same, and so do its attacks.

    So a large network does not outweigh a small one. `share_trees` makes one.
    """

    def _sums(
        self, X: NDArray, labels: NDArray, classes: NDArray, weights: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        balanced = balanced_weights(self._is_attack(classes)[labels], weights)
        return super()._sums(X, labels, classes, SIDE_WEIGHT * balanced)

    def _use_trees(self, splits: NDArray, classes: NDArray, n_features: int) -> Self:
        """Take these trees as the hidden layer, with no rows learned yet."""
        self.splits_, self.classes_, self.n_features_in_ = splits, classes, n_features
        self.attack_weight_ = 1.0
        self._clear_sums(leaf.first_leaves(splits)[-1])
        self.coef_ = np.zeros_like(self.moments_)
        return self


def grow_own_trees(
    X: Any, y: ArrayLike, n_trees: int, n_leaves: int, random_state: int | None
) -> Pipeline:
    """One party's contribution: its columns, its commonest symbols, its classes and its trees."""
    elm = SharedTreesELM(n_trees, n_leaves, DEFAULT_C2, random_state)
    elm._check_parameters()
    encoder, labels, grid = _public_encoder(X), np.asarray(y), _encoded_grid()
    encoded, attack, roots = encoder.transform(X), labels != NORMAL, []
    if len(encoded) != len(labels):
        raise ValueError(f"X has {len(encoded):,} rows but y has {len(labels):,}. They must match.")
    if attack.any() and not attack.all():
        used = grows_trees(attack)
        weights = balanced_weights(attack[used]) * used.sum() / 2
        seed = check_random_state(random_state).randint(2**31)
        settings = BOOSTING | {"learning_rate": LEARNING_RATE, "num_leaves": n_leaves, "seed": seed}
        rows, sides, weights = merge_repeats(encoded[used], attack[used].astype(int), weights)
        rounded = grid[grid.searchsorted(rows.clip(0, 1))]
        roots = leaf.grow_trees(rounded, sides, weights, n_trees, **settings)
    splits = leaf.list_splits(roots)
    # Numbers were rounded up, so rounding a threshold down moves no row to the other side.
    splits["threshold"] = grid[grid.searchsorted(splits["threshold"], "right") - 1]
    return make_pipeline(encoder, elm._use_trees(splits, np.unique(labels), encoded.shape[1]))


def merge_trees(contributions: Mapping[str, Pipeline]) -> Pipeline:
    """The cloud model with all the trees, symbols and classes of these named contributions."""
    first = next(iter(contributions))
    columns = contributions[first][0].columns_
    symbols: dict[str, list[str]] = {}
    for name, (own, _) in contributions.items():
        _check_same_columns(name, own, first, contributions[first][0])
        for column, values in own.categories_.items():
            symbols[column] = sorted({*values, *symbols.get(column, ())})
    encoder = _fixed_encoder(columns, symbols)
    places = {output: place for place, output in enumerate(_outputs(encoder))}
    parts, n_trees = [], 0
    for own, elm in contributions.values():
        splits = elm.splits_.copy()
        splits["feature"] = np.array([places[o] for o in _outputs(own)])[splits["feature"]]
        splits["tree"] += n_trees
        n_trees = int(splits["tree"].max(initial=n_trees - 1)) + 1
        parts.append(splits)
    splits = np.concatenate(parts)
    if not n_trees:
        raise ValueError(
            "No party could grow a tree. At least one needs some dozens of distinct flows, both "
            f"attacks and ones labelled {NORMAL!r}."
        )
    if len(splits) + n_trees > MAX_HIDDEN:
        raise ValueError(
            f"The parties' trees have {len(splits) + n_trees:,} leaves, and the limit is "
            f"{MAX_HIDDEN:,}. Have each party grow fewer trees."
        )
    classes = check_class_names(np.concatenate([own.classes_ for own in contributions.values()]))
    merged = SharedTreesELM(n_trees, int(np.bincount(splits["tree"]).max()) + 1, DEFAULT_C2)
    return make_pipeline(encoder, merged._use_trees(splits, classes, len(places)))


def grows_trees(attack: NDArray, n_normal: int = 0, n_attacks: int = 0) -> NDArray:
    """A mask of every second normal flow and every second attack, after those counted already.

    The others are left for setting a threshold. Trees from all rows were no more accurate.
    """
    return np.where(attack, n_attacks + attack.cumsum(), n_normal + (~attack).cumsum()) % 2 == 1


def balanced_weights(attack: NDArray, weights: NDArray | None = None) -> NDArray:
    """Row weights that sum to 1 over the attacks, and to 1 over the normal flows."""
    given = np.ones(len(attack)) if weights is None else weights
    totals = np.bincount(attack, given)[attack.astype(int)]
    return np.divide(given, totals, out=np.zeros(len(given)), where=totals > 0)


def _public_encoder(X: Any) -> FlowEncoder:
    """An encoder that knows nothing of these flows but their columns and their common symbols."""
    own = FlowEncoder(max_categories=MAX_SYMBOLS).fit(X)
    distinct, _ = distinct_flows(pd.DataFrame(own.transform(X)))
    symbols: dict[str, list[str]] = {column: [] for column in own.categories_}
    for (column, symbol), n_flows in zip(_outputs(own), distinct.sum(), strict=True):
        if symbol is not None and n_flows >= MIN_FLOWS:
            symbols[column].append(symbol)
    return _fixed_encoder(own.columns_, symbols)


def _encoded_grid() -> NDArray:
    """The grid and its negatives on the encoder's scale, between the 0 and the 1 of a symbol."""
    numbers = pd.DataFrame({"x": np.r_[-GRID[::-1], GRID]})
    return np.r_[0, _fixed_encoder(["x"], {}).transform(numbers)[:, 0], 1]


def _fixed_encoder(columns: list[str], symbols: Mapping[str, list[str]]) -> FlowEncoder:
    """An encoder that is fitted on a made-up table, and so scales numbers alike at every party."""
    n_rows = 3 * max([1, *map(len, symbols.values())])
    numbers = np.resize([-LARGEST_NUMBER, 0, LARGEST_NUMBER], n_rows)
    table = {
        name: np.resize(symbols[name] or [""], n_rows) if name in symbols else numbers
        for name in columns
    }
    return FlowEncoder("log", max_categories=n_rows).fit(pd.DataFrame(table))


def _outputs(encoder: FlowEncoder) -> list[tuple[str, str | None]]:
    """The column and the symbol behind each encoded column."""
    return [(c, symbol) for c in encoder.columns_ for symbol in encoder.categories_.get(c, [None])]


def _check_same_columns(name: str, own: FlowEncoder, other_name: str, other: FlowEncoder) -> None:
    if differing := set(own.columns_) ^ set(other.columns_):
        raise ValueError(
            f"Only one of {other_name} and {name} has the column {min(differing)!r}. Every party "
            "must export the same columns."
        )
    if differing := set(own.categories_) ^ set(other.categories_):
        raise ValueError(
            f"The column {min(differing)!r} holds symbols in one of {other_name} and {name}, and "
            "numbers in the other. Read it as symbols at every party (`symbolic`)."
        )
