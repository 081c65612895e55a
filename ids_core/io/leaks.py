"""Finds the columns that would leak the label, such as addresses and times, by name or value."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

import pyarrow as pa

from ids_core.io import formats
from ids_core.io.cells import is_number, map_cells, to_number
from ids_core.io.formats import name_key, name_words
from ids_core.io.labels import BENIGN, standard_label
from ids_core.io.table import Block

_SIDE = "(s|d|src|dst|dest|source|destination|client|server|orig|resp|remote|local|peer|nat|sender)"
# These name a side only beside "ip" or "port". X-IIoTID has the first two.
_ROLE = "(scr|des|c|from|to|initiator|responder|receiver|target|inside|outside)"
_TRANSLATED = "(post|pre)?(nat|napt|xlate|x)?"
_NOTATION = (
    "(v[46]|int|integer|long|num|numeric|dec|decimal|hex|str|hash|anon|enc|encoded|oct(et)?[1-4])?"
)
_INTERFACE = "(if|iface|intf|interface|snmp)(index|idx|name)?"
_MOMENT = "(start|end|stop|first|last|begin|created|captured|received|event|capture|frame|unix)"
_CLOCK = "(time|timestamp|ts|date|datetime|epoch|seen|at|on|(milli|micro|nano)?sec(ond)?s?|ms|utc)"

# Each pattern must match the whole `name_key` of a column.
_NAMES = {
    formats.INDEX: r"|unnamed\d*|index|idx|row(id|no|num|number|names?)?|no|nr|level0|indexlevel\d",
    formats.IDENTIFIER: (
        "(flow|session|record|conn|connection|event|community|sensor|device|user|pkseq|sample"
        "|policy|rule)?(id|uid|uuid|guid|identifier)|(flow|record|serial|seq)(no|num|number)|seq"
        "|serial|sourcefile"
        # where the flow was seen
        f"|((in|out)(put|bound)?|ingress|egress|{_SIDE})?(physical)?{_INTERFACE}"
        f"|{_INTERFACE}(in|out)"
        "|ingress|egress|input|output|sensor(name)?|exporter|router|flowind|.*vlan.*|mpls(label)?[0-9]*"
        "|observation(domain|point)id|enginetype"
        # counters that start at a random value
        "|r?isn|(initial|reverse)?(tcp)?sequence(no|num|number)|tcpseq"
    ),
    formats.ADDRESS: (
        f"(ipv?[46]?|eth)?{_SIDE}?(ip|ipv[46]|mac|host)?(ip|ipv[46]|mac|addr|address|host|hostname)"
        f"{_NOTATION}|(ip|eth|mac)?{_SIDE}(?<!^[sd])|sa|da|(id)?(orig|resp)(in|on)?h"
        f"|.*(?<!per)(?<!same)addr(ess)?{_NOTATION}|{_TRANSLATED}(in|out)?{_SIDE}(ip|mac)|.*nexthop.*|nhip"
        f"|{_ROLE}ip{_NOTATION}|(ip|addr|address)[ab12]"
        # the network that an address belongs to
        f"|(bgp)?({_SIDE}|next|prev)(adjacent)?(as|asn)(num|number)?|asn|aspath|as{_SIDE}"
        f"|{_SIDE}(ip|ipv[46])?(net|subnet|network|mask|prefix|prefixlength|oui|country)"
        f"|mask{_SIDE}|.*(latitude|longitude)|{_SIDE}?(geo)?(lat|lon)"
    ),
    formats.PORT: (
        f"{_TRANSLATED}(l4|tcp|udp)?{_SIDE}?(l4|tcp|udp|transport)?port(no|number|{_NOTATION})"
        f"|{_SIDE}pt|port{_SIDE}|sp|dp|dsport|(id)?(orig|resp)(in|on)?p|{_ROLE}port|port[ab12]"
    ),
    formats.TIME: (
        f"(flow|bidirectional|src2dst|dst2src)?({_MOMENT}{_CLOCK}+|(time|ts|date){_CLOCK}*"
        f"{_MOMENT}{_CLOCK}*)|.*timestamp.*|(time|ts|date|datetime|epoch){_CLOCK}*|te|stime|ltime"
        "|etime|time(flow)?(start|end|received)(ns|ms)?|(first|last)switched"
        "|day|when|start|end|stop|first|last|created|frametimerelative"
    ),
    formats.VERDICT: "(flow)?alerted",
    formats.DIFFICULTY: "difficulty(level|score)?",
    formats.SECOND_LABEL: (
        ".*label(s|l?ed|encoded|enc|num|code|id|name|binary|multi|[0-9]+)?|.*attack.*|y|tag|target"
        "|(binary|multi|sub|traffic)?class(es|name)?|(sub)?category|outcome|verdict|groundtruth"
        "|(is)?(malicious|benign|anomaly|intrusion|normal)|threat"
        "|(threat|malware|intrusion|anomaly|traffic)(type|name|family|category)|malware|class[0-9]"
        "|(mitre)?(tactic|technique)s?"
    ),
}
# Exporters add prefixes and suffixes, so these are sought anywhere among a column's `name_words`.
_PHRASES = {
    formats.IDENTIFIER: (
        "(ingress|egress|input|output) interface|sequence number|seq raw|frame number"
        "|(tcp|udp) stream"
    ),
    formats.ADDRESS: (
        f"{_SIDE} (ip )?(as|mask|geo|country|cc|location|instance)|as {_SIDE}|asn|autonomous system"
    ),
    formats.PORT: f"({_SIDE}|srv|c) ?((l4|tcp|udp|transport|nat) )?port|port {_SIDE}",
    formats.SECOND_LABEL: "label",
}
# A name with one of these words is a measure of such things, as in "same_src_port_rate".
_MEASURE = (
    "rate|ratio|count|cnt|ct|n|num|total|sum|mean|avg|average|std|min|max|entropy|len|length|bytes"
    "|pkts|packets|per|same|diff|distinct|unique|is|has|class|category|range|group"
)
# A number under one of these names may be a measure, so they count only for a column of text.
_PERSON = "(user|usr|login|account|owner|employee|e?mail|sender|recipient)(name|addr(ess)?)?"
_HOST = "(host|server|computer|machine|device|workstation|node|domain|dns|query|q)name|fqdn|sni"
_SENSOR = "(sensor|probe|collector|observer|agent|worker|node|device|computer|machine)(name)?|ident"
_TEXT_NAMES = {
    formats.IDENTIFIER: (
        f"({_SIDE}|http|ssl|tls|ftp|smtp|auth|target|subject)?({_PERSON}|{_HOST}|host|domain)"
        f"|.*(username|hostname|servername|email)|dnsq(uery|ry)(name)?|{_SENSOR}|(mail|rcpt)(from|to)"
    ),
    formats.ADDRESS: f"{_SIDE}?[46]?(geo.*|city(name)?|country(code|name)?|continent|location|cc)",
    formats.PAYLOAD: f"({_SIDE}|in|out)?(payload(as)?(hex|base64|utf|printable|data)?|udata)",
}
_COUNTER = re.compile("n|num|number|cnt|count|counter|line|rank|record|entry|item|pos(ition)?|flow")
# An e-mail address, a Windows account, a URL or a host's name. "TLS.Google" is an application.
_PRIVATE = re.compile(
    r"\S+@[\w.-]+|[\w.-]+\\[\w.$-]+|[a-z]+://\S+|([\w*-]+\.)+([a-z]{2}|com|org|net|edu|gov|mil|int"
    r"|info|biz|app|dev|cloud|arpa|local|localdomain|lan|home|corp|internal|example|test)\.?(:\d+)?"
)
_ZEEK_METADATA = ("_path", "_system_name")  # In JSON, these name the log and the sensor.
# Each pattern must match 90% of a column's distinct values.
_DAY = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUES = {
    formats.TIME: (
        rf"{_DAY}([ t,].*)?|\d\d?:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m)?"
        rf"|([a-z]+,? )?(\d\d?[ -]{_MONTH}|{_MONTH}\.? +\d\d?),?[ -]\d\d.*"
    ),
    formats.ADDRESS: (
        # IPv4, IPv6 and MAC addresses, with any port, prefix or zone, and autonomous systems
        r"((25[0-5]|[0-2]?\d?\d)\.){3}\d{1,3}([-:/._].*)?"
        r"|(?=.*:.*:)\[?[0-9a-f:.]+(%\w+)?\]?([:/]\d+)?"
        r"|([0-9a-f]{2}-){5}[0-9a-f]{2}|([0-9a-f]{4}\.){2}[0-9a-f]{4}|as\d+"
    ),
    formats.PORT: r"\d+/(tcp|udp)|(tcp|udp)[/:]\d+",
    formats.IDENTIFIER: r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=.*[a-f])[0-9a-f]{24,}",
}
# These are Unix times from 2001 to 2039, in seconds down to nanoseconds.
_EPOCHS = [(1e9 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
# A column with such a name may describe either the traffic or the attack.
_DESCRIPTION = re.compile(
    r"((sub|label|flow|event) ?)?(type|kind|cat|family|tool|scenario|signature|stage|activity"
    r"|severity|campaign|desc(ription)?|details?|comments?|notes?|remarks?)"
)
_LEAST_ROWS = 3  # of each kind, before agreement with the labels counts as more than chance


def reason_by_name(name: str) -> str | None:
    """Return why a column with this name is not a feature, or None if it may be one."""
    for reason, pattern in _NAMES.items():
        if len(name) < 100 and re.fullmatch(pattern, name_key(name)):
            return reason
    words = name_words(name[-100:])
    if words.endswith((" id", " uid", " uuid")) or name in _ZEEK_METADATA:
        return formats.IDENTIFIER
    if re.search(rf"\b({_MEASURE})\b", words):
        return None
    return next((why for why, each in _PHRASES.items() if re.search(rf"\b({each})\b", words)), None)


def reason_by_values(name: str, sample: Counter[str]) -> str | None:
    """Return why a column with these first values (without gaps) is not a feature, or None."""
    values, key = list(sample), name_key(name[-100:])
    numbers = [to_number(value) for value in values]
    is_rising = all(a is not None and a + 1 == b for a, b in pairwise(numbers))
    if _COUNTER.fullmatch(key) and is_rising and sample.total() == len(values) > 9:
        return formats.INDEX
    if len(values) > 2 and all(numbers):
        low, high = min(filter(None, numbers)), max(filter(None, numbers))
        if high < 1.05 * low and any(start <= low <= end for start, end in _EPOCHS):
            return formats.TIME
    if 2 * sum(number is not None for number in numbers) > len(values):
        return None  # Among numbers, "1.234.567.890" is not an address.
    for reason, pattern in _TEXT_NAMES.items():
        if re.fullmatch(pattern, key):
            return reason
    if 2 * sum(bool(_PRIVATE.fullmatch(value[:100].casefold())) for value in values) > len(values):
        return formats.IDENTIFIER
    for reason, pattern in _VALUES.items():
        matches = sum(bool(re.fullmatch(pattern, value[:100].casefold())) for value in values)
        if values and matches >= 0.9 * len(values):
            return reason
    return None


def describes_attacks(name: str, sample: Counter[str]) -> bool:
    """Whether a column is named like a description, and calls some flows normal."""
    is_description = _DESCRIPTION.fullmatch(name_words(name))
    return bool(is_description and BENIGN & set(map(standard_label, sample)))


def restates_label(
    first: Block, i: int, name: str, sample: Counter, labels: list[int], normal: Collection | None
) -> bool:
    """Whether column `i` gives away one of the `labels` in the `first` rows.

    It does if it says "normal" for exactly one label, if it is filled for the attacks alone, or if
    it is named like a description and no value is shared by normal flows and attacks.
    """
    is_description = bool(_DESCRIPTION.fullmatch(name_words(name)))
    is_text = sample and not any(map(is_number, sample))
    if not labels or not (is_description or is_text or BENIGN & {*map(standard_label, sample)}):
        return False
    columns = (map_cells(first.columns[j], standard_label, pa.string()) for j in (i, *labels))
    own, *others = (column.to_pandas() for column in columns)
    says_normal, is_empty = own.isin(BENIGN), own.isin(["", "none"])
    for label in others:
        is_benign = label.isin(normal or {*BENIGN, "0"})
        is_mixed = min(is_benign.sum(), (~is_benign).sum()) >= _LEAST_ROWS
        if says_normal.all():  # The attacks may all come later.
            agrees = is_description and is_benign.all()
        elif says_normal.any():
            agrees = says_normal.equals(label == label[says_normal.idxmax()])
        else:
            agrees = is_mixed and is_empty.equals(is_benign)
        if agrees or (is_description and is_mixed and not {*own[is_benign]} & {*own[~is_benign]}):
            return True
    return False
