"""DataFrames, lists of paths, open files and pipes give the flows that a path gives."""

import gzip
import io
import json
import os
import threading

import numpy as np
import pandas as pd
import pytest

from ids_core import iter_flows, read_flows
from ids_core.io import formats

HEADER = "id,bytes,proto,label\n"
ROWS = ["1,10,tcp,normal\n", "2,20.5,udp,dos\n", "3,,tcp,normal\n"]
CSV = HEADER + "".join(ROWS)
FRAME = pd.read_csv(io.StringIO(CSV))
ZEEK_HEADER = (
    "#separator \\x09\n#unset_field\t-\n"
    "#fields\tts\tuid\tid.orig_h\tid.resp_p\tproto\tconn_state\tduration\n"
)
ZEEK_ROW = "1700000000.5\tC1\t192.0.2.1\t80\ttcp\tS0\t{}\n"
CONN = {"ts": 1.7e9, "uid": "C1", "id.orig_h": "192.0.2.1", "id.resp_p": 80, "proto": "tcp"}
CONN |= {"conn_state": "S0"}
FLOW = {"event_type": "flow", "flow": {"pkts_toserver": 1, "bytes_toserver": 60, "age": 0}}
DNS = {"event_type": "dns", "dns": {"rrname": "example.org"}}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


class Dribble(io.RawIOBase):
    """A stream that cannot seek, and gives one of these parts for each read."""

    def __init__(self, *parts):
        self.parts = [part if isinstance(part, bytes) else part.encode() for part in parts]

    def read(self, size=-1):
        return self.parts.pop(0) if self.parts else b""


def test_every_source_gives_the_same_flows(write, assert_same):
    path = write(CSV)
    expected, behind_a_title = read_flows(path), io.BytesIO(b"a,b,c,d\n" + CSV.encode())
    behind_a_title.readline()
    with path.open("rb") as file:
        packed = gzip.compress(CSV.encode())
        for source in (FRAME, [path], file, behind_a_title, Dribble(packed[:1], packed[1:])):
            assert_same(read_flows(source), expected)
        assert not file.closed


def test_an_open_parquet_file_is_left_open(assert_same):
    file = io.BytesIO(FRAME.to_parquet())
    [piped] = iter_flows(Dribble(file.getvalue()))
    assert_same(read_flows(file), piped)
    assert not file.closed


def test_a_list_keeps_its_order_and_names_each_file(write):
    paths = [write(HEADER + ROWS[1], "b/day.csv"), write(HEADER + ROWS[0], "a/day.csv")]
    flows = read_flows(paths)
    assert flows.X["bytes"].tolist() == [20.5, 10]
    assert flows.y.tolist() == ["dos", "normal"]
    assert flows.meta["source_file"].tolist() == list(map(str, paths))


