"""Hashes of values, files, data and estimators, and the library versions behind a result."""

import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from importlib import metadata
from inspect import signature
from pathlib import Path
from types import FunctionType
from typing import Any

import joblib
import numpy as np
import pandas as pd


def digest(*parts: object) -> str:
    """Hash values by their `repr`. Do not pass a large array, whose `repr` is shortened."""
    return sha256(repr(parts).encode()).hexdigest()


def file_digest(path: Path) -> str | None:
    """Return a file's SHA-256, or None if there is no such file."""
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else None


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python and of the installed dependencies, except development tools."""
    lines = [line for line in metadata.requires("ids-core") or () if "'dev'" not in line]
    declared = {re.split(r"[^\w-]", line)[0] for line in lines}
    found = {"python": platform.python_version()}
    for name in sorted(declared):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def fingerprint(value: Any) -> str:
    """Hash `value`'s content. Stored searches hold these hashes, so they must never change."""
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
