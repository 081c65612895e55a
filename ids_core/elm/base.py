"""What all ELMs share: a row's scores are its hidden layer times the output weights."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ids_core._utils.blocks import map_blocks, row_blocks
from ids_core._utils.rows import check_row_weights
from ids_core.elm.solver import BLOCK_ROWS, normal_equations

# Single precision is accepted as it is, because a converted copy would grow with the rows.
FLOATS = (np.float64, np.float32)
# scikit-learn's wrappers that have a `predict_proba` only if their `estimator` has.
PASSING_ON = ("FrozenEstimator", "OneVsRestClassifier", "RFE", "RFECV", "SelfTrainingClassifier")

ClassWeight = Mapping[Any, float] | str | None
Training = tuple[NDArray, NDArray, NDArray | None]  # rows, y as in `target_matrix`, row weights


class ScoreModel(BaseEstimator):
    """An estimator defined by `_scores`, which maps a block of rows to (n_rows, n_outputs)."""

    def _scores(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def _hidden(self, X: NDArray) -> NDArray:
        raise NotImplementedError

    def _training(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Training:
        """Check the arguments of `fit`, and note the features and the outputs."""
        raise NotImplementedError

    def _outputs(self) -> NDArray:
        """What each column of the scores stands for."""
        raise NotImplementedError

    def _sums(
        self, X: NDArray, y: NDArray, outputs: NDArray, weights: NDArray | None = None
    ) -> tuple[NDArray, NDArray]:
        """HᵀH and HᵀT of these rows. A classifier's `y` holds positions in `outputs`."""
        return normal_equations(self._hidden, X, y, len(outputs), weights)

    def _is_clean(self, X: ArrayLike) -> TypeGuard[NDArray]:
        """Whether X is one valid row, for which scikit-learn's checks take longer than scoring."""
        plain = (
            type(X) is np.ndarray and X.dtype == float and not hasattr(self, "feature_names_in_")
        )
        return plain and np.shape(X) == (1, self.n_features_in_) and bool(np.isfinite(X).all())

    def _from_scores(self, X: ArrayLike, answer: Callable[[NDArray], NDArray]) -> NDArray:
        """Apply `answer` to the scores of each block, so that only the result grows with X."""
        check_is_fitted(self)
        rows = X if self._is_clean(X) else validate_data(self, X, dtype=FLOATS, reset=False)
        blocks = row_blocks(len(rows), 512)
        parts = map_blocks(lambda block: answer(self._scores(rows[block])), blocks)
        for block, part in zip(blocks, parts, strict=True):
            if block.start == 0:
                answers = np.empty((len(rows), *part.shape[1:]), part.dtype)
            answers[block] = part
        return answers


class ScoreRegressor(MultiOutputMixin, RegressorMixin, ScoreModel):
    """A regressor whose predictions are its scores."""

    def _training(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, first: bool = True
    ) -> Training:
        rows, values = validate_data(
            self, X, y, dtype=FLOATS, multi_output=True, y_numeric=True, reset=first
        )
        if not first and values.shape[1:] != self._row_shape:
            raise ValueError(f"y has shape {values.shape}: its columns differ from the first y's.")
        self._row_shape: tuple[int, ...] = values.shape[1:]
        targets = check_array(values.reshape(len(rows), -1), dtype=float, input_name="y")
        return rows, targets, check_row_weights(sample_weight, len(rows))

    def _outputs(self) -> NDArray:
        return np.arange(math.prod(self._row_shape))

    def predict(self, X: ArrayLike) -> NDArray:
        """A value for each row, or several if `y` had several columns."""
        return self._from_scores(X, lambda scores: scores.reshape(-1, *self._row_shape))


