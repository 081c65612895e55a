"""The two steps around a person's labelling, from file to file."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ids_core._utils.checks import check_count, command, flag
from ids_core._utils.files import atomic_path, check_replaceable
from ids_core.cli.label_file import (
    HOW,
    Line,
    classes_by_key,
    label_file_text,
    line_keys,
    read_lines,
)
from ids_core.cli.paths import SUGGESTIONS
from ids_core.cli.sampling import CHUNK_ROWS, sample_flows
from ids_core.cli.verdicts import read_chunks
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows
from ids_core.detector.detector import Detector
from ids_core.io.labels import standard_label

PathLike = str | os.PathLike[str]
POOL_ROWS = 200_000
ROWS_COMPARED = 20_000  # to count the alerts before and after adapting
HOW_TO_KEEP = (
    "Earlier files go in `labels`, and need their own pool: add any new flows at its "
    "end before you ask for suggestions."
)


class LabellingRound:
    """A detector, a pool of new flows, and the label files of every round so far.

    `normal` and `attacks` hold the user's own labels for benign flows and for attacks.
    `read_options` are as in `read_flows`, and apply to `data` alone.

    Attributes
    ----------
    pool, n_flows : the flows or a sample of them, and the number of all.
    listed : the positions in `pool` of the flows that the label files list.
    labelled : those of them whose label is normal or an attack.
    """

    def __init__(
        self,
        model_path: PathLike,
        data: Any,
        labels: Iterable[PathLike] = (),
        *,
        normal: Any = None,
        attacks: Any = None,
        **read_options: Any,
    ) -> None:
        # The labels are read before the pool, so that a slip in one is reported at once.
        self._files = list(map(str, labels))
        lines = [line for path in self._files for line in read_lines(Path(path).expanduser())]
        self.detector = detector = Detector.load(model_path)
        words = {
            name: list(map(standard_label, np.atleast_1d(given)))
            for name, given in {"normal": normal, "attacks": attacks}.items()
            if given is not None
        }
        self._classes = classes_by_key(lines, list(detector.classes_), **words)
        self._options, self._model = read_options | words, str(model_path)
        self._data = str(data) if isinstance(data, str | os.PathLike) else "DATA"

        positions = sorted({line.position for line in lines})
        # A new `Flows` has no record of conversions, which an older model would undo a second time.
        chunks = (
            Flows(detector.features(chunk), None, None, chunk.meta, set_aside=chunk.set_aside)
            for chunk in read_chunks(detector, data, CHUNK_ROWS, live=False, **read_options)
        )
        self.pool, self.n_flows, _ = sample_flows(chunks, 0, POOL_ROWS, wanted=positions)
        self.listed = np.flatnonzero(self.pool.X.index.isin(positions))
        flows = self.pool.take(self.listed)
        keys = line_keys(detector.encoder_, flows.X)
        _check_same_pool(lines, set(keys), self.n_flows)
        y = pd.Series([self._classes.get(key, UNDETERMINED) for key in keys], flows.X.index, object)
        self.labelled = replace(flows, y=y, attack=y).determined(warn=False)

    def suggest(self, out: PathLike, n: int = 25) -> list[str]:
        """Write the `n` unlisted flows that are most worth labelling, and return a summary."""
        check_count("n", n)
        if Path(out).suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise ValueError(f"The flows to label are CSV. Name {Path(out).with_suffix('.csv')}.")
        chooser, forgets = self.detector, self.detector.correction_ is not None
        if len(self.labelled):
            adapted, warned = self._adapted()
            forgets = bool(warned)
            chooser = chooser if forgets else adapted  # One that forgot flows might suggest them.
        flows = self.pool.take(chooser.suggest(self.pool, n, exclude=self.listed))
        if not len(flows):
            raise ValueError("The label files already list every distinct flow.")
        verdicts = chooser.predict(flows.X, check_scales=False)
        text = label_file_text(line_keys(self.detector.encoder_, flows.X), flows, verdicts)
        check_replaceable(Path(out), SUGGESTIONS.name, SUGGESTIONS.matches)  # it may be filled now
        with atomic_path(out) as temporary:
            temporary.write_bytes(text)

        said, n_alerts = self._notes(), verdicts["alert"].sum()
        said += [f"Flows to label: {len(flows):,}, of which the detector alerts on {n_alerts:,}."]
        if len(flows) < n:
            said += [f"You asked for {n:,}, but there are no more distinct flows."]
        if forgets:
            said += [
                "Warning: this detector was adapted before, and adapting it again forgets the "
                f"labels that you do not give again. {HOW_TO_KEEP}"
            ]
        said += [f"Open {out}, and fill in its column 'label' from the top. {HOW}"]
        return [*said, f"Then run: {self._command('adapt', out)}"]

    def adapt(self, out: PathLike) -> list[str]:
        """Adapt the detector to the labels, save it as `out`, and return a summary."""
        if not len(labelled := self.labelled):
            raise ValueError(
                f"No flow has a label in {', '.join(self._files) or 'any file'}. Fill in the "
                f"column 'label', and save the file. {HOW}"
            )
        old, (new, forgets) = self.detector, self._adapted()
        n_wrong = (
            old.predict(labelled.X, check_scales=False)["alert"] != (labelled.y != NORMAL)
        ).sum()
        sample = self.pool.X.sample(min(len(self.pool), ROWS_COMPARED), random_state=0)
        before, after = (
            each.predict(sample, check_scales=False)["alert"].mean() for each in (old, new)
        )
        new.save(out)

        counts = (f"{n:,} {name!r}" for name, n in Counter(np.asarray(labelled.y)).most_common())
        said = [*self._notes(), f"Labels used: {len(labelled):,} ({', '.join(counts)})."]
        if n_left := len(self.listed) - len(labelled):
            n_unsure = len(self._classes) - len(labelled)
            said += [f"Left out: {n_left - n_unsure:,} empty and {n_unsure:,} unsure."]
        return [
            *said,
            f"The earlier detector was wrong on {n_wrong:,} of the labelled flows.",
            f"It alerted on about {before:.1%} of the pool, and the adapted one on {after:.1%}.",
            *(f"Warning: {warning}" for warning in (*forgets, *new.warnings_)),
            f"Model: {out}",
            f"For another round: {self._command('suggest')}",
        ]

    def _adapted(self) -> tuple[Detector, list[str]]:
        """The adapted detector, and the warning if it forgets labels that the first one had."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            adapted = self.detector.adapt(self.labelled, self.pool)
        said = [each.message for each in caught if "forgets" in str(each.message)]
        return adapted, [f"{message} {HOW_TO_KEEP}" for message in said]

    def _command(self, name: str, *label_files: PathLike) -> str:
        """The command for a next step on the same flows, with every label file so far."""
        parts = [flag(*item) for item in self._options.items() if item[1] is not None]
        parts += [flag("labels", str(file)) for file in (*self._files, *label_files)]
        return " ".join([command(name, model=self._model, data=self._data), *parts])

    def _notes(self) -> list[str]:
        notes = []
        if self.detector.simulated_:
            notes += ["Warning: this detector was trained on SIMULATED traffic."]
        if len(self.pool) < self.n_flows:
            notes += [f"A random {len(self.pool):,} of the {self.n_flows:,} flows stand for all."]
        return notes


def _check_same_pool(lines: list[Line], keys: set[str], n_flows: int) -> None:
    if strangers := [line for line in lines if line.key not in keys]:
        first, row = strangers[0], strangers[0].position + 1
        fault = f"they end at row {n_flows:,}" if row > n_flows else "that row holds another flow"
        raise ValueError(
            f"{first.where}: this was suggested for other flows. It is for row {row:,}, but "
            f"{fault}; {len(strangers):,} of {len(lines):,} lines do not match. Give the same "
            "flows as to suggest, in the same order, and a model with the same features."
        )
