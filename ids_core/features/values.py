"""Converts a table's columns to plain arrays once, however many encoders read them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FEW_ROWS = 8
_SPLITMIX = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)  # They mix a hash's bits.
# A reader keeps a column as text if it has nothing but these gaps, or if it was set aside.
GAPS = ["", "-", "--", "---", "(empty)"]


class ColumnValues:
    """The numbers and symbols of a table whose column names are distinct strings.

    For a few rows, pandas' work on each column costs far more than the arithmetic that follows, so
    their cells are taken out of pandas in one step.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self._places = {name: place for place, name in enumerate(table.columns.tolist())}
        self._cells = table.to_numpy(object).T if len(table) <= FEW_ROWS else None
        self._numbers: dict[tuple[str, ...], NDArray] = {}
        self._symbols: dict[str, tuple[NDArray[np.intp], list[str]]] = {}

    def __len__(self) -> int:
        return len(self.table)

    def numbers(self, names: Sequence[str]) -> NDArray[np.float64]:
        """Return these columns as (n_names, n_rows), with gaps as NaN. Do not modify the result."""
        if (key := tuple(names)) not in self._numbers:
            self._numbers[key] = self._as_numbers([self._places[name] for name in key])
        return self._numbers[key]

    def symbols(self, name: str) -> tuple[NDArray[np.intp], list[str]]:
        """Return each row's code and each code's text. A gap is "", and 6.0 is "6"."""
        if name not in self._symbols:
            column = self.table[name] if self._cells is None else self._cells[self._places[name]]
            codes, values = pd.factorize(column)
            symbols = [
                str(int(value) if isinstance(value, float) and value.is_integer() else value)
                for value in values.tolist()
            ]
            if (gaps := codes < 0).any():
                codes, symbols = np.where(gaps, len(symbols), codes), [*symbols, ""]
            self._symbols[name] = codes, symbols
        return self._symbols[name]

    def groups(self, numeric: Sequence[str], symbolic: Iterable[str]) -> NDArray[np.intp]:
        """A number for each row, from 0, which rows share if they agree in these columns."""
        keys = np.zeros(len(self), np.uint64)
        for column in (*self.numbers(numeric), *(self.symbols(name)[0] for name in symbolic)):
            keys ^= column.view(np.uint64)
            for factor in _SPLITMIX:
                keys ^= keys >> 30
                keys *= factor
        return pd.factorize(keys)[0]

    def _as_numbers(self, places: list[int]) -> NDArray[np.float64]:
        if self._cells is not None and set(map(type, self._cells[places].flat)) <= {float, int}:
            return self._cells[places].astype(np.float64)
        part = self.table.take(places, axis=1)
        values = part.to_numpy().T
        if values.dtype != np.float64:
            values = np.reshape([_numbers(column) for _, column in part.items()], values.shape)
        return np.ascontiguousarray(values, dtype=np.float64)


class SomeRows(ColumnValues):
    """Some rows of a table. Its columns are converted once, for all such blocks of rows."""

    def __init__(self, whole: ColumnValues, rows: NDArray[np.intp]) -> None:
        self._whole, self._rows = whole, rows

    def __len__(self) -> int:
        return len(self._rows)

    def numbers(self, names: Sequence[str]) -> NDArray[np.float64]:
        return self._whole.numbers(names).take(self._rows, axis=1)

    def symbols(self, name: str) -> tuple[NDArray[np.intp], list[str]]:
        codes, symbols = self._whole.symbols(name)
        return codes[self._rows], symbols


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    if not pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if len(text := column[numbers.isna() & column.notna() & ~column.isin(GAPS)]):
            raise ValueError(
                f"Column {column.name!r} held numbers in training, but now holds "
                f"{str(text.iloc[0])[:40]!r}. Correct that value, or leave it empty."
            )
        column = numbers
    return column.to_numpy(dtype=np.float64, na_value=np.nan)
