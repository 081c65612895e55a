"""The known layouts, on small made-up files."""

import json

import pandas as pd
import pytest

from ids_core.io import formats

KDD_NAMES = ",".join(formats.KDD.features)
KDD_ROWS = [f"{i},tcp,IRC,SF,{100 + i}" + ",0" * 35 + ",0.25" for i in range(3)]
KDD_LABELS = ["normal", "neptune", "brand_new"]


def kdd(template, header=""):
    rows = zip(KDD_ROWS, KDD_LABELS, strict=True)
    return header + "".join(
        template.format(i=i, row=row, label=label, code=int(i > 0)) + "\n"
        for i, (row, label) in enumerate(rows)
    )


ARFF = "% made up\n@RELATION 'kdd'\n" + "".join(
    f"@attribute '{name}' real\n" for name in (*formats.KDD.features, "class")
)
KDD_FORMS = {
    "nsl-kdd": kdd("{row},{label},21"),
    "kdd99": kdd("{row},{label}."),
    "title": kdd("{row},{label}", "KDD Cup 1999\n"),
    "index": kdd("{i},{row},{label}"),
    "numbered columns": kdd("{row},{label}", ",".join(map(str, range(42))) + "\n"),
    "decimal commas": kdd("{row},{label}").replace(",", ";").replace(".", ","),
    "capitals": kdd("{row},{label}", KDD_NAMES + ",class\n").upper(),
    "weka": kdd("{i},{row},'{label}'", "id,'" + KDD_NAMES.replace(",", "','") + "','class'\n"),
    "two labels": kdd("{row},{code},{label},9", KDD_NAMES + ",attack,label,level\n"),
    "arff": kdd("{row},'{label}'", ARFF + "@DATA\n% rows\n"),
    "arff with a row commented out": kdd("%{row},smurf\n{row},{label}", ARFF + "@DATA\n"),
}


@pytest.mark.parametrize("form", KDD_FORMS)
def test_kdd(form, read):
    flows = read(KDD_FORMS[form])
    assert (flows.format, tuple(flows.X)) == ("kdd", formats.KDD.features)
    assert flows.X.iloc[2].tolist() == [2, "tcp", "IRC", "SF", 102, *[0] * 35, 0.25]
    assert flows.y.tolist() == ["normal", "dos", "brand_new"]
    assert flows.attack.tolist() == KDD_LABELS


def test_kdd_without_labels(read):
    flows = read(kdd("{row}"))
    assert (flows.X.shape, flows.y) == ((3, 41), None)


def test_a_coarse_label_keeps_the_fine_one(read):
    flows = read(KDD_FORMS["two labels"], label="attack", normal=0)
    assert flows.y.tolist() == ["normal", "attack", "attack"]
    assert flows.attack.tolist() == KDD_LABELS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,0,0.25,normal\n" + KDD_FORMS["kdd99"], "line 1 has 4 fields, not 42"),
        (kdd("{row},{code}", KDD_NAMES + ",class\n"), "Pass `normal"),
        (KDD_FORMS["kdd99"].replace("101", "many"), "line 2, column 'src_bytes'"),
        (ARFF, "lacks its attributes or @data"),
        (ARFF + "@data\n{0 1, 4 7}\n", "sparse"),
    ],
    ids=["first row cut", "codes", "word", "no data", "sparse"],
)
def test_kdd_faults(content, message, read):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(("last", "n_features"), [("tcp", 15), ("1.5", 14)])
def test_kyoto_in_both_releases(last, n_features, read):
    row = "1.5 ssh 9 8 0 0 0 0 0 0 0 0 0 SF 20081(1) 0 0 {} 2001:db8::1 5 2001:db8::2 22 00:00:09"
    text = "".join(f"{row.format(code)} {last}\n" for code in (1, -1, -2)).replace(" ", "\t")
    flows = read(text)
    assert flows.X.shape == (3, n_features)
    assert flows.y.tolist() == ["normal", "attack", "attack"]
    assert flows.attack.tolist() == ["normal", "known attack", "unknown attack"]
    assert flows.meta["ids_detection"][0] == "20081(1)"


def test_thousands_commas_are_not_separators_in_a_file_of_tabs(read):
    row = "1.5 ssh {} 8 0 0 0 0 0 0 0 0 0 SF 0 0 0 1 2001:db8::1 5 2001:db8::2 22 00:00:09 tcp\n"
    sizes = ["1,200", "7", "1,000,200", "3,400"]
    flows = read("".join(map(row.format, sizes)).replace(" ", "\t"))
    assert flows.X["src_bytes"].tolist() == [1200, 7, 1000200, 3400]


def test_unsw_whole_capture_has_no_header_and_no_category_for_normal(read):
    row = "192.0.2.1,0x000b,192.0.2.2,53,udp,CON,0.5,132,164,31,29,0,0,-" + ",7" * 33
    flows = read(f"{row},,0\n{row}, Backdoors ,1\n")
    assert flows.format == "unsw-nb15"
    assert flows.y.tolist() == ["normal", "backdoor"]
    assert set(formats.UNSW.features) - set(flows.X) == {"rate"}
    assert flows.meta["sport"][0] == "0x000b"


