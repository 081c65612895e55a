"""Which columns are features, and what the labels mean."""

import pytest

from ids_core.io import formats

NAMES = {
    formats.INDEX: "Unnamed: 0, index, Row No.",
    formats.IDENTIFIER: (
        "id, FlowID, customer_id, uid, source_file, in_if, egressInterface, INPUT_SNMP, src_vlan, "
        "tcpSequenceNumber, flows.ingressInterface, insertId, tcp.stream, Output, _path, "
        "Inbound Interface, policyid, tcp.seq"
    ),
    formats.ADDRESS: (
        "Src IP, dstip, IPV4_SRC_ADDR, source.ip, saddr, Destination, src_ip_int, src4_addr, "
        "bgpSourceAsNumber, dst_as, next_hop, src_mask, IPV4_DST_MASK, peer_as_src, "
        "location.asn, initiator_ip, ip2, srccountry, mask_src, src_autonomous_system"
    ),
    formats.PORT: (
        "sport, L4_DST_PORT, Source Port, port_src, postNAPTSourceTransportPort, uint16 DST_PORT, "
        "DestPort_d, src_port_zeek, flows.sourceTransportPort, responp, Des_port, c_port:2, Port B"
    ),
    formats.TIME: "Timestamp, ts, StartTime, FLOW_END_MILLISECONDS, Date first seen",
    formats.DIFFICULTY: "difficulty",
    formats.SECOND_LABEL: (
        "attack_cat, is_attack, Label.1, binary_label, class, malware_family, label_tactic"
    ),
    None: (
        "duration, idle_time, same_src_port_rate, src_ip_bytes, valid, dst_host_count, received, "
        "bias, TnBPSrcIP, Protocol Type, ct_dst_sport_ltm, dst_port_entropy, dns_label_count, "
        "transport, src_ip_ttl, support"
    ),
}
NAMES = {reason: names.split(", ") for reason, names in NAMES.items()}


@pytest.mark.parametrize(("reason", "names"), NAMES.items(), ids=map(str, NAMES))
def test_a_column_is_set_aside_by_its_name(reason, names, read):
    ones = "1," * len(names)
    flows = read(
        f"{','.join(names)},size,kind\n{ones}2,ok\n{ones}4,bad\n", label="kind", normal="ok"
    )
    assert flows.set_aside == dict.fromkeys(names if reason else (), reason)
    assert flows.X.shape[1] == 1 + (0 if reason else len(names))
    assert list(flows.meta) == list(flows.set_aside)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("192.0.2.{}", formats.ADDRESS),
        ("2001:db8::{}", formats.ADDRESS),
        ("[2001:db8::{}]:443", formats.ADDRESS),
        ("::ffff:192.0.2.{}", formats.ADDRESS),
        ("fe80::{}%eth0", formats.ADDRESS),
        ("192.0.2.{}.443", formats.ADDRESS),
        ("0000.5e00.530{}", formats.ADDRESS),
        ("AS6449{}", formats.ADDRESS),
        ("44{}/tcp", formats.PORT),
        ("2024-03-0{} 10:00:00", formats.TIME),
        ("{}/3/2024", formats.TIME),
        ("Mar {} 10:00:00", formats.TIME),
        ("170000000{}.25", formats.TIME),
        ("123e4567-e89b-12d3-a456-42661417400{}", formats.IDENTIFIER),
        ("user{}@example.org", formats.IDENTIFIER),
        ("host{}.example.org", formats.IDENTIFIER),
        ("CORP\\user{}", formats.IDENTIFIER),
        ("TLS.Google{}", None),
        ("type {}", None),
        ("{}000000000", None),
    ],
)
def test_a_column_is_set_aside_by_its_values(value, reason, read):
    values = [value.format(i) for i in (1, 2, 3)]
    flows = read("size,other\n" + "".join(f"5,{value}\n" for value in values))
    assert flows.set_aside.get("other") == reason
    assert reason is None or flows.meta["other"].tolist() == values


