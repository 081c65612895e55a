"""Finds each flow's time, addresses, ports and protocol, whatever its exporter calls them."""

import re
import socket
from contextlib import suppress

import numpy as np
import pandas as pd

from ids_core.data.flows import Flows
from ids_core.io import formats
from ids_core.io.cells import to_number
from ids_core.io.formats import name_key, name_words, protocol_name
from ids_core.io.times import start_times, time_columns

_SOURCE = "(s|src|scr|source|orig|client)"
_TARGET = "(d|ds|dst|des|dest|destination|resp|server)"
_ADDRESS = "(id|ipv?[46]?)?{}[46]?(|a|h|host|ip|ipv[46]|(ip|ipv[46])?addr(ess)?)"
_PORT = "(id|l4|tcp|udp)?{0}(p|pt|(transport)?port(no|num|number)?)|port{0}"
# Each pattern must match the whole `name_key` of a column.
_NAMES = {
    "source_ip": _ADDRESS.format(_SOURCE),
    "source_port": _PORT.format(_SOURCE),
    "destination_ip": _ADDRESS.format(_TARGET),
    "destination_port": _PORT.format(_TARGET),
    "protocol": "pro?t?|(ip|l4)?proto(col)?(name|type)?|.*protocolidentifier|(network)?transport",
}
# If no name matches, a column that was set aside may have these among its `name_words`.
_PHRASES = {
    "source_ip": rf"\b{_SOURCE} ?(ip|ipv[46]|addr)\b",
    "source_port": rf"\b{_SOURCE} ?(transport )?port\b",
    "destination_ip": rf"\b{_TARGET} ?(ip|ipv[46]|addr)\b",
    "destination_port": rf"\b{_TARGET} ?(transport )?port\b",
}
_WITHOUT_PORTS = formats.words("""
    icmp ipv6-icmp igmp gre esp ah ospf pim vrrp eigrp ipip ipv6 arp rarp unknown_transport
""")
# Argus prints these for their ports. The system knows more of them, if it has a list of services.
_SERVICES = formats.pairs("""
    ftp=21 ssh=22 telnet=23 smtp=25 domain=53 bootps=67 bootpc=68 http=80 www=80 pop3=110 ntp=123
    netbios-ns=137 netbios-dgm=138 imap=143 snmp=161 https=443 microsoft-ds=445 mdns=5353
""")
_WITH_PORT = r"^(?:\[(.*)\]|([^:]*)):(\d+)$"


def endpoint_columns(flows: Flows) -> dict[str, list[str]]:
    """Name the columns of `meta` for each role of `endpoints`. The protocol is usually in `X`.

    A role may have several columns, such as one for IPv4 and one for IPv6. Of the times, the
    flow's start is preferred. A date and a time of day are named together.
    """
    roles = {"time": time_columns(flows)}
    for role, pattern in _NAMES.items():
        names = [*flows.meta, *flows.X] if role == "protocol" else flows.meta
        roles[role] = [name for name in names if re.fullmatch(pattern, name_key(str(name)))]
    for role, pattern in _PHRASES.items():
        alike = [name for name in flows.meta if re.search(pattern, name_words(str(name)))]
        roles[role] = roles[role] or alike[:1]
    return {role: names for role, names in roles.items() if names}


def endpoints(flows: Flows, strict: bool = False) -> pd.DataFrame:
    """Return when each flow began and between whom, in those of these columns that its file has.

    `time` is from `start_times`, which takes `strict`. `source_ip` and `destination_ip` are text.
    `source_port` and `destination_port` are whole numbers. `protocol` is a name such as "tcp", or
    the number of a rare one. A value that is absent is missing, and so are ICMP's ports.
    """
    columns = endpoint_columns(flows)
    found: dict[str, pd.Series] = (
        {"time": start_times(flows, strict)} if columns.pop("time", None) else {}
    )
    found |= {role: _first_filled(flows, names) for role, names in columns.items()}
    has_no_ports = pd.Series(False, flows.X.index)
    if (protocol := found.get("protocol")) is not None:
        names = {each: protocol_name(each) for each in protocol.dropna().unique()}
        protocol = protocol.map(names).astype("string")
        # Zeek calls both versions of ICMP by one name.
        if flows.format == formats.ZEEK.name and "source_ip" in found:
            is_version_6 = (protocol == "icmp") & found["source_ip"].str.contains(":.*:")
            protocol = protocol.mask(is_version_6.fillna(False), "ipv6-icmp")
        found["protocol"], has_no_ports = protocol, protocol.isin(_WITHOUT_PORTS)
    for side in ("source", "destination"):
        if (ip := found.get(f"{side}_ip")) is not None and f"{side}_port" not in found:
            parts = ip.str.extract(_WITH_PORT)
            if parts[2].notna().any():
                found[f"{side}_ip"] = parts[0].fillna(parts[1]).fillna(ip)
                found[f"{side}_port"] = parts[2]
        if f"{side}_port" in found:  # Exporters write ICMP's type and code there.
            found[f"{side}_port"] = _ports(found[f"{side}_port"]).mask(has_no_ports)
    return pd.DataFrame(
        {role: found[role] for role in ("time", *_NAMES) if role in found}, flows.X.index
    )


def _first_filled(flows: Flows, names: list[str]) -> pd.Series:
    column = (flows.meta if names[0] in flows.meta else flows.X)[names[0]]
    text = column.astype("string").set_axis(flows.X.index)
    text = text.mask(text.isin(["", "-"]))
    return text.fillna(_first_filled(flows, names[1:])) if names[1:] else text


def _ports(text: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(text)
    numbers = np.array([*map(_port, distinct), None], float)[codes]
    is_port = (numbers >= 0) & (numbers < 2**16) & (numbers == np.floor(numbers))
    return pd.Series(numbers, text.index).where(is_port).astype("Int64")


def _port(text: str) -> float | None:
    if (number := to_number(_SERVICES.get(text, text), ".")) is None:
        with suppress(OSError, ValueError):
            return socket.getservbyname(text)
    return number
