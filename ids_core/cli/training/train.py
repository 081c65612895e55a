"""From a file of flows to a model file and its report, in one call that needs no Jupyter."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sklearn.base import clone
from tqdm import tqdm

from ids_core._utils.extras import require
from ids_core._utils.files import atomic_paths
from ids_core.cli.training.inputs import read_inputs
from ids_core.cli.training.result import TrainingResult
from ids_core.data.flows import Flows
from ids_core.detector.classifiers import CLASSIFIERS
from ids_core.detector.training.health import check_health
from ids_core.detector.training.methods import TITLES, fit_quietly, train_method
from ids_core.detector.training.split import split_flows
from ids_core.io.inputs import FlowSource


def train_detector(
    data: FlowSource | Flows,
    model_path: Path,
    report_path: Path | None = None,
    *,
    test: str | Path | None = None,
    split: str = "random",
    assume_normal: bool = False,
    method: str = "leaf-elm",
    rivals: Iterable[str] = (),
    false_alarms: float = 0.01,
    novelty_share: float | str | None = None,
    seed: int = 0,
    **read_options: Any,
) -> TrainingResult:
    """Read and split the flows, check their health, and train and test each method.

    The method to save is then fitted again on all of `data`, the test quarter included.

    Parameters
    ----------
    data : anything that `read_flows` takes, or flows that have been read.
    model_path, report_path : the files to write. Take them from `output_path`, which refuses to
        overwrite an input. Without a `report_path`, neither matplotlib nor Jinja is needed.
    test, split, assume_normal : a second file to test on, or which quarter of `data` to hold out,
        and whether unlabelled flows are normal. See `split_flows`.
    method : the name of the classifier to save.
    rivals : the names of methods to compare it with. They are skipped if training has no attacks.
    false_alarms, novelty_share : as in `Detector`. None means its default novelty share.
    seed : seeds the split and the models.
    read_options : as in `read_flows`.
    """
    names = _method_names(method, rivals)
    if report_path is not None:
        require("report")
    samples = read_inputs(data, test, assume_normal=assume_normal, seed=seed, **read_options)
    second = samples[1].flows if test else None
    rows = split_flows(samples[0].flows, split, second, seed, assume_normal=assume_normal)
    health = check_health(rows)
    names = [method] if rows.novelty_only else names
    methods = [
        train_method(name, rows, false_alarms, novelty_share=novelty_share, random_state=seed)
        for name in tqdm(names, desc="training", leave=False, disable=None)
    ]
    detector = methods[0].detector
    if len(rows.whole) > len(rows.train):
        detector = fit_quietly(clone(detector), rows.whole, assume_normal)
    name = Path(data).absolute().name if isinstance(data, str | Path) else None
    source = name or f"{samples[0].n_flows:,} flows"
    result = TrainingResult(source, samples, rows, health, methods, detector)
    if report_path is None:
        result.detector.save(model_path)
    else:
        save_with_report(result, model_path, report_path)
    return result


def save_with_report(result: TrainingResult, model_path: Path, report_path: Path) -> None:
    """Replace the model file and its report together, or neither of them."""
    from ids_core.cli.report.render import render_report  # needs matplotlib and Jinja

    with atomic_paths(model_path, report_path) as (model, report):
        result.detector.save(model)
        sha256 = hashlib.sha256(model.read_bytes()).hexdigest()
        report.write_text(render_report(result, str(model_path), sha256), "utf-8", errors="replace")


def _method_names(method: str, rivals: Iterable[str]) -> list[str]:
    """The method to save and then its rivals, each once."""
    if method not in CLASSIFIERS:
        raise ValueError(f"method must be one of {', '.join(CLASSIFIERS)}, not {method!r}.")
    names = list(dict.fromkeys([method, *rivals]))
    if unknown := [name for name in names if name not in TITLES]:
        raise ValueError(f"A rival must be one of {', '.join(TITLES)}, not {unknown[0]!r}.")
    if "dnn" in names:
        require("dnn")
    return names
