"""The report of a training run: one HTML page, with no script and nothing to fetch."""

import base64
import io
import shlex
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from ids_core import __version__
from ids_core._utils.checks import as_flags, command, flag
from ids_core.cli import evaluation
from ids_core.cli.evaluation import precision_at
from ids_core.cli.split import FEW_ROWS
from ids_core.cli.training import TrainingResult, percent
from ids_core.data.flows import NORMAL
from ids_core.detector.threshold import short_percent

N_FEATURES_SHOWN = 12
# Colours that are distinct without colour vision, and a marker and dashes for each.
COLOURS = ("#332288", "#009E73", "#0072B2", "#E69F00", "#882255", "#D55E00", "#CC79A7")
MARKERS = "*^oshDv"
DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)), (0, (2.5, 2.5)), (0, (9, 3)), "-")
PANELS = ("roc", "precision")
PREVALENCE = 0.01  # the precision is drawn for traffic with this share of attacks


def render_report(result: TrainingResult, model_file: str, model_sha256: str) -> str:
    """The HTML of the report on the detector that was saved as `model_file`."""
    split, verdicts = result.split, result.saved.verdicts
    by_class = evaluation.alerts_by_class(verdicts, split.test)
    if split.novelty_only:
        template = "novelty.html"
        tables = {
            "unusual": evaluation.unusual_features(verdicts, split.test).head(N_FEATURES_SHOWN),
            "kinds": evaluation.unusual_kinds(result.detector, split.whole),
        }
    else:
        template = "classifier.html"
        tables = {
            "scores": result.scores,
            "confusion": evaluation.confusion(verdicts, split.test),
            "importance": result.importance[result.importance > 0].head(N_FEATURES_SHOWN),
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ids_core.cli"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "percent": percent,
        "rate": partial(short_percent, significant_digits=3),
        "count": "{:,}".format,
        "per_100_000": lambda share: f"{float(f'{100_000 * share:.2g}'):,g}",
        "quote": shlex.quote,
    }
    alerts = verdicts["alert"].to_numpy()
    return environment.get_template(template).render(
        source=result.source,
        model_file=model_file,
        model_sha256=model_sha256,
        version=__version__,
        option=flag,
        command=command,
        split=split,
        health=result.health,
        saved=result.saved,
        detector=result.detector,
        notes=list(result.notes),
        warnings=list(map(as_flags, result.warnings)),
        attack=split.attack,
        caught=alerts[split.attack],
        false_alarms=alerts[~split.attack],
        interval=evaluation.confidence_interval,
        precision_at=evaluation.precision_at,
        by_class=by_class,
        weakest=_weakest_attack(by_class),
        curves={p: _base64_png(plot_curves(result, [p])) for p in PANELS if split.attack.any()},
        **tables,
    )


def _weakest_attack(by_class: pd.DataFrame) -> tuple | None:
    """The row of the kind of attack that is caught least, of those with enough flows to tell."""
    attacks = by_class.drop(index=NORMAL, errors="ignore")
    missed = attacks[(attacks["flows"] >= FEW_ROWS) & (attacks["alerts"] < attacks["flows"])]
    if len(attacks) < 2 or missed.empty:
        return None
    return min(missed.itertuples(), key=lambda row: row.alerts / row.flows)


def _base64_png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=220, metadata={"Software": None})
    return base64.b64encode(picture.getvalue()).decode()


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
