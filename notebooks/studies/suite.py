"""The data sets and splits on which `Detector`'s defaults are chosen and judged.

Each set's rows are divided once into development rows and final rows. Every design choice is made
on the development rows. The final rows are scored only when the design is fixed.
"""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_curve

from ids_core.compare.labels import classes_of
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.splits import row_groups

# NetFlow BoT-IoT is absent: 1% of its 162 normal rows is too few to set or measure a threshold.
SETS = {
    "NSL-KDD": ("nsl-kdd", "train"),
    "UNSW-NB15": ("unsw-nb15", "test"),
    "Kyoto": ("kyoto", "2015-01"),
    "CIC-IDS2017": ("cic-ids2017", "sample"),
    "LUFlow": ("luflow", "2020-07-08"),
    "NetFlow ToN-IoT": ("netflow", "ton-iot"),
    "NetFlow UNSW-NB15": ("netflow", "unsw-nb15"),
    "NetFlow CSE-CIC": ("netflow", "cse-cic-ids2018"),
}
# Other days, which no design choice may look at.
LATER_SETS = {
    "Kyoto, later": ("kyoto", "2015-02"),
    "LUFlow, later": ("luflow", "2021-01-05"),
}
STAGES = ("development", "final")
SPLITS = ("random", "grouped")
TEST_SHARE = 0.4
PARTITION_SEED = 2026
LEAST_KIND_ROWS = 50


def draw_split(flows: Flows, stage: str, split: str, seed: int) -> tuple[Flows, Flows]:
    """Shuffled training flows and test flows. A "grouped" split keeps identical rows together.

    The development stage uses no final row. The final stage trains on rows of both halves, and
    tests on final rows alone.
    """
    if stage not in STAGES or split not in SPLITS:
        raise ValueError(f"stage must be one of {STAGES}, and split one of {SPLITS}.")
    final = np.random.default_rng(PARTITION_SEED).random(len(flows)) < 0.5
    rng = np.random.default_rng(seed)
    groups = row_groups(flows.X) if split == "grouped" else np.arange(len(flows))
    tested = (rng.random(len(flows)) < TEST_SHARE)[groups]
    if stage == "final":
        train, test = ~tested, tested & final
    else:
        train, test = ~tested & ~final, tested & ~final
    return flows.take(rng.permutation(np.flatnonzero(train))), flows.take(test)


def attack_kinds(flows: Flows) -> list[str]:
    """The kinds of attack to leave out in turn: those with enough rows to measure a rate on.

    A set with one kind has none, because leaving it out leaves a classifier nothing to learn.
    """
    counts = classes_of(flows).value_counts().drop(NORMAL)
    return sorted(counts.index[counts >= LEAST_KIND_ROWS]) if len(counts) > 1 else []


def detection_at(scores: ArrayLike, attack: ArrayLike, false_alarm_rate: float) -> float:
    """The share of attacks caught at exactly this false-alarm rate, or NaN if there are none.

    Where scores tie, this is the mean result of alerting on a random part of the tied flows.
    """
    if not np.any(attack):
        return np.nan
    false_alarms, caught, _ = roc_curve(attack, scores)
    return float(np.interp(false_alarm_rate, false_alarms, caught))
