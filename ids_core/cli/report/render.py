"""Filling in the report's templates, to make one HTML page with no script and nothing to fetch."""

import base64
import io
import shlex
from functools import partial
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from ids_core import __version__
from ids_core._utils.options import as_flags, command, flag
from ids_core.cli.report.curves import PANELS, plot_curves
from ids_core.cli.training.result import TrainingResult, percent
from ids_core.data.flows import NORMAL
from ids_core.detector.threshold import short_percent
from ids_core.detector.training import evaluation
from ids_core.detector.training.health import FEW_ROWS

N_FEATURES_SHOWN = 12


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
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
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
