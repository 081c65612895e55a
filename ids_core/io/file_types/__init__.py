"""One reader for each type of file. A reader returns named columns, and does not interpret them."""

import re

from ids_core.io.file_types import arff, delimited, iscx, jsonl, parquet, xlsx, zeek
from ids_core.io.source import Source
from ids_core.io.table import Table

# A pattern for the start of the unpacked file, and the file's reader. The first match wins.
READERS = {
    rb"\APAR1": parquet.open_table,
    rb"\APK\x03\x04": xlsx.open_table,
    rb"(?i)\A\s*<(\?xml|!--|!doctype|dataroot|[\w.-]+>\s*<)": iscx.open_table,
    rb'(\A|[\r\n])[ \t]*\[?[ \t]*\{\s*"[^"]': jsonl.open_table,
    rb"(?i)(\A|[\r\n])[ \t]*@(relation|attribute)\s": arff.open_table,
    rb"(?i)(\A|[\r\n])#(separator |fields\t)": zeek.open_table,
}
_PCAP = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\n\r\r\n")


def open_table(source: Source) -> Table:
    """Open a file with the reader for its type. Any other text is read as delimited."""
    with source.open_bytes() as stream:
        start = stream.read(2**14).removeprefix(b"\xef\xbb\xbf")
    if start.startswith(_PCAP):
        raise ValueError("it holds packets. Make flows of them first, with Zeek or CICFlowMeter.")
    is_binary = start[:64].count(0) > len(start[:64]) // 8
    for pattern, reader in READERS.items():
        # In binary data, such as a tar archive, a match further on is not the file's type.
        if (re.match if is_binary else re.search)(pattern, start):
            return reader(source)
    if is_binary:
        raise ValueError(
            "it is not UTF-8 text, xlsx or Parquet (is it UTF-16, an old xls or a tar archive?). "
            "Save it as CSV in UTF-8."
        )
    return delimited.open_table(source)
