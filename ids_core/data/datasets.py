"""Loads the public data sets by name. `python -m ids_core.data.datasets` fetches them all."""

import sys
from dataclasses import replace

import pandas as pd

from ids_core.data.download import fetch
from ids_core.data.flows import Flows
from ids_core.data.registry import DATASETS, ON_DEMAND, remote_file
from ids_core.io.formats import KYOTO, KYOTO_DETECTORS
from ids_core.io.read import read_flows


def load_dataset(name: str, split: str, *, detectors: bool = False) -> Flows:
    """Read a public data set, fetching it first if the data folder lacks it.

    Parameters
    ----------
    name, split
        "nsl-kdd": train, train-20, test, test-21. "kdd99": train (the 10% file), test, full.
        "kyoto": 2006-11-01, 2015-01, 2015-02. "unsw-nb15": train, test. "cic-ids2017": sample.
        "iot23": 34-1. "netflow": ton-iot, bot-iot, unsw-nb15, cse-cic-ids2018. "luflow":
        2020-07-08, 2020-07-09, 2020-09-09, 2020-12-17, 2020-12-21, 2021-01-05. LUFlow has
        undetermined rows, which `Flows.determined` leaves out.
    detectors
        Use Kyoto's three detector verdicts as features, as the multiple-kernel paper does. They
        leak the label, so by default they stay in `meta`. No other data set has such columns.

    Raises
    ------
    DataUnavailable
        If the file is absent and cannot be fetched.
    ValueError
        If the file on disk has another hash, or IDS_DATA_DIR is not a folder.
    """
    file = remote_file(name, split)
    flows = read_flows(fetch(file), label=file.label, normal=file.normal)
    if flows.y is None:
        raise ValueError(f"{file.path} has no label column. Register it with `label` and `normal`.")
    return with_detectors(flows) if detectors else flows


def dataset_sha256(name: str, split: str) -> str:
    """Return the hash that `load_dataset` requires the file to have."""
    return remote_file(name, split).sha256


def with_detectors(flows: Flows) -> Flows:
    """Move Kyoto's detector verdicts from `meta` to their place among the paper's 18 inputs."""
    if flows.format != KYOTO.name:
        return flows
    verdicts = list(KYOTO_DETECTORS)
    return replace(
        flows,
        X=pd.concat([flows.X.iloc[:, :-1], flows.meta[verdicts], flows.X.iloc[:, -1:]], axis=1),
        meta=flows.meta.drop(columns=verdicts),
        set_aside={name: why for name, why in flows.set_aside.items() if name not in verdicts},
    )


def main() -> None:
    """Fetch and verify every file that the notebooks use, and report all failures at the end."""
    problems = []
    for name, splits in DATASETS.items():
        for split, file in splits.items():
            if (name, split) in ON_DEMAND or not file.mirrors:
                continue
            try:
                print(f"{name} {split}: {fetch(file)}")
            except ValueError as error:
                problems.append(str(error))
    if problems:
        sys.exit("\n".join(dict.fromkeys(problems)))


if __name__ == "__main__":
    main()
