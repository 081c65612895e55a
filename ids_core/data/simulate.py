"""Made-up traffic in the layouts of the public data sets, for runs that have no data.

Each attack type is a cloud of points in a small latent space, near the others of its class, and
each feature is a noisy view of that space. The clouds overlap, so no model is perfect. The numbers
imitate the form of real traffic and nothing else: no result on them says anything about networks.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from ids_core.checks import check_count
from ids_core.data import formats
from ids_core.data.datasets import with_detectors
from ids_core.data.flows import NORMAL, Flows
from ids_core.data.registry import remote_file

_LATENT = 8
_CLASS_SPREAD, _TYPE_SPREAD, _SPLIT_SHIFT = 1.25, 0.55, 0.25
_UNSEEN_SHARE = 0.25  # of a class's rows in a test split
_SYMBOLS = {
    "protocol_type": "tcp udp icmp",
    "protocol": "tcp udp icmp",
    "proto": "tcp udp icmp",
    "service": "http private domain_u smtp ftp_data ecr_i other telnet ftp ssh",
    "flag": "SF S0 REJ RSTR RSTO SH",
    "conn_state": "SF S0 REJ RSTR OTH",
    "state": "FIN INT CON REQ",
    "history": "S D Dd ShADadfF",
    "local_orig": "-",
    "local_resp": "-",
}
_SWITCHES = ("is_", "land", "logged_in", "root_shell", "su_attempted")


@dataclass(frozen=True)
class _Layout:
    format: formats.Format
    shares: Mapping[str, float]  # of each class; rare ones are raised so that they can be split
    meta: Mapping[str, str]  # column: why it is set aside
    repeats: float = 0.05  # the share of rows that copy another
    types: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    unseen: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    absent: tuple[str, ...] = ()  # features of the format that this data set lacks


_KDD_SHARES = {NORMAL: 0.46, "dos": 0.32, "probe": 0.12, "r2l": 0.07, "u2r": 0.03}
_KDD_TYPES = (formats.KDD_TRAINING_ATTACKS, formats.KDD_TEST_ONLY_ATTACKS)
_LAYOUTS = {
    "nsl-kdd": _Layout(formats.KDD, _KDD_SHARES, formats.KDD.aside, 0.02, *_KDD_TYPES),
    "kdd99": _Layout(formats.KDD, _KDD_SHARES, {}, 0.4, *_KDD_TYPES),
    "kyoto": _Layout(
        formats.KYOTO,
        {NORMAL: 0.5, "attack": 0.5},
        {name: why for name, why in formats.KYOTO.aside.items() if why != formats.REPEAT},
        0.15,
        types={"attack": ("known attack", "unknown attack")},
    ),
    "unsw-nb15": _Layout(
        formats.UNSW,
        {NORMAL: 0.42, "generic": 0.18, "exploits": 0.12, "fuzzers": 0.07, "dos": 0.05}
        | {"reconnaissance": 0.04}
        | dict.fromkeys(("analysis", "backdoor", "shellcode", "worms"), 0.03),
        {"id": formats.IDENTIFIER, "label": formats.SECOND_LABEL},
        0.25,
    ),
    "cic-ids2017": _Layout(
        formats.CIC,
        {NORMAL: 0.62, "dos": 0.12, "ddos": 0.1, "port scanning": 0.07}
        | dict.fromkeys(("brute force", "web attacks", "bots"), 0.03),
        {"Destination Port": formats.PORT},
        absent=formats.words("""
            protocol total_backward_packets total_length_of_bwd_packets fwd_psh_flags bwd_psh_flags
            fwd_urg_flags bwd_urg_flags syn_flag_count rst_flag_count urg_flag_count cwe_flag_count
            ece_flag_count down_up_ratio avg_fwd_segment_size avg_bwd_segment_size
            fwd_avg_bytes_bulk fwd_avg_packets_bulk fwd_avg_bulk_rate bwd_avg_bytes_bulk
            bwd_avg_packets_bulk bwd_avg_bulk_rate subflow_fwd_packets subflow_bwd_packets
            subflow_bwd_bytes active_std idle_std
        """),
    ),
    "iot23": _Layout(
        formats.ZEEK,
        {"ddos": 0.5, "c&c": 0.28, NORMAL: 0.18, "partofahorizontalportscan": 0.04},
        {**formats.ZEEK.aside, "label": formats.SECOND_LABEL},
    ),
}


def simulate_dataset(
    name: str, split: str, n_rows: int = 4000, random_state: int = 0, *, detectors: bool = False
) -> Flows:
    """Simulate a split with the columns and classes that `load_dataset` gives it.

    Every class has about 3% of the rows or more, and some rows repeat. Splits of one data set share
    their classes' shapes, whatever the seed; test splits and Kyoto's months are shifted a little,
    and the KDD test splits hold attack types that the training splits lack. "test-21" is the
    harder half of the "test" split of the same `n_rows` and seed. A data set that you have
    registered yourself is simulated in KDD99's layout.
    """
    remote_file(name, split)
    layout = _LAYOUTS.get(name, _LAYOUTS["kdd99"])
    check_count("n_rows", n_rows, least=len(layout.shares))
    if split == "test-21":
        test = simulate_dataset(name, "test", n_rows, random_state)
        return test.take(test.meta["difficulty"].to_numpy() != "21")

    rng = _generator(name, split, random_state)
    labels = _draw_labels(layout, n_rows, split == "test", rng)
    centres = {
        attack: _CLASS_SPREAD * _direction(layout, family)
        + _TYPE_SPREAD * _direction(layout, attack, "type")
        for family, attack in labels.drop_duplicates().itertuples(index=False)
    }
    noise = rng.normal(size=(n_rows, _LATENT))
    latent = np.array([centres[attack] for attack in labels["attack"]]) + noise
    if not split.startswith(("train", "full")):
        latent += _SPLIT_SHIFT * _direction(layout, split, "shift")
    features = [column for column in layout.format.features if column not in layout.absent]
    X = pd.DataFrame({column: _feature(layout, column, latent, rng) for column in features})
    X = X.iloc[_with_repeats(labels["attack"], layout.repeats, rng)].reset_index(drop=True)

    is_attack = (labels["y"] != NORMAL).to_numpy()
    is_hard = (noise**2).sum(axis=1) >= np.median((noise**2).sum(axis=1))
    meta = {
        column: _meta(why, is_attack, is_hard, rng).astype(str)
        for column, why in layout.meta.items()
    }
    flows = Flows(
        X,
        labels["y"],
        labels["attack"],
        pd.DataFrame(meta, index=X.index),
        simulated=True,
        format=layout.format.name,
        set_aside=dict(layout.meta),
    )
    return with_detectors(flows) if detectors else flows


def _generator(*names: object) -> Generator:
    return np.random.default_rng([zlib.crc32(str(name).encode()) for name in names])


def _direction(layout: _Layout, *names: str) -> np.ndarray:
    """A latent vector that depends on its names alone. All have one length: none is an outlier."""
    vector = _generator(layout.format.name, *names).normal(size=_LATENT)
    return vector * np.sqrt(_LATENT) / np.linalg.norm(vector)


def _draw_labels(layout: _Layout, n_rows: int, is_test: bool, rng: Generator) -> pd.DataFrame:
    edges = np.cumsum([0, *layout.shares.values()]) / sum(layout.shares.values())
    counts = 1 + np.diff(np.round(edges * (n_rows - len(layout.shares))).astype(int))
    rows = []
    for family, count in zip(layout.shares, counts, strict=True):
        n_unseen = round(_UNSEEN_SHARE * count) if is_test and family in layout.unseen else 0
        for types, n in ((layout.types, count - n_unseen), (layout.unseen, n_unseen)):
            names = types.get(family, (family,))
            weights = 1 / np.arange(1, len(names) + 1)
            rows += [(family, str(a)) for a in rng.choice(names, n, p=weights / weights.sum())]
    return pd.DataFrame([rows[i] for i in rng.permutation(n_rows)], columns=["y", "attack"])


def _feature(layout: _Layout, column: str, latent: np.ndarray, rng: Generator) -> np.ndarray:
    world = _generator(layout.format.name, column)
    if column in layout.format.symbolic:
        symbols = np.array(_SYMBOLS[column].split())
        logits = 0.4 * latent @ world.normal(size=(_LATENT, len(symbols)))
        return symbols[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    # Features differ in how much they tell, so that ranking them has an answer.
    signal = world.uniform(0.1, 1) * latent @ _direction(layout, column) / np.sqrt(_LATENT)
    value = signal + 0.4 * rng.normal(size=len(latent))
    if column.startswith(_SWITCHES) or column.endswith("flag_count"):
        return (value > 0.8).astype(float)
    if column.endswith("_rate"):
        return expit(1.5 * value).round(2)
    scale = world.uniform(4, 7) if "bytes" in column else world.uniform(1, 4)
    return np.floor(np.exp(scale + 0.5 * value))


def _with_repeats(attack: pd.Series, share: float, rng: Generator) -> np.ndarray:
    """Row positions, of which `share` point to another row of the same attack type."""
    positions = np.arange(len(attack))
    for rows in attack.groupby(attack).indices.values():
        copies, originals = np.split(rng.permutation(rows), [int(share * len(rows))])
        positions[copies] = rng.choice(originals, len(copies))
    return positions


def _meta(why: str, is_attack: np.ndarray, is_hard: np.ndarray, rng: Generator) -> np.ndarray:
    n_rows = len(is_attack)
    match why:
        case formats.DIFFICULTY:
            return np.where(is_hard, rng.integers(1, 21, n_rows), 21)
        case formats.SECOND_LABEL:
            return is_attack.astype(int)
        case formats.VERDICT:
            return np.where(is_attack & (rng.random(n_rows) < 0.1), "1(1)", "0")
        case formats.ADDRESS:  # from the range reserved for documentation
            return np.char.add("192.0.2.", rng.integers(1, 255, n_rows).astype(str))
        case formats.PORT:
            return rng.integers(1, 65536, n_rows)
        case formats.TIME:
            seconds = np.sort(rng.integers(0, 86400, n_rows))
            return pd.to_datetime(seconds, unit="s").strftime("%H:%M:%S").to_numpy()
    return np.arange(1, n_rows + 1)
