"""Each command: check its files, make one call, and print the result's summary.

Each imports only what it needs, because imports are most of a short run.
"""

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from ids_core._utils.checks import command, require
from ids_core.cli import paths
from ids_core.cli.paths import STANDARD, Data, existing, output_path

Say = Callable[..., None]  # prints lines for the user

LINES_SKIPPED = 3  # an exit status
DEFAULT_WINDOW = 300.0
LAYOUT = ("sep", "decimal", "skiprows", "names")
READING = (*LAYOUT, "timezone", "date_order", "first_hour", "time_unit")
LABELLING = ("label", "normal", "symbolic", "assume_normal")
TRAINING = ("split", "method", "false_alarms", "novelty_share", "seed")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def train(arguments: Namespace, data: Data, say: Say) -> None:
    test = existing(arguments.test) if arguments.test else None
    keep, report = [*data.paths, test], None
    model = output_path(arguments.model, paths.MODEL, data.name, keep=keep)
    if not arguments.no_report:
        try:
            require("report")
            report = output_path(arguments.out, paths.REPORT, model, model.parent, keep)
        except ImportError as error:
            say(f"No report will be written. {error}")
    say(f"Training on {data.name}{' and the other files' * bool(arguments.data[1:])}.")
    from ids_core.cli.training import TITLES, train_detector

    rivals = arguments.compare
    if rivals == ["all"]:
        rivals = [name for name in TITLES if name != "dnn" or find_spec("jax")]
    options = _options(arguments, *READING, *LABELLING, *TRAINING)
    with paths.removing_old_reports(model, say, report):
        result = train_detector(data.source, model, report, test=test, rivals=rivals, **options)
    say(*result.summary(), f"Model: {model}", *([f"Report: {report}"] if report else []))
    say(f"To score new flows: {command('detect', model=str(model), data='NEW')}")


def detect(arguments: Namespace, data: Data, say: Say) -> int:
    keep = [*data.paths, existing(arguments.detector)]
    given = Path(arguments.out or STANDARD).expanduser()
    format = arguments.format or ("jsonl" if given.suffix.lower() in JSON_SUFFIXES else "csv")
    window = arguments.window or (DEFAULT_WINDOW if arguments.group else None)
    with ExitStack() as stack:
        out: Path | IO[bytes]
        if to_terminal := paths.is_special(given):
            out = stack.enter_context(paths.open_output(given, keep))
        else:
            kind = paths.VERDICTS._replace(ending=f"-verdicts.{format}")
            out = output_path(arguments.out, kind, data.name, keep=keep)
            if data.is_stream:
                say(f"{out} is written when the input ends. To follow a log, leave out --out.")
        from ids_core.cli.verdicts import Lines, score_file

        lines = Lines(format, arguments.alerts_only, window, to_terminal)
        live = say if data.is_stream and to_terminal else None
        result = score_file(
            keep[-1], data.source, out, lines, live, **_options(arguments, *READING)
        )
    say(*result.summary(arguments.detector, data.name if isinstance(data.source, Path) else "DATA"))
    if not to_terminal:
        say(f"Verdicts: {out}")
    return result.signal_status or (LINES_SKIPPED if result.bad_lines.count else 0)


def suggest(arguments: Namespace, data: Data, say: Say) -> None:
    out, step = _start_round(arguments, data, arguments.out, paths.SUGGESTIONS)
    say(*step.suggest(out, arguments.n))


def adapt(arguments: Namespace, data: Data, say: Say) -> None:
    model, step = _start_round(arguments, data, arguments.model, paths.ADAPTED)
    with paths.removing_old_reports(model, say):
        summary = step.adapt(model)
    say(*summary)


def _start_round(arguments: Namespace, data: Data, out: str, kind: paths.Kind) -> tuple[Path, Any]:
    detector, labels = existing(arguments.detector), list(map(existing, arguments.labels or ()))
    path = output_path(out, kind, data.name, keep=[*data.paths, detector, *labels])
    from ids_core.cli.labelling import LabellingRound

    options = _options(arguments, *READING, "normal", "attacks")
    return path, LabellingRound(detector, data.source, labels, **options)


def _options(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
