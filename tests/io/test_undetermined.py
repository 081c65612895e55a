"""LUFlow's files, and the flows that are neither normal nor an attack."""

import warnings
import zipfile

import pytest

from ids_core import read_flows
from ids_core.data.flows import two_classes

HEADER = (
    "avg_ipt,bytes_in,bytes_out,dest_ip,dest_port,entropy,num_pkts_out,num_pkts_in,proto,src_ip,"
    "src_port,time_end,time_start,total_entropy,label,duration\n"
)
ROWS = {
    "benign": "1.5,10,20,64496,80,3.25,4,5,6,64497,5000,1600000001000000,1600000000000000,97.5,"
    "benign,1.0\n",
    "outlier": '0,8,8,64496,"",1.5,1,1,1,64500,"",1600000002000100,1600000002000000,24.0,'
    "outlier,1.0E-4\n",
    "malicious": "7,0,0,64496,22,0.0,2,3,6,64501,6000,160000000350000,1600000003000000,0.0,"
    "malicious,0.05\n",
}
DAY = HEADER + "".join(ROWS.values())


def test_luflow(read):
    flows = read(DAY)
    assert flows.X.iloc[0].to_dict() == {
        **{"avg_ipt": 1.5, "bytes_in": 10, "bytes_out": 20, "duration": 1, "entropy": 3.25},
        **{"num_pkts_in": 5, "num_pkts_out": 4, "proto": 6, "total_entropy": 97.5},
    }
    # Detectors were saved from these files as plain tables, whose features are in this order.
    assert list(flows.X) == sorted(flows.X)
    assert flows.y.tolist() == ["normal", "undetermined", "malicious"]
    assert flows.attack.tolist() == ["normal", "outlier", "malicious"]
    assert flows.meta["src_ip"].tolist() == ["64497", "64500", "64501"]
    assert repr(flows) == "<Flows: 3 rows, 9 features, 2 classes, 1 undetermined, luflow>"


def test_a_folder_with_a_zipped_day_and_an_all_benign_day(write, tmp_path):
    quiet = write(HEADER + ROWS["benign"] * 2, "2020.01.02.csv")
    with zipfile.ZipFile(tmp_path / "2020.01.01.zip", "w") as archive:
        archive.writestr("2020.01.01.csv", DAY)
    assert read_flows(quiet).y.tolist() == ["normal", "normal"]
    assert read_flows(tmp_path).undetermined.tolist() == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"label": "label", "normal": "benign"}, "undetermined"),
        ({"normal": ["benign", "outlier"]}, "normal"),
    ],
)
def test_outliers_are_normal_only_if_the_user_says_so(options, expected, read):
    assert read(DAY.replace("outlier", " Outlier"), **options).y[1] == expected


def test_in_any_other_table_only_the_word_undetermined_marks_a_flow(read):
    flows = read("size,label\n1,benign\n2,outlier\n3,Undetermined\n")
    assert two_classes(flows).tolist() == ["normal", "attack", "undetermined"]


def test_determined_leaves_them_out_and_counts_them_once(read):
    flows = read(DAY + ROWS["outlier"])
    with pytest.warns(UserWarning, match="2 of 4 flows are undetermined") as caught:
        kept = flows.determined()
    assert [warning.filename for warning in caught] == [__file__]
    assert all(list(part.index) == [0, 2] for part in (kept.X, kept.y, kept.attack, kept.meta))


def test_determined_is_silent_if_asked_or_if_there_are_none(read):
    flows, unlabelled = read(DAY), read(DAY, label=False)
    assert unlabelled.undetermined.tolist() == [False] * 3
    with warnings.catch_warnings(action="error"):
        assert len(flows.determined(warn=False).determined()) == 2
        assert len(unlabelled.determined()) == 3


def test_a_file_cut_within_the_word_outlier_is_refused(read):
    with pytest.raises(ValueError, match="ends in 'outl'"):
        read("avg_ipt,total_entropy,num_pkts_in,label\n1,2,3,benign\n4,5,6,outl")
