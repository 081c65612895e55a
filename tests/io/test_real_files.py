"""The public files read to their published counts."""

import shutil

import numpy as np
import pandas as pd
import pytest

from ids_core import read_flows
from ids_core.data.datasets import load_dataset
from ids_core.data.simulate import simulate_dataset
from ids_core.io import formats


def kdd(*counts):
    return dict(zip(["normal", "dos", "probe", "r2l", "u2r"], counts, strict=True))


def luflow(*counts):
    return dict(zip(["normal", "malicious", "undetermined"], counts, strict=True))


@pytest.mark.parametrize(
    ("name", "split", "shape", "counts"),
    [
        ("nsl-kdd", "train", (125_973, 41), kdd(67_343, 45_927, 11_656, 995, 52)),
        ("nsl-kdd", "train-20", (25_192, 41), {}),
        ("nsl-kdd", "test", (22_544, 41), kdd(9_711, 7_458, 2_421, 2_754, 200)),
        ("nsl-kdd", "test-21", (11_850, 41), {}),
        ("kdd99", "train", (494_021, 41), kdd(97_278, 391_458, 4_107, 1_126, 52)),
        ("kdd99", "test", (311_029, 41), kdd(60_593, 229_853, 4_166, 16_189, 228)),
        ("kyoto", "2006-11-01", (9_649, 15), {"normal": 1_046}),
        ("kyoto", "2015-01", (20_000, 15), {"normal": 10_000}),
        ("kyoto", "2015-02", (20_000, 15), {"normal": 10_000}),
        ("unsw-nb15", "test", (82_332, 42), {"normal": 37_000}),
        ("cic-ids2017", "sample", (12_000, 51), {"normal": 9_973}),
        ("iot23", "34-1", (23_145, 12), {"normal": 1_923}),
        ("netflow", "ton-iot", (50_822, 38), {"normal": 18_299, "scanning": 11_344}),
        ("netflow", "bot-iot", (45_317, 38), {"normal": 162, "theft": 3}),
        ("netflow", "unsw-nb15", (71_709, 38), {"normal": 68_857, "exploits": 947}),
        ("netflow", "cse-cic-ids2018", (37_788, 38), {"normal": 33_272, "bot": 286}),
        ("luflow", "2020-07-08", (112_755, 9), luflow(65_580, 43_917, 3_258)),
        ("luflow", "2020-07-09", (106_650, 9), luflow(64_878, 36_590, 5_182)),
        ("luflow", "2020-09-09", (12_993, 9), luflow(976, 9_200, 2_817)),
        ("luflow", "2020-12-17", (45_000, 9), {"normal": 45_000}),
        ("luflow", "2020-12-21", (59_340, 9), luflow(47_744, 10_740, 856)),
        ("luflow", "2021-01-05", (110_837, 9), luflow(47_044, 23_244, 40_549)),
    ],
)
def test_a_data_set_and_its_simulation(name, split, shape, counts, data_dir):
    flows = load_dataset(name, split)
    assert flows.X.shape == shape
    assert counts.items() <= flows.y.value_counts().to_dict().items()
    simulated = simulate_dataset(name, split, 300)
    assert simulated.X.dtypes.equals(flows.X.dtypes)
    assert set(simulated.y) == set(flows.y)
    assert (list(simulated.meta), simulated.set_aside) == (list(flows.meta), flows.set_aside)


def test_values_equal_those_that_pandas_reads(data_dir):
    raw = pd.read_csv(data_dir / "nsl-kdd/KDDTest+.txt", header=None)
    flows = load_dataset("nsl-kdd", "test")
    assert np.array_equal(flows.X, raw.iloc[:, :41])
    assert flows.attack.tolist() == raw[41].tolist()


def test_netflow_values_equal_those_that_pandas_reads(data_dir):
    raw = pd.read_parquet(data_dir / "netflow/NF-TON-IOT-V2_test.parquet")
    flows = load_dataset("netflow", "ton-iot")
    assert list(flows.set_aside) == ["L4_SRC_PORT", "L4_DST_PORT", "DNS_QUERY_ID", "Label"]
    assert np.array_equal(flows.X, raw.drop(columns=[*flows.set_aside, "Attack"]))
    assert flows.y.tolist() == raw["Attack"].replace("Benign", "normal").tolist()


def test_a_folder_of_luflow_days(data_dir, tmp_path):
    days = [
        shutil.copy(data_dir / f"luflow/2020.{day}.zip", tmp_path) for day in ("09.09", "12.17")
    ]
    raw = pd.concat(map(pd.read_csv, days))
    flows = read_flows(tmp_path)
    np.testing.assert_allclose(flows.X, raw[list(formats.LUFLOW.features)], rtol=1e-12)
    assert np.array_equal(flows.undetermined, raw["label"] == "outlier")
    assert flows.meta["source_file"].value_counts().tolist() == [45_000, 12_993]


def test_kyoto_with_the_papers_18_inputs(data_dir):
    flows = load_dataset("kyoto", "2006-11-01", detectors=True)
    assert list(flows.X)[13:] == ["flag", *formats.KYOTO_DETECTORS, "protocol"]
    assert not set(formats.KYOTO_DETECTORS) & {*flows.meta, *flows.set_aside}


@pytest.mark.parametrize(
    ("name", "shape", "n_attacks"),
    [
        ("official_head.arff", (200, 41), 115),
        ("excel_cr_only.csv", (200, 41), 115),
        ("weka_id_quoted_header.csv", (200, 41), 115),
        ("pandas_index_filtered.csv", (200, 41), 73),
        ("floats_binary_label.csv", (200, 41), 115),
        ("two_label_columns.csv", (200, 41), 95),
        ("cic_thursday.csv", (1_006, 76), 7),
        ("cic_wednesday.csv", (999, 76), 0),
        ("iscx2012/TestbedMonJun14Flows.record.xml", (1, 9), 0),
        ("iscx2012/TestbedTueJun15-1Flows.record.xml", (1, 9), 1),
    ],
)
def test_an_excerpt(name, shape, n_attacks, samples_dir):
    flows = read_flows(samples_dir / name)
    assert (flows.X.shape, (flows.y != "normal").sum()) == (shape, n_attacks)


def test_four_copies_of_one_excerpt_agree(samples_dir):
    first = read_flows(samples_dir / "official_head.arff").X
    for name in ("excel_cr_only", "weka_id_quoted_header", "floats_binary_label"):
        pd.testing.assert_frame_equal(read_flows(samples_dir / f"{name}.csv").X, first)


def test_kdd_names_are_the_published_ones(samples_dir):
    lines = (samples_dir / "kddcup.names").read_text().splitlines()[1:]
    assert tuple(line.partition(":")[0] for line in lines) == formats.KDD.features


def test_rows_with_infinity_or_gaps_are_kept(samples_dir):
    X = read_flows(samples_dir / "cic_wednesday.csv").X
    assert (~np.isfinite(X)).any(axis=1).sum() == 6
