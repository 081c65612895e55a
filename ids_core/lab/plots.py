"""The plot style, which colour-blind readers can follow. Importing this module applies it."""

from collections.abc import Iterable
from math import ceil
from zlib import crc32

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

# Okabe and Ito's palette, a grey for controls, and Tol's wine and indigo.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PINK, GREY, BLACK = "#56B4E9", "#CC79A7", "#8C8C8C", "#222222"
WINE, INDIGO = "#882255", "#332288"
PALETTE = (BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY, BLACK)
# A method that is not in `LOOKS` gets one of these, so that it is not mistaken for one that is.
SPARE_COLOURS, SPARE_MARKERS = ("#44AA99", "#999933", "#8B4513"), "8>pd"

# A method's colour and marker, by its name in lower case. Methods share a style only if they never
# appear in the same figure.
LOOKS = {
    name: (colour, marker)
    for colour, marker, names in [
        (BLUE, "o", ["pso", "gp", "mkelm", "kelm + novelty", "normal"]),
        (ORANGE, "s", ["ga", "tpe", "elm", "local only", "novelty", "dos"]),
        (GREEN, "^", ["gwo", "kelm", "cloud only", "probe"]),
        (RED, "D", ["ba", "dnn", "tradaboost", "transfer", "r2l", "attack"]),
        (PINK, "v", ["de", "lightgbm", "pooled", "u2r"]),
        (SKY, "<", ["random forest", "isolation forest", "fltrelm from pooled"]),
        (WINE, "h", ["fltrelm", "federated elm"]),
        (INDIGO, "*", ["leaf elm", "default"]),
        (GREY, "X", ["random", "random search", "always attack", "svm"]),
        (BLACK, "P", ["paper", "logistic regression", "knn"]),
    ]
    for name in names
}

sns.set_theme(
    context="notebook",
    style="whitegrid",
    palette=list(PALETTE),
    font="DejaVu Sans",
    font_scale=0.85,
    rc={
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.wspace": 0.05,
        "figure.constrained_layout.hspace": 0.06,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
        "lines.markersize": 5,
    },
)


def look(name: str) -> dict[str, str]:
    """Return the `color` and `marker` that a method has in every figure."""
    spare = crc32(name.lower().encode())
    colour, marker = LOOKS.get(name.lower(), (SPARE_COLOURS[spare % 3], SPARE_MARKERS[spare % 4]))
    return {"color": colour, "marker": marker}


def palette(names: Iterable[str]) -> dict[str, str]:
    """Return each name's colour, for seaborn's `palette` argument."""
    return {name: look(name)["color"] for name in names}


def panels(
    n_rows: int = 1,
    n_columns: int = 1,
    *,
    height: float = 3.0,
    width: float = 10.0,
    **options: bool | str,
) -> tuple[Figure, NDArray]:
    """Return a figure and its axes as a flat array. `height` is that of one row, in inches."""
    figure, axes = plt.subplots(
        n_rows, n_columns, figsize=(width, height * n_rows), squeeze=False, **options
    )  # type: ignore[call-overload]
    return figure, axes.ravel()


def bands(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str) -> None:
    """Plot the mean of `y` against `x` for each value of `by`, in a band of ± one deviation."""
    for name, rows in table.groupby(by, sort=False):
        spread, style = rows.groupby(x)[y].agg(["mean", "std"]).fillna(0), look(str(name))
        mean, sd = spread["mean"], spread["std"]
        ax.plot(mean, label=name, markevery=max(len(mean) // 8, 1), **style)  # type: ignore[arg-type]
        ax.fill_between(mean.index, mean - sd, mean + sd, color=style["color"], alpha=0.12, lw=0)
    ax.set(xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))


def legend(figure: Figure, n_columns: int = 8) -> None:
    """Draw one legend under all panels, with each label once."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        if own := ax.get_legend():
            own.remove()
    n_rows = max(ceil(len(entries) / n_columns), 1)
    n_columns = max(ceil(len(entries) / n_rows), 1)  # so that no label stands alone in a row
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=n_columns)
