"""However people save a table, it gives the clean file's result or a clear error."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ids_core import iter_flows, read_flows

HEADER = "Flow ID,Bytes,Rate,Proto,Site,Label\n"
ROWS = (
    "007,1200,0.5,tcp,Zürich,benign\n"
    "008,40,-12.25,udp,Oslo,DoS\n"
    "009,1234567,1000.75,tcp,Oslo,benign\n"
)
CLEAN = HEADER + ROWS
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"Flow ID": str})
SHEET = [list(FRAME), *FRAME.to_numpy().tolist()]
FORMS = {
    "semicolons and decimal commas": SEMICOLONS,
    "grouped with points": SEMICOLONS.replace("1234567", "1.234.567").replace("1200", "1.200"),
    "grouped with commas": CLEAN.replace("1234567", '"1,234,567"').replace("1200", '"1,200"'),
    "grouped with spaces": SEMICOLONS.replace("1000,75", "1\u202f000,75"),
    "quoted decimal commas": each_line(lambda s: '"' + s.replace(";", '","') + '"', SEMICOLONS),
    "accounting": CLEAN.replace("-12.25", "(12.25)").replace("0.5,", "50%,"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "title": "Flows, exported on 1 March 2024\n\n" + CLEAN,
    "title with an open quote": '"Flows of the 19 rack\n' + CLEAN,
    "padded title": "Flows;;;;;\nRows;3;;;;\n" + SEMICOLONS,
    "excel's hint": "sep=;\n" + SEMICOLONS,
    "comments": "# a, b, c, d, e, f\n" + CLEAN + "# the end\n",
    "repeated header": CLEAN.replace("008", "\ufeff" + HEADER.upper() + "008"),
    "repeated title": "Export\n" + CLEAN.replace("008", "Export\n" + HEADER + "008"),
    "wrapped name": CLEAN.replace("Flow ID", '"Flow\nID"'),
    "letter case": HEADER.upper() + ROWS.replace("benign", "BENIGN").replace("udp", "UDP"),
    "a period after a protocol": CLEAN.replace("udp", "udp."),
    "padding": CLEAN.replace(",", " , "),
    "padding before quotes": each_line(lambda s: '"' + s.replace(",", '", "') + '"'),
    "column order": each_line(lambda s: ",".join(reversed(s.split(",")))),
    "trailing separators": each_line(lambda s: s + ",,"),
    "trailing separators below the header": HEADER + each_line(lambda s: s + ",", ROWS),
    "other unicode": CLEAN.replace("ü", "u\u0308").replace("40", "４０").replace("DoS", "DoS\0"),
    "index": FRAME.to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "fast bzip2": bz2.compress(CLEAN.encode(), compresslevel=1),
    "zstandard": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a/flows.csv": CLEAN, "__MACOSX/._flows.csv": "x", "README.txt": "x"}),
    "xlsx": workbook([["Notes"], ["none"]], [["Flows"], [], *SHEET[:2], [], SHEET[0], *SHEET[2:]]),
    "zipped xlsx": zipped(book=workbook(SHEET)),
    "parquet": FRAME.astype({"Proto": "category"}).set_axis([5, 3, 9]).to_parquet(),
    "gzipped parquet": gzip.compress(FRAME.to_parquet()),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json lines with a bom": "\ufeff" + FRAME.to_json(orient="records", lines=True),
    "arff with cr": "% flows\r"
    + "".join(f"@attribute '{name}' real\r" for name in FRAME)
    + "@data\r"
    + ROWS.replace("\n", "\r"),
}


def test_a_clean_table(read):
    flows = read(CLEAN, label="Label", normal="benign")
    assert flows.X.to_dict("list") == {
        "bytes": [1200, 40, 1234567],
        "proto": ["tcp", "udp", "tcp"],
        "rate": [0.5, -12.25, 1000.75],
        "site": ["Zürich", "Oslo", "Oslo"],
    }
    assert flows.y.tolist() == ["normal", "dos", "normal"]
    assert flows.meta.to_dict("list") == {"Flow ID": ["007", "008", "009"]}
    assert (flows.format, flows.set_aside) == ("table", {"Flow ID": "identifier"})


@pytest.fixture(scope="module")
def clean():
    return read_flows(io.BytesIO(CLEAN.encode()))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form, read, assert_same, clean):
    assert_same(read(FORMS[form]), clean)


@pytest.mark.parametrize("form", FORMS)
def test_chunks_join_to_the_whole(form, write, small_blocks):
    path = write(FORMS[form])
    whole, chunks = read_flows(path), list(iter_flows(path, chunk_rows=2))
    assert [len(chunk) for chunk in chunks] == [2, 1]
    assert all(chunk.X.dtypes.equals(whole.X.dtypes) for chunk in chunks)
    for part in ("X", "y", "attack", "meta"):
        assert pd.concat(getattr(chunk, part) for chunk in chunks).equals(getattr(whole, part))


REFUSALS = {
    "empty": ("\n \n", "it is empty"),
    "header only": (HEADER, "no flows"),
    "no header": (ROWS, "line 1 .* is not a header"),
    "one column": ("a:b\n1:2\n", "Pass `sep"),
    "cut below the titles": ("Flows;;;\nRows;3;;\nFlow I", "line 2 .* is not a header"),
    "cut in a row": (CLEAN[:-16], "line 4 has 4 fields, not 6. Is the file cut short"),
    "cut in the label": (CLEAN[:-4], "line 4 ends in 'ben'"),
    "cut in a quote": (CLEAN[:-7] + '"benign', "line 4 opens a quote"),
    "stray quotes": (CLEAN.replace("Oslo", '"Oslo'), "line 3 opens a quote"),
    "extra field": (CLEAN.replace("Zürich", "Zürich, CH"), "line 2 has 7 fields"),
    "cut gzip": (FORMS["gzip"][:-12], "cut short"),
    "cut zstandard": (FORMS["zstandard"][:-12], "cut short"),
    "cut zip": (FORMS["zip"][:-30], "cut short"),
    "cut xlsx": (FORMS["xlsx"][:-300], "cut short"),
    "cut parquet": (FORMS["parquet"][:-30], "cut short"),
    "cut json": (FORMS["json lines"][:-9], "line 3 is not a whole JSON object"),
    "word among numbers": (CLEAN.replace("40", "lots"), "line 3, column 'Bytes': 'lots'"),
    "units": ("a,b\n1 kB,1\n2 kB,2\n1.2 M,3\n", "line 2, column 'a': '1 kB' is not a number"),
    "ambiguous comma": ("a;b\n1,234;1\n5,678;2\n", "'1,234' is 1234 .* Pass `decimal"),
    "ambiguous point": ("a;b\n1.234;1\n5.678;2\n", "Pass `decimal"),
    "stored point among commas": (workbook([["a", "b"], [1.234, "1,5"]]), "decimal mark"),
    "both marks": ("a;b\n0,5;1\n0,25;0.5\n", "line 3, column 'b'.* decimal"),
    "two headers": ("a,b,c,d,e,f\n" + CLEAN, "lines 1 and 2 .*skiprows=1"),
    "totals": ("id,a,b\n1,2,tcp\n2,3,udp\nTotal,5,\n", "line 4 looks like totals"),
    "row of units": ("id,a,b\n,-,-\n1,2,3\n2,3,4\n", "line 2 holds only dashes"),
    "blank label": (CLEAN.replace("DoS", ""), "line 3 has no label"),
    "one name twice": (CLEAN.replace("Rate", "bytes"), "columns 2 and 3 are both"),
    "no features": ("id,src_ip\n1,10.0.0.1\n", "none of its columns"),
    "utf-16": (CLEAN.encode("utf-16"), "Save it as CSV in UTF-8"),
    "tar": (b"flows.csv".ljust(512, b"\0") + FORMS["json lines"].encode(), "a tar archive"),
    "two members": (zipped(train=CLEAN, test=CLEAN), "holds 2 flow files .'train', 'test'"),
    "two sheets": (workbook(SHEET, SHEET), "2 of its visible sheets"),
    "wide": (("1," * 10_000 + "1\n") * 2, "10,000 columns"),
    "long first line": ("x" * (2**21 + 1), "characters in a line"),
    "long line": (HEADER + ROWS * 50 + "x" * (2**21 + 1), "characters in a line"),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_fault_is_named_briefly(fault, read):
    content, message = REFUSALS[fault]
    with pytest.raises(ValueError, match=rf"flows\.csv: .*{message}") as refusal:
        read(content)
    assert len(str(refusal.value).partition("flows.csv")[2]) < 350


def test_options_resolve_an_ambiguous_file(read, assert_same):
    assert read("a;b\n1,234;1\n", decimal=",").X["a"].tolist() == [1.234]
    assert read("a;b\n1,234;1\n", decimal=".").X["a"].tolist() == [1234]
    assert read("a:b\n1:2\n", sep=":").X.to_dict("list") == {"a": [1], "b": [2]}
    assert read("a,b\n80,1\nhttp,2\n", symbolic=["A"]).X["a"].tolist() == ["80", "http"]
    assert_same(read("a,b,c,d,e,f\n" + CLEAN, skiprows=1), read(CLEAN))


@pytest.mark.parametrize(
    "option",
    [
        {"sep": "::"},
        {"decimal": ";"},
        {"skiprows": -1},
        {"chunk_rows": 0},
        {"label": 3},
        {"symbolic": [1]},
        {"symbolic": None},
    ],
    ids=str,
)
def test_a_bad_option_is_refused_before_any_chunk(option, write):
    with pytest.raises(ValueError, match=next(iter(option))):
        iter_flows(write(CLEAN), **option)


def test_a_workbook_distinguishes_a_stored_number_from_text(read):
    assert read(workbook([["a", "b"], [1.234, 1]])).X["a"].tolist() == [1.234]
    assert read(workbook([["a", "b"], ["1.234", "1,5"]])).X["a"].tolist() == [1234]


def test_a_json_list_is_not_a_number(read):
    flows = read('{"a": 1.234, "b": [1,2], "c": true}\n')
    assert flows.X.to_dict("list") == {"a": [1.234], "b": ["[1, 2]"], "c": [1]}


def test_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match=r"gone\.csv: there is no such file"):
        read_flows(tmp_path / "gone.csv")


def test_gaps_and_infinities_are_kept_and_counted(read):
    flows = read("a,b,c\n1e30,Infinity,x\n,-inf,?\nN/A,NaN,-\n#DIV/0!,2,\n")
    assert flows.X["a"][0] == 1e30
    assert flows.X["b"][:2].tolist() == [np.inf, -np.inf]
    assert (flows.gaps, flows.infinities) == ({"a": 3, "b": 1, "c": 2}, {"b": 2})


def test_values_that_first_appear_in_a_later_block_are_read_correctly(write, small_blocks):
    path = write("a;b;c\n" + "1;;\n" * 200 + '2,5;"x\ny";7\n' * 30)
    chunks = list(iter_flows(path, chunk_rows=200))
    assert chunks[0].X.dtypes.equals(chunks[1].X.dtypes)
    assert chunks[1].X.to_numpy().tolist() == [[2.5, "x\ny", 7]] * 30


def test_late_titles_blanks_and_gaps_among_plain_numbers(read, small_blocks):
    part = "Title,,\nproto,a,b\n" + "tcp,1,0.5\n" * 40 + ",,\n" + "udp,,\n" + "tcp,2,NA\n" * 20
    flows = read(part * 3)
    assert (len(flows), flows.gaps, flows.X["a"].sum()) == (183, {"a": 3, "b": 63}, 240)


def test_a_late_ambiguous_point_is_still_refused(read, small_blocks):
    with pytest.raises(ValueError, match="Pass `decimal"):
        read("a;b\n" + "1;2\n" * 200 + "1.234;2\n")


def test_an_error_in_a_later_block_names_its_line(read, small_blocks):
    with pytest.raises(ValueError, match="line 304, column 'a': 'oops'"):
        read("Title\na,b\n\n" + '1,"x\ny"\n' * 100 + "2,z\n" * 100 + "oops,z\n")


def test_a_blank_line_does_not_end_the_rows_that_show_the_labels(read):
    assert read("size,label\n1,scan\n\n2,normal\n").y.tolist() == ["scan", "normal"]


def test_a_repeated_header_stays_out_but_a_repeated_flow_stays_in(read):
    assert len(read(CLEAN * 3)) == 9


def test_a_folders_files_are_read_in_order(write, assert_same, read):
    write(SEMICOLONS, "days/2.csv")
    write("About these files", "days/README.txt")
    folder = write(FRAME.to_csv(), "days/1.csv").parent
    flows = read_flows(folder)
    assert_same(flows, read(CLEAN + ROWS))
    assert flows.meta["source_file"].tolist() == ["1.csv"] * 3 + ["2.csv"] * 3

    write(CLEAN.replace("Rate", "Speed"), "days/3.csv")
    with pytest.raises(ValueError, match=r"3\.csv: only one .* 'rate', 'speed'"):
        read_flows(folder)
    write(FORMS["gzip"], "days/1.csv.gz")
    with pytest.raises(ValueError, match="two copies"):
        read_flows(folder)


@given(
    numbers=st.lists(st.floats(), min_size=1, max_size=20),
    note=st.text("ab,;\"'\n|", max_size=6),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_what_pandas_writes_reads_back_exactly(tmp_path_factory, numbers, note, dialect, line_end):
    frame = pd.DataFrame({"a": numbers, "b": f"x{note}x", "c": 0.5})
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], lineterminator=line_end, index=False)
    pd.testing.assert_frame_equal(read_flows(path).X, frame, check_exact=True)


@given(form=st.sampled_from(sorted(FORMS)), share=st.floats(0, 1))
def test_a_file_cut_anywhere_gives_its_first_rows_or_a_message(tmp_path_factory, form, share):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    path = tmp_path_factory.getbasetemp() / "cut"
    path.write_bytes(content[: int(share * len(content))])
    try:
        flows = read_flows(path)
    except ValueError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert flows.X["bytes"].tolist() == [1200, 40, 1234567][: len(flows)]


def test_reading_loads_no_heavy_library():
    code = "import sys, ids_core.io.read; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "numba", "openpyxl", "pooch"} & set(loaded)