def test_cicflowmeter_spellings_agree(read, assert_same):
    rows = b"80,9,2,Infinity,1.5,32,32,BENIGN\n80,0,1,NaN,0,20,20,Web Attack \x96 XSS\n"
    old = read(
        b" Destination Port, Flow Duration, Total Fwd Packets,Flow Bytes/s, Flow IAT Mean,"
        b" Fwd Header Length, Fwd Header Length, Label\n" + rows
    )
    new = read(
        b"Dst Port,Flow Duration,Tot Fwd Pkts,Flow Byts/s,Flow IAT Mean,"
        b"Fwd Header Len,Fwd Header Length.1,Label\n" + rows.replace(b"\x96", "–".encode())
    )
    assert_same(new, old)
    assert old.X.shape == (2, 5)
    assert old.y.tolist() == ["normal", "web attack - xss"]


@pytest.mark.parametrize(
    ("ours", "spellings"),
    [
        ("total_length_of_fwd_packets", "TotLen Fwd Pkts|Fwd Packets Length Total"),
        ("fwd_avg_bytes_bulk", "Fwd Byts/b Avg|Fwd Bytes/Bulk Avg"),
        ("init_win_bytes_backward", "Init Bwd Win Byts|Bwd Init Win Bytes"),
        ("average_packet_size", "Pkt Size Avg|Avg Packet Size"),
        ("min_seg_size_forward", "Fwd Seg Size Min"),
        ("cwe_flag_count", "CWR Flag Count|cwr_flag_cnt"),
    ],
)
def test_cicflowmeters_versions_shorten_and_reorder_words(ours, spellings, read):
    for written in spellings.split("|"):
        flows = read(f"Flow Duration,Flow IAT Mean,Fwd IAT Mean,{written}\n1,2,3,4\n")
        assert flows.X[ours][0] == 4


def test_netflow(read):
    flows = read(
        "IPV4_SRC_ADDR,L4_SRC_PORT,IPV4_DST_ADDR,L4_DST_PORT,PROTOCOL,L7_PROTO,IN_BYTES,OUT_BYTES,"
        "IN_PKTS,FLOW_START_MILLISECONDS,FLOW_DURATION_MILLISECONDS,Label,Attack\n"
        "192.0.2.1,5000,192.0.2.2,80,6,7.0,100,200,3,1,15,0,Benign\n"
        "192.0.2.1,5001,192.0.2.2,53,17,5.126,60,0,1,2,0,1,Exploits\n"
    )
    assert flows.format == "netflow"
    assert flows.X.iloc[1].tolist() == [17, 5.126, 60, 1, 0, 0]
    assert flows.y.tolist() == ["normal", "exploits"]


ZEEK_FIELDS = ["ts", "uid", "id.orig_h", "id.orig_p", *formats.ZEEK.features, "tunnel_parents"]
COMMON = {"uid": "C1", "id.orig_h": "192.0.2.1", "id.orig_p": 5000, "proto": "tcp"}
COMMON |= {"conn_state": "S0", "missed_bytes": 0, "orig_pkts": 1, "resp_ip_bytes": 0}
ZEEK_FLOWS = [
    {"ts": 1700000000.25, **COMMON},
    {"ts": 1700000001.5, **COMMON, "service": "dns", "duration": 0.5, "local_orig": True},
]


def zeek_log(fields=ZEEK_FIELDS, labels=("", "", "")):
    rows = ["\t".join(str(flow.get(name, "-")) for name in fields) for flow in ZEEK_FLOWS]
    lines = ["#fields\t" + "\t".join(fields), *(row.replace("True", "T") for row in rows)]
    header, *rows = (line + label for line, label in zip(lines, labels, strict=True))
    types = "#types" + "\tstring" * len(fields)
    return "\n".join(["#separator \\x09", "#path\tconn", header, types, *rows, "#close\t2024\n"])


def test_zeek_logs_and_json_lines_agree(read):
    log, lines = read(zeek_log()), read("\n".join(map(json.dumps, ZEEK_FLOWS)))
    pd.testing.assert_frame_equal(log.X, lines.X)
    assert (log.format, log.y, log.gaps["duration"]) == ("zeek", None, 1)
    assert log.X["service"].tolist() == ["-", "dns"]
    assert "local_orig" not in log.X and lines.meta["local_orig"][1] == "T"
    assert log.meta["ts"].tolist() == lines.meta["ts"].tolist() == ["1700000000.25", "1700000001.5"]


def test_a_set_in_zeeks_json_is_written_as_in_its_logs(read):
    flows = read(json.dumps(ZEEK_FLOWS[0] | {"tunnel_parents": ["C2", "C3"]}))
    assert flows.meta["tunnel_parents"].tolist() == ["C2,C3"]


def test_a_zeek_row_that_is_commented_out(read):
    flows = read(zeek_log().replace("1700000000.25", "#1700000000.25"))
    assert flows.meta["ts"].tolist() == ["1700000001.5"]


def test_joined_zeek_logs(read):
    assert len(read(zeek_log() * 2)) == 4
    assert read(zeek_log() + zeek_log(ZEEK_FIELDS[::-1])).X.equals(read(zeek_log() * 2).X)


def test_iot23_labels_in_a_log_and_in_a_csv_made_from_it(read, assert_same):
    log = zeek_log(labels=["   label   detailed-label", "   Benign   -", "   Malicious   C&C"])
    flows = read(log)
    assert flows.y.tolist() == ["normal", "c&c"]
    lines = [line for line in log.replace("#fields\t", "").splitlines() if line[0] != "#"]
    assert_same(read("\n".join(lines).replace("\t", ",")), flows)
