"""The changes of traffic on which drift detection and adaptation are designed and judged.

Each file's rows were halved once, before any design work. The design stage sees only the first
half. The final stage trains and picks labels in that half, and scores on the other. The halves are
drawn row by row, so a frequent flow has copies in both, as it would on two days of one network.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from ids_core.compare.labels import types_of
from ids_core.data.datasets import load_dataset
from ids_core.data.flows import NORMAL, Flows

STAGES = ("design", "final")
PARTITION_SEED = 2027
SOURCE_ROWS, POOL_ROWS, SCORED_ROWS = 20_000, 10_000, 10_000
ROWS_OF_A_TYPE = 300


@dataclass(frozen=True)
class Shift:
    """A detector is trained on `source`, and meets `target`. Both are arguments of `load_dataset`.

    `new_types` makes a shift inside one file. The source lacks those types of attack, and in the
    target no type has more than `ROWS_OF_A_TYPE` rows, so that the rare ones count.
    """

    source: tuple[str, str]
    target: tuple[str, str]
    new_types: tuple[str, ...] = ()


KDD, UNSW = ("nsl-kdd", "train"), ("unsw-nb15", "test")
KYOTO_2006, JANUARY, FEBRUARY = (("kyoto", day) for day in ("2006-11-01", "2015-01", "2015-02"))
JULY = ("luflow", "2020-07-08")
NETWORKS = {
    "UNSW": ("netflow", "unsw-nb15"),
    "ToN": ("netflow", "ton-iot"),
    "CSE": ("netflow", "cse-cic-ids2018"),
    "BoT": ("netflow", "bot-iot"),
}
SHIFTS = {
    "KDDTrain+ → KDDTest+": Shift(KDD, ("nsl-kdd", "test")),
    "Kyoto 2006 → 2015": Shift(KYOTO_2006, JANUARY),
    "Kyoto January → February": Shift(JANUARY, FEBRUARY),
    "LUFlow July → January": Shift(JULY, ("luflow", "2021-01-05")),
    **{f"{a} → {b}": Shift(NETWORKS[a], NETWORKS[b]) for a, b in permutations(NETWORKS, 2)},
}
LUFLOW_DAYS = {
    day: Shift(JULY, ("luflow", day))
    for day in ("2020-07-09", "2020-09-09", "2020-12-17", "2020-12-21", "2021-01-05")
}
NO_SHIFT = {
    "KDDTrain+": Shift(KDD, KDD),
    "Kyoto January": Shift(JANUARY, JANUARY),
    "LUFlow July": Shift(JULY, JULY),
    **{name: Shift(NETWORKS[name], NETWORKS[name]) for name in ("UNSW", "ToN", "CSE")},
}
# Design choices may look at these and at `NO_SHIFT`, in the design stage, and at nothing else.
DESIGN_SHIFTS = {
    "KDDTrain+, new types 1": Shift(KDD, KDD, ("back", "satan", "warezclient", "guess_passwd")),
    "KDDTrain+, new types 2": Shift(KDD, KDD, ("ipsweep", "nmap", "smurf", "pod", "warezclient")),
    "UNSW-NB15, new types": Shift(UNSW, UNSW, ("exploits", "dos", "reconnaissance", "worms")),
    "Kyoto 2006 → February 2015": Shift(KYOTO_2006, FEBRUARY),
    "LUFlow July → December": LUFLOW_DAYS["2020-12-21"],
    **{
        name: SHIFTS[name]
        for name in ("Kyoto January → February", "UNSW → ToN", "ToN → CSE", "CSE → UNSW")
    },
}


def draw_shift(
    shift: Shift, stage: str, seed: int, load: Callable[[str, str], Flows] = load_dataset
) -> tuple[Flows, Flows, Flows]:
    """Shuffled flows to train on, a pool to pick labels from, and flows to score. No row is in two.

    The training flows depend only on the source, the stage and the seed, so shifts from one source
    can share a detector. Undetermined flows are left out.
    """
    if stage not in STAGES:
        raise ValueError(f"stage must be one of {STAGES}, not {stage!r}.")
    source, target = (load(*file).determined(warn=False) for file in (shift.source, shift.target))
    rng = np.random.default_rng(seed)
    train = rng.permutation(halves(len(source), stage)[0])
    pool, scored = halves(len(target), stage)
    if shift.source == shift.target:
        pool, scored = scored[::2], scored[1::2]  # the first half has trained the detector
    pool, scored = rng.permutation(pool), rng.permutation(scored)
    if shift.new_types:
        train = train[~types_of(source).isin(shift.new_types).to_numpy()[train]]
        pool, scored = (_even_out_types(target, rows) for rows in (pool, scored))
    return (
        source.take(train[:SOURCE_ROWS]),
        target.take(pool[:POOL_ROWS]),
        target.take(scored[:SCORED_ROWS]),
    )


def with_rare_attacks(flows: Flows, share: float = 0.02) -> Flows:
    """All the normal flows, and only as many of the first attacks as make up `share`."""
    attack = np.asarray(flows.y != NORMAL)
    return flows.take(~attack | (attack.cumsum() <= (~attack).sum() * share / (1 - share)))


def halves(n_rows: int, stage: str) -> tuple[NDArray, NDArray]:
    """The positions that a stage may learn from, and those that it scores."""
    place = np.random.default_rng(PARTITION_SEED).random(n_rows)
    middle = 0.5 if stage == "final" else 0.25
    return np.flatnonzero(place < middle), np.flatnonzero((place >= middle) & (place < 2 * middle))


def _even_out_types(flows: Flows, rows: NDArray) -> NDArray:
    """At most `ROWS_OF_A_TYPE` of these rows for each type of attack, and as many normal ones."""
    types = types_of(flows).iloc[rows]
    rank, normal = types.groupby(types).cumcount().to_numpy(), np.asarray(flows.y == NORMAL)[rows]
    attacks = ~normal & (rank < ROWS_OF_A_TYPE)
    return rows[attacks | (normal & (rank < attacks.sum()))]
