"""Simulates traffic in the layouts of the public data sets, for runs that have no data.

Each attack type is a cloud of points in a small latent space, near the others of its class, and
each feature is a noisy view of that space. The clouds overlap, so no model is perfect. The numbers
imitate only the form of real traffic, so results on them say nothing about real networks.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from ids_core._utils.checks import check_count
from ids_core.data.datasets import remote_file, with_detectors
from ids_core.data.flows import NORMAL, UNDETERMINED, Flows
from ids_core.io import formats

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
}
_PROTOCOL_NUMBERS = (6.0, 17.0, 1.0)  # TCP, UDP and ICMP
_BINARY_PREFIXES = ("is_", "land", "logged_in", "root_shell", "su_attempted")


@dataclass(frozen=True)
class _Layout:
    """What to simulate for one data set."""

    format: formats.Format
    shares: Mapping[str, float]  # class: its share, which is raised for rare classes
    meta: Mapping[str, str]  # column: why it is set aside
    repeats: float = 0.05  # the share of rows that copy another
    types: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # class: its attack types
    unseen: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # types only in test splits
    absent: tuple[str, ...] = ()  # features of the format that this data set lacks
    spread: float = _CLASS_SPREAD  # With few features, classes must lie further apart.


_KDD_SHARES = {NORMAL: 0.46, "dos": 0.32, "probe": 0.12, "r2l": 0.07, "u2r": 0.03}
_KDD_TYPES = (formats.KDD_TRAINING_ATTACKS, formats.KDD_TEST_ONLY_ATTACKS)
_LAYOUTS = {
    "nsl-kdd": _Layout(formats.KDD, _KDD_SHARES, formats.KDD.set_aside, 0.02, *_KDD_TYPES),
    "kdd99": _Layout(formats.KDD, _KDD_SHARES, {}, 0.4, *_KDD_TYPES),
    "kyoto": _Layout(
        formats.KYOTO,
        {NORMAL: 0.5, "attack": 0.5},
        {name: why for name, why in formats.KYOTO.set_aside.items() if why != formats.REPEAT},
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
        {name: why for name, why in formats.ZEEK.set_aside.items() if why != formats.UNLISTED}
        | {"label": formats.SECOND_LABEL},
    ),
}


def _netflow(common: Mapping[str, float], rare: str) -> _Layout:
    meta = {"L4_SRC_PORT": formats.PORT, "L4_DST_PORT": formats.PORT}
    meta |= {"DNS_QUERY_ID": formats.IDENTIFIER, "Label": formats.SECOND_LABEL}
    return _Layout(formats.NETFLOW, {**common, **dict.fromkeys(rare.split(", "), 0.03)}, meta, 0.3)


def _luflow(*shares: float) -> _Layout:
    classes = dict(zip((NORMAL, "malicious", UNDETERMINED), shares, strict=False))
    types = {UNDETERMINED: ("outlier",)}
    return _Layout(formats.LUFLOW, classes, formats.LUFLOW.set_aside, 0.1, types, spread=2.75)


# In these data sets, each split has its own classes.
_SPLIT_LAYOUTS = {
    ("netflow", "ton-iot"): _netflow(
        {NORMAL: 0.36, "scanning": 0.18, "xss": 0.12, "ddos": 0.1, "password": 0.07}
        | {"dos": 0.04, "injection": 0.04},
        "backdoor, mitm, ransomware",
    ),
    ("netflow", "bot-iot"): _netflow(
        {"ddos": 0.44, "dos": 0.4, "reconnaissance": 0.07, NORMAL: 0.06}, "theft"
    ),
    ("netflow", "unsw-nb15"): _netflow(
        {NORMAL: 0.62, "exploits": 0.08, "fuzzers": 0.06, "generic": 0.05, "reconnaissance": 0.04},
        "dos, analysis, backdoor, shellcode, worms",
    ),
    ("netflow", "cse-cic-ids2018"): _netflow(
        {NORMAL: 0.54, "ddos attack-hoic": 0.06, "dos attacks-hulk": 0.04},
        "ddos attacks-loic-http, bot, infilteration, ssh-bruteforce, dos attacks-goldeneye, "
        "ftp-bruteforce, dos attacks-slowhttptest, dos attacks-slowloris, brute force -web, "
        "ddos attack-loic-udp, brute force -xss, sql injection",
    ),
    ("luflow", "2020-07-08"): _luflow(0.58, 0.39, 0.03),
    ("luflow", "2020-07-09"): _luflow(0.61, 0.34, 0.05),
    ("luflow", "2020-09-09"): _luflow(0.08, 0.7, 0.22),
    ("luflow", "2020-12-17"): _luflow(1.0),
    ("luflow", "2020-12-21"): _luflow(0.79, 0.18, 0.03),
    ("luflow", "2021-01-05"): _luflow(0.42, 0.21, 0.37),
}


def simulate_dataset(
    name: str, split: str, n_rows: int = 4000, random_state: int = 0, *, detectors: bool = False
) -> Flows:
    """Simulate a split with the columns and classes that `load_dataset` gives it.

    Every class has about 3% of the rows or more, and some rows repeat. Splits of one data set share
    their classes' shapes, whatever the seed; test splits, months, days and networks are shifted a
    little, and the KDD test splits hold attack types that the training splits lack. "test-21" is
    the harder half of the "test" split of the same `n_rows` and seed. A data set that you have
    registered yourself is simulated in KDD99's layout.
    """
    remote_file(name, split)
    layout = _SPLIT_LAYOUTS.get((name, split)) or _LAYOUTS.get(name, _LAYOUTS["kdd99"])
    check_count("n_rows", n_rows, least=len(layout.shares))
    if split == "test-21":
        test = simulate_dataset(name, "test", n_rows, random_state)
        return test.take(test.meta["difficulty"].to_numpy() != "21")

    rng = _generator(name, split, random_state)
    labels = _draw_labels(layout, n_rows, split == "test", rng)
    centres = {
        attack: layout.spread * _direction(layout, family)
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
        column: _meta(reason, is_attack, is_hard, rng).astype(str)
        for column, reason in layout.meta.items()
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
    """Return a latent vector that depends only on the names. All have the same length."""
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
    column_rng = _generator(layout.format.name, column)
    is_symbolic = column in layout.format.symbolic
    if is_symbolic or column in ("proto", "protocol"):
        symbols = np.array(_SYMBOLS[column].split() if is_symbolic else _PROTOCOL_NUMBERS)
        logits = 0.4 * latent @ column_rng.normal(size=(_LATENT, len(symbols)))
        return symbols[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    # Some features are more informative than others, so that a ranking of them is meaningful.
    signal = column_rng.uniform(0.1, 1) * latent @ _direction(layout, column) / np.sqrt(_LATENT)
    value = signal + 0.4 * rng.normal(size=len(latent))
    if column.startswith(_BINARY_PREFIXES) or column.endswith("flag_count"):
        return (value > 0.8).astype(float)
    if column.endswith("_rate"):
        return expit(1.5 * value).round(2)
    scale = column_rng.uniform(4, 7) if "bytes" in column else column_rng.uniform(1, 4)
    return np.floor(np.exp(scale + 0.5 * value))


def _with_repeats(attack: pd.Series, share: float, rng: Generator) -> np.ndarray:
    """Return row positions, of which `share` point to another row of the same attack type."""
    positions = np.arange(len(attack))
    for rows in attack.groupby(attack).indices.values():
        copies, originals = np.split(rng.permutation(rows), [int(share * len(rows))])
        positions[copies] = rng.choice(originals, len(copies))
    return positions


def _meta(reason: str, is_attack: np.ndarray, is_hard: np.ndarray, rng: Generator) -> np.ndarray:
    n_rows = len(is_attack)
    match reason:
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
