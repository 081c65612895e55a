import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ids_core import FlowEncoder
from ids_core.cli.label_file import class_of, classes_by_key, line_keys, read_lines

A, B, C = "row1234-v1-3fa9c2d1e0", "row7-v1-1234567e10", "row12-v1-0000000000"
HEADER = "key,label,score,row,time"
LINES = [f"{A},normal,0.25,1234,2024-02-01", f"{B},dos,0.5,7,2024-02-02", f"{C},,0.75,12,"]
TEXT = "\n".join([HEADER, *LINES]) + "\n"
EXPECTED = {(1233, "normal"), (6, "dos"), (11, "")}
KNOWN = ["dos", "normal", "Web Attack"]

FORMS = {
    "as written": TEXT,
    "semicolons": TEXT.replace(",", ";").replace(".", ","),
    "Excel's hint": "sep=|\n" + TEXT.replace(",", "|"),
    "UTF-16": TEXT.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": TEXT.replace("time", "durée").encode("cp1252"),
    "BOM and old line ends": TEXT.replace("\n", "\r").encode("utf-8-sig"),
    "quoted": "\n".join('"' + line.replace(",", '", "') + '"' for line in TEXT.split()),
    "title and notes": f"Labels, February\n\n{TEXT}\n,,1.5,,\nchecked on Monday\n",
    "header sorted too": "\n".join([LINES[0], HEADER, *LINES[1:]]),
    "two files joined": f"{HEADER}\n{LINES[0]}\nlabel,key\ndos,{B}\n,{C}",
    "only two columns": f" Label , KEY\n normal\xa0,{A.upper()}\ndos,'{B}\n,{C}",
    "mangled": TEXT.replace(",1234,", ',"1,234",').replace("2024-02-01", "45323"),
    "a note on two lines": TEXT.replace("2024-02-01", '"ask\nagain"'),
}


def found(path):
    return {(line.position, line.typed) for line in read_lines(path)}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_labels(write, form):
    assert found(write(FORMS[form])) == EXPECTED


def test_a_label_whose_letters_were_lost_is_refused(write):
    lines = read_lines(write(TEXT.replace("dos", "déni de service").encode("cp1252")))
    with pytest.raises(ValueError, match=r"line 3: .* cannot be read\. Save the file as"):
        classes_by_key(lines, KNOWN)


@pytest.mark.parametrize("n_columns", [2, 5])
def test_a_workbook_gives_the_same_labels(write, n_columns):
    path = write(TEXT)
    table = pd.read_csv(path, parse_dates=["time"]).iloc[::-1, :n_columns]
    table.to_excel(path.with_suffix(".xlsx"), index=False, startrow=2, startcol=1)
    assert found(path.with_suffix(".xlsx")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("key", "id"), "lacks the column 'key' or 'label'"),
        ("", "lacks the column"),
        (TEXT.replace(B, ""), "line 3: it has no key"),
        (TEXT.replace(B, B[:-1]), "line 3: .* is not a key"),
        (TEXT.replace("7-v1", "7-v2"), "newer ids-core"),
        (TEXT.replace(",7,", ",12,"), "only some of the columns sorted"),
        (TEXT.replace("dos", "dos, I think"), "line 3: it has 6 fields"),
        (TEXT.replace("dos", '"dos'), "line 3 opens a quote"),
        (TEXT + "\n" * 100_000, "may have 100,000 lines"),
        (b"PK\x03\x04 cut short", "damaged"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_trusted_is_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_lines(write(text))


@given(st.integers(0, len(TEXT)), st.integers(0, 9), st.binary(max_size=9))
def test_any_damage_gives_lines_or_a_message(tmp_path_factory, place, n_cut, junk):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_bytes(TEXT.encode()[:place] + junk + TEXT.encode()[place + n_cut :])
    try:
        assert set(classes_by_key(read_lines(path), KNOWN)) <= {A, B, C}
    except ValueError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [("Normal", "benign", "normal"), ("attack", "dos", "dos"), ("dos", "?", "dos")],
)
def test_a_repeated_flow_gets_its_most_exact_label(write, first, second, expected):
    for one, other in [(first, second), (second, first)]:
        lines = read_lines(write(f"key,label\n{A},{one}\n{A},{other}\n{A},\n"))
        assert classes_by_key(lines, KNOWN) == {A: expected}


@pytest.mark.parametrize("labels", [("normal", "attack"), ("dos", "probe")])
def test_conflicting_labels_are_refused_with_both_places(write, labels):
    paths = [write(f"key,label\n{A},{label}\n", f"{label}.csv") for label in labels]
    with pytest.raises(ValueError, match=rf"{labels[1]}.csv, line 2: .*{labels[0]}.csv, line 2"):
        classes_by_key([line for path in paths for line in read_lines(path)], KNOWN)


MEANINGS = {
    "normal": [" NORMAL ", "Benign", "normal.", "false alarm", "0", "0.0"],
    "attack": ["Attack", "malicious", "abnormal", "1"],
    "undetermined": ["?", "dos?", "not sure", "-", "n/a"],
    "external-attack-to-device": ["External-attack-to-device"],
    "Web Attack": ["web  attack"],
    **{name: [name.upper()] for name in ("dos", "c2", "worm", "port scan", "dns attack", "beacon")},
}


@pytest.mark.parametrize("expected", MEANINGS)
def test_what_a_label_means(expected):
    assert {class_of(typed, KNOWN) for typed in MEANINGS[expected]} == {expected}


@pytest.mark.parametrize(
    "typed",
    [
        *("nomral", "norm", "bening", "normal dns", "normla dns", "not normal", "no", "n", "x"),
        *("ok", "TRUE", "true positive", "2", "-1", "=A1", "false", "01/02/2024", "dos or scan"),
        *("whitelisted", "backup", "printer", "dns", "authorised scan", "no malware", "not-a-worm"),
        *("non-malicious", "attack (simulated)", "benign, not an attack", "looks like an attack"),
    ],
)
def test_a_label_that_might_not_mean_an_attack_is_refused(typed):
    with pytest.raises(ValueError, match="Write normal, attack"):
        class_of(typed, KNOWN)


def test_users_can_name_their_own_labels():
    assert class_of("Emotet", KNOWN, attacks=["emotet"]) == "emotet"
    assert [class_of(typed, KNOWN, ["ok"]) for typed in ("OK", "normal")] == ["normal"] * 2
    assert [class_of(typed, KNOWN, ["1"]) for typed in "10"] == ["normal", "attack"]


def test_a_key_stays_the_same_between_releases():
    X = pd.DataFrame({"service": ["http"], "bytes": [1.5]}, [41])
    assert line_keys(FlowEncoder().fit(X), X) == ["row42-v1-bb90280739"]
