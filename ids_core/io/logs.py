"""Reads text files that name their own columns: Zeek's and nfdump's logs, ARFF, JSON and XML."""

import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any
from xml.etree import ElementTree

from ids_core.io import formats
from ids_core.io.delimited import Header, table_below
from ids_core.io.formats import ISCX, name_key, recognise
from ids_core.io.inputs import Source, damage
from ids_core.io.table import (
    MAX_LINE,
    NUMBER,
    PAUSE,
    SYMBOL,
    BadLine,
    Incomplete,
    NoFlows,
    NumberedRow,
    Table,
    check_limit,
    check_sparsity,
    check_width,
    quote_values,
    to_blocks,
)

_HEAD_LINES = 100_000

_ZEEK_MARKERS = {"unset_field": "-", "empty_field": "(empty)"}
_ZEEK_TYPES = dict.fromkeys(("count", "int", "double", "interval"), NUMBER)
_ZEEK_TYPES |= {"time": formats.TIME, "port": formats.PORT}
_ZEEK_TYPES |= {"addr": formats.ADDRESS, "subnet": formats.ADDRESS}


def open_zeek(source: Source) -> Table:
    said: dict[str, str] = {}  # Each value starts with the separator.
    for number, line in islice(source.lines(), _HEAD_LINES):  # noqa: B007
        if "fields" in said and line.strip() and line[0] != "#":
            break
        said |= {name.lower(): value for name, value in re.findall(r"^#(\w+)(\W.*\S)", line)}
    else:
        raise _ends_early("fields" in said, "this Zeek log has no #fields line")
    sep = said["fields"][0]
    header = Header([name.strip() for name in said["fields"].strip(sep).split(sep)], number - 1)

    def rewrite(chunk: str) -> str:
        """Blank the comments, and write unset and empty fields in the usual way."""
        for name, usual in _ZEEK_MARKERS.items():
            if (marker := said.get(name, sep + usual)[1:]) != usual:
                other = f"[^{re.escape(sep)}\n]"
                chunk = re.sub(f"(?<!{other}){re.escape(marker)}(?!{other})", usual, chunk)
        return re.sub(r"\n#(?!fields).*", "\n", "\n" + chunk)[1:] if "#" in chunk else chunk

    types = said.get("types", "").split(sep)[1:]
    declared = {i: _ZEEK_TYPES.get(name.strip(), SYMBOL) for i, name in enumerate(types)}
    title = "Zeek's " + said["path"][1:] if "path" in said else ""
    return replace(table_below(header, source, sep, "", rewrite), title=title, declared=declared)


def _ends_early(has_header: bool, fault: str) -> ValueError:
    return NoFlows("it has no flows.") if has_header else Incomplete(f"{fault}. Is it cut short?")


NFDUMP_HEADER = f"({'|'.join(formats.NFDUMP_TIMES)})  +\\w"
_TITLE = r"Date \w+ \w+|Event time|\S*(?:Src|Dst) IP Addr\S*|(?:Src|Dst|In|Out) \w+|\S+ IP\b|\S+"
# A date or some days with a time, a number with its multiplier, or any other word.
_CELL = re.compile(r"(?:\d{4}-\d\d-\d\d|\d+d) +\S+|[\d.]+ [KMGT](?!\S)|\S+")
# The port follows a colon in IPv4, and a point in IPv6.
_ENDPOINT = re.compile(r"([\d.]+):([\d.]+)|(.*:[0-9a-f]*)\.([\d.]+)")
_DURATION = re.compile(r"(?:(\d{1,6})d +)?(\d{1,6}):(\d\d):(\d\d\.\d+)")


