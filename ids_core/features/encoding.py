"""Encodes a table of numbers and symbols as the matrix that the estimators take."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from ids_core._utils.blocks import row_blocks
from ids_core._utils.checks import check_count
from ids_core.features.values import ColumnValues

Floats = NDArray[np.float64]

NUMERIC = ("minmax", "standard", "bins", "log", "ramps")
CATEGORICAL = ("onehot", "codes")
LARGEST_INPUT = 1e100  # The variance of such values still fits in float64.
LARGEST_OUTPUT = 1e6  # The square of such a value still fits in float32.
BLOCK_ROWS = 2048  # Blocks of this size keep `transform` within the processor's cache.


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
        "onehot" gives each symbol a column, and an unseen symbol is all zeros. "codes" keeps one
        column: the i-th of k symbols, in alphabetical order from 0, becomes i/k, and an unseen
        symbol becomes 1.
    n_bins : int
        The most bins or ramps that a column gets. With "bins", a column with at most this many
        distinct values gets a bin for each value.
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
        for name, choices in (("numeric", NUMERIC), ("categorical", CATEGORICAL)):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        check_count("n_bins", self.n_bins, least=2)
        check_count("max_categories", self.max_categories)
        table = _as_table(X)
        if table.empty:
            raise ValueError(f"X is empty: it has {len(table)} rows and {table.shape[1]} columns.")
        self.columns_ = list(table.columns)
        self.n_features_in_ = len(self.columns_)
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(self.columns_, dtype=object)
        self.categories_: dict[str, list[str]] = {}
        self.fills_ = np.zeros((self.n_features_in_, 3))  # for -inf, a gap and +inf
        self.scales_ = np.tile([0.0, 1.0], (self.n_features_in_, 1))  # offset and divisor
        self.edges_: dict[str, Floats] = {}
        widths, values = [], ColumnValues(table)
        for position, (name, column) in enumerate(table.items()):
            if column.dtype.kind in "mM":
                raise ValueError(f"Column {name!r} holds times. Drop it, or convert it to numbers.")
            column = column.infer_objects()
            if pd.api.types.is_numeric_dtype(column):
                varies = self._fit_numbers(column.to_numpy(np.float64, na_value=np.nan), position)
            else:
                varies = self._fit_symbols(name, *values.symbols(name))
            widths.append(len(self._suffixes(name)) if varies or not self.drop_constant else 0)
        self.source_ = np.repeat(np.arange(self.n_features_in_), widths)
        self.discrete_ = np.array([name in self.categories_ for name in table])[self.source_]
        return self

    def transform(self, X: Any) -> Floats:
        """Return finite values of shape (n_rows, n_outputs), in the order of the fitted columns."""
        table = self._select(X)
        encoded = np.zeros((len(table), len(self.source_)))
        used, starts = np.unique(self.source_, return_index=True)
        numeric = used[~self.discrete_[starts]]
        if len(numeric):
            numbers = table.numbers([self.columns_[position] for position in numeric])
            outputs = np.flatnonzero(~self.discrete_)
            for rows in row_blocks(len(table), BLOCK_ROWS):
                encoded[rows, outputs] = self._encode_numbers(numbers[:, rows], numeric).T
        for start in starts[self.discrete_[starts]]:
            name = self.columns_[self.source_[start]]
            codes = self._codes(table, name)
            if self.categorical == "codes":
                n_symbols = max(len(self.categories_[name]), 1)
                encoded[:, start] = np.where(codes < 0, 1.0, codes / n_symbols)
            else:
                known = np.flatnonzero(codes >= 0)
                encoded[known, start + codes[known]] = 1.0
        return encoded

    def count_repairs(self, X: Any) -> pd.DataFrame:
        """Count the gaps, infinities and unseen symbols that `transform` finds in each column."""
        numbers, codes = self._raw(X)
        counts = pd.DataFrame(0, self.columns_, ["gaps", "infinities", "unseen"])
        symbolic = counts.index.isin(list(self.categories_))
        counts.loc[~symbolic, "gaps"] = np.isnan(numbers).sum(axis=1)
        counts.loc[~symbolic, "infinities"] = np.isinf(numbers).sum(axis=1)
        counts.loc[symbolic, "unseen"] = (codes < 0).sum(axis=1)
        return counts

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the output columns. `service=http` is a one-hot column, and `bytes#3` is a ramp."""
        check_is_fitted(self)
        given = self.columns_ if input_features is None else input_features
        names = [
            f"{given[position]}{suffix}"
            for position in np.unique(self.source_)
            for suffix in self._suffixes(self.columns_[position])
        ]
        return np.array(names, dtype=object)

    def _suffixes(self, name: str) -> list[str]:
        """Return the suffixes that distinguish the output columns of one input column."""
        if name in self.categories_:
            is_onehot = self.categorical == "onehot"
            return [f"={symbol}" for symbol in self.categories_[name]] if is_onehot else [""]
        if self.numeric == "ramps":
            return [f"#{ramp}" for ramp in range(1, len(self.edges_[name]))]
        return [""]

    def _fit_symbols(self, name: str, codes: NDArray, symbols: list[str]) -> bool:
        """Record the column's symbols, and return whether it varies."""
        counts = pd.Series(np.bincount(codes), symbols).groupby(level=0).sum()
        varies = len(counts) > 1
        if len(counts) > self.max_categories:
            counts = counts[counts > 1].sort_values(ascending=False, kind="stable")
        self.categories_[name] = sorted(counts.index[: self.max_categories])
        return varies

    def _fit_numbers(self, values: Floats, position: int) -> bool:
        """Record the column's fill values and scale, and return whether it varies."""
        name, positions = self.columns_[position], np.array([position])
        finite = np.clip(values[np.isfinite(values)], -LARGEST_INPUT, LARGEST_INPUT)
        if len(finite):
            self.fills_[position] = finite.min(), np.median(finite), finite.max()
        filled = self._fill(values[None], positions)
        if self.numeric == "bins":
            self.edges_[name] = _bin_edges(filled[0], self.n_bins)
        values = self._log_or_bin(filled, positions)[0]
        low, span = values.min(), np.ptp(values)
        if self.numeric == "ramps":
            knots = np.quantile(values, np.linspace(0, 1, self.n_bins + 1), method="nearest")
            knots = knots[np.diff(knots, prepend=-np.inf) >= 1 / LARGEST_INPUT]
            self.edges_[name] = knots if len(knots) > 1 else np.array([low, low + 1])
        if span < 1 / LARGEST_INPUT:
            self.scales_[position] = low, 1.0
            return False
        standard = self.numeric == "standard"
        self.scales_[position] = (values.mean(), values.std()) if standard else (low, span)
        return True

    def _encode_numbers(self, values: Floats, positions: NDArray) -> Floats:
        """Encode values of shape (n_positions, n_rows) as (n_outputs, n_rows)."""
        values = self._log_or_bin(self._fill(values, positions), positions)
        if self.numeric == "ramps":
            knots = [self.edges_[self.columns_[position]] for position in positions]
            values = np.repeat(values, [len(cuts) - 1 for cuts in knots], axis=0)
            values -= np.concatenate([cuts[:-1] for cuts in knots])[:, None]
            values /= np.concatenate([np.diff(cuts) for cuts in knots])[:, None]
            return np.clip(values, 0, 1) - 0.5
        values -= self.scales_[positions, :1]
        values /= self.scales_[positions, 1:]
        return np.clip(values, -LARGEST_OUTPUT, LARGEST_OUTPUT, out=values)

    def _fill(self, values: Floats, positions: NDArray) -> Floats:
        filled = np.clip(values, -LARGEST_INPUT, LARGEST_INPUT)
        for i in np.flatnonzero(~np.isfinite(values).all(axis=1)):
            low, middle, high = self.fills_[positions[i]]
            row = np.nan_to_num(values[i], nan=middle, neginf=low, posinf=high)
            filled[i] = row.clip(-LARGEST_INPUT, LARGEST_INPUT)
        return filled

    def _log_or_bin(self, values: Floats, positions: NDArray) -> Floats:
        """Apply the step that comes before scaling, if the method has one."""
        if self.numeric in ("log", "ramps"):
            return np.copysign(np.log1p(np.abs(values)), values)
        if self.numeric == "bins":
            edges = [self.edges_[self.columns_[position]] for position in positions]
            bins = [cuts.searchsorted(row) for cuts, row in zip(edges, values, strict=True)]
            return np.array(bins, dtype=float)
        return values

    def _codes(self, table: ColumnValues, name: str) -> NDArray[np.intp]:
        """Return each row's position among the fitted symbols, or -1 for an unseen symbol."""
        codes, symbols = table.symbols(name)
        places = {symbol: place for place, symbol in enumerate(self.categories_[name])}
        return np.array([places.get(symbol, -1) for symbol in symbols], dtype=np.intp)[codes]

    def _raw(self, X: Any) -> tuple[Floats, NDArray]:
        """Return the unscaled numbers and the symbols' codes, each as (n_columns, n_rows)."""
        table = self._select(X)
        numbers = table.numbers([name for name in self.columns_ if name not in self.categories_])
        codes = [self._codes(table, name) for name in self.categories_]
        return numbers, np.reshape(codes, (len(codes), len(table)))

    def _select(self, X: Any) -> ColumnValues:
        if isinstance(X, ColumnValues):
            return X
        check_is_fitted(self)
        table = _as_table(X)
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            if table.shape[1] != self.n_features_in_:
                raise ValueError(
                    f"X has {table.shape[1]} features, but FlowEncoder is expecting "
                    f"{self.n_features_in_} features as input."
                )
            return ColumnValues(table.set_axis(self.columns_, axis=1))
        return ColumnValues(select_columns(table, self.columns_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def select_columns(table: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """Return the columns used in training, or raise an error that names the missing ones."""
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