@pytest.mark.parametrize(("later", "expected"), [("7", [np.nan, 7]), ("GET", ["-", "GET"])])
def test_the_other_files_give_the_type_of_a_column_of_gaps(later, expected, write):
    flows = read_flows([write("a,b\n1,-\n", "1.csv"), write(f"a,b\n2,{later}\n", "2.csv")])
    assert flows.X["b"].equals(pd.Series(expected))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not this NoneType"),
        ([], "a list of one or more paths"),
        (b"a,b\n1,2\n", "not this bytes"),
        (io.StringIO(CSV), "Open it with 'rb'"),
        (FRAME[:0], "the DataFrame: it is empty"),
        (FRAME.assign(bytes=[1, "lots", 3]), "row 2, column 'bytes': 'lots'"),
        (Dribble(), "the stream: it is empty"),
        (Dribble(HEADER), "no flows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_source(source, message):
    with pytest.raises(ValueError, match=message):
        list(iter_flows(source))


def test_a_dataframes_types_are_respected_and_it_is_not_changed():
    frame = pd.DataFrame(
        {
            "zone": pd.Categorical([1, 2]),
            "up": [True, False],
            "count": pd.array([None, 3], "Int64"),
            "took": pd.to_timedelta([1, 2], "ms"),
            "seen": pd.to_datetime(["2024-03-01", "2024-03-02"]),
        },
        index=[9, 4],
    )
    before, flows = frame.copy(), read_flows(frame)
    assert flows.X.loc[1].to_dict() == {"count": 3, "took": 0.002, "up": 0, "zone": "2"}
    assert (flows.gaps, flows.set_aside) == ({"count": 1}, {"seen": formats.TIME})
    pd.testing.assert_frame_equal(frame, before)


def test_names_for_a_table_without_a_header(read, assert_same):
    names, expected = HEADER.strip().split(","), read(CSV)
    assert_same(read("".join(ROWS), names=names), expected)
    assert_same(read(CSV, names=names), expected)
    assert_same(read("a,b,c,d\n" + "".join(ROWS), names=names, skiprows=1), expected)
    assert_same(read_flows(FRAME.set_axis(range(4), axis=1), names=FRAME.columns), expected)
    assert len(read("tcp,SF\nudp,S0\n", names=["proto", "state"], sep=",")) == 2


@pytest.mark.parametrize(
    ("content", "names", "message"),
    [
        (ROWS[0], None, "Pass `names"),
        (ROWS[0], ["a", "b"], "it has 4 columns, but `names` has 2"),
        (CSV, list("abcd"), "line 1 looks like a header"),
        (lines(CONN), ["a"], "names its own columns"),
        (ROWS[0], "a,b,c,d", "give a list"),
        (ROWS[0], [], "give a list"),
    ],
)
def test_wrong_names(content, names, message, read):
    with pytest.raises(ValueError, match=message):
        read(content, names=names)


LOGS = {  # the lines up to the first flow, and then each further flow
    "csv": [HEADER + ROWS[0], ROWS[1], HEADER + ROWS[2]],
    "zeek": [
        ZEEK_HEADER + ZEEK_ROW.format("-"),
        ZEEK_ROW.format(0.5) + "#close\t2024\n",
        ZEEK_HEADER + ZEEK_ROW.format(2),
    ],
    "zeek json": [lines(CONN), lines(CONN | {"duration": 0.5, "service": "http"})],
    "suricata": [lines(DNS, DNS, FLOW, DNS), lines(DNS, FLOW | {"tcp": {"tcp_flags": "1b"}})],
    "arff": [
        "% a, 1\n% b, 2\n@relation r\n@attribute a real\n@attribute b {1}\n@data\n1,1\n",
        "2,1\n",
    ],
}


@pytest.mark.parametrize("log", LOGS)
def test_each_flow_is_yielded_before_the_next_is_written(log, read):
    reader, writer = os.pipe()
    # If a flow were held back, this would end the wait, and the next write would fail.
    watchdog = threading.Timer(20, os.close, [writer])
    watchdog.start()
    with open(reader, "rb") as pipe:  # noqa: PTH123
        first, *others = (text.encode() for text in LOGS[log])
        os.write(writer, first + others[0][:3])
        chunks = iter_flows(pipe)
        received = [next(chunks)]
        for text in [others[0][3:], *others[1:]]:
            os.write(writer, text)
            received.append(next(chunks))
        watchdog.cancel()
        os.close(writer)
        assert list(chunks) == []
    pd.testing.assert_frame_equal(pd.concat(c.X for c in received), read("".join(LOGS[log])).X)


@pytest.mark.parametrize("log", LOGS)
def test_a_log_that_arrives_a_few_bytes_at_a_time(log, read):
    text = "".join(LOGS[log]).replace("\n", "\r\n")
    chunks = iter_flows(Dribble(*(text[i : i + 7] for i in range(0, len(text), 7))))
    pd.testing.assert_frame_equal(pd.concat(chunk.X for chunk in chunks), read(text).X)


def test_a_pipe_that_is_not_live_is_decided_by_all_its_rows(read, assert_same):
    parts = ["size,method,label\n", "1,,scan\n", "2,7,normal\n"]
    assert_same(next(iter_flows(Dribble(*parts), live=False)), read("".join(parts)))


def test_a_quoted_line_break_may_straddle_two_writes():
    parts = ["a,b\n", '1,"x\n', 'y"\n2,"p\n', 'q"\n']
    parts += ['3,"r\n', '""s""\n', '"\n']
    cells = [b for chunk in iter_flows(Dribble(*parts)) for b in chunk.X["b"]]
    assert cells == ["x\ny", "p\nq", 'r\n"s"']


def test_flows_that_are_waiting_come_in_full_chunks():
    reader, writer = os.pipe()
    os.write(writer, (HEADER + ROWS[0] * 900).encode())
    os.close(writer)
    with open(reader, "rb") as pipe:  # noqa: PTH123
        assert list(map(len, iter_flows(pipe, chunk_rows=400))) == [400, 400, 100]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "flows")
    threading.Thread(target=path.write_text, args=[CSV], daemon=True).start()
    assert len(read_flows(path)) == 3


def test_events_before_the_first_flow_are_counted():
    chunks = iter_flows(Dribble(*[lines(DNS)] * 100, lines(FLOW), "{oops\n"))
    assert len(next(chunks)) == 1
    with pytest.raises(ValueError, match="line 102 is not a whole JSON object"):
        next(chunks)


def test_a_key_that_a_stream_brings_late_is_reported():
    with pytest.warns(UserWarning, match="Line 2 has keys .* 'b'") as caught:
        chunks = list(iter_flows(Dribble(lines({"a": 1}), lines({"a": 2, "b": 3}) * 2)))
    assert (len(caught), [list(chunk.X) for chunk in chunks]) == (1, [["a"], ["a"]])