def open_nfdump(source: Source) -> Table:
    """Read the aligned text that nfdump prints by default."""
    titles: list[str] = []  # those of the latest header

    def to_tabs(line: str) -> str:
        if re.match(NFDUMP_HEADER, line):
            titles[:] = re.findall(_TITLE, line)
            return re.sub(r"([^\t]*)IP Addr:Port", r"\1IP Addr\t\1Port", "\t".join(titles))
        if re.match(formats.NFDUMP.footer, line):
            return ""
        # `-o fmt:` may put commas between the cells, but it puts none in the header.
        cells = [cell for cell in _CELL.findall(line.replace(",", " ")) if "->" not in cell]
        for i, (title, cell) in enumerate(zip(titles, cells, strict=False)):
            if title.endswith(":Port") and (endpoint := _ENDPOINT.fullmatch(cell)):
                cells[i] = "\t".join(filter(None, endpoint.groups()))
            elif title == "Duration" and (time := _DURATION.fullmatch(cell)):
                days, hours, minutes, seconds = map(float, time.groups("0"))
                cells[i] = f"{86_400 * days + 3600 * hours + 60 * minutes + seconds:.3f}"
        return "\t".join(cells)

    def rewrite(chunk: str) -> str:
        return "\n".join(map(to_tabs, chunk.split("\n")))

    for number, line in source.lines():
        if re.match(NFDUMP_HEADER, line):
            return table_below(Header(to_tabs(line).split("\t"), number), source, "\t", "", rewrite)
    raise Incomplete("it ends within nfdump's header. Is it cut short?")


_QUOTED = r"""'(?:\\.|[^'\\\n])*+'|"(?:\\.|[^"\\\n])*+\""""
_ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w*)")
_NOT_CSV = re.compile(rf"(?<![^,\s])({_QUOTED})|%.*|, ?\{{[\d.]+\}}")  # quotes, comments, weights
_ARFF_TYPES = {"{": SYMBOL, "string": SYMBOL, "date": formats.TIME}


def open_arff(source: Source) -> Table:
    """Read Weka's list of attributes and the rows below it. SciPy's reader fails on NSL-KDD's."""
    attributes: list[re.Match[str]] = []
    skip = 0
    for number, line in islice(source.lines(), _HEAD_LINES):
        if skip and line.strip()[:1] not in ("", "%"):
            break
        attributes += filter(None, [_ATTRIBUTE.match(line)])
        skip = number if attributes and re.match(r"(?i)\s*@data\b", line) else skip
    else:
        raise _ends_early(skip > 0, "this ARFF file lacks its attributes or @data")
    if line.lstrip().startswith("{"):
        raise ValueError("this ARFF file is sparse. Save it with Weka's SparseToNonSparse filter.")

    def as_csv(match: re.Match[str]) -> str:
        return '"' + _unquote(match[1]).replace('"', '""') + '"' if match[1] else ""

    def rewrite(chunk: str) -> str:
        return _NOT_CSV.sub(as_csv, chunk) if any(mark in chunk for mark in "'\"%{") else chunk

    header = Header([_unquote(each[1]) for each in attributes], skip)
    declared = {i: _ARFF_TYPES.get(each[2].lower(), NUMBER) for i, each in enumerate(attributes)}
    sep = "\t" if "\t" in line and "," not in line else ","
    return replace(table_below(header, source, sep, '"', rewrite), declared=declared)


def _unquote(text: str) -> str:
    """Remove the quotes and the escapes. An escaped tab or line break becomes a space."""
    if text[0] not in "'\"":
        return text
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "tnr" else escape[1], text[1:-1])


Record = dict[str, Any]
# Numbers stay text, so that a time or an id is kept as it was written. Arrow's reader would round
# them, and it refuses a field that is a number in one line and text in another.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_CONTENT = re.compile(r"[^\s\ufeff\x1a\0,\[\]]")  # what starts after the end of an object
# A log of several kinds of event is read for the first of these that it has.
_FLOW_EVENTS = ("flow", "netflow", "conn", "flows", None)
_MEDIATOR_RECORDS = ("flows", "stats", "tombstone")  # super_mediator puts each under one such key


