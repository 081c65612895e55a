"""What real sensors write: details beside labels, several spellings, and their own folders."""

import gzip

import pandas as pd
import pytest

from ids_core import iter_flows, read_flows
from ids_core.io import formats
from ids_core.io.endpoints import endpoints
from tests.io.test_exporters import EVE_ALERT, EVE_FLOW, NFDUMP_TEXT, lines
from tests.io.test_formats import ZEEK_FIELDS, ZEEK_FLOWS, zeek_log

CONN = "uid,id.orig_h,id.resp_p,proto,conn_state"
DNS = {"ts": 1.7e9, "uid": "C1", "id.orig_h": "192.0.2.1", "proto": "udp", "rtt": 0.1}
DNS_LOG = "#separator \\x09\n#path\tdns\n#fields\tts\trtt\n1700000000.0\t0.1\n"


def test_a_detail_names_an_attack_but_never_makes_one(read):
    labels = {
        "Benign,Microsoft": "normal",
        "Benign,(empty)": "normal",
        "Malicious,C&C": "c&c",
        "Malicious,-": "malicious",
        "Malicious,Benign": "malicious",
        "Unknown,From_benign": "undetermined",
        "Background,Updates": "undetermined",
    }
    text = f"{CONN},label,detailedlabel\n" + "".join(f"C,::1,1,tcp,S0,{x}\n" for x in labels)
    assert read(text).y.tolist() == list(labels.values())
    table = "size,label,subcategory\n1,benign,benign\n2,benign,updates\n3,attack,scan\n"
    assert read(table).y.tolist() == ["normal", "normal", "scan"]


def test_nfdumps_names_and_numbers_are_one_protocol(read):
    numbers = NFDUMP_TEXT.replace("TCP", "6").replace("ICMP6", "58").replace("00:01:02.5", "62.5")
    assert read(numbers).X.equals(read(NFDUMP_TEXT).X)
    assert read(numbers).X["proto"].tolist() == ["tcp", "ipv6-icmp"]


def test_a_new_header_in_nfdumps_text(read):
    swapped = NFDUMP_TEXT.replace("Packets    Bytes", "Bytes  Packets")
    assert read(NFDUMP_TEXT + swapped).X["packets"].tolist() == [900, 1, 1_200_000, 64]


def test_arguss_ports(read):
    rows = ["tcp,::1,40000,https", "1,::1,0x0008,0x0100", "ipv6-icmp,::1,0x0080,0", "esp,::1,,0x20"]
    text = "StartTime,Proto,SrcAddr,Sport,Dport,TotPkts\n" + "".join(f"9,{x},1\n" for x in rows)
    ends = endpoints(read(text))
    assert ends["protocol"].tolist() == ["tcp", "icmp", "ipv6-icmp", "esp"]
    assert ends["destination_port"].dropna().to_dict() == {0: 443}
    assert ends["source_port"].dropna().to_dict() == {0: 40000}


@pytest.mark.parametrize(
    ("header", "format"),
    [
        ("src_ip,flow_duration,flow_byts_s,tot_fwd_pkts", "cicflowmeter-python"),
        ("flow_duration,flow_byts_s,tot_fwd_pkts", "cicflowmeter-python"),
        ("Tot Fwd Pkts,Flow Byts/s,Flow Duration,Flow ID,Src IP", "cicflowmeter"),
        ("flow_duration,tot_fwd_pkts,flow_byts_s", "cicflowmeter"),
    ],
)
def test_cicflowmeters_python_port_is_a_format_of_its_own(header, format, read):
    assert read(f"{header}\n{'0,' * header.count(',')}0\n").format == format


