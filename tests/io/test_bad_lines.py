"""With `on_bad_line`, a broken line is reported and skipped. A new header is matched by name."""

import io

import pandas as pd
import pytest

from ids_core import iter_flows, read_flows
from tests.io.test_sources import CONN, DNS, FLOW, ZEEK_HEADER, ZEEK_ROW, Dribble, lines

KDD_ROW = "{},tcp,http,SF" + ",0" * 37 + ",normal\n"
ZEEK_FULL = "1709287200.0\tC1\t192.0.2.1\t5\t192.0.2.2\t80\ttcp\t-\t{}\t-\t-\tS0\t-\t-\t0\tS\t1\t60\t0\t0\t-\n"  # noqa: E501
# Each log has a header, a line with a place for the duration, and its broken lines.
LOGS = {
    "csv": (
        "proto,duration,n\n",
        "tcp,{},7\n",
        ["tcp,1\n", "tc\n", "tcp,1,2,3\n", "tcp,oops,7\n", '"tcp,1,7\n', 'tcp,1,"7\n', "\0\0x\n"],
    ),
    "quoted csv": ('"proto","duration"\n', '"tcp","{}"\n', ['"tc\n', '"tcp","1\n']),
    "no header": ("", KDD_ROW, [KDD_ROW[30:], KDD_ROW.format("oops")]),
    "zeek": (ZEEK_HEADER, ZEEK_ROW, ["1700000000.5\tC\n", ZEEK_ROW.format("oops")]),
    "the tail of a zeek log": ("", ZEEK_FULL, [ZEEK_FULL[20:].format(1)]),
    "json": (
        "",
        lines(CONN | {"duration": "@"}).replace("{", "{{").replace("}", "}}").replace('"@"', "{}"),
        [
            '{"ts": 1, "uid": "C\n',
            '{"ts":\n',
            'o": "tcp"}\n',
            "17\n",
            lines(CONN | {"duration": "x"}),
        ],
    ),
}
CASES = [(log, bad) for log, (*_, broken) in LOGS.items() for bad in broken]


def scored(source, **options):
    reported = []
    chunks = iter_flows(source, label=False, on_bad_line=reported.append, **options)
    return pd.concat(chunk.X for chunk in chunks), reported


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize(("log", "bad"), CASES, ids=[f"{log}-{bad[:12]!r}" for log, bad in CASES])
def test_a_broken_line_is_reported_once_and_skipped(log, bad, place):
    header, row, _ = LOGS[log]
    rows = [row.format(duration) for duration in range(4)]
    parts = list(filter(None, [header, *rows[:place], bad, *rows[place:]]))
    number, content = header.count("\n") + place + 1, "".join(parts).encode()
    for source in (io.BytesIO(content), Dribble(*parts)):
        X, reported = scored(source, numeric=["duration"])
        assert X["duration"].to_dict() == {0: 0, 1: 1, 2: 2, 3: 3}
        assert [line.number for line in reported] == [number]
        assert str(reported[0]).startswith(f"the stream: line {number}")
    with pytest.raises(ValueError, match=rf"line {number}\b"):
        read_flows(io.BytesIO(content))


def test_a_broken_event_above_a_pipes_first_flow():
    X, reported = scored(Dribble(lines(DNS), '{"alert": "A\n', *[lines(DNS)] * 3, lines(FLOW), "{"))
    assert (len(X), [line.number for line in reported]) == (1, [2, 7])


@pytest.mark.parametrize("content", ["a,b,c\n1,2\n", "a,b,c\n1,2,x\n", '{"a": 1\n'])
def test_a_source_without_a_good_line_is_refused(content):
    with pytest.raises(ValueError, match=r"line \d|none of its lines"):
        scored(Dribble(content), numeric=["c"])


@pytest.mark.parametrize("is_pipe", [False, True])
def test_a_new_header_is_matched_by_name(is_pipe):
    parts = ["id,a,b,c\n", "1,1,2,3\n", "B,a,new,c\n", "5,4,x,6\n", "id,a,b\n", "2,0,0\n"]
    parts += ["id,a,b,c\n", "3,7,8,9\n"]
    X, reported = scored(Dribble(*parts) if is_pipe else io.BytesIO("".join(parts).encode()))
    assert X.to_numpy().tolist() == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert [line.reason for line in reported] == ["line 6 is below a new header that lacks 'c'"]


def test_a_followed_zeek_log_is_rotated_and_gains_a_field():
    names = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes "
    names += "resp_bytes conn_state local_orig local_resp missed_bytes history orig_pkts "
    names += "orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents ip_proto"
    header = (
        "#close\t1\n#separator \\x09\n#fields\t" + names.replace(" ", "\t") + "\n#types\ttime\n"
    )
    X, reported = scored(Dribble(ZEEK_FULL.format(1), header, ZEEK_FULL.format(2)[:-1] + "\t6\n"))
    assert (X["duration"].tolist(), reported) == ([1, 2], [])


def test_a_new_header_in_a_table_that_gains_a_duration():
    header = "firstSeen,lastSeen,proto,srcAddr,srcPort,dstAddr,dstPort,"
    row = "1709287200,1709287202,6,::1,1,::2,2,"
    text = f"{header}packets,bytes\n{row}1,60\n{header}bytes,packets\n{row}80,2\n"
    X, _ = scored(io.BytesIO(text.encode()))
    assert X[["duration", "packets", "bytes"]].to_numpy().tolist() == [[2, 1, 60], [2, 2, 80]]
