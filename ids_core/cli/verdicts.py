"""Scoring a file or a stream of any length, in flat memory."""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from ids_core._utils.blocks import blas, thread_count
from ids_core._utils.checks import command
from ids_core._utils.files import atomic_path
from ids_core.cli.groups import AlertGroups
from ids_core.cli.lines import Lines
from ids_core.data.flows import NORMAL, Flows
from ids_core.detector.detector import Detector
from ids_core.detector.drift import DriftMonitor
from ids_core.io.endpoints import endpoints
from ids_core.io.read import iter_flows
from ids_core.io.table import BadLine

CHUNK_ROWS = 16_000
MAX_THREADS = 4  # each holds a chunk, and more would wait for the reader
# A stream is live if it has brought no chunk of BULK_ROWS for LIVE_SECONDS. A file that is piped
# in comes in larger chunks, so it gives the same groups as when it is read by name.
BULK_ROWS, LIVE_SECONDS, POLL_SECONDS = 200, 0.4, 0.1
REPAIRS = {
    "gaps": "missing values filled",
    "infinities": "infinities replaced",
    "unseen": "new or rare values",
}
N_KINDS_SHOWN, N_REPAIRS_SHOWN, N_BAD_LINES_SHOWN = 6, 8, 20
BAD_LINES_TO_STOP = 1000  # a stream has no end at which to judge it, so it is judged from here on
EVERY_FLOW_AS_CSV = Lines()

Say = Callable[..., None]  # prints lines for the user


@dataclass
class BadLines:
    """The lines that could not be read. A stream's are named at once, and a file's at its end."""

    say: Say | None = None
    count: int = 0
    first: list[BadLine] = field(default_factory=list)

    def add(self, line: BadLine) -> None:
        self.count += 1
        if self.count <= N_BAD_LINES_SHOWN:
            self.first.append(line)
        if self.say:
            self.say(f"Skipped {line}.")
            if self.count >= BAD_LINES_TO_STOP:
                self.check(line.number - self.count)

    def check(self, n_good: int) -> None:
        if self.count > n_good:
            raise ValueError(
                f"most lines cannot be read: {self.count:,} of {self.count + n_good:,}. The first "
                f"is {self.first[0]}. Check that these are flows like those of training."
            )

    def summary(self) -> Iterator[str]:
        if not self.say:
            yield from (f"Skipped {line}." for line in self.first)
        if self.count:
            yield f"Warning: lines that could not be read, and have no verdict: {self.count:,}"


class _Scored(NamedTuple):
    row: int  # the number of the first flow, from 1
    X: pd.DataFrame
    verdicts: pd.DataFrame
    repairs: Counter[tuple[str, str]]
    lines: bytes  # empty if alerts are grouped
    ends: pd.DataFrame  # the `endpoints`, if alerts are grouped


