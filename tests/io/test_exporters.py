"""Made-up files in the forms that exporters and data sets write."""

import json

import numpy as np
import pandas as pd
import pytest

from ids_core import FlowEncoder, read_flows
from ids_core.io import formats
from ids_core.io.endpoints import endpoints

A, B = "192.0.2.1", "198.51.100.2"
NFDUMP_CSV = (
    "ts,te,td,sa,da,sp,dp,pr,flg,ipkt,ibyt,in,out,sas,das,smk,nh,svln,mpls1,ra,eng,exid\n"
    f"2024-03-01 10:00:00,2024-03-01 10:00:01,0.5,{A},{B},5000,80,TCP,......S.,2,99,1,3,64496,"
    "64500,24,0.0.0.0,7,0-0-0,0.0.0.0,0/0,1\n"
    "Summary\nflows,bytes,packets,avg_bps,avg_pps,avg_bpp\n1,99,2,1584,4,49\n"
)
NFDUMP_TEXT = f"""\
Date first seen          Duration Proto      Src IP Addr:Port          Dst IP Addr:Port   Packets    Bytes Flows
2024-03-01 10:00:00.000 00:01:02.500 TCP       {A}:5000  ->     {B}:80       900    1.2 M     1
2024-03-01 10:00:01.000     0.000 ICMP6    2001:db8::1.0     ->      2001:db8::2.128.0     1       64     1
Summary: total flows: 2, total bytes: 1.2 M, total packets: 901, avg bps: 1, avg pps: 0, avg bpp: 9
Time window: 2024-03-01 10:00:00 - 2024-03-01 10:01:02
Total flows processed: 2, Blocks skipped: 0, Bytes read: 344
Sys: 0.006s flows/second: 574.1      Wall: 0.003s flows/second: 1261.0
"""  # noqa: E501
NFDUMP_RECORD = {"type": "FLOW", "export_sysid": 1, "first": "2024-03-01T10:00:00.000", "proto": 6}
NFDUMP_RECORD |= {"in_packets": 2, "in_bytes": 99, "tcp_flags": "......S.", "src_port": 5000}
NFDUMP_RECORD |= {"dst_port": 80, "src4_addr": A, "dst4_addr": B, "input_snmp": 1, "src_as": 64496}
NFDUMP_RECORD |= {"last": "2024-03-01T10:00:00.500", "label": "<none>", "src4_geo": "EU", "ttl": 9}
EVE = {"timestamp": "2024-03-01T10:00:00.000000+0000", "flow_id": 7, "in_iface": "eth0"}
EVE |= {"src_ip": A, "src_port": 5000, "dest_ip": B, "dest_port": 80, "proto": "TCP"}
COUNTS = {"pkts_toserver": 2, "bytes_toserver": 99, "age": 1}
EVE_FLOW = EVE | {"event_type": "flow", "flow": COUNTS | {"alerted": True}}
EVE_FLOW |= {"tcp": {"tcp_flags": "12", "tcp_flags_ts": "1e", "syn": True}}
EVE_NETFLOW = EVE | {"event_type": "netflow", "netflow": {"pkts": 2, "bytes": 99, "age": 1}}
EVE_ALERT = EVE | {"event_type": "alert", "alert": {"signature": "scan"}, "flow": COUNTS}
GOFLOW = {"type": "IPFIX", "sequence_num": 5, "sampler_address": "192.0.2.9", "bytes": 99}
GOFLOW |= {"time_received_ns": 1709287299000000000, "time_flow_start_ns": 1709287200000000000}
GOFLOW |= {"packets": 2, "src_addr": A, "dst_addr": B, "proto": "TCP", "src_port": 5000}
GOFLOW |= {
    "dst_port": 80,
    "in_if": 1,
    "src_vlan": 0,
    "next_hop_as": 0,
    "as_path": [],
    "src_net": "",
}

IPFIX = {"flowStartMilliseconds": "2024-03-01 10:00:00.000", "protocolIdentifier": 6}
IPFIX |= {"sourceIPv4Address": A, "sourceTransportPort": 5000, "destinationIPv4Address": B}
IPFIX |= {"destinationTransportPort": 80, "octetTotalCount": 99, "tcpControlBits": "1b"}
IPFIX |= {"tcpSequenceNumber": "0x12e45678", "ingressInterface": 1}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


