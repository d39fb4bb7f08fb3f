"""Measure `irlens skeleton --profile` on long profiles, made by repeating the runs of a real one from an H100."""

from __future__ import annotations

import argparse
import gzip
import json
import sys
import tarfile
import tempfile
from pathlib import Path

from measure import best

from irlens_instrument.compilers.xla.protobuf import encoded, fields, mapped, text, values

SAMPLE = Path(__file__).parent.parent / "tests" / "data" / "h100_profiles" / "mixed.tar.xz"
PLANES, PLANE_NAME, LINES, EVENTS = 1, 2, 3, 4
KERNELS = 640
"""In the sample."""


def write_trace(sample: Path, path: Path, copies: int) -> None:
    events = json.loads((sample / "vm.trace.json").read_text())["traceEvents"]
    kernels = [event for event in events if "hlo_op" in event.get("args", {})]
    for event in kernels:
        event["args"]["correlation_id"] += "COPY"
        event["args"]["scope_range_id"] += "COPY"
    runs = json.dumps(kernels, separators=(",", ":"))[1:-1]
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write('{"traceEvents":[')
        for copy in range(copies):
            file.write(runs.replace("COPY", f"{copy:05}") + ",")
        file.write("{}]}")


def write_xplane(sample: Path, path: Path, copies: int) -> None:
    """It is written a line at a time, since a process that this one starts would inherit its peak of memory."""
    with path.open("wb") as file:
        for plane in values(memoryview((sample / "vm.xplane.pb").read_bytes()), PLANES):
            repeats = copies if "GPU" in text(plane, PLANE_NAME) else 1
            pieces = [(mapped(plane, LINES, lambda line: b""), 1)]
            for line in values(plane, LINES):
                head = b"".join(field.whole for field in fields(line) if field.number != EVENTS)
                events = b"".join(field.whole for field in fields(line) if field.number == EVENTS)
                pieces += [(_header(LINES, len(head) + len(events) * repeats) + head, 1), (events, repeats)]
            file.write(_header(PLANES, sum(len(piece) * count for piece, count in pieces)))
            file.writelines(piece for piece, count in pieces for _ in range(count))


def _header(number: int, size: int) -> bytes:
    return encoded(number << 3 | 2) + encoded(size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", nargs="*", type=int, default=[300_000, 4_900_000])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(SAMPLE) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
        sample = Path(scratch, "mixed")
        for events in arguments.events:
            both, alone = Path(scratch, f"both_{events}"), Path(scratch, f"alone_{events}")
            both.mkdir()
            alone.mkdir()
            write_trace(sample / "profile", both / "vm.trace.json.gz", events // KERNELS)
            write_xplane(sample / "profile", both / "vm.xplane.pb", events // KERNELS)
            (alone / "vm.xplane.pb").hardlink_to(both / "vm.xplane.pb")
            for name, profile in (("trace and xplane", both), ("xplane alone", alone)):
                command = [sys.executable, "-m", "irlens", "skeleton", sample / "dump", "--profile", profile]
                (cost,) = best([command], arguments.runs)
                print(f"{events:,} events, {name}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
