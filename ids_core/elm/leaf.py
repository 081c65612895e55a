"""The leaf ELM: a hidden layer learned by boosted trees, then the ELM's ridge regression.

LightGBM grows the trees. They are then kept as plain arrays, so a stored model needs no LightGBM.

To find a leaf, every split of the tree is tested, as in QuickScorer (Lucchese et al., SIGIR 2015).
Leaves are numbered from left to right, with one bit for each. A split that sends the row to the
right clears the bits of the leaves on its left, and the lowest bit that remains is the row's leaf.
Nothing branches, so the processor tests several rows at once.
"""

from math import ceil
from typing import Any, Self

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_random_state

from ids_core._utils.blocks import row_blocks
from ids_core._utils.checks import check_count, check_positive
from ids_core.elm.base import ClassWeight
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.solver import merge_repeats, signed_targets

MAX_LEAVES = 64  # the bits of a mask
ALL_LEAVES = 2**MAX_LEAVES - 1
BLOCK_ROWS, H_BLOCK_ROWS = 512, 20_000
SPLIT = np.dtype([("tree", "i8"), ("feature", "i8"), ("threshold", "f8"), ("keeps", "u8")])
MAX_HIDDEN = 10_000  # HᵀH then takes 800 MB
# Each split chooses among few columns, so the trees learn the weaker predictors of an attack.
BOOSTING = {
    "learning_rate": 0.15,
    "feature_fraction_bynode": 0.3,
    "min_data_in_leaf": 5,
    "lambda_l2": 1.0,
}
# On few rows all the trees would make the same few splits. Random ones give a smoother score.
FEW_ROWS, RANDOMISED = 500, {"extra_trees": True, "learning_rate": 0.02}
WEIGHT_IN_TREES = 3.3  # attacks weigh this much more in the trees than in the output layer
# How much of the bias from down-weighting attacks to undo. 1 is exact only without a ridge.
SHIFT = 0.6


class LeafELMClassifier(ELMClassifier):
    """An ELM whose hidden neurons are the leaves of boosted trees.

    A neuron is 1 for the rows that reach its leaf, and 0 for the others. The first rows seen fix
    the trees. The output layer is that of any ELM, so `partial_fit`, transfer and encrypted sums
    apply.

    Parameters
    ----------
    n_trees, n_leaves : the number of trees, and the most leaves in each, up to 64.
    C : the weight of the training error against the size of the output weights.
    random_state : seeds the columns that each split may choose from.
    normal : the class that the trees separate from all others; the output layer still names every
        class. If the labels lack it, the trees are divided among the classes.
    attack_ratio : the most that all other classes together may weigh, as a multiple of the normal
        rows. A low ratio fits normal rows closely, which suits a threshold for few false alarms.
        None sets no limit.
    class_weight : as in `ELMClassifier`. It weighs the rows in the trees too, and applies before
        `attack_ratio`.

    Attributes
    ----------
    splits_ : the trees, as `list_splits` gives them.
    attack_weight_ : the weight of a row that is not normal, 1 at most.
    gram_, moments_, coef_ : as in `ELMClassifier`, with a row for each leaf.
    """

    activation = "leaves"

    def __init__(
        self,
        n_trees: int = 100,
        n_leaves: int = 31,
        C: float = 0.03,
        random_state: int | None = None,
        *,
        normal: Any = "normal",
        attack_ratio: float | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self.n_trees = n_trees
        self.n_leaves = n_leaves
        self.C = C
        self.random_state = random_state
        self.normal = normal
        self.attack_ratio = attack_ratio
        self.class_weight = class_weight

    def _check_parameters(self) -> None:
        check_count("n_trees", self.n_trees)
        check_count("n_leaves", self.n_leaves, least=2)
        check_positive("C", self.C)
        if self.attack_ratio is not None:
            check_positive("attack_ratio", self.attack_ratio)
        if self.n_leaves > MAX_LEAVES or self.n_trees * self.n_leaves > MAX_HIDDEN:
            raise ValueError(
                f"n_leaves may be {MAX_LEAVES} at most, and n_trees × n_leaves "
                f"{MAX_HIDDEN:,}. They are {self.n_leaves} and {self.n_trees} × {self.n_leaves}."
            )

    def _make_hidden_layer(self, X: NDArray, labels: NDArray, weights: NDArray | None) -> None:
        X, labels, weights = merge_repeats(X, labels, weights)
        attack = self._is_attack(self.classes_)[labels]
        settings = BOOSTING | (RANDOMISED if weights.sum() < FEW_ROWS else {})
        self.attack_weight_ = 1.0
        if attack.any() and not attack.all():
            if self.attack_ratio is not None:
                ratio = weights[attack].sum() / weights[~attack].sum()
                self.attack_weight_ = float(min(self.attack_ratio / ratio, 1))
            normal_weight = max(1 / (WEIGHT_IN_TREES * self.attack_weight_), 1)
            labels, weights = attack, np.where(attack, weights, normal_weight * weights)
        present, targets = np.unique(labels, return_inverse=True)
        if len(present) < 2:
            raise ValueError("The first rows grow the trees, so they need more than one class.")
        n_rounds = self.n_trees if len(present) == 2 else ceil(self.n_trees / len(present))
        seed = check_random_state(self.random_state).randint(2**31)
        settings |= {"num_leaves": self.n_leaves, "seed": seed}
        self.splits_ = list_splits(grow_trees(X, targets, weights, n_rounds, **settings))
        self._clear_sums(first_leaves(self.splits_)[-1])

    def _sums(
        self, X: NDArray, labels: NDArray, classes: NDArray, weights: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        X, labels, weights = merge_repeats(X, labels, weights)
        attack, lighter = self._is_attack(classes), self.attack_weight_
        weights = np.where(attack[labels], lighter * weights, weights)
        # Down-weighting attacks biases every score towards normal. The shift corrects that.
        shift = np.where(attack, SHIFT, -SHIFT) * (1 - lighter) / (1 + lighter)
        targets = signed_targets(labels, len(classes)) + shift
        leaves, weighted = find_leaves(X, self.splits_), weights[:, None] * targets
        # H takes three times the memory of the leaves, so only a block of it is built at a time.
        blocks = row_blocks(len(X), H_BLOCK_ROWS)
        moments = np.sum([self._one_hot(leaves[:, rows]).T @ weighted[rows] for rows in blocks], 0)
        return shared_rows(leaves, weights, len(self.splits_) + len(leaves)), moments

    def _is_attack(self, classes: NDArray) -> NDArray:
        return np.array([name != self.normal for name in classes.tolist()])

    def _layer_arrays(self) -> tuple[NDArray, ...]:
        return (self.splits_,)

    def _copy_layer(self) -> Self:
        layer = type(self)(self.n_trees, self.n_leaves)
        layer.splits_ = self.splits_
        return layer

    def _one_hot(self, leaves: NDArray) -> csr_array:
        n_trees, n_rows = leaves.shape
        starts = np.arange(n_rows + 1) * n_trees
        shape = n_rows, len(self.splits_) + n_trees
        return csr_array((np.ones(leaves.size), leaves.T.ravel(), starts), shape)

    def _hidden(self, X: NDArray) -> NDArray:
        return self._one_hot(find_leaves(X, self.splits_)).toarray()

    def _scores_with(self, X: NDArray, coef: NDArray) -> NDArray:
        leaves = find_leaves(X, self.splits_)
        if len(coef) != len(self.splits_) + len(leaves):
            raise ValueError("The output weights do not match the trees: the model is damaged.")
        return sum_over_leaves(leaves, np.ascontiguousarray(coef))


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
