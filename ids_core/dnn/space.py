"""A search space, and its mapping to the unit cube in which the Gaussian process works."""

import math
from collections.abc import Mapping
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

Setting = dict[str, Any]
Distribution = CategoricalDistribution | FloatDistribution | IntDistribution

PAPER_SPACE: Mapping[str, Any] = {
    "n_layers": (1, 3),
    "n_units": (10, 100),
    "dropout": (0.1, 0.6),
    "activation": ["relu", "sigmoid", "tanh"],
    "optimizer": ["adam", "sgd"],
    "learning_rate": (1e-6, 1e-1, "log"),
}
"""The paper's Table 2, plus tanh, which only its text mentions."""


class Space:
    """Maps settings to points in [0, 1]ᵈ, with one axis for each parameter, and back.

    Each integer or category has an interval of its axis, and maps to the middle of that interval.
    """

    def __init__(self, space: Mapping[str, Any]) -> None:
        if not isinstance(space, Mapping) or not space:
            raise ValueError('space must map names to ranges, as {"C": (0.1, 100.0, "log")} does')
        self.objects: dict[str, list[Any]] = {}
        self.distributions = {name: self._parse(name, given) for name, given in space.items()}
        self.size = math.prod(_count(d) for d in self.distributions.values())

    def _parse(self, name: str, given: Any) -> Distribution:
        if isinstance(given, Distribution):
            return given
        match given:
            case tuple((Real() as low, Real() as high, *scale)) if scale in ([], ["log"]):
                if not -math.inf < float(low) <= float(high) < math.inf or (scale and low <= 0):
                    raise ValueError(
                        f"space[{name!r}] is {given}: a range is finite, starts at its lower end "
                        "and, on a log scale, is positive"
                    )
                if isinstance(low, Integral) and isinstance(high, Integral):
                    return IntDistribution(int(low), int(high), log=bool(scale))
                return FloatDistribution(float(low), float(high), log=bool(scale))
            case list() | range() | np.ndarray() if len(given):
                choices = [c.item() if isinstance(c, np.generic) else c for c in given]
                if all(isinstance(c, str | int | float | None) for c in choices):
                    choices = [c for _, c in dict.fromkeys((type(c), c) for c in choices)]
                    if len(set(choices)) == len(choices):
                        return CategoricalDistribution(choices)
                # Optuna stores only plain values, and treats 1, 1.0 and True as the same choice,
                # though an estimator may not. So it is given these choices' positions instead.
                self.objects[name] = choices
                return CategoricalDistribution(range(len(choices)))
        raise ValueError(
            f'space[{name!r}] is {given!r}: give a tuple (low, high) or (low, high, "log"), '
            "a list of choices, or an Optuna distribution"
        )

    def resolve(self, setting: Setting) -> Setting:
        """Turn a setting as Optuna stores it into an estimator's parameters."""
        return {
            name: self.objects[name][setting[name]] if name in self.objects else setting[name]
            for name in self.distributions
        }

    def points(self, settings: list[Setting]) -> np.ndarray:
        """Return the settings' points, (n_settings, n_parameters)."""
        return np.column_stack(
            [
                _to_unit(d, np.array([d.to_internal_repr(s[name]) for s in settings]))
                for name, d in self.distributions.items()
            ]
        )

    def setting(self, point: np.ndarray) -> Setting:
        """Return the setting whose intervals hold `point`."""
        return {
            name: d.to_external_repr(float(_from_unit(d, unit)))
            for (name, d), unit in zip(self.distributions.items(), point, strict=True)
        }

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Move each point to that of a valid setting, by rounding integers and categories."""
        axes = zip(self.distributions.values(), points.T, strict=True)
        return np.column_stack([_to_unit(d, _from_unit(d, unit)) for d, unit in axes])

    def grid(self) -> np.ndarray:
        """Return every point of a finite space."""
        axes = [_to_unit(d, _values(d)) for d in self.distributions.values()]
        return np.array(list(product(*axes)))

    def features(self, points: np.ndarray) -> np.ndarray:
        """Return the kernel's inputs: a category becomes one-hot, so its order means nothing."""
        columns = [
            np.eye(len(d.choices))[_from_unit(d, unit).astype(int)] / math.sqrt(2)
            if isinstance(d, CategoricalDistribution)
            else unit[:, None]
            for d, unit in zip(self.distributions.values(), points.T, strict=True)
        ]
        return np.hstack(columns)


def _scale(d: Distribution) -> tuple[float, float, float, bool]:
    """Return the lowest and highest value, the step (0 if continuous), and whether it is log."""
    if isinstance(d, CategoricalDistribution):
        return 0, len(d.choices) - 1, 1, False
    return d.low, d.high, d.step or 0, d.log


def _count(d: Distribution) -> float:
    low, high, step, _ = _scale(d)
    return round((high - low) / step) + 1 if step else 1 if low == high else math.inf


def _values(d: Distribution) -> np.ndarray:
    low, _, step, _ = _scale(d)
    return low + step * np.arange(_count(d))


def _to_unit(d: Distribution, values: np.ndarray) -> np.ndarray:
    low, high, step, log = _scale(d)
    warp = np.log if log else np.asarray
    start, end = warp(low - step / 2), warp(high + step / 2)
    return (warp(values) - start) / ((end - start) or 1)


def _from_unit(d: Distribution, unit: np.ndarray) -> np.ndarray:
    low, high, step, log = _scale(d)
    start, end = low - step / 2, high + step / 2
    values = start ** (1 - unit) * end**unit if log else start * (1 - unit) + end * unit
    if step:
        values = low + step * np.round((values - low) / step)
    return np.clip(values, low, high)
