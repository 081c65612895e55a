"""Turns a pcap or pcapng capture into flows, which NFStream measures in a process of its own."""

import struct
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ids_core._utils.checks import require
from ids_core.io.file_types import delimited
from ids_core.io.source import Source
from ids_core.io.table import NoFlows, Options, Table, printable

START = rb"\A((\xd4\xc3|\x4d\x3c)\xb2\xa1|\xa1\xb2(\xc3\xd4|\x3c\x4d)|\n\r\r\n)"
# With -P, the modules beside the script cannot hide those of the same name elsewhere.
_METER = [sys.executable, "-P", str(Path(__file__).with_name("meter.py"))]
# NFStream parses loopback, Ethernet, PPP, raw IP, Linux's older cooked header, and radiotap.
_LINK_TYPES = {0, 1, 9, 12, 50, 101, 104, 113, 127, 228, 229}
_ETHERNET, _LINUX_ANY = 1, 276  # `tcpdump -i any` writes the second.
_WHOLE_PACKET = 65_535  # bytes


def open_table(source: Source) -> Table:
    require("pcap")
    pieces, flows, log = _packets(source), source.copy([]), source.copy([])
    # NFStream gets the capture's bytes and no name, which it might take for an interface's.
    with subprocess.Popen(_METER, stdin=subprocess.PIPE, stdout=flows, stderr=log) as meter:
        assert meter.stdin is not None
        try:
            with suppress(BrokenPipeError), meter.stdin as pipe:  # It stops at a damaged packet.
                pipe.writelines(pieces)
            status = meter.wait()
        finally:
            meter.kill()
    log.seek(0)
    said = log.read().decode(errors="replace").strip().splitlines()
    if status:
        cause = said[-1][:200] if said else f"NFStream stopped with code {status}"
        raise ValueError(f"this capture cannot be read: {cause}.")
    if not flows.seek(0, 2):
        raise NoFlows(" ".join(["this capture has no flows.", *said]))
    name = source.content if isinstance(source.content, Path) else "The capture"
    for note in said:
        warnings.warn(printable(f"{name}: {note}"), stacklevel=1)
    return delimited.open_table(Source(flows, Options(sep=",", skiprows=0), source.cleanup))


def _packets(source: Source) -> Iterator[bytes]:
    """Return the capture's bytes, in a form whose packets NFStream can parse."""
    start = source.start().ljust(2**15, b"\0")
    order = ">" if start[0] == 0xA1 or start[8:12] == b"\x1a\x2b\x3c\x4d" else "<"
    if start.startswith(b"\n"):  # In pcapng, the first interface follows the section's header.
        [size] = struct.unpack_from(order + "I", start, 4)
        [link], snaplen = struct.unpack_from(order + "H", start, min(size, 2**14) + 8), None
    else:
        snaplen, link = struct.unpack_from(order + "II", start, 16)
    if snaplen and (link == _LINUX_ANY or (link in _LINK_TYPES and snaplen < _WHOLE_PACKET)):
        return _rewritten(source, order, link)
    if link & 0xFFFF not in _LINK_TYPES:
        fix = "Convert it with `editcap -F pcap`" if link == _LINUX_ANY else "Capture on Ethernet"
        raise ValueError(f"NFStream cannot parse this capture's link type, number {link}. {fix}.")
    return source.pieces()


def _rewritten(source: Source, order: str, link: int) -> Iterator[bytes]:
    """Give cooked packets an Ethernet header. Pad cut IPv6 packets, which NFStream would drop."""
    record, is_cooked = struct.Struct(order + "8sII"), link == _LINUX_ANY
    with source.open_seekable() as file:
        yield file.read(24)[:16] + struct.pack(
            order + "II", 2**18, _ETHERNET if is_cooked else link
        )
        while len(head := file.read(record.size)) == record.size:
            time, n_kept, size = record.unpack(head)
            if len(packet := file.read(min(n_kept, 2**18))) < n_kept:
                break
            if is_cooked:
                packet, size = bytes(6) + packet[12:18] + packet[:2] + packet[20:], max(size - 6, 0)
            if b"\x86\xdd" in packet[:20]:
                packet = packet.ljust(min(size, _WHOLE_PACKET), b"\0")
            yield record.pack(time, len(packet), size) + packet
        yield head + file.read(2**18)  # The meter finds that this is cut short, or damaged.
