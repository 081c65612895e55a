"""The figures of an `OptimizerStudy`. Lines are means or medians over seeds, with 95% intervals."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import binom

from ids_core.compare.uncertainty import margin
from ids_core.lab import plots

LABELS = {"fitness": "mean fitness", "shortfall": "median shortfall", "seconds": "CPU seconds"}


def plot_lines(
    table: pd.DataFrame, x: str, ys: Sequence[str], published: Mapping[str, float]
) -> Figure:
    """Draw a panel for each problem and each of `ys`, three problems abreast."""
    if not set(ys) <= set(LABELS) & set(table):
        raise ValueError(f"y must be among {[y for y in LABELS if y in table]}, not {ys!r}.")
    problems = table.groupby("problem", sort=False)
    n_columns, n_bands = min(len(problems), 3), ceil(len(problems) / 3)
    n_rows = n_bands * len(ys)
    figure, axes = plots.panels(n_rows, n_columns, height=3.6 if n_rows == 1 else 2.7)
    columns = axes.reshape(n_bands, len(ys), n_columns).swapaxes(1, 2).reshape(-1, len(ys))
    for i, (problem, runs) in enumerate(problems):
        for ax, y in zip(columns[i], ys, strict=True):
            _draw_methods(ax, runs, x, y)
            ax.set_ylabel("" if i % 3 else LABELS[y])
            if y == "fitness" and runs["optimum"].notna().all():
                ax.axhline(runs["optimum"].mean(), c=plots.BLACK, lw=0.8, label="optimum")
            if y == "fitness" and problem in published:
                ax.axhline(published[problem], c=plots.BLACK, lw=1.4, ls=":", label="paper")
        columns[i][0].set_title(problem)
        columns[i][-1].set_xlabel(x)
    for ax in columns[len(problems) :].flat:
        ax.remove()
    plots.legend(figure)
    return figure


def _draw_methods(ax: Axes, runs: pd.DataFrame, x: str, y: str) -> None:
    styles, places = plots.looks(runs["method"]), np.unique(runs[x])
    if y == "shortfall":  # A run that reaches the optimum has no place on a logarithmic axis.
        runs = runs.assign(shortfall=runs[y].clip(lower=runs[y][runs[y] > 0].min()))
        ax.set_yscale("log" if runs[y].max() > 0 else "linear")
        ax.minorticks_off()
    interval = _mean_interval if y == "fitness" else _median_interval
    for i, (method, style) in enumerate(styles.items()):
        by_place = runs[runs["method"] == method].groupby(x)[y]
        low, middle, high = np.transpose([interval(values) for _, values in by_place])
        line = {"label": method, "ls": plots.DASHES[i % len(plots.DASHES)], "lw": 1.2, **style}
        if x == "population":  # Each method stands a little aside, so that its bars can be seen.
            aside = places + min(np.diff(places), default=1) * ((i + 0.5) / len(styles) - 0.5) / 2
            ax.plot(aside, middle, ms=4, **line)  # type: ignore[arg-type]
            ax.vlines(aside, low, high, color=style["color"], lw=0.8)
            ax.set_xticks(places)
        else:
            every = max(len(styles), len(places) // 4)
            ax.plot(places, middle, markevery=(i % len(places), every), **line)  # type: ignore[arg-type]
            ax.fill_between(places, low, high, color=style["color"], alpha=0.12, lw=0)


def _mean_interval(values: pd.Series) -> tuple[float, float, float]:
    values = values.replace(-np.inf, np.nan)  # a run that has not yet found a valid point
    mean, half = values.mean(skipna=False), margin(values) if len(values) > 1 else 0
    return mean - half, mean, mean + half


def _median_interval(values: pd.Series) -> tuple[float, float, float]:
    """The interval between two order statistics. With under six values it is their range."""
    ordered, outside = np.sort(values), max(int(binom.ppf(0.025, len(values), 0.5)) - 1, 0)
    return ordered[outside], values.median(), ordered[-1 - outside]


def plot_ranks(mean_ranks: pd.Series, p_values: pd.DataFrame) -> Figure:
    """Draw Demšar's critical-difference diagram, with bars from the given p-values."""
    from scikit_posthocs import critical_difference_diagram  # It takes a second to load.

    figure, (ax,) = plots.panels(height=1.2 + 0.2 * len(mean_ranks))
    critical_difference_diagram(
        mean_ranks,
        p_values,
        ax=ax,
        label_fmt_left="{label} ({rank:.2f}) ",
        label_fmt_right=" ({rank:.2f}) {label}",
        color_palette={name: look["color"] for name, look in plots.looks(mean_ranks.index).items()},
    )
    ax.spines["top"].set_visible(True)
    ax.set_title("mean rank (1 is best); a bar joins methods that the test cannot tell apart")
    ax.grid(visible=False)
    return figure
