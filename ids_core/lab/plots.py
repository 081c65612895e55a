"""The plot style, which colour-blind readers can follow. Importing this module applies it."""

from collections.abc import Iterable
from math import ceil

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
SPARE_COLOURS = ("#8B4513", "#AA4499", "#999933", "#44AA99", "#EE6677", "#6699CC", "#117733")
SPARE_MARKERS = ">H8"
DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (9, 3)))

# A method's colour and marker, by its name in lower case. Methods that seldom meet may share a
# style, and `looks` tells them apart when they do.
LOOKS = {
    name: (colour, marker)
    for colour, marker, names in [
        (BLUE, "o", ["pso", "gp", "mkelm", "kelm + novelty", "normal"]),
        (ORANGE, "s", ["ga", "tpe", "elm", "local only", "novelty", "dos"]),
        (GREEN, "^", ["gwo", "tree", "kelm", "cloud only", "probe"]),
        (RED, "D", ["ba", "dnn", "tradaboost", "transfer", "r2l", "attack"]),
        (PINK, "v", ["de", "lightgbm", "pooled", "u2r"]),
        (SKY, "<", ["random forest", "isolation forest", "transfer from pooled"]),
        (WINE, "h", ["fltrelm", "federated elm", "fltrelm as described"]),
        (WINE, "d", ["transfer as described"]),
        (BLUE, "p", ["fltrelm, our variant", "transfer, our variant"]),
        (GREEN, "o", ["same domain"]),
        (RED, "s", ["public data lacks half the attack types"]),
        (GREY, "x", ["svm, local only"]),
        (INDIGO, "*", ["leaf elm", "default"]),
        (GREY, "X", ["random", "random search", "always attack", "svm"]),
        (BLACK, "P", ["paper", "logistic regression", "knn"]),
        (BLUE, "o", ["ours, in rounds", "100 labels each day"]),
        (SKY, "<", ["ours, one batch", "100 labels on the first day"]),
        (GREY, "X", ["ours, random labels", "no adaptation"]),
        (ORANGE, "s", ["new labels alone"]),
        (PINK, "v", ["lightgbm retrained"]),
        (RED, "D", ["transfer elm"]),
    ]
    for name in names
}
_spare_looks: dict[str, tuple[str, str]] = {}

sns.set_theme(
    context="notebook",
    style="whitegrid",
    palette=list(PALETTE),
    font="DejaVu Sans",
    font_scale=0.9,
    rc={
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.wspace": 0.05,
        "figure.constrained_layout.hspace": 0.06,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
        "lines.markersize": 5,
        "pdf.fonttype": 42,  # TrueType, because many publishers refuse Type 3 fonts
    },
)


def look(name: str) -> dict[str, str]:
    """Return the `color` and `marker` that a method has in every figure."""
    colour, marker = LOOKS.get(name.lower()) or _spare_look(name)
    return {"color": colour, "marker": marker}


def looks(names: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return each name's `look`, or a spare one where an earlier name in this figure has it."""
    chosen: dict[str, dict[str, str]] = {}
    for name in dict.fromkeys(names):
        spare = look(name) in chosen.values()
        chosen[name] = look(f"{name}, spare" if spare else name)
    return chosen


def _spare_look(name: str) -> tuple[str, str]:
    """Give each new name the next pair. When all 21 are taken, the marker is a number."""
    n, n_colours, n_markers = len(_spare_looks), len(SPARE_COLOURS), len(SPARE_MARKERS)
    marker = SPARE_MARKERS[n % n_markers] if n < n_colours * n_markers else f"${n}$"
    return _spare_looks.setdefault(name, (SPARE_COLOURS[n % n_colours], marker))


def palette(names: Iterable[str]) -> dict[str, str]:
    """Return each name's colour, for seaborn's `palette` argument."""
    return {name: look(name)["color"] for name in names}


def panels(
    n_rows: int = 1,
    n_columns: int = 1,
    *,
    height: float = 3.0,
    width: float = 8.0,
    **options: bool | str,
) -> tuple[Figure, NDArray]:
    """Return a figure and its axes as a flat array. `height` is that of one row, in inches."""
    figure, axes = plt.subplots(
        n_rows, n_columns, figsize=(width, height * n_rows), squeeze=False, **options
    )  # type: ignore[call-overload]
    return figure, axes.ravel()


def bands(ax: Axes, table: pd.DataFrame, x: str, y: str, by: str) -> None:
    """Plot the mean of `y` against `x` for each value of `by`, in a band of ± one deviation.

    Each line has its own dashes, and its markers at its own places, so that lines that lie on top
    of one another can be told apart.
    """
    lines, styles = table.groupby(by, sort=False), looks(map(str, table[by].unique()))
    for i, (name, rows) in enumerate(lines):
        spread, style = rows.groupby(x)[y].agg(["mean", "std"]).fillna(0), styles[str(name)]
        mean, sd = spread["mean"], spread["std"]
        # A few points all get markers. Each line's are smaller than the last, which they may cover.
        few = len(mean) < 2 * lines.ngroups or len(mean) <= 8
        step = 1 if few else max(lines.ngroups, len(mean) // 4)
        markers = {
            "markevery": (i * step // lines.ngroups, step),
            "markersize": 7.5 - 4 * i / lines.ngroups if few else 5.5,
        }
        ax.plot(mean, label=name, linestyle=DASHES[i % len(DASHES)], **style, **markers)  # type: ignore[arg-type]
        ax.fill_between(mean.index, mean - sd, mean + sd, color=style["color"], alpha=0.12, lw=0)
    ax.set(xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))


def legend(figure: Figure, n_columns: int = 6) -> None:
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
