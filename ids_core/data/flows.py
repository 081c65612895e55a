"""The table of flows that every reader returns and every method starts from."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

NORMAL = "normal"
UNDETERMINED = "undetermined"  # the class of a flow that is known as neither normal nor an attack


@dataclass(frozen=True, eq=False, repr=False)
class Flows:
    """Network flows, one in each row.

    The four tables share one index, which is the row's position in its file.

    Attributes
    ----------
    X : features only. Numbers are float64, with gaps as NaN and infinities kept; symbols are text.
    y : classes in lower case, benign spelled "normal"; None if the flows have no labels.
        "undetermined" marks a flow that is neither normal nor an attack: see `determined`.
    attack : the finest label that the file has ("neptune" where `y` is "dos"); None if `y` is.
    meta : identifiers, addresses and times, as the file has them. They are never features.
    simulated : whether the flows were made up.
    format : the layout that was recognised, such as "kdd", or "table" for any other.
    set_aside : for each column that is neither a feature nor the label, the reason.
    rescaled : for each feature that the file has in another unit, the factor that converted it.
    hexadecimal : the features whose digits were read as hexadecimal, although they have no "0x".
    clock : how the source writes the times in `meta`, for `ids_core.io.times.start_times`.
    """

    X: pd.DataFrame
    y: pd.Series | None
    attack: pd.Series | None
    meta: pd.DataFrame
    simulated: bool = False
    format: str = "table"
    set_aside: Mapping[str, str] = field(default_factory=dict)
    rescaled: Mapping[str, float] = field(default_factory=dict)
    hexadecimal: tuple[str, ...] = ()
    clock: Any = None

    def __post_init__(self) -> None:
        for name in ("y", "attack", "meta"):
            part = getattr(self, name)
            if part is not None and len(part) != len(self.X):
                raise ValueError(
                    f"X has {len(self.X):,} rows but {name} has {len(part):,}. They must match."
                )

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        classes = "unlabelled"
        if self.y is not None:
            undetermined = self.undetermined
            classes = f"{self.y[~undetermined].nunique()} classes"
            if undetermined.any():
                classes += f", {undetermined.sum():,} undetermined"
        origin = f"simulated {self.format}" if self.simulated else self.format
        return f"<Flows: {len(self):,} rows, {self.X.shape[1]} features, {classes}, {origin}>"

    @property
    def gaps(self) -> dict[str, int]:
        """The number of missing values in each feature that has any."""
        return {name: n for name, n in self.X.isna().sum().items() if n}

    @property
    def infinities(self) -> dict[str, int]:
        """The number of infinite values in each feature that has any."""
        return {name: n for name, n in np.isinf(self.X.select_dtypes("number")).sum().items() if n}

    @property
    def undetermined(self) -> NDArray[np.bool_]:
        """A mask of the flows that are labelled as neither normal nor an attack."""
        if self.y is None:
            return np.zeros(len(self), dtype=bool)
        return np.array(pd.Series(self.y).isin([UNDETERMINED]))

    def determined(self, warn: bool = True) -> "Flows":
        """Return all but the undetermined flows, to train on or to score. Rows keep their index.

        If any are left out, one UserWarning counts them, unless `warn` is False.
        """
        undetermined = self.undetermined
        if not undetermined.any():
            return self
        if warn:
            warn_undetermined(int(undetermined.sum()), len(self))
        return self.take(~undetermined)

    def take(self, positions: ArrayLike) -> "Flows":
        """Select flows by their positions or by a mask. As in pandas, rows keep their index."""
        rows = np.asarray(positions)
        return replace(
            self,
            X=self.X.iloc[rows],
            y=None if self.y is None else self.y.iloc[rows],
            attack=None if self.attack is None else self.attack.iloc[rows],
            meta=self.meta.iloc[rows],
        )


def two_classes(flows: Flows) -> NDArray:
    """Return each flow's class as "normal", "attack" or "undetermined", whatever the attack."""
    classes = np.where(flows.y == NORMAL, NORMAL, "attack")
    undetermined = flows.undetermined
    return np.where(undetermined, UNDETERMINED, classes) if undetermined.any() else classes


def warn_undetermined(n_undetermined: int, n_flows: int, stacklevel: int = 2) -> None:
    """Warn that flows were left out. `stacklevel` is what the caller would give `warnings.warn`."""
    verb = "is" if n_undetermined == 1 else "are"
    warnings.warn(
        f"{n_undetermined:,} of {n_flows:,} flows {verb} undetermined (labelled as neither normal "
        f"nor an attack) and {verb} left out.",
        stacklevel=stacklevel + 1,
    )
