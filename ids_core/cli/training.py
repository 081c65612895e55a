"""From a file of flows to a model file and its report, in one call that needs no Jupyter."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from tqdm import tqdm

from ids_core._utils.checks import require
from ids_core._utils.files import atomic_path
from ids_core.cli.evaluation import (
    TITLES,
    TrainedMethod,
    confidence_interval,
    feature_importance,
    score_methods,
    train_method,
)
from ids_core.cli.sampling import Sample, read_inputs
from ids_core.cli.split import Health, Split, check_health, split_flows
from ids_core.data.flows import Flows
from ids_core.data.splits import first_of_each, is_new, row_groups
from ids_core.detector.classifiers import CLASSIFIERS
from ids_core.detector.detector import Detector, fit_quietly
from ids_core.detector.threshold import short_percent
from ids_core.io.inputs import FlowSource


@dataclass(frozen=True)
class TrainingResult:
    """What `train_detector` returns.

    Attributes
    ----------
    source : a name for the data, such as its file name.
    samples : what was read of the data, and of any test file.
    split : the training rows and the test rows.
    health : what the checks on the data found.
    methods : the method that was saved, and then its rivals, as trained without the test rows.
    detector : the saved detector, which has learned from all the data.
    """

    source: str
    samples: list[Sample]
    split: Split
    health: Health
    methods: list[TrainedMethod]
    detector: Detector

    @property
    def saved(self) -> TrainedMethod:
        """The test of the method that was saved."""
        return self.methods[0]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each method's scores on the test rows."""
        return score_methods(self.methods, self.split.test)

    @cached_property
    def unseen(self) -> NDArray[np.bool_]:
        """A mask of the test rows: the first copy of each flow that training lacks."""
        X = self.split.test.X
        is_first = np.isin(np.arange(len(X)), first_of_each(row_groups(X)))
        return is_first & is_new(X, self.split.train.X)

    @property
    def notes(self) -> Iterator[str]:
        """Sentences on the unseen test flows, and on rows that were left out."""
        alert, attack = self.saved.verdicts["alert"][self.unseen], self.split.attack[self.unseen]
        if not self.unseen.all():
            rates = [
                f"{percent(alert[rows].mean())} of {rows.sum():,} {kind}"
                for kind, rows in (("attacks", attack), ("normal flows", ~attack))
                if rows.any()
            ]
            found = f"it alerted on {' and on '.join(rates)}" if rates else "there were none"
            yield f"That counts flows as they occur. Of distinct flows new to it, {found}."
        for sample, file in zip(self.samples, ("the data", "the test file"), strict=False):
            if sample.n_undetermined:
                yield (
                    f"{sample.n_undetermined:,} flows in {file} are undetermined, labelled as "
                    "neither normal nor an attack. They were neither trained on nor scored."
                )
            if len(sample.flows) < (n_known := sample.n_flows - sample.n_undetermined):
                yield f"{len(sample.flows):,} of the {n_known:,} flows in {file} were sampled."

    @cached_property
    def importance(self) -> pd.Series:
        """The permutation importance of each feature for the saved detector's classifier."""
        return feature_importance(self.saved.detector, self.split.test)

    @property
    def warnings(self) -> list[str]:
        """Reasons to distrust the data, the threshold or the saved detector."""
        return [*self.health.warnings, *self.detector.warnings_, *self._test_warnings()]

    def summary(self) -> Iterator[str]:
        """The main findings in a few lines, for the console."""
        split, scores = self.split, self.scores.loc[0]
        caught, alarms = percent(scores["detection_rate"]), percent(scores["false_positive_rate"])
        if split.novelty_only:
            yield "With no attacks to learn from, the detector alerts on flows that are unusual."
        if split.attack.any():
            name = "It" if split.novelty_only else self.saved.title
            yield f"{name} caught {caught} of the test attacks, with {alarms} false alarms."
        else:
            yield f"It alerted on {alarms} of test flows. How many attacks it catches is unknown."
        yield from self.notes
        if len(split.whole) > len(split.train):
            yield "The saved detector was then trained on the test rows too."
        if split.assumed[0]:
            yield "The flows were assumed normal, so attacks among them may be learned as normal."
        for warning in self.warnings:
            yield f"Warning: {warning}"

    def _test_warnings(self) -> Iterator[str]:
        detector, attack = self.saved.detector, self.split.attack
        alerts = self.saved.verdicts["alert"].to_numpy()
        if confidence_interval(alerts[~attack])[0] > 2 * detector.false_alarm_rate_:
            cause = "the test has normal traffic that training lacks."
            if self.split.kind == "random":
                cause = "they are a random part of the same traffic, so expect as many later."
            yield (
                f"The test rows gave {percent(alerts[~attack].mean())} false alarms, where "
                f"{short_percent(detector.false_alarm_rate_, 3)} was expected: {cause}"
            )
        if attack.any() and alerts[attack].mean() < 0.5:
            fix = "try another method"
            if detector.model_ is None:
                fix = "add labelled attacks to the training flows"
            yield f"The detector misses most test attacks. Allow more false alarms, or {fix}."


def percent(share: float, digits: int = 1) -> str:
    """A share in percent, with more digits if it would otherwise be rounded to 0% or 100%."""
    if pd.isna(share):
        return "–"
    while share not in (0, 1) and round(100 * share, digits) in (0, 100) and digits < 6:
        digits += 1
    return f"{100 * share:z.{digits}f}%"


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
        detector.save(model_path)
        return result
    from ids_core.cli.report import render_report  # needs matplotlib and Jinja

    # Neither file is replaced until both have been written.
    with atomic_path(report_path) as report, atomic_path(model_path) as model:
        detector.save(model)
        sha256 = hashlib.sha256(model.read_bytes()).hexdigest()
        report.write_text(render_report(result, str(model_path), sha256), "utf-8", errors="replace")
    return result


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
