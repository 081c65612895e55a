"""The report: one HTML file that needs no network and runs no script."""

import base64
import io
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve, roc_curve

from ids_core import __version__
from ids_core.data.flows import NORMAL, Flows
from ids_core.files import atomic_path
from ids_core.lab import duration, plots
from ids_core.own_flows.compare import Trial, confusion, precision_at, score_trials
from ids_core.own_flows.health import Health
from ids_core.own_flows.split import Split

N_FEATURES_SHOWN = 12


def percent(share: float, digits: int = 1) -> str:
    """A share in percent. Only none is 0, and only all is 100."""
    if pd.isna(share):
        return "–"
    while share not in (0, 1) and round(100 * share, digits) in (0, 100) and digits < 6:
        digits += 1
    return f"{100 * share:z.{digits}f}%"


def plot_curves(trials: Sequence[Trial], test: Flows) -> Figure:
    """ROC and precision-recall curves, with a marker at each detector's threshold."""
    attack = np.asarray(test.y != NORMAL)
    least = 0.5 / (~attack).sum()  # where a logarithmic axis shows no false alarms at all
    figure, (roc, pr) = plots.panels(1, 2, height=3.8)
    for name, _, verdicts, _ in trials:
        look, alert = plots.look(name), verdicts["alert"].to_numpy()
        false_alarms, caught, _ = roc_curve(attack, verdicts["score"])
        precision, recall, _ = precision_recall_curve(attack, verdicts["score"])
        roc.plot(100 * np.maximum(false_alarms, least), 100 * caught, color=look["color"], lw=1.2)
        pr.plot(100 * recall, 100 * precision, color=look["color"], lw=1.2)
        mark = look | {"markersize": 8, "markeredgecolor": "white", "zorder": 3}
        detected = 100 * alert[attack].mean()
        roc.plot(100 * max(alert[~attack].mean(), least), detected, label=name, **mark)
        if alert.any():
            pr.plot(detected, 100 * attack[alert].mean(), **mark)
    roc.set(title="ROC curve", xscale="log")
    roc.set(xlabel="false alarms, % of normal flows", ylabel="attacks caught, %")
    roc.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    pr.set(title="Precision-recall curve")
    pr.set(xlabel="attacks caught (recall), %", ylabel="alerts that are real (precision), %")
    plots.legend(figure)
    return figure


def threshold_warnings(trial: Trial, test: Flows) -> Iterator[str]:
    """What the reader should know about the threshold of the detector that is saved."""
    detector = trial.detector
    wanted, n_normal = detector.false_alarm_rate, detector.held_out_["normal_rows"]
    if wanted * (n_normal + 1) < 3:
        yield (
            f"{n_normal:,} normal flows are too few to set a threshold for {100 * wanted:g}% false "
            "alarms well: one or two odd flows decide it. Add normal traffic, or allow more."
        )
    alerts = trial.verdicts["alert"].to_numpy()
    false_alarms = alerts[np.asarray(test.y == NORMAL)]
    if _interval(false_alarms)[0] > 2 * max(wanted, 1 / (n_normal + 1)):
        yield (
            f"The test rows gave {percent(false_alarms.mean())} false alarms, where "
            f"{100 * wanted:g}% was asked for: normal traffic has changed since training."
        )
    if alerts[np.asarray(test.y != NORMAL)].mean() < 0.5:
        yield (
            "The detector misses most of the test attacks. Allow more false alarms, or try "
            "another method of the comparison."
        )


def write_report(
    path: str | os.PathLike[str],
    *,
    source: str,
    model_file: str,
    split: Split,
    health: Health,
    trials: Sequence[Trial],
    curves: Figure,
    importance: pd.Series,
) -> None:
    """Write the page. The first of `trials` is the detector that was saved as `model_file`."""
    saved, attack = trials[0], np.asarray(split.test.y != NORMAL)
    alerts = saved.verdicts["alert"].to_numpy()
    caught, false_alarms = alerts[attack], alerts[~attack]
    picture = io.BytesIO()
    curves.savefig(picture, format="png", dpi=170, metadata={"Software": None})

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "percent": percent,
        "count": "{:,}".format,
        "duration": duration,
        "quote": shlex.quote,
    }
    template = Path(__file__).with_name("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        source=source,
        model_file=model_file,
        version=__version__,
        split=split,
        health=health,
        saved=saved,
        warnings=[*health.warnings, *threshold_warnings(saved, split.test)],
        attack=attack,
        novel=saved.verdicts.reindex(columns=["reason"])["reason"].eq("novelty").to_numpy(),
        caught=caught,
        false_alarms=false_alarms,
        interval=_interval,
        precision_at=precision_at,
        scores=score_trials(trials, split.test),
        confusion=confusion(saved, split.test),
        importance=importance[importance > 0].head(N_FEATURES_SHOWN),
        curves=base64.b64encode(picture.getvalue()).decode(),
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _interval(events: np.ndarray) -> tuple[float, float]:
    """The exact 95% interval of the share of `events` that are true."""
    return tuple(binomtest(int(events.sum()), len(events)).proportion_ci())
