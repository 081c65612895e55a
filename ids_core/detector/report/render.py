"""Filling in the report's templates, to make one HTML page with no script and nothing to fetch."""

import base64
import io
import shlex
from functools import partial
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from ids_core import __version__
from ids_core.detector.report.curves import plot_curves
from ids_core.detector.threshold import short_percent
from ids_core.detector.training import evaluation
from ids_core.detector.training.result import TrainingResult, percent

N_FEATURES_SHOWN = 12


def render_report(result: TrainingResult, model_file: str, model_sha256: str) -> str:
    """The HTML of the report on the detector that was saved as `model_file`."""
    split, verdicts = result.split, result.saved.verdicts
    if split.novelty_only:
        template = "novelty.html"
        tables = {
            "by_class": evaluation.alerts_by_class(verdicts, split.test),
            "unusual": evaluation.unusual_features(verdicts, split.test).head(N_FEATURES_SHOWN),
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
        "quote": shlex.quote,
    }
    alerts = verdicts["alert"].to_numpy()
    return environment.get_template(template).render(
        source=result.source,
        model_file=model_file,
        model_sha256=model_sha256,
        version=__version__,
        split=split,
        health=result.health,
        saved=result.saved,
        detector=result.saved.detector,
        warnings=result.warnings,
        attack=split.attack,
        caught=alerts[split.attack],
        false_alarms=alerts[~split.attack],
        interval=evaluation.confidence_interval,
        precision_at=evaluation.precision_at,
        curves=_base64_png(plot_curves(result)) if split.attack.any() else None,
        **tables,
    )


def _base64_png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170, metadata={"Software": None})
    return base64.b64encode(picture.getvalue()).decode()
