"""The report: one HTML file that needs no network and runs no script."""

import base64
import hashlib
import io
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_curve, roc_curve

from ids_core import __version__
from ids_core._utils.files import atomic_path, atomic_paths
from ids_core.data.flows import NORMAL, Flows
from ids_core.detector.training.compare import (
    Trial,
    alerts_by_class,
    confusion,
    precision_at,
    score_trials,
    unusual_features,
)
from ids_core.detector.training.health import Health
from ids_core.detector.training.outputs import staged
from ids_core.detector.training.split import Split
from ids_core.lab import duration, plots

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
        if name == trials[0].name:  # the saved detector must not lie hidden under the others
            mark |= {"markersize": 14 if look["marker"] == "*" else 10, "zorder": 4}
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
    yield from detector.warnings_
    alerts, attack = trial.verdicts["alert"].to_numpy(), np.asarray(test.y != NORMAL)
    if _interval(alerts[~attack])[0] > 2 * detector.false_alarm_rate_:
        yield (
            f"The test rows gave {percent(alerts[~attack].mean())} false alarms, where "
            f"{_rate(detector.false_alarm_rate_)} was expected: normal traffic has changed since "
            "training."
        )
    if attack.any() and alerts[attack].mean() < 0.5:
        remedy = "try another method of the comparison"
        if detector.model_ is None:
            remedy = "add labelled attacks to the training flows"
        yield f"The detector misses most of the test attacks. Allow more false alarms, or {remedy}."


def undetermined_note(split: Split) -> str:
    """A sentence that counts the rows left out as undetermined; empty if there are none."""
    counts = zip(split.n_undetermined, ("the data", "the test file"), strict=False)
    if listed := " and ".join(f"{count:,} in {file}" for count, file in counts if count):
        return (
            "Undetermined flows, labelled as neither normal nor an attack, were neither trained on "
            f"nor scored: {listed}."
        )
    return ""


def summary(trial: Trial, split: Split, health: Health) -> Iterator[str]:
    """The report in a few lines, for the console."""
    scores = score_trials([trial], split.test).loc[0]
    caught, alarms = percent(scores["detection_rate"]), percent(scores["false_positive_rate"])
    if split.novelty_only:
        yield "With no attacks to learn from, the detector alerts on flows that are unusual."
    if split.attack.any():
        name = "It" if split.novelty_only else trial.name
        yield f"{name} caught {caught} of the test attacks, with {alarms} false alarms."
    else:
        yield f"It alerted on {alarms} of the test flows. How many attacks it catches is unknown."
    if split.assumed[0]:
        yield "The flows were assumed normal, so attacks among them may be learned as normal."
    if note := undetermined_note(split):
        yield note
    for warning in (*health.warnings, *threshold_warnings(trial, split.test)):
        yield f"Warning: {warning}"


def save_with_report(
    model_path: Path, report_path: Path, *, trials: Sequence[Trial], **contents: Any
) -> None:
    """Replace the model file and its report together. `contents` are as in `write_report`."""
    with atomic_paths(staged(model_path), staged(report_path)) as (model, report):
        trials[0].detector.save(model)
        sha256 = hashlib.sha256(model.read_bytes()).hexdigest()
        write_report(report, trials=trials, model_sha256=sha256, **contents)


def write_report(
    path: str | os.PathLike[str],
    *,
    source: str,
    model_file: str,
    split: Split,
    health: Health,
    trials: Sequence[Trial],
    curves: Figure | None = None,
    importance: pd.Series | None = None,
    model_sha256: str | None = None,
) -> None:
    """Write the page. The first of `trials` is the detector that was saved as `model_file`.

    `curves` need attacks among the test rows, and `importance` needs a classifier.
    """
    saved, attack = trials[0], split.attack
    alerts = saved.verdicts["alert"].to_numpy()
    if split.novelty_only:
        template = "page_novelty.html"
        details = {
            "by_class": alerts_by_class(saved, split.test),
            "unusual": unusual_features(saved, split.test).head(N_FEATURES_SHOWN),
        }
    else:
        template = "page_classifier.html"
        lost = pd.Series(dtype=float) if importance is None else importance
        details = {
            "novel": saved.verdicts.reindex(columns=["reason"])["reason"].eq("novelty").to_numpy(),
            "scores": score_trials(trials, split.test),
            "confusion": confusion(saved, split.test),
            "importance": lost[lost > 0].head(N_FEATURES_SHOWN),
        }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "percent": percent,
        "rate": _rate,
        "count": "{:,}".format,
        "duration": duration,
        "quote": shlex.quote,
    }
    page = environment.get_template(template).render(
        source=source,
        model_file=model_file,
        model_sha256=model_sha256,
        version=__version__,
        split=split,
        health=health,
        saved=saved,
        detector=saved.detector,
        warnings=[*health.warnings, *threshold_warnings(saved, split.test)],
        undetermined=undetermined_note(split),
        attack=attack,
        caught=alerts[attack],
        false_alarms=alerts[~attack],
        interval=_interval,
        precision_at=precision_at,
        curves=curves and _png(curves),
        **details,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170, metadata={"Software": None})
    return base64.b64encode(picture.getvalue()).decode()


def _rate(share: float) -> str:
    """A chosen rate in percent, without trailing zeros."""
    return f"{100 * share:.3g}%"


def _interval(events: np.ndarray) -> tuple[float, float]:
    """The exact 95% interval of the share of `events` that are true."""
    return tuple(binomtest(int(events.sum()), len(events)).proportion_ci())