class ScoreClassifier(ClassifierMixin, ScoreModel):
    """A classifier with a score for each class, of which the highest wins."""

    classes_: NDArray
    class_weight: ClassWeight = None  # stored models may lack these three
    _class_weights: NDArray | None = None
    _only_votes = False  # in a bagging ensemble that was stored before ELMs gave probabilities

    def _check_training(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray]:
        """Set `classes_`; return the rows and their class numbers."""
        rows, labels = validate_data(self, X, y, dtype=FLOATS)
        self.classes_ = check_classes(labels)
        return rows, class_numbers(labels, self.classes_)

    def _training(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Training:
        rows, labels = self._check_training(X, y)
        return rows, labels, self._weigh(labels, self.classes_, sample_weight)

    def _weigh(
        self, labels: NDArray, classes: NDArray, sample_weight: ArrayLike | None
    ) -> NDArray | None:
        """Note each class's weight; return each row's, which is that times its `sample_weight`."""
        weights, given = check_row_weights(sample_weight, len(labels)), self.class_weight
        if given is None:
            self._class_weights = None
            return weights
        if isinstance(given, Mapping):
            names = classes.tolist()
            # A fold may lack a class. A name is only wrong if some class is left without a weight.
            if (unknown := set(given) - set(names)) and set(names) - set(given):
                raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
            factors = np.array([given.get(name, 1) for name in names], dtype=float)
            if not (np.isfinite(factors) & (factors >= 0)).all():
                raise ValueError(f"class_weight must be finite and not negative, not {given}.")
        elif isinstance(given, str) and given == "balanced":
            totals = np.bincount(labels, weights, len(classes))
            mean = totals[totals > 0].mean()
            factors = mean / np.where(totals > 0, totals, mean)
        else:
            raise ValueError(f'class_weight must be a dict, "balanced" or None, not {given!r}.')
        self._class_weights = factors
        weights = factors[labels] * (1 if weights is None else weights)
        if not weights.any():
            raise ValueError("class_weight leaves every row with a weight of zero.")
        return weights

    def _outputs(self) -> NDArray:
        return self.classes_

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Scores near ±1, (n_rows, n_classes). With two classes, only that of `classes_[1]`."""
        return self._from_scores(X, lambda S: (S[:, 1] - S[:, 0]) / 2 if S.shape[1] == 2 else S)

    def predict(self, X: ArrayLike) -> NDArray:
        """The class with the highest score, for each row."""
        return self._from_scores(X, lambda scores: self.classes_[scores.argmax(axis=1)])

    @available_if(lambda self: not self._only_votes)
    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Each class's probability: the softmax of f + 2f³ over the scores f, a fixed calibration.

        Least squares on ±1 targets makes f an estimate of 2P − 1, which the linear term follows
        near even odds. The cubic term, chosen on held-out rows, makes f = ±1 nearly certain.
        Weights on classes or rows shift the probabilities too. To calibrate on your own data, wrap
        the model in `sklearn.calibration.CalibratedClassifierCV`.
        """
        return self._from_scores(X, lambda scores: softmax(scores + 2 * scores**3, axis=1))


def has_own_probabilities(model: Any) -> bool:
    """Whether `model` has a `predict_proba` that does more than restate an ELM's scores."""
    if not hasattr(model, "predict_proba") or isinstance(model, ScoreClassifier):
        return False
    if hasattr(model, "steps"):  # a pipeline
        return has_own_probabilities(model.steps[-1][1])
    if type(model).__name__ in PASSING_ON:
        return has_own_probabilities(model.estimator)
    for name in ("best_estimator_", "final_estimator_"):  # a search or a stack
        if hasattr(model, name):
            return has_own_probabilities(getattr(model, name))
    return True


def check_classes(labels: ArrayLike) -> NDArray:
    """The sorted classes, of which there must be two or more."""
    labels = np.asarray(labels)
    check_classification_targets(labels[:BLOCK_ROWS])  # all at once would copy them
    blocks = row_blocks(len(labels), BLOCK_ROWS)
    classes = np.unique(np.concatenate([np.unique(labels[rows]) for rows in blocks] or [labels]))
    if len(blocks) > 1:
        check_classification_targets(np.repeat(classes, 3))  # it warns if most labels are unique
    if len(classes) < 2:
        raise ValueError(
            f"There is only one class, {classes.tolist()}: training needs two or more."
        )
    return classes


def check_class_names(names: ArrayLike) -> NDArray:
    """`check_classes` for a list of classes, without scikit-learn's warning that few repeat."""
    return check_classes(np.repeat(names, 3, axis=0))


def class_numbers(labels: NDArray, classes: NDArray) -> NDArray:
    """Each label's position in `classes`, as the smallest integer type that fits."""
    numbers = np.empty(len(labels), dtype=np.min_scalar_type(-len(classes)))
    for rows in row_blocks(len(labels), BLOCK_ROWS):
        if unknown := set(labels[rows].tolist()) - set(classes.tolist()):
            raise ValueError(f"y has {sorted(unknown)}, which classes does not list: {classes}.")
        numbers[rows] = np.searchsorted(classes, labels[rows])
    return numbers
