"""Any bytes give flows or a ValueError, and a small file cannot expand without end."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ids_core import iter_flows, read_flows
from ids_core.io.endpoints import endpoints
from tests.io.test_exporters import EXPORTS
from tests.io.test_iscx import xml
from tests.io.test_read import FORMS, workbook, zipped
from tests.io.test_sources import LOGS, Dribble

TWO_FLOWS = b"a,b\n1,2\n3,4\n"
SHEET = "xl/worksheets/sheet1.xml"


def workbook_with(rows, member=SHEET, before=b"</sheetData>"):
    """A workbook of two flows, with more XML in one of its members."""
    with zipfile.ZipFile(io.BytesIO(workbook([["a", "b"], [1, 2], [3, 4]]))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert before in members[member]
    return zipped(**members | {member: members[member].replace(before, rows.encode() + before)})


def cell(column, row):
    return f'<row r="{row}"><c r="{column}{row}"><v>1</v></c></row>'


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def nested(key, depth):
    return {key: nested(key, depth - 1) if depth else 1, "n": 1}


def huge():
    return TWO_FLOWS + (b"5," + b"6" * 2**16 + b"\n") * (2**9 + 40)


def parquet(column, **options):
    pyarrow.parquet.write_table(pa.table({"a": column}), file := io.BytesIO(), **options)
    return file.getvalue()


def one_long_text():
    column = pa.DictionaryArray.from_arrays(np.zeros(5000, "i4"), ["x" * 10**5])
    return parquet(column, store_schema=False)


BOMBS = {
    "zip": (lambda: zipped(flows=huge()), "500 unpacked bytes"),
    "gzip": (lambda: gzip.compress(huge()), "500 unpacked bytes"),
    "comments": (lambda: TWO_FLOWS + b"#\n" * 200_000, "100,000 blank lines or comments"),
    "padding": (lambda: b"a,b" + b"," * 900 + b"\n" + b"1,2\n" * 9, "2 fields, not 902"),
    "xml": (lambda: b"<dataroot><a>" + b"<b/>".ljust(99) * 30_000, "characters in a flow"),
    "parquet text": (one_long_text, "500 unpacked bytes"),
    "parquet list": (lambda: parquet([np.zeros(5_000_000, "i1")]), "500 unpacked bytes"),
    "blank lines": (lambda: TWO_FLOWS + b" \r\n" * 200_000 + b"5,6\n", "100,000 blank lines"),
    "parquet": (
        lambda: pd.DataFrame({"a": np.zeros(5_000_000, "i1")}).to_parquet(),
        "500 unpacked bytes",
    ),
    "far cells": (
        lambda: workbook_with(
            "".join(f'<row r="{i}"><c r="XFD{i}"/></row>' for i in range(4, 999))
        ),
        "100 cells for each value",
    ),
    "far value": (lambda: workbook_with(cell("XFD", 4)), "10,000 columns"),
    "empty rows": (lambda: workbook_with("<row/>" * 10**6), "100 unpacked bytes"),
    "keys": (lambda: lines(*({f"k{i}": 1} for i in range(3000))), "100 cells for each value"),
    "keys in one line": (lambda: lines(dict.fromkeys(range(10_001), 1)), "10,000 columns or keys"),
    "long key": (lambda: lines({"k" * 2000: {"a": 1}}), "500 characters in a nested key"),
    "deep keys": (lambda: lines(nested("k", 300)), "nested key"),
    "deep lists": (lambda: b'{"a":' + b"[" * 10**5 + b"]" * 10**5 + b"}", "not a whole JSON"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_file_past_a_limit_is_refused(bomb, read):
    make, message = BOMBS[bomb]
    with pytest.raises(ValueError, match=message):
        read(make())


def test_flows_that_pack_better_than_kdd99_are_within_the_limits():
    row = b"1," + b"0" * 2**15 + b"\n"
    content = gzip.compress(b"a,b\n" + row * (2**10 + 80), compresslevel=1)
    assert len(read_flows(io.BytesIO(content))) == 2**10 + 80


def test_an_empty_sheets_rows_and_delta_encoded_text_are_within_the_limits(read):
    assert len(read(TWO_FLOWS + b",\n" * (2**20 - 3))) == 2
    content = parquet(["tcp", "udp"], use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    assert read(content).X["a"].tolist() == ["tcp", "udp"]


class Endless(io.RawIOBase):
    def __init__(self, start, filler):
        self.start, self.filler, self.n_read = start, filler, 0

    def read(self, size):
        self.n_read += size
        assert self.n_read < 20 * 2**21
        start, self.start = self.start, b""
        return start or self.filler * size


@pytest.mark.parametrize("start", [b"", TWO_FLOWS, b'{"a": 1}\n{"a":'])
@pytest.mark.parametrize("filler", [b"1", b"\n"])
def test_an_endless_line_or_endless_blank_lines(start, filler):
    for read in (read_flows, lambda stream: list(iter_flows(stream))):
        with pytest.raises(ValueError, match="than the limit"):
            read(Endless(start, filler))


def test_a_message_carries_no_control_character(write):
    evil = "\x1b]0;title\x07\x9b\u202e"
    with pytest.raises(ValueError, match=r"\\x1b\]0;title") as refusal:
        read_flows(write(f"a{evil},b\n1,1\n2,2\n{evil},3\n", "day\x1b[2J.csv"))
    assert str(refusal.value).isprintable()


SEEDS = [*FORMS.values(), *(export[0] for export in EXPORTS.values()), xml("Day")]
SEEDS = [seed if isinstance(seed, bytes) else seed.encode() for seed in SEEDS]
SEEDS += ["".join(log).encode() for log in LOGS.values()]
TOKENS = [bytes([byte]) for byte in b"\0\t\n\r \"'#%,-.:;?@[\\]{|}\x1b\xff"]
TOKENS += [b"1e999", b"\\ud800", b"null", b"{}", b"9" * 5000, b"0x", b" M", b"\xef\xbb\xbf"]
PIECES = st.sampled_from(TOKENS) | st.binary(max_size=4)
EDITS = st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 30), PIECES), max_size=4)


def edited(content, edits):
    for place, n_removed, inserted in edits:
        start = place % (len(content) + 1)
        content = content[:start] + inserted + content[start + n_removed :]
    return content


def assert_flows_or_a_message(content):
    half = len(content) // 2
    for source in (io.BytesIO(content), Dribble(*filter(None, [content[:half], content[half:]]))):
        try:
            chunks = list(iter_flows(source))
        except ValueError as error:
            assert str(error).startswith("the stream: ") and str(error).isprintable()
        else:
            assert chunks and all(len(endpoints(chunk)) == len(chunk) > 0 for chunk in chunks)


@pytest.mark.filterwarnings("ignore:Line .* has keys")
@settings(max_examples=40)
@given(st.sampled_from(SEEDS), EDITS)
def test_a_damaged_file_of_any_type(seed, edits):
    assert_flows_or_a_message(edited(seed, edits))


@settings(max_examples=40)
@given(st.binary() | st.lists(PIECES).map(b"".join))
def test_any_bytes(content):
    assert_flows_or_a_message(content)


@given(EDITS, st.integers(0, 99))
def test_a_workbook_with_a_damaged_member(edits, choice):
    with zipfile.ZipFile(io.BytesIO(FORMS["xlsx"])) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = list(members)[choice % len(members)]
    assert_flows_or_a_message(zipped(**members | {name: edited(members[name], edits)}))