# Each export has its format, and the features of its first flow that are not gaps.
EXPORTS = {
    "nfdump csv": (
        NFDUMP_CSV,
        "nfdump",
        {"flags": "......S.", "bytes": 99, "packets": 2, "proto": "tcp", "duration": 0.5},
    ),
    "nfdump's short csv": (
        "firstSeen,duration,proto,srcAddr,srcPort,dstAddr,dstPort,packets,bytes,flows\n"
        f"2024-03-01 10:00:00.000,0.5,6,{A},5000,{B},80,2,99,1\nSummary: total flows: 1\n",
        "nfdump",
        {"bytes": 99, "duration": 0.5, "packets": 2, "proto": "tcp"},
    ),
    "nfdump's fast csv": (
        "cnt,af,firstSeen,lastSeen,proto,srcAddr,srcPort,dstAddr,dstPort,flags,srcTos,packets,bytes\n"
        f"1,2,2024-03-01 10:00:00.000,2024-03-01 10:00:00.500,6,{A},5000,{B},80,....S.,0,2,99\n",
        "nfdump",
        {"bytes": 99, "duration": 0.5, "packets": 2, "proto": "tcp", "flags": "......S.", "tos": 0},
    ),
    "nfdump text": (
        NFDUMP_TEXT,
        "nfdump",
        {"bytes": 1_200_000, "duration": 62.5, "packets": 900, "proto": "tcp"},
    ),
    "nfdump json": (
        json.dumps([NFDUMP_RECORD] * 2, indent="\t"),
        "nfdump",
        {"bytes": 99, "packets": 2, "proto": "tcp", "flags": "......S.", "duration": 0.5},
    ),
    "nfdump's text with firewall events": (
        "Event time               Event  XEvent Proto      Src IP Addr:Port     Dst IP Addr:Port"
        "   X-Src IP Addr:Port   X-Dst IP Addr:Port   In Byte Out Byte\n2024-03-01 10:00:00.000 "
        f"CREATE  Ignore TCP  {A}:5000 ->  {B}:80  0.0.0.0:0     ->  0.0.0.0:0   99    0\n",
        "nfdump",
        {"event": "CREATE", "xevent": "Ignore", "proto": "tcp", "bytes": 99, "out_bytes": 0},
    ),
    "nfdump's own layout, which CIDDS has": (
        "Date first seen         Proto  Src IP Addr Src Pt  Dst IP Addr Dst Pt  Bytes  Input Src AS"
        f"  Next-hop IP\n2024-03-01 10:00:00.000,TCP  , {A}, 5000, {B}, 80, 1.2 M, 3, 64496, {B}\n",
        "cidds",
        {"bytes": 1_200_000, "proto": "tcp"},
    ),
    "flow-tools": (
        "#:unix_secs,unix_nsecs,sysuptime,dpkts,doctets,first,engine_type,srcaddr,dstaddr,input,"
        f"srcport,dstport,prot,src_as\n1709287200,457,1029495,2,99,1029406,0,{A},{B},1,5000,80,6,1\n",
        "flow-tools",
        {"doctets": 99, "dpkts": 2, "prot": 6},
    ),
    "aws without its header": (
        "2 123456789010 eni-1a2b3c4d - - - - - - - 1709287100 1709287160 - NODATA\n"
        f"2 123456789010 eni-1a2b3c4d {A} {B} 5000 80 6 2 99 1709287200 1709287260 ACCEPT OK\n",
        "aws-vpc",
        {"action": "ACCEPT", "bytes": 99, "log_status": "OK", "packets": 2, "protocol": 6},
    ),
    "nprobe": (
        "IPV4_SRC_ADDR|IPV4_DST_ADDR|IPV4_NEXT_HOP|INPUT_SNMP|IN_PKTS|IN_BYTES|FIRST_SWITCHED|"
        "L4_SRC_PORT|L4_DST_PORT|TCP_FLAGS|PROTOCOL|SRC_AS|IPV4_SRC_MASK\n"
        f"{A}|{B}|0.0.0.0|1|2|99|1709287200|5000|80|27|6|64496|24\n",
        "netflow",
        {"protocol": 6, "in_bytes": 99, "in_pkts": 2, "tcp_flags": 27},
    ),
    "ipfix as nested json": (
        lines({"stats": {"exportedFlowTotalCount": 0}}, {"flows": IPFIX}),
        "table",
        {"flows_octettotalcount": 99, "flows_protocolidentifier": 6, "flows_tcpcontrolbits": 27},
    ),
    "suricata": (
        lines(EVE_ALERT, EVE_NETFLOW, EVE_FLOW),
        "suricata",
        {"proto": "tcp", "flow_pkts_toserver": 2, "flow_bytes_toserver": 99, "flow_age": 1}
        | {"tcp_tcp_flags": 0x12, "tcp_tcp_flags_ts": 0x1E},
    ),
    "suricata's netflow": (
        lines(EVE_ALERT, EVE_NETFLOW),
        "suricata-netflow",
        {"proto": "tcp", "netflow_pkts": 2, "netflow_bytes": 99, "netflow_age": 1},
    ),
    "argus": (
        "StartTime,Flgs,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,TotPkts,State,SrcTCPBase\n"
        "2024/03/01 09:59:00.0,,man,0,0,,0,0,0,STA,\n"
        f"2024/03/01 10:00:00.0, e   ,tcp,{A},5000,   ->,{B},80,2,CON,123456\n"
        " Totalrecords 2         TotalMarRecords 1         TotalFarRecords 1\n",
        "argus",
        {"dir": "->", "flgs": "e", "proto": "tcp", "state": "CON", "totpkts": 2},
    ),
    "silk": (
        "     sIP|        dIP|sPort|dPort|pro| packets|   flags|                  sTime|sen| in|\n"
        f"{A}|{B}| 5000|   80|  6|       2| S  A   |2024/03/01T10:00:00.000| S0|  3|\n",
        "silk",
        {"flags": "S  A", "packets": 2, "pro": 6},
    ),
    "yaf": (
        "start-time|proto|sip|sp|dip|dp|iflags|uflags|isn|risn|tag|rtag|oct|roct\n"
        f"2024-03-01 10:00:00.000|  6|{A}| 5000|{B}|80|  S| AF|12e45678|0000ab00|000|000|99|40\n",
        "yaf",
        {"iflags": "S", "oct": 99, "proto": 6, "roct": 40, "uflags": "AF"},
    ),
    "goflow2": (lines(GOFLOW), "goflow2", {"bytes": 99, "packets": 2, "proto": "tcp"}),
    "tranalyzer": (
        "%dir\tflowInd\ttimeFirst\ttimeLast\tsrcIP\tsrcIPCC\tsrcPort\tdstIP\tdstPort\tl4Proto\t"
        f"dstPortClassN\ttcpFlags\nA\t1\t1709287200.0\t1709287201.0\t{A}\t07\t5000\t{B}\t80\t6\t80\t"
        "0x0012\n",
        "tranalyzer",
        {"dir": "A", "l4proto": 6, "tcpflags": 0x12},
    ),
    "zeek without its header": (
        f"1709287200.0\tC1\t{A}\t5000\t{B}\t80\ttcp\t-\t-\t-\t-\tS0\t-\t-\t0\tS\t1\t60\t0\t0\t-\n"
        "#close\t2024-03-01-11-00-00\n",
        "zeek",
        {"service": "-"}
        | dict.fromkeys(["missed_bytes", "resp_pkts", "resp_ip_bytes"], 0)
        | {"proto": "tcp", "conn_state": "S0", "history": "S", "orig_pkts": 1, "orig_ip_bytes": 60},
    ),
    "ugr16": (
        f"2024-03-01 10:00:00,0.5,{A},{B},5000,80,TCP,.AP.SF,0,0,2,99,background\n",
        "ugr16",
        {"byt": 99, "flg": ".AP.SF", "fwd": 0, "pkt": 2, "pr": "TCP", "stos": 0, "td": 0.5},
    ),
    "bot-iot": (
        "pkSeqID,stime,proto,saddr,sport,daddr,dport,seq,soui,sco,TnBPSrcIP,attack,category,"
        f"subcategory \n1,1709287200,tcp,{A},5000,{B},80,9,,,99,1,DDoS,TCP\n",
        "bot-iot",
        {"proto": "tcp", "tnbpsrcip": 99},
    ),
    "cic-ddos2019": (
        "Unnamed: 0, Source IP, Source Port, Destination IP, Destination Port, Protocol, Timestamp,"
        " Flow Duration, Total Fwd Packets, Flow IAT Mean,SimillarHTTP, Inbound, Label\n"
        f"4,{A},5000,{B},80,6,01/03/2024 10:00:00,9,2,9,0,1,Syn\n",
        "cicflowmeter",
        {"protocol": 6, "flow_duration": 9, "total_fwd_packets": 2, "flow_iat_mean": 9},
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export(export, read):
    content, format, features = EXPORTS[export]
    flows = read(content)
    assert (flows.format, flows.X.iloc[0].dropna().to_dict()) == (format, features)
    moment = pd.Timestamp("2024-03-01 10:00", tz="UTC")
    assert endpoints(flows).iloc[0].tolist() == [moment, A, 5000, B, 80, "tcp"]


def test_nfdumps_summaries_are_not_flows_wherever_they_stand(read, small_blocks):
    padded = "".join(line + "," * (21 - line.count(",")) + "\n" for line in NFDUMP_CSV.splitlines())
    assert len(read(padded.replace("\n", ",note\n"))) == 1
    assert [len(read(text * 3)) for text in (NFDUMP_CSV, padded, NFDUMP_TEXT)] == [3, 3, 6]
    assert read(NFDUMP_TEXT).meta.iloc[1].tolist()[1:5] == [
        "2001:db8::1",
        "0",
        "2001:db8::2",
        "128.0",
    ]
    with pytest.raises(ValueError, match="line 2 has 20 fields"):
        read(NFDUMP_CSV.replace(",0/0,1", ""))
    few = f"ts,td,sa,da,ibyt,in\n1709287200,0.5,{A},{B},99,1\nSummary\nflows,bytes,packets\n"
    assert read(few).X.to_dict("list") == {"duration": [0.5], "bytes": [99]}


def test_nfdumps_durations_of_days(read):
    assert read(NFDUMP_TEXT.replace(" 00:01:02", "  2d 00:01:02")).X["duration"][0] == 172_862.5


def test_only_flow_events_are_read(read):
    events = [EVE_ALERT, EVE_FLOW, EVE_NETFLOW, {"event_type": "stats", "stats": {"uptime": 8}}] * 2
    flows = read(lines(*events))
    assert len(flows) == 2
    assert flows.set_aside["flow.alerted"] == formats.VERDICT
    assert read_flows(pd.json_normalize(events)).X.equals(flows.X.dropna(axis=1, how="all"))
    with pytest.raises(ValueError, match=r"only other events \('alert'\)"):
        read(lines(EVE_ALERT))
    logs = [{"_path": path, "ts": 1.7e9, "orig_bytes": 1} for path in ("dns", "conn", "http")]
    assert len(read(lines(*logs))) == 1
    assert len(read(lines({"event_type": "login", "a": 1}, {"event_type": "flow", "a": 2}))) == 2


@pytest.mark.parametrize("orient", ["columns", "split", "table"])
def test_one_object_that_holds_a_table_is_not_read_as_one_flow(orient, read):
    with pytest.raises(ValueError, match="holds a whole table"):
        read(pd.DataFrame({"a": [1, 2], "b": [3, 4]}).to_json(orient=orient))


CIC = "Flow Duration,Tot Fwd Pkts,Tot Bwd Pkts,Flow Pkts/s,Flow IAT Mean,Label\n"
UNLABELLED = "2000000,3,1,2,500000.5,{}\n"


@pytest.mark.parametrize("word", ["NeedManualLabel", "No Label", "unlabeled", "UNKNOWN", "pending"])
def test_a_placeholder_is_no_label(word, read, small_blocks):
    text = CIC + UNLABELLED.format(word) * 20
    assert read(text).y is None and read(text, label="Label").y is None
    assert set(read(text, normal=word).y) == {"normal"}
    assert read(text + UNLABELLED.format("Bot")).y.tolist() == ["undetermined"] * 20 + ["bot"]


def test_ctu13s_labels(read):
    labels = ["From-Normal-V42-Host", "From-Botnet-V42-ICMP", "To-Normal-V42", "Background-TCP"]
    header = "StartTime,Dur,SrcAddr,Sport,TotPkts,TotBytes,Label\n"
    flows = read(header + "".join(f"2011/08/10 09:46:00,1,{A},1,1,9,flow={x}\n" for x in labels))
    assert flows.y.tolist() == ["normal", "botnet", "undetermined", "undetermined"]
    assert flows.attack.tolist()[:2] == ["normal", "flow=from-botnet-v42-icmp"]


def test_cidds(read):
    header = "Date first seen,Src IP Addr,Src Pt,Dst Pt,Bytes,class,attackType,attackDescription\n"
    rows = ["   812,normal,---,---", "  1.2 M,attacker,portScan,nmap", "9,suspicious,---,---"]
    flows = read(header + "".join(f"2017-03-15 00:01:00,EXT_SERVER,1,2,{row}\n" for row in rows))
    assert flows.X.to_dict("list") == {"bytes": [812, 1_200_000, 9]}
    assert flows.y.tolist() == ["normal", "portscan", "undetermined"]


@pytest.mark.parametrize(
    "others", ["src_ip,src_bytes,dst_bytes,conn_state,http_method", "a,b,c,d,e"]
)
def test_a_column_that_names_the_coded_attacks_is_the_label(others, read):
    text = f"{others},label,type\n{A},1,2,SF,-,0,normal\n{A},3,4,S0,-,1,xss\n"
    assert read(text).y.tolist() == ["normal", "xss"]
    assert read(text, normal=0).y.tolist() == ["normal", "attack"]
    assert "type" not in read(text, label=False).X


def test_descriptions_of_the_attack_are_labels_if_there_is_no_other(read):
    text = "size,Activity,Stage\n1,Normal,Benign\n2,Scan,Recon\n3,Crawl,Recon\n"
    assert read(text).y.tolist() == ["normal", "scan", "crawl"]
    assert list(read(text).X) == list(read(text, label=False).X) == ["size"]


@pytest.mark.parametrize("gap", ["", "-", "None"])
def test_a_column_that_is_filled_for_attacks_alone_is_no_feature(gap, read):
    rows = f"1,{gap},-,benign\n2,,GET,benign\n3,nmap,GET,scan\n4,hydra,-,ssh\n"
    flows = read("size,program,method,label\n" + rows * 2)
    assert flows.set_aside == {"program": formats.SECOND_LABEL}


@pytest.mark.parametrize(
    ("name", "benign", "attack", "is_feature"),
    [
        ("description", "web", "a scan", False),
        ("type", "0", "3", False),
        ("type", "IPv4", "IPv4", True),
        ("state", "SF", "S0", True),
    ],
)
def test_a_description_that_gives_the_label_away(name, benign, attack, is_feature, read):
    flows = read(f"size,{name},label\n" + f"1,{benign},benign\n2,{attack},scan\n" * 3)
    assert (name in flows.X) == is_feature


def test_a_second_label_is_found_before_the_first_attack(read, small_blocks):
    flows = read("size,label,type\n" + "1,0,normal\n" * 40 + "2,1,xss\n")
    assert (list(flows.X), flows.y.iloc[-1]) == (["size"], "xss")


def test_edge_iiotsets_two_zeros_are_one_symbol(read):
    header = "arp.hw.size,icmp.seq_le,mqtt.conack.flags,http.request.method,tcp.payload,"
    flows = read(header + "Attack_label,Attack_type\n0,0,0,0,ab,0,Normal\n0,0,0.0,0.0,0,1,XSS\n")
    assert flows.X.iloc[:, :2].to_numpy().tolist() == [["0", "0"]] * 2
    assert flows.X["arp_hw_size"].tolist() == [0, 0]
    assert (flows.X.shape[1], flows.y.tolist()) == (4, ["normal", "xss"])


@pytest.mark.parametrize(("duration", "iat"), [("2", "0.5000005"), ("2000", "500.0005")])
def test_cicflowmeters_times_become_microseconds(duration, iat, read, small_blocks):
    instant = "0,1,0,0,0,Benign\n" * 20  # These flows cannot show the unit.
    java = read(CIC + instant + UNLABELLED.format("Benign"))
    python = read(CIC + instant + f"{duration},3,1,2,{iat},Benign\n")
    pd.testing.assert_frame_equal(python.X, java.X, check_exact=True)
    assert (java.rescaled, list(python.rescaled)) == ({}, ["flow_duration", "flow_iat_mean"])


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        ("size", ["1.2 M", "3 G", "7", "2.5 k"], [1.2e6, 3e9, 7, 2500]),
        ("size", ["1.2M", "500K", "3G"], [1.2e6, 5e5, 3e9]),
        ("radio", ["4G", "5G"], ["4G", "5G"]),
        ("tcp_flags", ["12", "1b", "1e1", ""], [18, 27, 481, np.nan]),
        ("tcp_flags", ["02", "18"], [2, 24]),
        ("tcp_flags", ["2", "18"], [2, 18]),
        ("tcp_flags", ["FA", "A"], ["FA", "A"]),
        ("count", ["02", "18"], [2, 18]),
    ],
)
def test_numbers_as_exporters_write_them(name, written, expected, read):
    flows = read(f"other,{name}\n" + "".join(f"1,{value}\n" for value in written))
    assert flows.X[name].equals(pd.Series(expected, dtype=flows.X[name].dtype))
    assert isinstance(flows.X[name][0], str) == isinstance(expected[0], str)


