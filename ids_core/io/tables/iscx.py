"""ISCX2012's XML, streamed. Its payloads make it ill-formed, so they go before it is parsed."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from ids_core.io.formats import ISCX, PAYLOAD, key, recognise
from ids_core.io.tables.source import open_text
from ids_core.io.tables.table import Block, Table, blocks_of

MAX_ELEMENT = 2**26  # characters; a payload is never held for longer than it takes to find its end
_STRETCH = 2**20
_PAYLOAD = re.compile(r"<(\w+PayloadAs\w+)>", re.IGNORECASE)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
# The schema makes every field optional, so the columns are fixed and each flow is read by name.
_COLUMNS = (
    *ISCX.features,
    *(name for name in ISCX.aside if name not in ("generated", "startTime")),
    "Tag",
)


def open_iscx(path: Path) -> Table:
    with closing(_flows(path)) as flows:
        first = next(flows, None)
    if first is None:
        raise ValueError("it holds no flows.")
    if recognise([field.tag for field in first]) is not ISCX:
        raise ValueError("the only XML that can be read is ISCX2012's. Convert this file to CSV.")
    return Table(_COLUMNS, partial(_blocks, path), title=first.tag)


def _blocks(path: Path) -> Iterator[Block]:
    keys = [None if ISCX.aside.get(name) == PAYLOAD else key(name) for name in _COLUMNS]

    def cells(flow: ElementTree.Element) -> list[str]:
        fields = {key(field.tag.rpartition("}")[2]): field.text for field in flow}
        return [(name and fields.get(name)) or "" for name in keys]

    return blocks_of(enumerate(map(cells, _flows(path)), 1), "flow")


def _flows(path: Path) -> Generator[ElementTree.Element, None, None]:
    """Each flow once it is complete. It then leaves the tree, which so stays small."""
    builder = ElementTree.TreeBuilder()
    document = builder.start("document", {})  # our handle on the tree while it grows
    parser = ElementTree.XMLParser(target=builder)
    try:
        for text in _without_payloads(path):
            if "<!ENTITY" in text:
                raise ValueError("it declares XML entities, as no ISCX2012 file does. Remove them.")
            parser.feed(_BARE_AMPERSAND.sub("&amp;", text.replace("\0", "")))
            if len(document) and any(map(len, document[0][:2])):
                yield from document[0][:-1]
                del document[0][:-1]
        parser.close()
    except ElementTree.ParseError as error:
        raise ValueError(f"its XML is damaged ({error}). Is the file cut short?") from None
    root = document[0]
    is_lone_flow = len(root) and not any(map(len, root))
    yield from [root] if is_lone_flow else root


def _without_payloads(path: Path) -> Iterator[str]:
    """Pieces of the text that end between tags. Only its line breaks are left of a payload."""
    held = ""
    with open_text(path) as text:
        while stretch := text.read(max(_STRETCH, len(held))):
            held, pieces, start = held + stretch, [], 0
            while opening := _PAYLOAD.search(held, start):
                end = held.find(f"</{opening[1]}>", opening.end())
                if end < 0:
                    break
                pieces += [
                    held[start : opening.start()],
                    "\n" * held.count("\n", opening.end(), end),
                ]
                start = end + len(opening[0]) + 1
            cut = opening.start() if opening else max(held.rfind("<"), start)
            yield "".join([*pieces, held[start:cut]])
            held = held[cut:]
            if len(held) > MAX_ELEMENT:
                raise ValueError(
                    f"an element is not closed within the limit of {MAX_ELEMENT:,} characters."
                )
    yield held