@pytest.mark.parametrize(
    "files",
    [
        {
            "conn.00.log.gz": gzip.compress(zeek_log().encode()),
            "conn.01.log": zeek_log().partition("1700000000")[0],
            "conn-summary.00.log": ">== Total === 2024-03-01\n  - Connections 2.0k - Payload 1m\n",
            "dns.00.log": DNS_LOG,
            "stderr.log": "",
        },
        {
            "conn.log": lines(*ZEEK_FLOWS),
            "dns.log": lines(DNS),
            "stats.log": lines({"ts": 1.7e9, "mem": 9}),
        },
        {
            "eve.json": lines(EVE_FLOW, EVE_ALERT, EVE_FLOW),
            "eve.json.1": lines(EVE_ALERT),
            "fast.log": "03/01/2024-10:00:00.0  [**] scan [**] {TCP} 192.0.2.1:5 -> ::1:80\n",
            "stats.log": "Counter | TM Name | Value\ndecoder.pkts | Total | 9\n",
        },
    ],
    ids=["zeek", "zeek's json", "suricata"],
)
def test_a_sensors_other_files_are_left_out_and_counted(files, write):
    [folder] = {write(content, f"logs/{name}").parent for name, content in files.items()}
    with pytest.warns(UserWarning, match=f"left out {len(files) - 1} of {len(files)} files"):
        assert len(read_flows(folder)) == 2


@pytest.mark.parametrize("damaged", [gzip.compress(zeek_log().encode())[:-9], zeek_log()[:-30]])
def test_a_damaged_log_of_flows_is_not_left_out(damaged, write):
    write(zeek_log(), "logs/conn.1.log")
    with pytest.raises(ValueError, match=r"conn\.2\.log: .*cut short"):
        read_flows(write(damaged, "logs/conn.2.log").parent)


@pytest.mark.parametrize("log", [DNS_LOG, lines(DNS)])
def test_another_log_of_zeeks_is_not_flows(log, read):
    with pytest.raises(ValueError, match=r"not one of flows\. Give the conn log"):
        read(log)


def test_fields_that_an_upgrade_adds(write):
    old = write(zeek_log(), "logs/conn.1.log")
    new = write(zeek_log([*ZEEK_FIELDS, "ip_proto", "other"]), "logs/conn.2.log")
    flows = read_flows(old.parent)
    assert (len(flows), list(flows.X)) == (4, list(read_flows(old).X))
    assert flows.set_aside["other"] == read_flows(new).set_aside["ip_proto"] == formats.UNLISTED


@pytest.mark.parametrize("sizes", [["1.234", "987"], ["987"] * 30 + ["12.345"]])
def test_a_point_for_both_decimals_and_thousands(sizes, read, small_blocks):
    text = "duration;bytes\n" + "".join(f"0.5;{size}\n" for size in sizes)
    with pytest.raises(ValueError, match=r"column 'bytes', '1.*' is .* Pass .decimal"):
        read(text)
    assert read(text, decimal=".").X["bytes"].tolist() == list(map(float, sizes))


@pytest.mark.parametrize(
    ("name", "same"),
    [
        ("nfdump-line.txt", "nfdump-line-N.txt"),
        ("nfdump-old.csv", "nfdump-new.csv"),
        ("snaplen128.pcap", "full.pcap"),
        ("any-interface-sll2.pcap", "ethernet-control.pcap"),
    ],
)
def test_samples_that_hold_the_same_flows(name, same, samples_dir):
    if name.endswith(".pcap"):
        pytest.importorskip("_lib_engine", reason="needs NFStream, from the pcap extra")
    first, second = (read_flows(samples_dir / "sensors" / each).X for each in (name, same))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_a_sample_of_zeeks_protocols(samples_dir):
    ends = endpoints(read_flows(samples_dir / "sensors" / "zeek71-gre-icmp.log"))
    assert ends["protocol"].tolist() == ["tcp", "tcp", "gre", "icmp", "ipv6-icmp"]
    assert ends["destination_port"].dropna().tolist() == [443, 22]


def test_a_sample_with_a_broken_alert(samples_dir):
    path, bad = samples_dir / "sensors" / "eve-broken-alert-line.json", []
    assert sum(map(len, iter_flows(path, on_bad_line=bad.append))) == 100
    assert [line.number for line in bad] == [51]