@pytest.mark.parametrize(("first", "later"), [("-", "GET"), ("", "GET"), ("-", "5"), ("5", "-")])
def test_a_column_of_gaps_on_either_side_does_not_stop_a_model(first, later, read):
    encoder = FlowEncoder().fit(read(f"size,other\n1,{first}\n2,{first}\n").X)
    assert encoder.transform(read(f"size,other\n2,{later}\n").X)[0, -1] == 1


def test_what_an_arff_file_declares(read):
    flows = read(
        "@relation r\n@attribute proto {6,17} % numbers\n@attribute 'it\\'s' string\n"
        "@attribute empty numeric\n@attribute stamp date\n@attribute class {normal,attack}\n"
        "@data % rows\n6,'half\\'open, 5%',?,x,normal % 'checked\n17,\"a\\\\b\",?,y,attack,{2}\n"
    )
    assert flows.X[["proto", "it_s"]].to_numpy().tolist() == [
        ["6", "half'open, 5%"],
        ["17", "a\\b"],
    ]
    assert (flows.X["empty"].dtype, flows.set_aside) == (float, {"stamp": formats.TIME})
    assert flows.y.tolist() == ["normal", "attack"]


def test_what_a_zeek_log_declares(read):
    header = "#separator \\x7c\n#empty_field|NIL\n#unset_field|UNSET\n#fields|n|code|peer_n|m\n"
    log = header + "#types|count|string|port|count\n1|404|80|UNSET\nUNSET|200|81|NIL\n"
    flows = read(log)
    assert flows.X["code"].tolist() == ["404", "200"]
    assert (flows.gaps, flows.set_aside) == ({"m": 2, "n": 1}, {"peer_n": formats.PORT})


