"""What all ELM classifiers share: a score for each class, and the highest wins."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ids_core.blocks import map_blocks, row_blocks
from ids_core.elm.solver import BLOCK_ROWS

# Single precision is accepted as it is, because a converted copy would grow with the rows.
FLOATS = (np.float64, np.float32)


class ScoreClassifier(ClassifierMixin, BaseEstimator):
    """A classifier defined by `_scores`, which maps a block of rows to (n_rows, n_classes)."""

    classes_: NDArray

    def _scores(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def _check_training(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray]:
        """Set `classes_`; return the rows and their class numbers."""
        rows, labels = validate_data(self, X, y, dtype=FLOATS)
        self.classes_ = check_classes(labels)
        return rows, class_numbers(labels, self.classes_)

    def _all_scores(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=FLOATS, reset=False)
        blocks = map_blocks(lambda block: self._scores(rows[block]), row_blocks(len(rows), 512))
        return np.concatenate(list(blocks))

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Scores near ±1: (n_rows, n_classes), or (n_rows,) for the second of two classes."""
        scores = self._all_scores(X)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> NDArray:
        """The class with the highest score, for each row."""
        winners = self._all_scores(X).argmax(axis=1)
        return self.classes_[winners]


def check_classes(labels: ArrayLike) -> NDArray:
    """The sorted classes, of which there must be two or more."""
    labels, seen = np.asarray(labels), []
    for rows in row_blocks(len(labels), BLOCK_ROWS):
        if not seen:
            check_classification_targets(labels[rows])
        seen.append(np.unique(labels[rows]))
    classes = np.unique(np.concatenate(seen) if seen else labels)
    check_classification_targets(np.repeat(classes, 3))  # bare, each label would look unique
    if len(classes) < 2:
        raise ValueError(
            f"There is only one class, {classes.tolist()}: training needs two or more."
        )
    return classes


def class_numbers(labels: NDArray, classes: NDArray) -> NDArray:
    """Each label's position in `classes`, at one byte a row where they are few."""
    numbers = np.empty(len(labels), dtype=np.min_scalar_type(-len(classes)))
    for rows in row_blocks(len(labels), BLOCK_ROWS):
        if unknown := set(labels[rows].tolist()) - set(classes.tolist()):
            raise ValueError(f"y has {sorted(unknown)}, which classes does not list: {classes}.")
        numbers[rows] = np.searchsorted(classes, labels[rows])
    return numbers