def open_json(source: Source) -> Table:
    """Read one object for each flow: one on each line, as sensors write, or in an array."""
    event, names = _survey(source)
    format, present = recognise(names), set(map(name_key, names))
    names += [name for name in format.optional if name_key(name) not in present]
    known, is_zeek = set(names), format is formats.ZEEK

    def rows() -> Iterator[NumberedRow | BadLine | None]:
        for item in _records(source):
            if item is PAUSE or isinstance(item, BadLine):
                yield item
            elif _event(item[1]) == event:
                number, flat = item[0], _flatten(item[1])
                if format is formats.TABLE and (new := flat.keys() - known):  # only on a pipe
                    message = f"Line {number:,} has keys that the first flows lacked, and they are"
                    warnings.warn(f"{message} left out: {quote_values(sorted(new))}.", stacklevel=1)
                    known.update(new)
                    check_width(len(known))
                values = map(flat.get, names)
                yield number, [v if type(v) is str else _json_text(v, is_zeek) for v in values]

    return Table(names, lambda: to_blocks(rows()))


def _survey(source: Source) -> tuple[str | None, list[str]]:
    """Choose the kind of event, and list its keys. A record leaves out those that are unset."""
    keys: dict[str | None, Record] = {event: {} for event in _FLOW_EVENTS}
    others: set[str] = set()
    first_bad, n_records, n_values = None, 0, 0
    for item in _records(source):
        if item is PAUSE:
            if any(names for event, names in keys.items() if event or not others):
                break
        elif isinstance(item, BadLine):
            first_bad = first_bad or item
        elif (event := _event(item[1])) not in keys:
            others |= {str(event)} if len(others) < 10 else set()
        else:
            keys[event] |= (flat := _flatten(last := item[1]))
            n_records, n_values = n_records + 1, n_values + len(flat)
            check_width(len(keys[event]))
            check_sparsity(n_records * len(keys[event]), n_values)
    if n_records == 1 and _holds_a_table(last):
        raise ValueError(
            "it is one JSON object that holds a whole table. Write one object for each flow, as "
            "`jq -c` or pandas' to_json(orient='records', lines=True) does."
        )
    for event, names in keys.items():
        if names and (event or not others):
            return event, list(names)
    if first_bad and not others:
        first_bad.refuse()
    found = f", only other events ({quote_values(sorted(others))})" if others else ""
    raise NoFlows(f"it holds no flows{found}. Give Suricata's flow events, or Zeek's conn log.")


def _records(source: Source) -> Iterator[tuple[int, Record] | BadLine | None]:
    """Yield each object with the number of its first line, and the bad lines and pauses."""
    number, rest = 1, ""  # `rest` is an object that continues in the next chunk.
    advice = "Is the file cut short? Each flow needs one object, as `jq -c` writes them."
    for chunk in chain(source.chunks(), [None]):
        text, rest, end = rest + (chunk or ""), "", 0
        while content := _CONTENT.search(text, end):
            number += text.count("\n", end, start := content.start())
            try:
                record, end = _DECODER.raw_decode(text, start) if content[0] == "{" else (None, 0)
            except (json.JSONDecodeError, RecursionError) as error:
                record = None
                if chunk is not None and getattr(error, "pos", 0) == len(text) < start + MAX_LINE:
                    rest, end = text[start:], len(text)
                    break
            if record is None:
                end = text.find("\n", start) + 1 or len(text)
                yield BadLine(number, f"line {number:,} is not a whole JSON object", advice)
            else:
                yield number, record
            number += text.count("\n", start, end)
        number += text.count("\n", end)
        if chunk == "":
            yield PAUSE


def _event(record: Record) -> str | None:
    """Return the kind that a record of Suricata, Zeek or super_mediator names, or else None."""
    if len(record) == 1 and (key := next(iter(record))) in _MEDIATOR_RECORDS:
        return key if isinstance(record[key], dict) else None
    if isinstance(kind := record.get("event_type"), str) and isinstance(record.get(kind), dict):
        return kind
    return kind if isinstance(kind := record.get("_path"), str) and "ts" in record else None


