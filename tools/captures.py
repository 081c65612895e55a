"""Write a capture of simulated traffic: an office's web, DNS and SSH, and optionally a port scan.

The addresses are reserved for documentation. The same arguments always give the same bytes.
"""

import struct
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from random import Random

SCANNER, TARGET = "203.0.113.66", "192.0.2.10"
START = 1_709_287_200  # 1 March 2024, 10:00 UTC
FLOWS_PER_SECOND = 5
TCP, UDP = 6, 17
FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
_ETHERNET = bytes.fromhex("00005e005301 00005e005302 0800")
_SEGMENT = 1400

Endpoint = tuple[bytes, int]  # a packed address and a port
Packet = tuple[float, bytes]  # its time and its Ethernet frame


def write_capture(path: str | Path, n_flows: int = 2000, n_scan: int = 0, seed: int = 0) -> Path:
    """Write `n_flows` quiet flows, and a SYN scan of `n_scan` ports. ".pcapng" gives that type."""
    import dpkt  # It comes with NFStream.

    rng, seconds = Random(seed), n_flows / FLOWS_PER_SECOND
    packets = [
        packet
        for number in range(n_flows)
        for packet in _quiet_flow(number, START + rng.uniform(0, seconds), rng)
    ]
    packets += _scan(n_scan, START + seconds / 2, rng)
    path = Path(path)
    writer = dpkt.pcapng.Writer if path.suffix == ".pcapng" else dpkt.pcap.Writer
    with path.open("wb") as file:
        writer(file, snaplen=65_535).writepkts((round(t, 6), frame) for t, frame in sorted(packets))
    return path


def _quiet_flow(number: int, time: float, rng: Random) -> Iterator[Packet]:
    # Each flow has its own client address and port, so that no two are joined.
    client = _endpoint(f"192.0.2.{20 + number % 199}", 32_768 + number % 28_000)
    port = rng.choices([443, 80, 53, 22], [60, 12, 25, 3])[0]
    server = _endpoint(f"198.51.100.{rng.randint(1, 30)}", port)
    delay = rng.uniform(0.002, 0.05)
    if port == 53:
        yield time, _frame(client, server, UDP, size=rng.randint(28, 60))
        yield time + delay, _frame(server, client, UDP, size=rng.randint(60, 240))
        return
    steps = [(True, SYN, 0), (False, SYN | ACK, 0), (True, ACK, 0)]
    for _ in range(rng.randint(4, 9) if port == 22 else rng.randint(1, 2)):
        n_full, rest = divmod(int(rng.lognormvariate(4 if port == 22 else 7, 0.8)), _SEGMENT)
        steps += [(True, PSH | ACK, rng.randint(60, 500)), *[(False, ACK, _SEGMENT)] * n_full]
        steps += [(False, PSH | ACK, rest), (True, ACK, 0)]
    steps += [(True, FIN | ACK, 0), (False, FIN | ACK, 0), (True, ACK, 0)]
    for from_client, flags, size in steps:
        ends = (client, server) if from_client else (server, client)
        yield time, _frame(*ends, TCP, flags, size)
        time += delay * rng.uniform(0.2, 1)


def _scan(n_ports: int, time: float, rng: Random) -> Iterator[Packet]:
    scanner = _endpoint(SCANNER, 54_321)
    for port in rng.sample(range(1, n_ports + 1), n_ports):
        target = _endpoint(TARGET, port)
        time += rng.uniform(0.0005, 0.0015)
        yield time, _frame(scanner, target, TCP, SYN)
        if port in (22, 80, 443):  # These ports are open.
            yield time + 0.001, _frame(target, scanner, TCP, SYN | ACK)
            yield time + 0.002, _frame(scanner, target, TCP, RST)
        else:
            yield time + 0.001, _frame(target, scanner, TCP, RST | ACK)


def _endpoint(address: str, port: int) -> Endpoint:
    return IPv4Address(address).packed, port


def _frame(source: Endpoint, target: Endpoint, proto: int, flags: int = 0, size: int = 0) -> bytes:
    """Build a frame with `size` zero bytes of payload. Checksums and sequence numbers are zero."""
    if proto == TCP:
        header = struct.pack("!HH8xBBH4x", source[1], target[1], 5 << 4, flags, 64_240)
    else:
        header = struct.pack("!HHH2x", source[1], target[1], 8 + size)
    ip = struct.pack("!BxH4xBB2x", 0x45, 20 + len(header) + size, 64, proto)
    return _ETHERNET + ip + source[0] + target[0] + header + bytes(size)
