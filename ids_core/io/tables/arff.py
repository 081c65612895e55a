"""Weka's ARFF: a list of attributes, then comma-separated rows."""

import re
from functools import partial
from pathlib import Path

from ids_core.io.tables.delimited import delimited_blocks
from ids_core.io.tables.header import Header
from ids_core.io.tables.source import open_text, read_lines
from ids_core.io.tables.table import Table, check_width

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))""", re.IGNORECASE)


def open_arff(path: Path) -> Table:
    names: list[str] = []
    with open_text(path) as text:
        lines = read_lines(text)
        for place, line in enumerate(lines, 1):
            if attribute := _ATTRIBUTE.match(line):
                names.append("".join(attribute.groups("")))
                check_width(len(names))
            elif line.strip().casefold() == "@data" and names:
                header = Header(names, place, comment="%")
                break
        else:
            raise ValueError("this ARFF file lacks its attributes or @data. Is it cut short?")
        first = next((line for line in lines if line.strip()[:1] not in ("", "%")), "")
    if first.lstrip().startswith("{"):
        raise ValueError("this ARFF file is sparse. Save it with Weka's SparseToNonSparse filter.")
    quote = '"' if '"' in first and "'" not in first else "'"
    return Table(names, partial(delimited_blocks, path, header, ",", quote, {}))
