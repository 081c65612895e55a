"""The figure of each method's ROC curve and precision-recall curve."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from ids_core.detector.training.result import TrainingResult

# Colours that are distinct without colour vision, and a marker for each.
COLOURS = ("#332288", "#009E73", "#0072B2", "#E69F00", "#882255", "#D55E00", "#CC79A7")
MARKERS = "*^oshDv"


def plot_curves(result: TrainingResult) -> Figure:
    """Draw the curves, with a marker at each threshold. The test rows must include attacks."""
    attack = result.split.attack
    no_alarms = 0.5 / (~attack).sum()  # a rate of 0 is drawn here, since the axis is logarithmic
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    roc, pr = figure.subplots(1, 2)
    for method, colour, marker in zip(result.methods, cycle(COLOURS), cycle(MARKERS)):
        score, alert = method.verdicts["score"], method.verdicts["alert"].to_numpy()
        false_alarms, caught, _ = roc_curve(attack, score)
        precision, recall, _ = precision_recall_curve(attack, score)
        roc.plot(100 * np.maximum(false_alarms, no_alarms), 100 * caught, color=colour, lw=1.2)
        pr.plot(100 * recall, 100 * precision, color=colour, lw=1.2)

        # The saved detector's marker is larger and on top, so that the others do not hide it.
        size, layer = (14, 4) if method is result.saved else (8, 3)
        style = {"color": colour, "marker": marker, "ms": size, "mec": "white", "zorder": layer}
        detected = 100 * alert[attack].mean()
        roc.plot(100 * max(alert[~attack].mean(), no_alarms), detected, label=method.title, **style)
        if alert.any():
            pr.plot(detected, 100 * attack[alert].mean(), **style)
    roc.set(title="ROC curve", xscale="log")
    roc.set(xlabel="false alarms, % of normal flows", ylabel="attacks caught, %")
    roc.xaxis.set_major_formatter("{x:g}")
    pr.set(title="Precision-recall curve")
    pr.set(xlabel="attacks caught (recall), %", ylabel="alerts that are real (precision), %")
    for axes in (roc, pr):
        axes.grid(color="#e8e8e8")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(result.methods), frameon=False)
    return figure