@dataclass
class ScoringResult:
    """What `score_file` returns.

    Attributes
    ----------
    detector : the detector that gave the verdicts.
    drift : the comparison of the flows with those of training.
    bad_lines : the lines that were skipped.
    predictions : the number of flows with each prediction.
    repairs : the counts of `Detector.count_repairs`, by (column, kind of repair).
    n_groups : the number of groups of alerts, or None if they were not grouped.
    ungrouped_by : "source address" and "time", if the flows lack them and groups needed them.
    signal_status : the exit status of the signal that ended a stream, if one did.
    """

    detector: Detector
    drift: DriftMonitor
    bad_lines: BadLines
    predictions: Counter[str] = field(default_factory=Counter)
    repairs: Counter[tuple[str, str]] = field(default_factory=Counter)
    n_groups: int | None = None
    ungrouped_by: tuple[str, ...] = ()
    signal_status: Any = None

    def add(self, chunk: _Scored) -> None:
        self.predictions.update(chunk.verdicts["prediction"].value_counts().to_dict())
        self.repairs += chunk.repairs
        self.drift.add(chunk.X, chunk.verdicts["alert"])

    def summary(self, model: str = "MODEL", data: str = "DATA") -> Iterator[str]:
        """The main findings in a few lines, for the console. A next step names these two files."""
        n_flows = self.predictions.total()
        n_alerts = n_flows - self.predictions[NORMAL]
        n_expected = self.detector.false_alarm_rate_ * n_flows
        if self.detector.simulated_:
            yield "Warning: this detector was trained on SIMULATED traffic."
        for warning in self.detector.warnings_:
            yield f"Warning: {warning}"
        yield from self.bad_lines.summary()
        yield f"{n_alerts:,} of {n_flows:,} flows raised an alert."
        if self.detector.correction_ is not None:
            yield (
                "This detector was adapted, so the number that chance would raise is unknown, and "
                "'training' below means the flows that it was adapted to."
            )
        elif np.isfinite(n_expected):  # otherwise one of the warnings says why it is unknown
            about = f"about {n_expected:,.0f}" if n_expected > 0.5 else "fewer than one"
            yield f"Normal traffic like that of training would raise {about} by chance."
        if len(kinds := [pair for pair in self.predictions.most_common() if pair[0] != NORMAL]) > 1:
            named = ", ".join(f"{count:,} {kind}" for kind, count in kinds[:N_KINDS_SHOWN])
            yield f"By kind: {named}{', and others' * (len(kinds) > N_KINDS_SHOWN)}."
        if self.n_groups:
            yield f"The alerts form {self.n_groups:,} group{'s' * (self.n_groups > 1)}."
        if self.ungrouped_by:
            yield f"The flows have no {' and no '.join(self.ungrouped_by)} to group them by."
        if self.detector.model_ is None and self.detector.correction_ is None:
            yield "This detector has seen no attacks: an alert means unusual, not malicious."
        for (column, kind), count in self.repairs.most_common(N_REPAIRS_SHOWN):
            yield f"In {column!r}, {REPAIRS[kind]}: {count:,}"
        if n_flows:
            yield from self.drift.summary(command("suggest", model=model, data=data))


def score_file(
    model_path: str | Path,
    data: Any,
    out: Path | IO[bytes],
    lines: Lines = EVERY_FLOW_AS_CSV,
    say: Say | None = None,
    **read_options: Any,
) -> ScoringResult:
    """Load a detector, and write its verdicts on `data`, which is anything that `read_flows` takes.

    `out` is an open file, or a path from `output_path`, which refuses to overwrite an input.
    `read_options` are as in `read_flows`. A line that cannot be read is skipped and counted, but if
    most lines are such, it raises ValueError. Give `say` for a stream that may never end: it gets
    the messages that cannot wait, and a signal then ends the flows and not the call.
    """
    detector = Detector.load(model_path)
    if say:
        # The first prediction loads or compiles code, which must not delay the first alert.
        detector.predict(pd.DataFrame(np.nan, [0], detector.encoder_.columns_))
        say("Waiting for flows.")
    bad_lines = BadLines(say)
    chunks = read_chunks(detector, data, CHUNK_ROWS, on_bad_line=bad_lines.add, **read_options)
    return write_verdicts(detector, chunks, out, lines, say, bad_lines)


def read_chunks(
    detector: Detector, data: Any, chunk_rows: int, **read_options: Any
) -> Iterator[Flows]:
    """The flows of `data` without labels, in chunks, as `detector` needs them to be read."""
    # Columns that were categories in training stay so, even if this file has only numbers in them.
    symbolic = list(detector.encoder_.categories_)
    if detector.format_ is not None:  # An older model needs the text: see `upgrade`.
        read_options["numeric"] = [c for c in detector.encoder_.columns_ if c not in symbolic]
    # This is a generator, so that it is the thread that reads that waits for a pipe's first flow.
    yield from iter_flows(
        data, label=False, symbolic=symbolic, chunk_rows=chunk_rows, **read_options
    )