@pytest.mark.parametrize(
    "name",
    [
        "user",
        "src_user",
        "User Name",
        "server_name",
        "tls.sni",
        "device",
        "city",
        "src4_geo",
        "payload",
    ],
)
def test_people_hosts_places_and_payloads_are_set_aside_unless_they_are_numbers(name, read):
    text = f"size,{name}\n1,alpha\n2,beta\n"
    assert (list(read(text).X), read(text).meta[name].tolist()) == (["size"], ["alpha", "beta"])
    assert read(text, symbolic=[name]).set_aside == read(f"size,{name}\n1,0.5\n").set_aside == {}


def test_a_row_counter_is_set_aside_but_a_count_is_not(read):
    flows = read("cnt,count\n" + "".join(f"{i},{i % 7}\n" for i in range(1, 20)))
    assert flows.set_aside == {"cnt": formats.INDEX}


def test_a_second_label_is_found_because_it_agrees_with_the_first(read):
    text = "size,type,priority,label\n1,normal,high,0\n2,scan,normal,1\n3,normal,normal,0\n"
    flows = read(text, label="label", normal=0)
    assert list(flows.X) == ["priority", "size"]
    assert flows.set_aside == {"type": formats.SECOND_LABEL}


@pytest.mark.parametrize(
    ("labels", "normal", "expected"),
    [
        (["Normal.", "BENIGN", "abnormal"], None, ["normal", "normal", "abnormal"]),
        (["0", "1", "0.0"], 0, ["normal", "attack", "normal"]),
        (["0", "1", "2"], "1", ["0", "normal", "2"]),
        (["False", "True", "FALSE"], False, ["normal", "attack", "normal"]),
        (["ok", "Fine", "Worm"], ["OK", "fine"], ["normal", "normal", "worm"]),
        (["None", "scan", "none"], "none", ["normal", "scan", "normal"]),
        (["ok", "Background traffic", "TBA"], "ok", ["normal", "undetermined", "undetermined"]),
        (["worm", "worm", "worm"], "ok", ["worm", "worm", "worm"]),
    ],
)
def test_labels(labels, normal, expected, read):
    text = "size,Kind\n" + "".join(f"1,{label}\n" for label in labels)
    assert read(text, label="kind", normal=normal).y.tolist() == expected


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["0", "1"], {}, "codes such as 0. Pass `normal"),
        (["1-", "benign"], {}, "codes such as 1-"),
        (["None", "scan"], {}, "such as none. Pass `normal"),
        (["good", "bad"], {}, "holds 'bad', 'good'. Pass `normal"),
        (["good", "bad"], {"normal": "god"}, "no label is 'god'"),
        (["good", "normal"], {"normal": "good"}, "holds 'normal', which normal does not list"),
        (["good", "bad"], {"label": "knd"}, "no column 'knd'.*'kind', 'size'"),
    ],
)
def test_ambiguous_labels_are_refused(labels, options, message, read):
    with pytest.raises(ValueError, match=message):
        read(
            "size,kind\n" + "".join(f"1,{label}\n" for label in labels),
            **{"label": "kind"} | options,
        )


def test_unlabelled_flows(read):
    assert read("a,b\n1,2\n").y is None
    unknown = read("a,label\n1,good\n2,bad\n")
    ignored = read("a,label\n1,benign\n2,\n", label=False)
    for flows in (unknown, ignored):
        assert (flows.y, flows.attack, list(flows.X)) == (None, None, ["a"])


def test_an_absent_symbolic_column_is_left_to_the_model_when_scoring(read):
    assert list(read("a,b\n1,2\n", label=False, symbolic=["c"]).X) == ["a", "b"]
    with pytest.raises(ValueError, match="no column 'c', which symbolic names"):
        read("a,b\n1,2\n", symbolic=["c"])


def test_normal_alone_finds_the_one_label_column(read):
    assert read("a,class\n1,good\n2,bad\n", normal="good").y.tolist() == ["normal", "bad"]
    with pytest.raises(ValueError, match="Pass one as `label"):
        read("a,class,target\n1,good,0\n2,bad,1\n", normal="good")
