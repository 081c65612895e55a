"""Reads ISCX2012's XML as a stream. Its payloads are not valid XML, so they are removed first."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from ids_core.io.formats import ISCX, PAYLOAD, name_key, recognise
from ids_core.io.limits import MAX_LINE
from ids_core.io.source import Source
from ids_core.io.table import NumberedRow, Table, to_blocks

MAX_ELEMENT = 2**26  # characters
_PAYLOAD_TAG = re.compile(r"<(\w+PayloadAs\w+)>", re.IGNORECASE)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_CSV_ONLY = ("generated", "startTime")
# The schema makes every field optional, so the columns are fixed and each flow is read by name.
_COLUMNS = (*ISCX.features, *(name for name in ISCX.set_aside if name not in _CSV_ONLY), "Tag")


def open_table(source: Source) -> Table:
    first = next(_flows(source), None)
    if first is None:
        raise ValueError("it holds no flows.")
    if recognise([field.tag for field in first]) is not ISCX:
        raise ValueError("the only XML that can be read is ISCX2012's. Convert this file to CSV.")
    return Table(_COLUMNS, lambda: to_blocks(_rows(source), "flow"), title=first.tag)


def _rows(source: Source) -> Iterator[NumberedRow]:
    keys = [None if ISCX.set_aside.get(name) == PAYLOAD else name_key(name) for name in _COLUMNS]
    for number, flow in enumerate(_flows(source), 1):
        fields = {name_key(field.tag.rpartition("}")[2]): field.text for field in flow}
        yield number, [(key and fields.get(key)) or "" for key in keys]


def _flows(source: Source) -> Iterator[ElementTree.Element]:
    """Yield each flow once it is complete, and remove it from the tree to save memory."""
    builder = ElementTree.TreeBuilder()
    document = builder.start("document", {})  # This gives access to the tree while it is built.
    parser = ElementTree.XMLParser(target=builder)
    n_pending = 0  # characters since the last whole flow
    for text in _without_payloads(source):
        if "<!ENTITY" in text:
            raise ValueError("it declares XML entities, which ISCX2012 does not use. Remove them.")
        parser.feed(_BARE_AMPERSAND.sub("&amp;", text.replace("\0", "")))
        if len(document) and len(document[0]) > 1 and any(map(len, document[0][:2])):
            yield from document[0][:-1]
            del document[0][:-1]
            n_pending = 0
        elif (n_pending := n_pending + len(text)) > MAX_LINE:
            raise ValueError(f"a flow is over the limit of {MAX_LINE:,} characters.")
    parser.close()
    root = document[0]
    is_single_flow = len(root) and not any(map(len, root))
    yield from [root] if is_single_flow else root


def _without_payloads(source: Source) -> Iterator[str]:
    """Yield the text in pieces that end between tags. Payloads keep only their line breaks."""
    pending = ""
    for chunk in source.text():
        pending, pieces, start = pending + chunk, [], 0
        while tag := _PAYLOAD_TAG.search(pending, start):
            if (end := pending.find(f"</{tag[1]}>", tag.end())) < 0:
                break
            pieces += [pending[start : tag.start()], "\n" * pending.count("\n", tag.end(), end)]
            start = end + len(tag[0]) + 1
        cut = tag.start() if tag else max(pending.rfind("<"), start)
        yield "".join([*pieces, pending[start:cut]])
        pending = pending[cut:]
        if len(pending) > MAX_ELEMENT:
            raise ValueError(f"an element is over the limit of {MAX_ELEMENT:,} characters.")
    yield pending