def _holds_a_table(record: Record) -> bool:
    """Whether an object has a list of rows, or nothing but columns, as pandas writes by default."""
    lists = [value for value in record.values() if isinstance(value, list) and value]
    has_rows = any(isinstance(value[0], dict | list) for value in lists) and not _event(record)
    indexed = [v for v in record.values() if isinstance(v, dict) and all(map(str.isdigit, v))]
    return has_rows or 0 < len(record) == len(lists) + len(indexed)


def _flatten(record: Record, prefix: str = "") -> Record:
    """Join nested keys with points. pandas' json_normalize would build keys of any length."""
    check_limit(len(prefix), 500, "characters in a nested key", "Shorten it")
    if not prefix and dict not in map(type, record.values()):
        return record
    flat: Record = {}
    for name, value in record.items():
        if type(value) is dict:
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def _json_text(value: Any, is_zeek: bool) -> str:
    """Write null, a boolean or a list as text. Zeek's are written as in its tab-separated logs."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value)[0] if is_zeek else str(value).lower()
    # Without its brackets, [1,2] would be read as a number.
    return ",".join(map(str, value)) if is_zeek else f"[{', '.join(map(str, value))}]"


_PAYLOAD = re.compile(r"(?i)<(\w+PayloadAs\w+)>")
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")
_MAX_PAYLOAD = 2**26  # characters


def open_iscx(source: Source) -> Table:
    """Read ISCX2012's XML. Its schema makes every field optional, so each flow is read by name."""
    if (first := next(_xml_flows(source), None)) is None:
        raise ValueError("it holds no flows.")
    if recognise([field.tag for field in first]) is not ISCX:
        raise ValueError("the only XML that can be read is ISCX2012's. Convert this file to CSV.")
    csv_only = ("generated", "startTime")
    names = (*ISCX.features, *(name for name in ISCX.set_aside if name not in csv_only), "Tag")

    def rows() -> Iterator[NumberedRow]:
        for number, flow in enumerate(_xml_flows(source), 1):
            fields = {name_key(field.tag.rpartition("}")[2]): field.text for field in flow}
            yield number, [fields.get(name_key(name)) or "" for name in names]

    return Table(names, lambda: to_blocks(rows(), "flow"), title=first.tag)


def _xml_flows(source: Source) -> Iterator[ElementTree.Element]:
    """Yield each flow once it is complete, and remove it from the tree to save memory."""
    builder = ElementTree.TreeBuilder()
    document = builder.start("document", {})  # This gives access to the tree while it is built.
    parser, held, n_pending = ElementTree.XMLParser(target=builder), "", 0
    for piece in source.text():
        # Payloads are not valid XML, so they are removed. An open one, or a cut tag, is held back.
        text, kept, at = held + piece, [], 0
        while (tag := _PAYLOAD.search(text, at)) and (end := text.find(f"</{tag[1]}>", at)) >= 0:
            kept += [text[at : tag.start()], "\n" * text.count("\n", tag.end(), end)]
            at = end + len(tag[0]) + 1
        cut = tag.start() if tag else max(text.rfind("<"), at)
        text, held = "".join([*kept, text[at:cut]]), text[cut:]
        check_limit(len(held), _MAX_PAYLOAD, "characters in a payload", "Delete it")
        if "<!ENTITY" in text:
            raise ValueError("it declares XML entities, which ISCX2012 does not use. Remove them.")
        with damage():
            parser.feed(_BARE_AMPERSAND.sub("&amp;", text.replace("\0", "")))
        n_pending += len(text)
        if len(document) and len(document[0]) > 1 and any(map(len, document[0][:2])):
            yield from document[0][:-1]
            del document[0][:-1]
            n_pending = 0
        check_limit(n_pending, MAX_LINE, "characters in a flow", "Convert this file to CSV")
    with damage():
        parser.feed(held.replace("\0", ""))
        parser.close()
    is_single_flow = len(document[0]) and not any(map(len, document[0]))
    yield from document if is_single_flow else document[0]
