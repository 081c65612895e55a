"""Run an aggregator and three parties as separate processes on this machine (`make federate`)."""

import argparse
from pathlib import Path

from ids_core.federated.__main__ import run_command
from ids_core.federated.protocol import METHODS


def main() -> None:
    parser = argparse.ArgumentParser("python -m ids_core.federated.demo", description=__doc__)
    add = parser.add_argument
    add("--method", choices=METHODS, default=METHODS[0], help="how to train (%(default)s)")
    add("--rounds", type=int, default=5, help="the most rounds (%(default)s)")
    add("--quorum", type=int, default=3, help="the fewest parties to go on with (%(default)s)")
    add("--output", type=Path, default=Path("build/federate"), help="models' folder (%(default)s)")
    run_command("ids_core.federated.deploy.local:run_demo", **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
