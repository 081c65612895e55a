"""Reads Weka's ARFF, which is a list of attributes followed by comma-separated rows."""

import re
from functools import partial

from ids_core.io.file_types.delimited import read_blocks
from ids_core.io.header import Header
from ids_core.io.source import Source
from ids_core.io.table import Table, check_width

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", re.IGNORECASE)


def open_table(source: Source) -> Table:
    names: list[str] = []
    lines = source.lines()
    for number, line in lines:
        if attribute := _ATTRIBUTE.match(line):
            names.append("".join(attribute.groups("")))
            check_width(len(names))
        elif line.strip().casefold() == "@data" and names:
            header = Header(names, number, comment="%")
            break
    else:
        raise ValueError("this ARFF file lacks its attributes or @data. Is it cut short?")
    first_row = next((line for _, line in lines if line.strip()[:1] not in ("", "%")), "")
    if first_row.lstrip().startswith("{"):
        raise ValueError("this ARFF file is sparse. Save it with Weka's SparseToNonSparse filter.")
    quote = '"' if '"' in first_row and "'" not in first_row else "'"
    return Table(names, partial(read_blocks, source, header, ",", quote, {}))
