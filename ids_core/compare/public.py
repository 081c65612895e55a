"""The tasks that are made of the public data sets."""

from collections.abc import Callable
from functools import cache, partial

from ids_core.compare.costs import CUP_COSTS
from ids_core.compare.tasks import Task, without_repeats
from ids_core.data.datasets import load_dataset
from ids_core.data.flows import Flows
from ids_core.data.splits import is_new

Load = Callable[[str, str], Flows]


def public_tasks(*names: str, load: Load = load_dataset) -> dict[str, Task]:
    """Return the tasks with these names, or all those of the committed leaderboard.

    Its tasks are "NSL-KDD", "NSL-KDD (5 classes)", "KDD99", "Kyoto", "LUFlow", "CIC-IDS2017",
    "UNSW-NB15 (folds)", "NetFlow ToN-IoT", "NetFlow BoT-IoT", "NetFlow UNSW-NB15" and "NetFlow
    CSE-CIC". Others come only by name: "UNSW-NB15", which is that data set's official split, and
    tasks that tell the attacks apart, such as "NetFlow ToN-IoT (10 classes)".
    `load(name, split)` reads a file: give `simulate_dataset` to try things out without the data.
    """
    if unknown := [name for name in names if not isinstance(name, str) or name not in BUILDERS]:
        raise ValueError(
            f"There is no public task {unknown[0]!r}: choose from {', '.join(BUILDERS)}. "
            "For a file of your own, pass what read_flows gives."
        )
    load = cache(load)
    return {name: BUILDERS[name](load) for name in names or COMMITTED}


def _nsl_kdd(load: Load, seeds: int, binary: bool) -> Task:
    train, test = load("nsl-kdd", "train"), load("nsl-kdd", "test")
    hard = {"KDDTest-21": (test.meta["difficulty"] != "21").to_numpy()}
    return Task.official(train, test, seeds=seeds, binary=binary, subsets=hard)


def _kdd99(load: Load) -> Task:
    train, test = load("kdd99", "train"), load("kdd99", "test")
    new = {"new rows": is_new(test.X, train.X)}
    return Task.official(without_repeats(train), test, subsets=new, costs=CUP_COSTS)


def _two_files(name: str, train: str, test: str, load: Load, binary: bool = True) -> Task:
    files = (load(name, split).determined(warn=False) for split in (train, test))
    return Task.official(*files, binary=binary)


def _folds(name: str, split: str, load: Load, binary: bool = True) -> Task:
    return Task.grouped_folds(load(name, split), binary=binary)


def _netflow(network: str, load: Load, binary: bool = True) -> Task:
    # A few flows have so many copies that they can decide a score, so each also counts just once.
    flows = load("netflow", network)
    first_copies = ~flows.X.duplicated().to_numpy()
    return Task.grouped_folds(flows, binary=binary, subsets={"distinct rows": first_copies})


COMMITTED: dict[str, Callable[[Load], Task]] = {
    "NSL-KDD": partial(_nsl_kdd, seeds=3, binary=True),
    "NSL-KDD (5 classes)": partial(_nsl_kdd, seeds=1, binary=False),
    "KDD99": _kdd99,
    "Kyoto": partial(_two_files, "kyoto", "2015-01", "2015-02"),
    "LUFlow": partial(_two_files, "luflow", "2020-07-08", "2021-01-05"),
    "CIC-IDS2017": partial(_folds, "cic-ids2017", "sample", binary=False),
    "UNSW-NB15 (folds)": partial(_folds, "unsw-nb15", "test"),
    "NetFlow ToN-IoT": partial(_netflow, "ton-iot"),
    "NetFlow BoT-IoT": partial(_netflow, "bot-iot"),
    "NetFlow UNSW-NB15": partial(_netflow, "unsw-nb15"),
    "NetFlow CSE-CIC": partial(_netflow, "cse-cic-ids2018"),
}
BUILDERS = COMMITTED | {
    # The committed results were made without UNSW-NB15's training file.
    "UNSW-NB15": partial(_two_files, "unsw-nb15", "train", "test"),
    "UNSW-NB15 (10 classes)": partial(_two_files, "unsw-nb15", "train", "test", binary=False),
    "UNSW-NB15 (folds, 10 classes)": partial(_folds, "unsw-nb15", "test", binary=False),
    "NetFlow ToN-IoT (10 classes)": partial(_netflow, "ton-iot", binary=False),
    "NetFlow BoT-IoT (5 classes)": partial(_netflow, "bot-iot", binary=False),
    "NetFlow UNSW-NB15 (10 classes)": partial(_netflow, "unsw-nb15", binary=False),
    "NetFlow CSE-CIC (15 classes)": partial(_netflow, "cse-cic-ids2018", binary=False),
}
