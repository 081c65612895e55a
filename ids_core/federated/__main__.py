"""Federated training between machines. docs/federation.md explains these commands in order."""

import argparse
import pkgutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ids_core._utils.checks import as_flags, parse_rate, parse_words, require
from ids_core._utils.files import exit_on_signals
from ids_core.elm.solver import DEFAULT_C1, DEFAULT_C2
from ids_core.federated.deploy.processes import LOOPBACK
from ids_core.federated.protocol import DEFAULT_ROUNDS, DEFAULT_TOL, METHODS

PORT = 9092


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("python -m ids_core.federated", description=__doc__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, summary: str) -> Callable[..., object]:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(function=f"ids_core.federated.deploy.{function}")
        sub.add_argument("folder", type=Path, help="the folder for this role's keys and models")
        return sub.add_argument

    command("key", "files:make_key", "one party: make the key that all parties share")
    command("identity", "files:make_identity", "each party: make its own key pair")
    tls = command("tls", "files:make_certificate", "the aggregator: make its certificate")
    cloud = command("cloud", "files:make_cloud", "anyone: train the cloud model on public flows")
    trees = command("trees", "files:make_trees", "each party, without public flows: grow its trees")
    merge = command("merge", "files:merge_files", "one party: make the cloud model from all trees")
    aggregate = command("aggregate", "aggregator:aggregate", "the aggregator: serve one run")
    join = command("join", "client:join", "each party: take part in a run, and save its models")
    detector = command("detector", "files:make_detector", "set a threshold on new flows")

    tls("--hosts", nargs="+", default=(), help="the names or addresses that parties will use")
    for add in (cloud, trees, join):
        add("data", type=Path, help="labelled flows: any file or folder that read_flows reads")
    detector("data", type=Path, nargs="?", help="flows that the federation has not learned from")
    for add in (cloud, trees, join, detector):
        add("--label", help="the column of classes, if it is not recognised")
        add("--normal", nargs="+", help="the labels of benign flows, if they are not recognised")
        add("--sep", help="the character between columns, if a message asks for it")
        add("--decimal", choices=(".", ","), help="the decimal mark, likewise")
        add("--skiprows", type=int, help="the number of lines above the header, likewise")
        add("--names", type=parse_words, help="the columns of a table without a header, as A,B")
    cloud("--n-hidden", type=int, default=500, help="hidden neurons (%(default)s)")
    cloud("--classes", nargs="+", default=(), help="classes that only the parties have")
    trees("--n-trees", type=int, default=16, help="trees of up to 31 leaves (%(default)s)")
    for add in (cloud, trees):
        add("--symbolic", nargs="+", default=(), help="columns of numbers to read as symbols")
    merge("files", type=Path, nargs="+", help="every party's trees.ids")
    detector("--model", type=Path, help="a personal or shared model (the folder's personal.ids)")
    detector("--assume-normal", action="store_true", help="treat unlabelled flows as normal")
    for add in (join, detector):
        add("--false-alarms", type=parse_rate, default=0.01, help="the rate to allow (%(default)s)")
    for add in (aggregate, join):
        add("--method", choices=METHODS, default=METHODS[0], help="the same for all (%(default)s)")
        add("--wait", type=float, default=600, help="seconds to wait for others (%(default)s)")
    join("--aggregator", default=f"{LOOPBACK}:{PORT}", help="HOST:PORT (%(default)s)")
    aggregate("--host", default=LOOPBACK, help="the address to listen on (%(default)s)")
    aggregate("--port", type=int, default=PORT, help="the port to listen on (%(default)s)")
    aggregate("--quorum", type=int, help="the fewest parties to go on with (all)")
    aggregate("--timeout", type=float, default=120, help="seconds to reply in (%(default)s)")
    aggregate("--rounds", type=int, default=DEFAULT_ROUNDS, help="the most rounds (%(default)s)")
    for name, default in (("tol", DEFAULT_TOL), ("C1", DEFAULT_C1), ("C2", DEFAULT_C2)):
        aggregate(f"--{name}", type=float, default=default, help="see fit_fltrelm (%(default)s)")
    aggregate("--public-share", type=float, help="see fit_fltrelm (as one more party)")
    return top


def run_command(function: str, **options: object) -> None:
    """Call "module:function". If the user can fix its error, print one line and exit."""
    exit_on_signals()
    try:
        require("flower")
        pkgutil.resolve_name(function)(**options)
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"error: {as_flags(str(error), options)}")


def main(arguments: Sequence[str] | None = None) -> None:
    run_command(**vars(parser().parse_args(arguments)))


if __name__ == "__main__":
    main()
