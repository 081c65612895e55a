"""The two steps around a person's labelling, from file to file."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ids_core._utils.checks import check_count
from ids_core._utils.file_kinds import check_replaceable
from ids_core._utils.files import atomic_path
from ids_core._utils.options import command, flag, option
from ids_core.cli.labelling.label_file import (
    Line,
    classes_by_key,
    label_file_text,
    line_keys,
    read_lines,
)
from ids_core.cli.labelling.words import HOW
from ids_core.cli.output_paths import SUGGESTIONS
from ids_core.cli.training.inputs import CHUNK_ROWS, sample_flows
from ids_core.cli.verdicts import read_chunks
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows
from ids_core.detector.detector import Detector
from ids_core.io.labels import standard_label

PathLike = str | os.PathLike[str]
Labels = PathLike | Iterable[PathLike]
N_SUGGESTED, POOL_ROWS = 25, 200_000
ROWS_COMPARED = 20_000  # to count the alerts before and after adapting


@dataclass
class Round:
    """What both steps start from.

    Attributes
    ----------
    detector : the detector that was loaded.
    pool, n_flows : the flows or a sample of them, and the number of all.
    listed : the positions in `pool` of the flows that the label files list.
    labelled : those of them whose label is normal or an attack.
    n_unsure : the number whose label says that the person could not tell.
    model_path, label_files, data, options : as they were given, for the next command.
    """

    detector: Detector
    pool: Flows
    n_flows: int
    listed: NDArray[np.intp]
    labelled: Flows
    n_unsure: int
    model_path: PathLike
    label_files: list[str]
    data: Any
    options: dict[str, Any]

    def adapted(self) -> tuple[Detector, list[str]]:
        """The adapted detector, and the warning if it forgets labels that the first one had."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            adapted = self.detector.adapt(self.labelled, self.pool)
        said = [each.message for each in caught if "forgets" in str(each.message)]
        return adapted, [f"{message} {_how_to_keep()}" for message in said]

    def command(self, name: str, *label_files: PathLike) -> str:
        """The command for a next step on the same flows, with every label file so far."""
        paths = self.data if isinstance(self.data, list) else [self.data]
        is_named = len(paths) == 1 and isinstance(paths[0], str | os.PathLike)
        parts = [
            command(name, model=str(self.model_path), data=str(paths[0]) if is_named else "DATA")
        ]
        parts += [flag(*item) for item in self.options.items() if item[1] is not None]
        parts += [flag("labels", str(file)) for file in (*self.label_files, *label_files)]
        return " ".join(parts)

    def notes(self) -> Iterator[str]:
        if self.detector.simulated_:
            yield "Warning: this detector was trained on SIMULATED traffic."
        if len(self.pool) < self.n_flows:
            yield f"A random {len(self.pool):,} of the {self.n_flows:,} flows stand for them all."


@dataclass
class Suggestions:
    """What `suggest_file` returns. `verdicts` has the suggested flows' positions as its index."""

    round: Round
    verdicts: pd.DataFrame
    n_asked: int
    forgets: bool  # whether adapting would lose labels that the detector has now
    path: PathLike

    def summary(self) -> Iterator[str]:
        """The main findings and the next step, for the console."""
        yield from self.round.notes()
        n_flows, n_alerts = len(self.verdicts), self.verdicts["alert"].sum()
        yield f"Flows to label: {n_flows:,}, of which the detector alerts on {n_alerts:,}."
        if n_flows < self.n_asked:
            yield f"You asked for {self.n_asked:,}, but there are no more distinct flows."
        if self.forgets:
            yield (
                "Warning: this detector was adapted before, and adapting it again forgets the "
                f"labels that you do not give again. {_how_to_keep()}"
            )
        yield f"Open {self.path}, and fill in its column 'label' from the top. {HOW}"
        yield f"Then run: {self.round.command('adapt', self.path)}"


@dataclass
class Adaptation:
    """What `adapt_file` returns. `alert_shares` holds the pool's, before and after adapting."""

    round: Round
    detector: Detector
    n_corrected: int
    alert_shares: tuple[float, float]
    warnings: list[str]
    path: PathLike

    def summary(self) -> Iterator[str]:
        """The main findings and the next step, for the console."""
        start, (before, after) = self.round, self.alert_shares
        counts = Counter(np.asarray(start.labelled.y))
        yield from start.notes()
        listed = ", ".join(f"{count:,} {name!r}" for name, count in counts.most_common())
        yield f"Labels used: {counts.total():,} ({listed})."
        if n_left := len(start.listed) - counts.total():
            yield f"Left out: {n_left - start.n_unsure:,} empty and {start.n_unsure:,} unsure."
        yield f"The earlier detector was wrong on {self.n_corrected:,} of the labelled flows."
        yield f"It alerted on about {before:.1%} of the pool, and the adapted one on {after:.1%}."
        for warning in self.warnings:
            yield f"Warning: {warning}"
        yield f"Model: {self.path}"
        yield f"For another round: {start.command('suggest')}"


