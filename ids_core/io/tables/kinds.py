"""Telling the kinds of file apart, by how they begin."""

import re
from pathlib import Path

from ids_core.io.tables.arff import open_arff
from ids_core.io.tables.delimited import open_delimited
from ids_core.io.tables.iscx import open_iscx
from ids_core.io.tables.jsonl import open_jsonl
from ids_core.io.tables.parquet import PARQUET_MAGIC, open_parquet
from ids_core.io.tables.source import ZIP_MAGIC, open_bytes, open_text
from ids_core.io.tables.table import Table
from ids_core.io.tables.zeek import open_zeek, split_joined_labels

_CAPTURE_MAGIC = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")
_TEXT_KINDS = (
    (r"\A\s*<(\?xml|!--|!doctype|dataroot|[\w.-]+>\s*<)", open_iscx),
    (r'^[ \t]*\[?[ \t]*\{\s*"[^"]', open_jsonl),
    (r"^[ \t]*@(relation|attribute)\s", open_arff),
    (r"^#(separator |fields\t)", open_zeek),
)


def open_table(path: Path, sep: str | None, skiprows: int | None) -> Table:
    return split_joined_labels(_open(path, sep, skiprows))


def _open(path: Path, sep: str | None, skiprows: int | None) -> Table:
    with open_bytes(path) as stream:
        magic = stream.read(64)
    if magic.startswith(PARQUET_MAGIC):
        return open_parquet(path)
    if magic.startswith(ZIP_MAGIC):
        from ids_core.io.tables.xlsx import open_xlsx  # openpyxl is slow to import

        return open_xlsx(path, skiprows)
    if magic.startswith(_CAPTURE_MAGIC):
        raise ValueError("it holds packets. Make flows of them first, with Zeek or CICFlowMeter.")
    if magic.count(0) > len(magic) // 8:
        raise ValueError(
            "it is not UTF-8 text, xlsx or Parquet (is it UTF-16, an old xls or a tar archive?). "
            "Save it as CSV in UTF-8."
        )
    with open_text(path) as text:
        start = text.read(2**14)
    for pattern, open_kind in _TEXT_KINDS:
        if re.search(pattern, start, re.IGNORECASE | re.MULTILINE):
            return open_kind(path)
    return open_delimited(path, sep, skiprows)
