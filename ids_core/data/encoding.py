"""From a table of numbers and symbols to the matrix that the estimators take."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

Floats = NDArray[np.float64]

NUMERIC = ("minmax", "standard", "bins", "log", "ramps")
CATEGORICAL = ("onehot", "codes")
LARGEST_INPUT = 1e100  # a variance of such values still fits in float64
LARGEST_OUTPUT = 1e6  # and a square of such values in float32


class FlowEncoder(TransformerMixin, BaseEstimator):
    """Fill, scale and encode flows, using only what the training rows show.

    A column holds symbols if its dtype is not numeric. Columns are matched by name, and others
    are ignored. In a numeric column a gap becomes the training median, and an infinity the
    training maximum or minimum. In a symbolic column a gap is a symbol of its own.

    Parameters
    ----------
    numeric : "minmax", "standard", "bins", "log" or "ramps"
        "minmax" maps the training range to [0, 1], and "standard" gives z-scores. "log" is
        "minmax" after sign(x)·log(1 + |x|), for counts that span many orders of magnitude.
        "bins" gives the number of the quantile bin, scaled to [0, 1]. "ramps" gives a column for
        each quantile bin, which rises from −½ to ½ across that bin on the "log" scale, so that a
        smooth model can draw the sharp boundaries that a tree does.
    categorical : "onehot" or "codes"
        "onehot" gives a column a symbol; an unseen symbol is all zeros. "codes" keeps one column:
        the i-th of k symbols, in alphabetical order from 0, becomes i/k and an unseen one 1.
    n_bins : int
        The most bins or ramps that a column gets. With "bins", a column with no more distinct
        values gets a bin for each.
    max_categories : int
        A column with more symbols keeps only the commonest, and none that occurs just once. The
        rest count as unseen. This bounds the memory that a column of identifiers can take.
    drop_constant : bool
        Leave out the columns that do not vary in the training rows.

    Attributes
    ----------
    categories_ : dict from the name of a symbolic column to its symbols
    discrete_ : bool array (n_outputs,), whether the output column came from symbols
    source_ : int array (n_outputs,), the position of the input column that it came from
    """

    def __init__(
        self,
        numeric: str = "minmax",
        categorical: str = "onehot",
        n_bins: int = 20,
        max_categories: int = 100,
        drop_constant: bool = False,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.n_bins = n_bins
        self.max_categories = max_categories
        self.drop_constant = drop_constant

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's symbols, or its fill values and scale."""
        self._check_parameters()
        table = _as_table(X)
        if table.empty:
            raise ValueError(f"Nothing to learn from: {len(table)} rows, {table.shape[1]} columns.")
        self.columns_ = list(table.columns)
        self.n_features_in_ = len(self.columns_)
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(self.columns_, dtype=object)
        self.categories_: dict[str, list[str]] = {}
        self.fills_ = np.zeros((self.n_features_in_, 3))  # for -inf, a gap and +inf
        self.scales_ = np.tile([0.0, 1.0], (self.n_features_in_, 1))  # offset and divisor
        self.edges_: dict[str, Floats] = {}
        widths = []
        for position, (name, column) in enumerate(table.items()):
            if column.dtype.kind in "mM":
                raise ValueError(f"Column {name!r} holds times. Drop it, or convert it to numbers.")
            column = column.infer_objects()
            symbolic = not pd.api.types.is_numeric_dtype(column)
            varies = self._fit_symbols(column) if symbolic else self._fit_numbers(column, position)
            widths.append(len(self._suffixes(name)) if varies or not self.drop_constant else 0)
        self.source_ = np.repeat(np.arange(self.n_features_in_), widths)
        self.discrete_ = np.array([name in self.categories_ for name in table])[self.source_]
        return self

    def transform(self, X: Any) -> Floats:
        """Return finite values of shape (n_rows, n_outputs), in the order of the fitted columns."""
        table = self._select(X)
        encoded = np.zeros((len(table), len(self.source_)))
        for position, start in zip(*np.unique(self.source_, return_index=True), strict=True):
            column = table[self.columns_[position]]
            if not self.discrete_[start]:
                block = self._encode_numbers(column, position)
                encoded[:, start : start + block.shape[1]] = block
            elif self.categorical == "codes":
                codes, n_symbols = self._codes(column), max(len(self.categories_[column.name]), 1)
                encoded[:, start] = np.where(codes < 0, 1.0, codes / n_symbols)
            else:
                codes = self._codes(column)
                rows = np.flatnonzero(codes >= 0)
                encoded[rows, start + codes[rows]] = 1.0
        return encoded

    def count_repairs(self, X: Any) -> pd.DataFrame:
        """Count the gaps, infinities and unseen symbols that `transform` meets in each column."""
        counts = {}
        for name, column in self._select(X).items():
            if name in self.categories_:
                counts[name] = (0, 0, (self._codes(column) < 0).sum())
            else:
                values = _numbers(column)
                counts[name] = (np.isnan(values).sum(), np.isinf(values).sum(), 0)
        return pd.DataFrame.from_dict(counts, "index", columns=["gaps", "infinities", "unseen"])

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the output columns; `service=http` is one-hot, and `bytes#3` a ramp."""
        check_is_fitted(self)
        given = self.columns_ if input_features is None else input_features
        names = [
            f"{given[position]}{suffix}"
            for position in np.unique(self.source_)
            for suffix in self._suffixes(self.columns_[position])
        ]
        return np.array(names, dtype=object)

    def _suffixes(self, name: str) -> list[str]:
        """What tells apart the output columns of one input column."""
        if name in self.categories_:
            spread = self.categorical == "onehot"
            return [f"={symbol}" for symbol in self.categories_[name]] if spread else [""]
        if self.numeric == "ramps":
            return [f"#{ramp}" for ramp in range(1, len(self.edges_[name]))]
        return [""]

    def _check_parameters(self) -> None:
        for name, choices in (("numeric", NUMERIC), ("categorical", CATEGORICAL)):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        for name, least in (("n_bins", 2), ("max_categories", 1)):
            if not isinstance(value := getattr(self, name), int | np.integer) or value < least:
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")

    def _fit_symbols(self, column: pd.Series) -> bool:
        """Record the column's symbols, and say whether it varies."""
        codes, symbols = _symbols(column)
        counts = pd.Series(np.bincount(codes), symbols).groupby(level=0).sum()
        varies = len(counts) > 1
        if len(counts) > self.max_categories:
            counts = counts[counts > 1].sort_values(ascending=False, kind="stable")
        self.categories_[column.name] = sorted(counts.index[: self.max_categories])
        return varies

    def _fit_numbers(self, column: pd.Series, position: int) -> bool:
        """Record the column's fill values and scale, and say whether it varies."""
        values = _numbers(column)
        finite = np.clip(values[np.isfinite(values)], -LARGEST_INPUT, LARGEST_INPUT)
        if len(finite):
            self.fills_[position] = finite.min(), np.median(finite), finite.max()
        values = self._fill(values, position)
        if self.numeric == "bins":
            self.edges_[column.name] = _bin_edges(values, self.n_bins)
        values = self._reshape(values, position)
        low, span = values.min(), np.ptp(values)
        if self.numeric == "ramps":
            knots = np.quantile(values, np.linspace(0, 1, self.n_bins + 1), method="nearest")
            knots = knots[np.diff(knots, prepend=-np.inf) >= 1 / LARGEST_INPUT]
            self.edges_[column.name] = knots if len(knots) > 1 else np.array([low, low + 1])
        if span < 1 / LARGEST_INPUT:
            self.scales_[position] = low, 1.0
            return False
        standard = self.numeric == "standard"
        self.scales_[position] = (values.mean(), values.std()) if standard else (low, span)
        return True

    def _encode_numbers(self, column: pd.Series, position: int) -> Floats:
        values = self._reshape(self._fill(_numbers(column), position), position)[:, None]
        if self.numeric == "ramps":
            knots = self.edges_[column.name]
            return np.clip((values - knots[:-1]) / np.diff(knots), 0, 1) - 0.5
        offset, divisor = self.scales_[position]
        return np.clip((values - offset) / divisor, -LARGEST_OUTPUT, LARGEST_OUTPUT)

    def _fill(self, values: Floats, position: int) -> Floats:
        if not np.isfinite(values).all():
            low, middle, high = self.fills_[position]
            values = np.nan_to_num(values, nan=middle, neginf=low, posinf=high)
        return np.clip(values, -LARGEST_INPUT, LARGEST_INPUT)

    def _reshape(self, values: Floats, position: int) -> Floats:
        """Apply the step that comes before scaling, if the method has one."""
        if self.numeric in ("log", "ramps"):
            return np.copysign(np.log1p(np.abs(values)), values)
        if self.numeric == "bins":
            return np.searchsorted(self.edges_[self.columns_[position]], values).astype(float)
        return values

    def _codes(self, column: pd.Series) -> NDArray[np.intp]:
        """Each row's place among the fitted symbols, or -1."""
        codes, symbols = _symbols(column)
        return pd.Index(self.categories_[column.name], dtype=object).get_indexer(symbols)[codes]

    def _select(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        table = _as_table(X)
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            if table.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {table.shape[1]} features, but FlowEncoder is expecting "
                    f"{self.n_features_in_} features as input."
                )
            return table.set_axis(self.columns_, axis=1)
        return select_columns(table, self.columns_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def select_columns(table: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """The columns used in training, or a message that names those which are missing."""
    if missing := [name for name in wanted if name not in table]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise ValueError(
            f"The flows lack {len(missing)} of the {len(wanted)} columns used in training: "
            f"{', '.join(map(repr, missing[:5]))}{more}. "
            "Export the same columns, or train without those."
        )
    return table[wanted]


def _as_table(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        # As objects, the numbers in a list of mixed rows stay numbers.
        dtype = object if isinstance(X, list | tuple) else None
        return pd.DataFrame(check_array(X, dtype=dtype, ensure_all_finite=False)).add_prefix("x")
    table = X.set_axis([str(name) for name in X.columns], axis=1)
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"Two columns are named {name!r}. Rename or drop one.")
    return table


def _numbers(column: pd.Series) -> Floats:
    if not pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if len(text := column[numbers.isna() & column.notna()]):
            raise ValueError(
                f"Column {column.name!r} held numbers in training, but now holds "
                f"{str(text.iloc[0])[:40]!r}. Correct that value, or leave it empty."
            )
        column = numbers
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _symbols(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's code, and each code's text. A gap is "", and 6, 6.0 and "6" are one symbol."""
    codes, values = pd.factorize(column)
    symbols = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in values.tolist()
    ]
    gaps = codes < 0
    return np.where(gaps, len(symbols), codes), [*symbols, ""] if gaps.any() else symbols


def _bin_edges(values: Floats, n_bins: int) -> Floats:
    """Cut between neighbouring distinct values, at most `n_bins` - 1 times.

    A cut follows each quantile. A value common enough to be several quantiles is cut off on both
    sides, so that a column which is nearly always zero still shows when it is not.
    """
    distinct, counts = np.unique(values, return_counts=True)
    cuts = np.arange(len(distinct) - 1)
    if len(distinct) > n_bins:
        quantiles = np.searchsorted(counts.cumsum() * n_bins, np.arange(1, n_bins) * len(values))
        hit, times = np.unique(quantiles, return_counts=True)
        cuts = np.unique(np.r_[hit, hit[times > 1] - 1].clip(0, cuts[-1]))
    return (distinct[cuts] + distinct[cuts + 1]) / 2
