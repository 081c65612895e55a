"""The figure of each method's ROC curve and precision-recall curve."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from ids_core.cli.training.result import TrainingResult
from ids_core.detector.training.evaluation import precision_at

# Colours that are distinct without colour vision, and a marker and dashes for each.
COLOURS = ("#332288", "#009E73", "#0072B2", "#E69F00", "#882255", "#D55E00", "#CC79A7")
MARKERS = "*^oshDv"
DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (9, 3)), "-")
PANELS = ("roc", "precision")
PREVALENCE = 0.01  # the precision is drawn for traffic with this share of attacks


def plot_curves(result: TrainingResult, panels: Sequence[str] = PANELS) -> Figure:
    """Draw the curves, with a marker at each threshold. The test rows must include attacks.

    Each of `panels` is 4 inches wide. The axes start at a tenth of the allowed false alarms.
    """
    attack = result.split.attack
    no_alarms = 0.5 / (~attack).sum()  # a rate of 0 is drawn here, since the axis is logarithmic
    left = max(result.saved.detector.false_alarm_rate_ / 10, no_alarms)
    least_caught = 0.9
    figure = Figure(figsize=(4 * len(panels), 4.1), layout="constrained")
    axes = dict(zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True))
    styles = zip(cycle(COLOURS), cycle(MARKERS), cycle(DASHES))
    for method, (colour, marker, dashes) in zip(result.methods, styles, strict=False):
        false_alarms, caught, _ = roc_curve(attack, method.verdicts["score"])
        alert = method.verdicts["alert"].to_numpy()
        chosen = alert[~attack].mean(keepdims=True), alert[attack].mean(keepdims=True)
        least_caught = min(least_caught, caught[false_alarms <= left].max(), chosen[1][0])
        left = min(left, max(chosen[0][0], no_alarms))

        line = {"color": colour, "ls": dashes, "lw": 1.4}
        # The saved detector's marker is larger and on top, so that the others do not hide it.
        size, layer = (14, 4) if method is result.saved else (7, 3)
        point = {"marker": marker, "ms": size, "mec": "white", "mew": 0.6, "zorder": layer}
        for name, ax in axes.items():
            ax.plot(*_coordinates(name, false_alarms, caught, no_alarms), **line)
            ax.plot(*_coordinates(name, *chosen, no_alarms), label=method.title, **line, **point)

    margin = 3 * (1 - least_caught)
    for name, ax in axes.items():
        _label(name, ax, 100 * left, (100 * least_caught - margin, 100 + margin))
    entries = figure.axes[0].get_legend_handles_labels()
    options: dict[str, Any] = {"frameon": False, "handlelength": 3, "columnspacing": 1}
    figure.legend(*entries, loc="outside lower center", ncols=2 + len(panels), **options)
    return figure


def _coordinates(
    panel: str, false_alarms: NDArray, caught: NDArray, no_alarms: float
) -> tuple[NDArray, NDArray]:
    if panel == "roc":
        return 100 * np.maximum(false_alarms, no_alarms), 100 * caught
    precision = [precision_at(PREVALENCE, *pair) for pair in zip(caught, false_alarms, strict=True)]
    return 100 * caught, 100 * np.array(precision)


def _label(panel: str, ax: Axes, left: float, caught_range: tuple[float, float]) -> None:
    if panel == "roc":
        ax.set(title="ROC curve", xscale="log", xlim=(left / 1.3, 110), ylim=caught_range)
        ax.set(xlabel="false alarms, % of normal flows", ylabel="attacks caught, %")
        ax.xaxis.set_major_formatter("{x:g}")
    else:
        ax.set(title=f"Precision if 1 flow in {1 / PREVALENCE:.0f} is an attack")
        ax.set(xlim=caught_range, ylim=(-3, 103))
        ax.set(xlabel="attacks caught (recall), %", ylabel="alerts that are real, %")
    ax.grid(color="#e8e8e8")
    ax.spines[["top", "right"]].set_visible(False)
