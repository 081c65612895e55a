"""Captures become the flows that NFStream itself reports."""

import gzip
import io
import struct
import subprocess
import sys
from ipaddress import ip_address

import pandas as pd
import psutil
import pytest

from ids_core import read_flows
from ids_core.io.endpoints import endpoints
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


def pcap(packets, link=1, snaplen=65_535):
    content = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, snaplen, link)
    for time, frame in packets:
        kept = frame[:snaplen]
        content += struct.pack("<4I", captures.START + time, 0, len(kept), len(frame)) + kept
    return io.BytesIO(content)


def udp6(port):
    """An Ethernet frame of 562 bytes, with IPv6 and UDP."""
    addresses = ip_address("2001:db8::1").packed + ip_address("2001:db8::2").packed
    ip = struct.pack("!IHBB", 6 << 28, 508, 17, 64) + addresses
    return bytes(12) + b"\x86\xdd" + ip + struct.pack("!4H", port, 53, 508, 0) + bytes(500)


@pytest.mark.filterwarnings("error")
def test_tcpdump_on_any_interface_with_a_short_snapshot():
    cooked = [(time, b"\x86\xdd" + bytes(18) + udp6(5000)[14:]) for time in range(3)]
    X = read_flows(pcap(cooked, link=276, snaplen=96)).X
    assert X[["bidirectional_packets", "bidirectional_bytes"]].to_numpy().tolist() == [[3, 3 * 562]]


def test_a_capture_that_is_cut_short_steps_back_and_has_other_packets():
    times = [0, 2, -86_400, -86_398, -85_000, -84_998, -85_003, -85_001]
    arp = bytes(12) + b"\x08\x06" + bytes(46)
    content = pcap([(0, arp), *((time, udp6(5000)) for time in [*times, 9])]).getvalue()[:-5]
    with pytest.warns(UserWarning) as caught:
        flows = read_flows(io.BytesIO(content))
    assert flows.X["bidirectional_duration_ms"].tolist() == [2000] * 4
    starts = endpoints(flows)["time"].map(pd.Timestamp.timestamp) - captures.START
    assert starts.tolist() == times[::2]
    said = " ".join(str(each.message) for each in caught)
    assert all(part in said for part in ("9 whole packets", "1 of its 9 packets", "back 2 times"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:32] + b"\xff" * 8 + content[40:], "packet 1 is damaged"),
        (lambda content: content[:4] + bytes(40), "this capture cannot be read"),
        (lambda content: content[:20] + b"\xef" + content[21:], "link type, number 239"),
        (lambda content: content[:24], "has no flows"),
        (lambda content: gzip.compress(content, 0)[:-5000], "cut short"),
    ],
    ids=["damaged", "bad header", "other link", "empty", "cut gzip"],
)
def test_a_damaged_capture_is_refused_and_leaves_no_process(damage, message, capture):
    before = psutil.Process().children(recursive=True)
    with pytest.raises(ValueError, match=message):
        read_flows(io.BytesIO(damage(capture.read_bytes())))
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_a_missing_extra_is_named(capture, monkeypatch):
    monkeypatch.setattr("ids_core._utils.checks.find_spec", lambda name: None)
    with pytest.raises(ImportError, match="pcap extra"):
        read_flows(capture)


def test_a_folders_captures_are_read_only_if_it_has_no_tables(write):
    folder = write(pcap([(0, udp6(5000))]).getvalue(), "logs/a.pcap").parent
    assert read_flows(folder).format == "nfstream"
    write("a,b\n1,2\n", "logs/a.csv")
    assert read_flows(folder).format == "table"