def write_verdicts(
    detector: Detector,
    chunks: Iterable[Flows],
    out: Path | IO[bytes],
    lines: Lines = EVERY_FLOW_AS_CSV,
    say: Say | None = None,
    bad_lines: BadLines | None = None,
) -> ScoringResult:
    """Score the chunks on a few threads, and write their `lines` in order.

    A path is replaced only when all have been scored. An open file is flushed after each chunk.
    """
    drift = DriftMonitor(detector.training_summary_, detector.encoder_)
    result = ScoringResult(detector, drift, bad_lines or BadLines())
    groups = AlertGroups(detector, lines.window) if lines.window else None
    last_bulk, has_warned = 0.0, False
    with ExitStack() as stack:
        if isinstance(out, str | os.PathLike):
            out = stack.enter_context(stack.enter_context(atomic_path(out)).open("wb"))
        hidden = bool(say) or out.isatty() or None  # None hides it unless on a terminal
        options = {"unit": " flows", "unit_scale": True, "leave": False, "delay": 2}
        progress = stack.enter_context(tqdm(desc="scoring", disable=hidden, **options))
        score = partial(_score, detector, lines, bool(say))
        try:
            for chunk in stack.enter_context(closing(_score_ahead(score, chunks))):
                if chunk:
                    result.add(chunk)
                    progress.update(len(chunk.X))
                    if say and not has_warned and (warnings := drift.scale_warnings()):
                        has_warned = True
                        say(*warnings)
                    out.write(chunk.lines)
                if groups and chunk:
                    row, X, verdicts, _, _, ends = chunk
                    closed = groups.add(X, ends, verdicts, row, time.monotonic())
                    out.write(lines.of_groups(closed, header=row == 1))
                    if row == 1 or len(X) >= BULK_ROWS:
                        last_bulk = time.monotonic()
                if groups and say and time.monotonic() > last_bulk + LIVE_SECONDS:
                    out.write(lines.of_groups(groups.catch_up(time.monotonic())))
                out.flush()
        except SystemExit as stop:
            if not say:
                raise
            result.signal_status = stop.code
        finally:
            if groups:  # neither a signal nor a refusal may hide the alerts before it
                out.write(lines.of_groups(groups.close()))
                result.n_groups, result.ungrouped_by = groups.n_groups, groups.lacking
        result.bad_lines.check(result.predictions.total())
    return result


def _score(detector: Detector, lines: Lines, is_stream: bool, row: int, flows: Flows) -> _Scored:
    X = detector.features(flows)
    verdicts = detector.predict(X, check_scales=False)
    repairs = Counter(detector.count_repairs(X).stack().to_dict())
    if lines.window is not None:
        # Groups rest on times, so a file with ambiguous ones is refused. A stream gets a warning.
        return _Scored(row, X, verdicts, repairs, b"", endpoints(flows, strict=not is_stream))
    text = lines.of_flows(detector, flows, X, verdicts, row)
    return _Scored(row, X, verdicts, repairs, text, X[[]])


def _score_ahead(
    score: Callable[[int, Flows], _Scored], chunks: Iterable[Flows]
) -> Generator[_Scored | None, None, None]:
    """Yield the scored chunks in order, and None every POLL_SECONDS while none is being scored.

    Another thread reads a few chunks ahead, so that no result waits for a silent pipe.
    """
    n_threads = min(thread_count(), MAX_THREADS)
    jobs: Queue[Future[_Scored] | Exception | None] = Queue(max(n_threads, 2))

    def read(row: int = 1) -> None:
        try:
            for flows in chunks:
                jobs.put(pool.submit(score, row, flows))  # this raises once the caller has left
                row += len(flows)
            jobs.put(None)
        except Exception as error:
            jobs.put(error)

    reader = Thread(target=read, daemon=True)  # a daemon, because a pipe may never end
    with blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
        reader.start()
        try:
            while True:
                try:
                    job = jobs.get(timeout=POLL_SECONDS)
                except Empty:
                    yield None
                    continue
                if job is None:
                    return
                if isinstance(job, Exception):
                    raise job
                yield job.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            while not jobs.empty():  # the reader may be waiting for room
                jobs.get()
            reader.join(1)  # Python must not exit while it is inside a library
