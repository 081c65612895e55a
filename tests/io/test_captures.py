"""Captures become the flows that NFStream itself reports."""

import gzip
import io
import subprocess
import sys

import pandas as pd
import psutil
import pytest

from ids_core.io.endpoints import endpoints
from ids_core.io.inputs import flow_files
from ids_core.io.read import read_flows
from tools import captures

pytest.importorskip("_lib_engine", reason="needs NFStream, from the pcap extra")
# NFStreamer forks and pins its caller to some cores, so it gets a process of its own.
TO_CSV = """
import sys, nfstream
nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_meters=1).to_csv(sys.argv[2])
"""


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    # Its flows span more than the idle timeout, so some of them expire early.
    return captures.write_capture(tmp_path_factory.mktemp("capture") / "a.pcap", 700, n_scan=50)


@pytest.fixture(scope="module")
def flows(capture):
    return read_flows(capture)


def test_the_flows_are_those_that_were_written(flows):
    ends = endpoints(flows)
    scan = ends["source_ip"] == captures.SCANNER
    assert (len(flows), flows.format, flows.y) == (750, "nfstream", None)
    assert sorted(ends["destination_port"][scan]) == list(range(1, 51))
    assert set(flows.X["src2dst_syn_packets"][scan]) == {1}
    assert set(ends["protocol"]) == {"tcp", "udp"}
    assert ends["time"].min().floor("min") == pd.Timestamp(captures.START, unit="s", tz="UTC")


def test_nfstreams_own_csv_gives_the_same_features(capture, flows, tmp_path):
    subprocess.run([sys.executable, "-c", TO_CSV, capture, tmp_path / "a.csv"], check=True)
    pd.testing.assert_frame_equal(read_flows(tmp_path / "a.csv").X, flows.X, check_exact=True)


def test_a_gzipped_pcapng_named_like_an_interface(flows, tmp_path, monkeypatch):
    content = captures.write_capture(tmp_path / "a.pcapng", 700, n_scan=50).read_bytes()
    (tmp_path / "made-up0").write_bytes(gzip.compress(content, 1))
    monkeypatch.chdir(tmp_path)
    again = read_flows("made-up0")
    assert again.X.equals(flows.X) and again.meta.equals(flows.meta)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-5], r"packet [\d,]+ is damaged or cut short"),
        (lambda content: content[:4] + bytes(40), "this capture cannot be read"),
        (lambda content: content[:24], "no IP packets"),
        (lambda content: gzip.compress(content, 0)[:-5000], "cut short"),
    ],
    ids=["cut", "bad header", "empty", "cut gzip"],
)
def test_a_damaged_capture_is_refused_and_leaves_no_process(damage, message, capture):
    before = psutil.Process().children(recursive=True)
    with pytest.raises(ValueError, match=message):
        read_flows(io.BytesIO(damage(capture.read_bytes())))
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_a_missing_extra_is_named(capture, monkeypatch):
    monkeypatch.setattr("ids_core._utils.extras.find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pcap extra"):
        read_flows(capture)


def test_a_folders_captures_are_read_only_if_it_has_no_tables():
    assert flow_files(["a.pcap", "a.csv", "README"]) == ["a.csv"]
    assert flow_files(["a.pcap", "b.pcapng.gz", "README"]) == ["a.pcap", "b.pcapng.gz"]
