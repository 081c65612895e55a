"""The command line of `ids-core`, and its help."""

import argparse
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import Any

from ids_core import __version__
from ids_core._utils.checks import parse_rate, parse_words

# Importing the detector for these names would take seconds. A test keeps the two lists equal.
METHODS = ("leaf-elm", "kelm", "elm", "mkelm", "dnn", "lightgbm")
SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}

OVERVIEW = """\
examples:
  ids-core train flows.csv --model flows.ids
  ids-core train quiet.pcap --assume-normal
  ids-core detect flows.ids new.csv --out verdicts.csv
  tail -n +1 -F conn.log | ids-core detect flows.ids - --group --format jsonl
  ids-core suggest flows.ids new.csv -n 25 --out to-label.csv
  ids-core adapt flows.ids new.csv --labels to-label.csv --model adapted.ids

Data goes to standard output, and all else to standard error.
`ids-core COMMAND --help` lists the options of a command.

exit status:
  0              it finished, with or without alerts
  1              an input or an output was refused, or a library is missing
  2              the command line is wrong
  3              detect finished, but skipped lines that it could not read
  129, 130, 143  it was stopped by SIGHUP, Ctrl-C or SIGTERM
  141            the program that was reading its output has ended
"""


def parse_arguments(argv: Sequence[str] | None = None) -> Namespace:
    """Read the command line. A wrong one ends the process with status 2."""
    parser = ArgumentParser(
        "ids-core",
        description="Train an intrusion detector on network flows, and turn new flows into alerts.",
        epilog=OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # a new option would break a script that abbreviates an old one
    )
    parser.add_argument("--version", action="version", version=f"ids-core {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    for describe in (_train, _detect, _suggest, _adapt):
        _add_reading(describe(commands))
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.exit(2, parser.format_help())
    return arguments


def _command(commands: Any, name: str, purpose: str) -> ArgumentParser:
    parser = commands.add_parser(
        name,
        help=purpose,
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        usage=f"%(prog)s {'' if name == 'train' else 'MODEL '}DATA... [options]",
        allow_abbrev=False,
    )
    if name != "train":
        parser.add_argument("detector", metavar="MODEL", help="a model file from train or adapt")
    data = "files of flows, packet captures, a folder of them, or - for standard input"
    parser.add_argument("data", metavar="DATA", nargs="+", help=data)
    return parser


def _train(commands: Any) -> ArgumentParser:
    parser = _command(commands, "train", "train a detector, test it, and write a report")
    output = parser.add_argument_group("output")
    output.add_argument("--model", metavar="FILE", help="the model file (default: DATA.ids, here)")
    add = output.add_mutually_exclusive_group().add_argument
    add("--out", "--report", metavar="FILE", help="the HTML report (default: beside the model)")
    add("--no-report", action="store_true", help="write the model file alone")

    add = parser.add_argument_group("labels").add_argument
    add("--label", metavar="COLUMN", help="the column of labels, if it is not recognised")
    add("--normal", metavar="A,B", type=parse_words, help="the labels that mean benign")
    add("--assume-normal", action="store_true", help="take unlabelled flows as all normal")
    add("--symbolic", metavar="A,B", type=parse_words, help="columns to read as categories")

    add = parser.add_argument_group("the detector").add_argument
    methods = f"one of {', '.join(METHODS)} (default: %(default)s)"
    add("--method", metavar="NAME", choices=METHODS, default=METHODS[0], help=methods)
    rate = "the share of normal flows that may raise an alert (default: 1%%)"
    add("--false-alarms", metavar="RATE", type=parse_rate, default=0.01, help=rate)
    share = "the novelty score's share of those alerts: auto (the default), or 0 to turn it off"
    add("--novelty-share", metavar="SHARE", type=_novelty_share, help=share)
    add("--seed", metavar="N", type=_count, default=0, help="for the split and models (default: 0)")

    add = parser.add_argument_group("the test").add_argument
    split = "the test quarter: random (the default), random with copies together, latest, last"
    add("--split", choices=("random", "grouped", "time", "order"), default="random", help=split)
    add("--test", metavar="FILE", help="a second file to test on; all of DATA is then trained on")
    rivals = "other methods to compare in the report (fltrelm is one too), or all (default: none)"
    add("--compare", metavar="A,B", type=parse_words, default=[], help=rivals)
    return parser


def _detect(commands: Any) -> ArgumentParser:
    parser = _command(commands, "detect", "give a verdict on each flow")
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="write this file in place of standard output")
    formats = "CSV (the default), or JSON lines that name the features behind each alert"
    add("--format", choices=("csv", "jsonl"), help=formats)
    add("--alerts-only", action="store_true", help="leave out the flows that raise no alert")
    add("--group", action="store_true", help="one line for each source, kind and time window")
    window = "the length of that window, as in 30s, 5m (the default) or 1h; implies --group"
    add("--window", metavar="TIME", type=_duration, help=window)
    return parser


def _suggest(commands: Any) -> ArgumentParser:
    parser = _command(commands, "suggest", "pick the flows that are most worth labelling")
    add = parser.add_argument
    add("-n", type=_count, default=25, help="how many flows to pick (default: %(default)s)")
    add("--out", metavar="FILE", help="the CSV file to fill in (default: DATA-to-label.csv, here)")
    _add_labels(parser, "the label files so far, whose flows are not picked again", False)
    return parser


def _adapt(commands: Any) -> ArgumentParser:
    parser = _command(commands, "adapt", "make a new detector from an old one and a few labels")
    _add_labels(parser, "the files from suggest, filled in: one for each round so far", True)
    model = "the new model file (default: DATA-adapted.ids, here)"
    parser.add_argument("--model", metavar="FILE", help=model)
    return parser


def _add_labels(parser: ArgumentParser, meaning: str, required: bool) -> None:
    add = parser.add_argument
    add("--labels", metavar="FILE", nargs="+", action="extend", required=required, help=meaning)
    add("--normal", metavar="A,B", type=parse_words, help="more labels that mean benign")
    add("--attacks", metavar="A,B", type=parse_words, help="more labels that are kinds of attack")


def _add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading DATA (needed only if a message asks)").add_argument
    add("--sep", metavar="CHAR", help="the character between columns, or tab")
    add("--decimal", metavar="MARK", choices=(".", ","), help="the decimal mark")
    add("--skiprows", metavar="N", type=_count, help="the number of lines above the header")
    add("--names", metavar="A,B", type=parse_words, help="the columns of a table without a header")
    zone = "the zone of times that state none, such as Europe/Prague or +02:00 (default: UTC)"
    add("--timezone", metavar="ZONE", help=zone)
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="the order in dates such as 04/03/2024")
    hour = "for a 12-hour clock without AM and PM, the day's first hour; 0 for a 24-hour clock"
    add("--first-hour", metavar="H", type=int, choices=range(13), help=hour)
    unit = "the unit of times that are numbers; days is a spreadsheet's"
    add("--time-unit", choices=("s", "ms", "us", "ns", "days"), help=unit)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"give a whole number, not {text!r}")
    return int(text)


def _novelty_share(text: str) -> float | str:
    return text if text == "auto" else parse_rate(text, may_be_zero=True)


def _duration(text: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,3})?)([smhd]?)", text)
    if not found or not float(found[1]):
        raise ArgumentTypeError(f"give a length of time such as 30s, 5m or 1h, not {text!r}")
    return float(found[1]) * SECONDS[found[2]]
