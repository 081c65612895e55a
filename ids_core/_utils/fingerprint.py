"""Digests of data, estimators and functions. Stored searches hold them, so they must not change."""

from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from inspect import signature
from types import FunctionType
from typing import Any

import joblib
import numpy as np
import pandas as pd


def fingerprint(value: Any) -> str:
    """Return a digest of `value`'s content that stays the same when a library is upgraded."""
    return sha256(repr(_content(value)).encode()).hexdigest()


def _content(value: Any) -> Any:
    """Reduce `value` to plain values. A pickle would vary with memory layout and versions."""
    match value:
        case None | str() | int() | float() | np.generic():
            return value.item() if isinstance(value, np.generic) else value
        case pd.DataFrame() | pd.Series() | np.ndarray():
            table = pd.DataFrame(value.reshape(len(value), -1) if value.ndim > 2 else value)
            rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
            names = list(table.columns) if value.ndim > 1 else None
            return names, sha256(rows.astype("<u8").tobytes()).hexdigest()
        case list() | tuple():
            return [_content(item) for item in value]
        case Mapping():
            return sorted((str(key), _content(item)) for key, item in value.items())
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            constants = [c for c in (*value.__code__.co_consts, *cells) if np.isscalar(c)]
            code = value.__code__
            return value.__qualname__, code.co_code, code.co_names, constants
        case partial():
            return _content((value.func, value.args, value.keywords))
        case type():
            return value.__qualname__
        case _ if hasattr(value, "get_params"):
            fitted = {k: v for k, v in vars(value).items() if k[-1] == "_" and k[0] != "_"}
            return type(value).__qualname__, _content((_changed_parameters(value), fitted))
        case _ if callable(value) and getattr(value, "__dict__", None):  # a scorer, say
            return type(value).__qualname__, _content(vars(value))
    return joblib.hash(value, "sha1")


def _changed_parameters(estimator: Any) -> dict[str, Any]:
    """Leave out parameters that have their defaults, because a later release may add more."""
    defaults = {name: p.default for name, p in signature(type(estimator)).parameters.items()}
    given = estimator.get_params(deep=False)
    return {k: v for k, v in given.items() if k not in defaults or repr(v) != repr(defaults[k])}
