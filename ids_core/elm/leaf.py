"""The leaf ELM: a hidden layer learned by boosted trees, then the ELM's ridge regression."""

from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_random_state

from ids_core._utils.blocks import row_blocks
from ids_core._utils.checks import check_count, check_positive
from ids_core.elm import forest
from ids_core.elm.base import ClassWeight
from ids_core.elm.basic import ELMClassifier
from ids_core.elm.solver import merge_repeats, signed_targets

H_BLOCK_ROWS = 20_000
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
    splits_ : the trees, as `ids_core.elm.forest.list_splits` gives them.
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
        if self.n_leaves > forest.MAX_LEAVES or self.n_trees * self.n_leaves > MAX_HIDDEN:
            raise ValueError(
                f"n_leaves may be {forest.MAX_LEAVES} at most, and n_trees × n_leaves "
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
        self.splits_ = forest.list_splits(
            forest.grow_trees(X, targets, weights, n_rounds, **settings)
        )
        self._clear_sums(forest.first_leaves(self.splits_)[-1])

    def _sums(
        self, X: NDArray, labels: NDArray, classes: NDArray, weights: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        X, labels, weights = merge_repeats(X, labels, weights)
        attack, lighter = self._is_attack(classes), self.attack_weight_
        weights = np.where(attack[labels], lighter * weights, weights)
        # Down-weighting attacks biases every score towards normal. The shift corrects that.
        shift = np.where(attack, SHIFT, -SHIFT) * (1 - lighter) / (1 + lighter)
        targets = signed_targets(labels, len(classes)) + shift
        leaves, weighted = forest.find_leaves(X, self.splits_), weights[:, None] * targets
        # H takes three times the memory of the leaves, so only a block of it is built at a time.
        blocks = row_blocks(len(X), H_BLOCK_ROWS)
        moments = np.sum([self._one_hot(leaves[:, rows]).T @ weighted[rows] for rows in blocks], 0)
        return forest.shared_rows(leaves, weights, len(self.splits_) + len(leaves)), moments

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
        return self._one_hot(forest.find_leaves(X, self.splits_)).toarray()

    def _scores_with(self, X: NDArray, coef: NDArray) -> NDArray:
        leaves = forest.find_leaves(X, self.splits_)
        if len(coef) != len(self.splits_) + len(leaves):
            raise ValueError("The output weights do not match the trees: the model is damaged.")
        return forest.sum_over_leaves(leaves, np.ascontiguousarray(coef))
