"""Each command: check its files, make one call, and print the result's summary.

The calls are imported inside the commands, so that a wrong path is refused at once.
"""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from ids_core._utils.extras import is_installed, require
from ids_core._utils.options import command
from ids_core._utils.stopping import time_to_finish
from ids_core.cli import output_paths as paths
from ids_core.cli.arguments import DEFAULT_WINDOW
from ids_core.cli.files import STANDARD, Data, is_special, open_output
from ids_core.cli.output_paths import existing

Say = Callable[..., None]  # prints lines for the user

HERE = Path()
LINES_SKIPPED = 3  # an exit status
LAYOUT = ("sep", "decimal", "skiprows", "names")
READING = (*LAYOUT, "timezone", "date_order", "first_hour", "time_unit")
LABELLING = ("label", "normal", "symbolic", "assume_normal")
TRAINING = ("split", "method", "false_alarms", "novelty_share", "seed")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def train(arguments: Namespace, data: Data, say: Say) -> None:
    test = existing(arguments.test) if arguments.test else None
    keep = [*data.paths, *filter(None, [test])]
    model = paths.output_path(_file(arguments.model), paths.MODEL, data.name, HERE, keep)
    report, no_report = None, None
    if not arguments.no_report:
        try:
            require("report")
        except ImportError as error:
            no_report = f"No report was written. {error}"
        else:
            given = _file(arguments.out)
            report = paths.output_path(given, paths.REPORT, model, model.parent, keep)

    say(f"Training on {data.description}.")
    _import_libraries()
    from ids_core.cli.training.train import train_detector
    from ids_core.detector.training.methods import TITLES

    rivals = arguments.compare
    if rivals == ["all"]:
        rivals = [name for name in TITLES if name != "dnn" or is_installed("dnn")]
    options = _options(arguments, *READING, *LABELLING, *TRAINING)
    with paths.removing_old_reports(model, say, report):
        result = train_detector(data.source, model, report, test=test, rivals=rivals, **options)
    say(*result.summary(), f"Model: {model}")
    if report or no_report:
        say(no_report or f"Report: {report}")
    say(f"To score new flows: {command('detect', model=str(model), data='NEW')}")


def detect(arguments: Namespace, data: Data, say: Say) -> int:
    keep = [*data.paths, existing(arguments.detector)]
    given = Path(arguments.out or STANDARD).expanduser()
    format = arguments.format or ("jsonl" if given.suffix.lower() in JSON_SUFFIXES else "csv")
    window = arguments.window or (DEFAULT_WINDOW if arguments.group else None)
    with ExitStack() as stack:
        out: Path | IO[bytes]
        if str(given) == STANDARD or is_special(given):
            out = stack.enter_context(open_output(given, keep))
        else:
            kind = paths.VERDICTS._replace(ending=f"-verdicts.{format}")
            out = paths.output_path(arguments.out, kind, data.name, HERE, keep)
            if data.is_stream:
                say(f"{out} is written when the input ends. To follow a log, leave out --out.")

        _import_libraries()
        from ids_core.cli.alerts.lines import Lines
        from ids_core.cli.verdicts import Stream, score_file

        lines = Lines(format, arguments.alerts_only, window, for_terminal=not isinstance(out, Path))
        stream = None
        if data.is_stream and not isinstance(out, Path):
            # Ctrl-C is how a growing log ends, so the open groups and the summary still come out.
            stream = Stream(stack.enter_context(time_to_finish()).is_set, say)
        options = _options(arguments, *READING)
        result = score_file(keep[-1], data.source, out, lines, stream, **options)
        named = data.name if isinstance(data.source, Path) else "DATA"
        say(*result.summary(arguments.detector, named))
        if isinstance(out, Path):
            say(f"Verdicts: {out}")
    return LINES_SKIPPED if result.bad_lines.count else 0


def suggest(arguments: Namespace, data: Data, say: Say) -> None:
    detector, labels = existing(arguments.detector), list(map(existing, arguments.labels or ()))
    keep = [*data.paths, detector, *labels]
    out = paths.output_path(_file(arguments.out), paths.SUGGESTIONS, data.name, HERE, keep)
    _import_libraries()
    from ids_core.cli.labelling.loop import suggest_file

    options = _options(arguments, *READING, "n", "normal", "attacks")
    say(*suggest_file(detector, data.source, out, labels=labels or None, **options).summary())


def adapt(arguments: Namespace, data: Data, say: Say) -> None:
    detector, labels = existing(arguments.detector), list(map(existing, arguments.labels))
    keep = [*data.paths, detector, *labels]
    model = paths.output_path(_file(arguments.model), paths.ADAPTED, data.name, HERE, keep)
    _import_libraries()
    from ids_core.cli.labelling.loop import adapt_file

    options = _options(arguments, *READING, "normal", "attacks")
    with paths.removing_old_reports(model, say):
        result = adapt_file(detector, data.source, labels, model, **options)
    say(*result.summary())


def _import_libraries() -> None:
    """Import what every command needs, which is most of a short run."""
    if "skops.io" in sys.modules:
        return
    # Arrow's own allocator would keep tens of megabytes that its threads have freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects that live until the end, and the collector would scan them often.
    gc.disable()
    try:
        import_module("ids_core.cli.verdicts")
        import_module("skops.io")
    finally:
        gc.freeze()
        gc.enable()


def _options(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _file(name: str | None) -> str | None:
    """Refuse a pipe or a device for an output that is written by replacing a file."""
    if name and (name == STANDARD or is_special(Path(name).expanduser())):
        raise ValueError(f"This output must be a file, and {name} is not. Name a file.")
    return name
