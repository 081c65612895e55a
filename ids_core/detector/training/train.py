"""From a file of flows to a model file and its report, in one call that needs no Jupyter."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ids_core._utils.extras import require
from ids_core._utils.files import atomic_paths
from ids_core.data.flows import Flows
from ids_core.detector.classifiers import CLASSIFIERS
from ids_core.detector.training.health import check_health
from ids_core.detector.training.inputs import read_inputs
from ids_core.detector.training.methods import TITLES, train_method
from ids_core.detector.training.result import TrainingResult
from ids_core.detector.training.split import split_flows
from ids_core.io.inputs import FlowSource


def train_detector(
    data: FlowSource | Flows,
    model_path: Path,
    report_path: Path | None = None,
    *,
    test: str | Path | None = None,
    split: str = "grouped",
    assume_normal: bool = False,
    method: str = "leaf-elm",
    rivals: Iterable[str] = (),
    false_alarms: float = 0.01,
    novelty_share: float | str | None = None,
    seed: int = 0,
    **read_options: Any,
) -> TrainingResult:
    """Read and split the flows, check their health, train and test each method, and save one.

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
    read_options : `label`, `normal`, `symbolic`, `sep`, `decimal`, `skiprows` and `names`, as in
        `read_flows`.
    """
    names = _method_names(method, rivals)
    if report_path is not None:
        require("report")
    flows, test_flows = read_inputs(data, test, assume_normal=assume_normal, **read_options)
    rows = split_flows(flows, split, test_flows, seed, assume_normal=assume_normal)
    health = check_health(rows)
    names = [method] if rows.novelty_only else names
    methods = [
        train_method(name, rows, false_alarms, novelty_share=novelty_share, random_state=seed)
        for name in tqdm(names, desc="training", leave=False, disable=None)
    ]
    result = TrainingResult(_name(data, flows), rows, health, methods)
    if report_path is None:
        result.saved.detector.save(model_path)
    else:
        save_with_report(result, model_path, report_path)
    return result


def save_with_report(result: TrainingResult, model_path: Path, report_path: Path) -> None:
    """Replace the model file and its report together, or neither of them."""
    from ids_core.detector.report.render import render_report  # needs matplotlib and Jinja

    with atomic_paths(model_path, report_path) as (model, report):
        result.saved.detector.save(model)
        sha256 = hashlib.sha256(model.read_bytes()).hexdigest()
        report.write_text(render_report(result, str(model_path), sha256), "utf-8", errors="replace")


def _name(data: FlowSource | Flows, flows: Flows) -> str:
    return Path(data).absolute().name if isinstance(data, str | Path) else f"{len(flows):,} flows"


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