def test_kdd_as_libraries_hand_it_out(read, assert_same):
    row = [0, "tcp", "IRC", "SF", *range(37), "smurf."]
    expected, names = read(",".join(map(str, row)) + "\n"), [*formats.KDD.features, "labels"]
    as_bytes = [[cell.encode() if isinstance(cell, str) else cell for cell in row]]
    openml = [f"l{name}" if 12 <= i < 20 else name for i, name in enumerate(names)]
    assert openml[15] == "lnum_root"
    for frame in (
        pd.DataFrame(as_bytes, columns=names, dtype=object),
        pd.DataFrame(as_bytes),
        pd.DataFrame([row], columns=openml).astype({"land": "category"}),
    ):
        assert_same(read_flows(frame), expected)
        assert_same(read(frame.to_csv(index=False)), expected)


@pytest.mark.parametrize(
    ("name", "n_features", "classes"),
    [
        ("cicflowmeter_unlabelled.csv", 9, None),
        ("cicflowmeter_python.csv", 9, None),
        ("cidds.csv", 7, {"normal": 8, "portscan": 4}),
        ("ctu13.binetflow", 9, {"normal": 4, "botnet": 4, "undetermined": 4}),
        ("nfdump.csv", 9, None),
        ("suricata_eve.json", 12, None),
        ("ton_iot.csv", 8, {"normal": 8, "scanning": 2, "ddos": 2}),
        ("weka.arff", 3, {"normal": 8, "attack": 4}),
        ("zeek_unset.log", 6, None),
    ],
)
def test_a_sample_export(name, n_features, classes, samples_dir):
    flows = read_flows(samples_dir / "exports" / name)
    assert flows.X.shape == (12, n_features)
    assert (None if flows.y is None else flows.y.value_counts().to_dict()) == classes
