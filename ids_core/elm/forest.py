"""Boosted trees as a hidden layer: growing them, and finding each row's leaf in each tree.

LightGBM grows the trees. They are then kept as plain arrays, so a stored model needs no LightGBM.

To find a leaf, every split of the tree is tested, as in QuickScorer (Lucchese et al., SIGIR 2015).
Leaves are numbered from left to right, with one bit for each. A split that sends the row to the
right clears the bits of the leaves on its left, and the lowest bit that remains is the row's leaf.
Nothing branches, so the processor tests several rows at once.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from ids_core._utils.blocks import row_blocks

MAX_LEAVES = 64  # the bits of a mask
ALL_LEAVES = 2**MAX_LEAVES - 1
BLOCK_ROWS = 512
SPLIT = np.dtype([("tree", "i8"), ("feature", "i8"), ("threshold", "f8"), ("keeps", "u8")])


def import_lightgbm() -> Any:
    """The module, or a message that names the system library that it lacks."""
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "Growing trees needs LightGBM, which could not load OpenMP. Install libgomp1 (Debian, "
            'Ubuntu), libgomp (Fedora) or libomp (Homebrew), or use Detector("kelm").'
        ) from error
    return lightgbm


def grow_trees(
    X: NDArray, labels: NDArray, weights: NDArray, n_rounds: int, **settings: Any
) -> list[dict]:
    """The roots of boosted trees for class numbers from 0: one a round, or one for each class."""
    lightgbm = import_lightgbm()
    n_classes = int(labels.max()) + 1
    task = {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {}
    # On one thread the sums, and so the trees, are the same on any machine.
    fixed = {"objective": "binary", "num_threads": 1, "force_col_wise": True, "use_missing": False}
    rows = lightgbm.Dataset(X, labels, weight=weights)
    booster = lightgbm.train(fixed | task | {"verbose": -1} | settings, rows, n_rounds)
    return [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]


def list_splits(roots: list[dict]) -> NDArray:
    """All the trees' splits, tree by tree. `keeps` masks the leaves left open by going right."""
    splits = []

    def visit(tree: int, node: dict, first: int) -> int:
        """Number the node's leaves from `first`, and return the next free number."""
        if "threshold" not in node:
            return first + 1
        middle = visit(tree, node["left_child"], first)
        on_the_left = 2**middle - 2**first
        splits.append((tree, node["split_feature"], node["threshold"], ALL_LEAVES - on_the_left))
        return visit(tree, node["right_child"], middle)

    for tree, root in enumerate(roots):
        visit(tree, root, 0)
    return np.array(splits, dtype=SPLIT)


def first_leaves(splits: NDArray) -> NDArray:
    """(n_trees + 1,): each tree's first leaf in a count through all trees, then their number."""
    return np.append(0, np.cumsum(np.bincount(splits["tree"], minlength=1) + 1))


def find_leaves(X: NDArray, splits: NDArray) -> NDArray:
    """(n_trees, n_rows): the leaf that each row reaches, counted through all trees."""
    first = first_leaves(splits)
    # The compiled loops check no bounds, and the splits may come from a damaged file.
    if len(splits) and not 0 <= splits["feature"].min() <= splits["feature"].max() < X.shape[1]:
        raise ValueError("The trees test a column that the rows lack: the model is damaged.")
    leaves = np.empty((len(first) - 1, len(X)), np.int32)
    for rows in row_blocks(len(X), BLOCK_ROWS):
        leaves[:, rows] = _find_leaves(np.ascontiguousarray(X[rows].T, dtype=float), splits, first)
    return leaves


@njit(nogil=True, cache=True)
def _find_leaves(columns: NDArray, splits: NDArray, first: NDArray) -> NDArray:
    n_rows = columns.shape[1]
    leaves, masks = np.empty((len(first) - 1, n_rows), np.int32), np.empty(n_rows, np.uint64)
    for tree in range(len(leaves)):
        masks[:] = ALL_LEAVES
        for split in splits[first[tree] - tree : first[tree + 1] - tree - 1]:
            values, threshold, keeps = columns[split["feature"]], split["threshold"], split["keeps"]
            for row in range(n_rows):
                masks[row] &= keeps if values[row] > threshold else np.uint64(ALL_LEAVES)
        for row in range(n_rows):
            leaf = first[tree] + np.int64(trailing_zeros(masks[row]))  # type: ignore[call-arg]
            leaves[tree, row] = min(leaf, first[tree + 1] - 1)
    return leaves


@njit(nogil=True, cache=True)
def sum_over_leaves(leaves: NDArray, values: NDArray) -> NDArray:
    """For each row, the sum of `values` (n_leaves, n_outputs) at its leaves. This is Hβ."""
    sums = np.zeros((leaves.shape[1], values.shape[1]))
    for tree in range(len(leaves)):
        for row in range(len(sums)):
            leaf = leaves[tree, row]
            for output in range(values.shape[1]):
                sums[row, output] += values[leaf, output]
    return sums


@njit(nogil=True, cache=True)
def shared_rows(leaves: NDArray, weights: NDArray, n_leaves: int) -> NDArray:
    """For each two leaves, the weight of the rows that reach both. This is HᵀH."""
    gram = np.zeros((n_leaves, n_leaves))
    for start in range(0, len(weights), BLOCK_ROWS):
        # Unsigned numbers spare the test for a negative index. A block stays in the cache.
        block = np.ascontiguousarray(leaves[:, start : start + BLOCK_ROWS].T).astype(np.uint32)
        for one in range(len(leaves)):
            for row in range(len(block)):
                sums, weight, reached = gram[block[row, one]], weights[start + row], block[row]
                for other in range(one + 1):
                    sums[reached[other]] += weight
    for i in range(n_leaves):
        for j in range(i):
            gram[j, i] = gram[i, j]
    return gram
