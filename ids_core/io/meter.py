"""A script that reads a capture on standard input, and writes NFStream's CSV on standard output.

It drives NFStream's meter itself. `NFStreamer` would fork, pin its caller to two cores, pass over
packets in silence, and give every packet after a step back in time the time before the step. The
meter is not part of NFStream's documented interface, so the `pcap` extra pins the minor version.
"""

import csv
import os
import sys
from operator import attrgetter
from typing import IO, Any

# These are NFStreamer's defaults. Times are in milliseconds.
_IDLE, _ACTIVE, _SCAN_INTERVAL = 120_000, 1_800_000, 10
_REORDERING = 1000  # A packet that is earlier by less than this takes the time of the one before.
_SKIPPED, _READ_ERROR = 0, -1


class _Output:
    """Takes the place of the queue on which the meter puts flows."""

    def __init__(self, file: IO[str]) -> None:
        self.writer, self.n_flows = csv.writer(file), 0

    def put(self, flow: Any) -> None:
        if not self.n_flows:
            self.writer.writerow(names := flow.keys())
            self.values = attrgetter(*names)
        flow.id, self.n_flows = self.n_flows, self.n_flows + 1
        self.writer.writerow(self.values(flow))


def measure(output: _Output) -> None:
    from nfstream import meter

    ffi, lib = meter.create_engine()
    error, cache, mode = ffi.new("char[256]"), meter.NFCache(), meter.NFMode.SINGLE_FILE
    capture = meter.setup_capture(ffi, lib, "-", 1536, False, mode, error, 0, 0)  # "-" is stdin.
    if capture is None:
        sys.exit(ffi.string(error).decode(errors="replace"))
    # With statistics, and without plugins, packet sequences or a guess of the application.
    settings = ((), False, 0, True, 0, ffi, lib, ffi.NULL)
    per_packet = (cache, _ACTIVE, _IDLE, output, ffi, lib, (), False, 0, 0, True, 0, ffi.NULL, 1, 0)
    now = scanned = n_packets = n_skipped = n_steps = 0
    while True:
        packet = ffi.new("struct nf_packet *")
        if (status := lib.capture_next(capture, packet, True, 1, 0, mode)) < 0:
            break
        n_packets, n_skipped = n_packets + 1, n_skipped + (status == _SKIPPED)
        if status == _SKIPPED:
            continue
        if packet.time < now - _REORDERING:  # The meter ends a flow whose packet goes back in time.
            if packet.time < now - _IDLE:
                meter.meter_cleanup(cache, output, *settings)
            now, scanned, n_steps = packet.time, packet.time, n_steps + 1
        now = packet.time = max(now, packet.time)
        meter.consume(packet, *per_packet)
        if now - scanned >= _SCAN_INTERVAL:
            meter.meter_scan(scanned := now, cache, _IDLE, output, *settings)
    meter.meter_cleanup(cache, output, *settings)

    if status == _READ_ERROR and (not n_packets or os.read(0, 1)):
        sys.exit(f"packet {n_packets + 1:,} is damaged, or its interface has another link type")
    if status == _READ_ERROR:
        print(f"it is cut short. Its {n_packets:,} whole packets were read.")
    if n_skipped:
        print(
            f"{n_skipped:,} of its {n_packets:,} packets are in no flow. NFStream skips what is "
            "not IP (such as ARP), later fragments, and IPv6 packets that were cut."
        )
    if n_steps:
        print(f"its clock steps back {n_steps:,} time{'s' * (n_steps > 1)}, which ends flows.")


if __name__ == "__main__":
    with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as flows:
        sys.stdout = sys.stderr  # What is printed, by NFStream too, becomes a warning.
        measure(_Output(flows))