def suggest_file(
    model_path: PathLike,
    data: Any,
    out: PathLike,
    *,
    n: int = N_SUGGESTED,
    labels: Labels | None = None,
    normal: Any = None,
    attacks: Any = None,
    **read_options: Any,
) -> Suggestions:
    """Write the `n` flows of `data` that are most worth labelling to the CSV file `out`.

    `labels` names the files of earlier rounds. Their flows are not suggested again, and their
    labels guide the choice and the verdicts. `normal` and `attacks` hold the user's own labels for
    benign flows and for attacks. `read_options` are as in `read_flows`, and apply to `data` alone.
    Take `out` from `output_path`.
    """
    check_count("n", n)
    check_replaceable(Path(out), SUGGESTIONS)
    if Path(out).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"The flows to label are CSV. Name {Path(out).with_suffix('.csv')}.")
    own_labels = {"normal": normal, "attacks": attacks}
    start = _start(model_path, data, labels or [], own_labels, read_options)
    chooser, forgets = start.detector, start.detector.correction_ is not None
    if len(start.labelled):
        adapted, warned = start.adapted()
        forgets = bool(warned)
        chooser = chooser if forgets else adapted  # One that forgot flows might suggest them again.
    flows = start.pool.take(chooser.suggest(start.pool, n, exclude=start.listed))
    if not len(flows):
        raise ValueError("The label files already list every distinct flow. Nothing was written.")
    verdicts = chooser._predict(flows.X)
    text = label_file_text(line_keys(start.detector.encoder_, flows.X), flows, verdicts)
    check_replaceable(Path(out), SUGGESTIONS)  # It may have been saved in the meantime.
    with atomic_path(out) as temporary:
        temporary.write_bytes(text)
    return Suggestions(start, verdicts, n, forgets, out)


def adapt_file(
    model_path: PathLike,
    data: Any,
    labels: Labels,
    out: PathLike,
    *,
    normal: Any = None,
    attacks: Any = None,
    **read_options: Any,
) -> Adaptation:
    """Adapt a detector to `data` with the `labels` of every round so far, and save it as `out`.

    The other arguments are as in `suggest_file`. Take `out` from `output_path`.
    """
    own_labels = {"normal": normal, "attacks": attacks}
    start = _start(model_path, data, labels, own_labels, read_options, needs_labels=True)
    old, (new, forgets), labelled = start.detector, start.adapted(), start.labelled
    n_corrected = int((old._predict(labelled.X)["alert"] != (labelled.y != NORMAL)).sum())
    sample = start.pool.X.sample(min(len(start.pool), ROWS_COMPARED), random_state=0)
    before, after = (float(each._predict(sample)["alert"].mean()) for each in (old, new))
    new.save(out)
    return Adaptation(start, new, n_corrected, (before, after), [*forgets, *new.warnings_], out)


def _start(
    model_path: PathLike,
    data: Any,
    labels: Labels,
    own_labels: dict[str, Any],
    read_options: dict[str, Any],
    needs_labels: bool = False,
) -> Round:
    """Read the label files, and then the pool, so that a slip in a label is reported at once."""
    files = [str(path) for path in ([labels] if isinstance(labels, str | os.PathLike) else labels)]
    lines = [line for path in files for line in read_lines(Path(path).expanduser())]
    detector = Detector.load(model_path)
    words = {
        name: list(map(standard_label, np.atleast_1d(given)))
        for name, given in own_labels.items()
        if given is not None
    }
    classes = classes_by_key(lines, list(detector.classes_), **words)
    decided = {key: name for key, name in classes.items() if name != UNDETERMINED}
    if needs_labels and not decided:
        raise ValueError(
            f"No flow has a label in {', '.join(files) or 'any file'}. Fill in the column 'label', "
            f"and save the file. {HOW}"
        )
    positions = sorted({line.position for line in lines})
    # A new `Flows` has no record of conversions, which an older model would undo a second time.
    chunks = (
        Flows(detector._features(chunk), None, None, chunk.meta, set_aside=chunk.set_aside)
        for chunk in read_chunks(detector, data, CHUNK_ROWS, live=False, **read_options)
    )
    pool, n_flows, _ = sample_flows(chunks, 0, POOL_ROWS, wanted=positions)
    listed = np.flatnonzero(pool.X.index.isin(positions))
    flows = pool.take(listed)
    keys = line_keys(detector.encoder_, flows.X)
    _check_same_pool(lines, set(keys), n_flows)
    y = pd.Series([decided.get(key, UNDETERMINED) for key in keys], flows.X.index, object)
    labelled = replace(flows, y=y, attack=y).determined(warn=False)
    n_unsure, options = len(classes) - len(decided), read_options | words
    return Round(
        detector, pool, n_flows, listed, labelled, n_unsure, model_path, files, data, options
    )


def _check_same_pool(lines: list[Line], keys: set[str], n_flows: int) -> None:
    if strangers := [line for line in lines if line.key not in keys]:
        first, row = strangers[0], strangers[0].position + 1
        fault = f"they end at row {n_flows:,}" if row > n_flows else "that row holds another flow"
        raise ValueError(
            f"{first.where}: this was suggested for other flows. It is for row {row:,}, but "
            f"{fault}; {len(strangers):,} of {len(lines):,} lines do not match. Give the same "
            "flows as to suggest, in the same order, and a model with the same features."
        )


def _how_to_keep() -> str:
    return (
        f"Earlier files go in {option('labels')}, and need their own pool: add any new flows at "
        "its end before you ask for suggestions."
    )
