"""`irlens list`, as text and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.memory.footprint import Resources
from irlens_instrument.analysis.recompiles import listed_causes
from irlens_instrument.credentials import concealed, concealed_signature
from irlens_instrument.dumps.model import Listing, Measurement
from irlens_instrument.phrases import listed, size
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

_STYLES = {"failed": "bold red", "incomplete": "red", "cached": "cyan", "chosen": "bold green"}
_MOST_CAUSES = 3
_RESOURCES = ("shared_bytes", "registers", "spill_bytes", "registers_unknown_because")


class Row(NamedTuple):
    number: int
    listing: Listing
    causes: Sequence[str]
    resources: Resources | None
    """For an autotuner's config."""
    parent: int | None


def as_text(rows: Sequence[Row], has_ranks: bool, pen: Pen) -> Iterator[str]:
    lines = _in_order(_under_parents(rows))
    tunings = {(row.listing.name, measurement.key) for row, measurement in lines if measurement}
    has_keys = len(tunings) > len({name for name, _ in tunings})
    headings = [">#", "name", "compiler", "code of", "status", ">rank", ">input", ">seconds", "site"]
    headings += ["tuned for", "config", ">measured", "autotuner", ">shared", ">registers", "path"]
    yield from pen.table(headings, (_cells(row, measurement, has_ranks, has_keys) for row, measurement in lines))
    errors = [(str(row.number), row.listing.name, found.error) for row, found in lines if found and found.error]
    if errors:
        yield ""
        yield from pen.table([">#", "name", "failed in the autotuner with"], dict.fromkeys(errors))
    if again := [row for row in rows if row.causes]:
        yield ""
        cells = ([str(row.number), row.listing.name, listed_causes(row.causes, _MOST_CAUSES)] for row in again)
        yield from pen.table([">#", "name", "compiled again because of"], cells)
    breaks = grouped(((found, row) for row in rows for found in row.listing.invocation.breaks), lambda pair: pair[0])
    if breaks:
        yield ""
        numbers = {found: listed([row.number for _, row in own], 3) for found, own in breaks.items()}
        places = ([numbers[found], os.path.basename(found.source or "unknown"), found.reason] for found in breaks)
        yield from pen.table([">#", "the graph breaks at", "because of"], places)


def _under_parents(rows: Sequence[Row]) -> list[Row]:
    """Other threads and ranks may have begun compiles between a parent and its children."""
    return sorted(rows, key=lambda row: (row.parent or row.number, row.parent is not None))


def _in_order(rows: Sequence[Row]) -> list[tuple[Row, Measurement | None]]:
    """Each tuning stands where its first compile does, the fastest first. A compile is in each that measured it."""
    groups: dict[str | int, list[tuple[Row, Measurement | None]]] = {}
    for row in rows:
        for measurement in row.listing.invocation.measurements or [None]:
            groups.setdefault(measurement.id if measurement else row.number, []).append((row, measurement))
    for group in groups.values():
        group.sort(key=lambda line: line[1].place if line[1] else ())
    return [line for group in groups.values() for line in group]


def measured_time(measurement: Measurement) -> str:
    """In the unit that autotuners print."""
    return "" if measurement.seconds is None else f"{measurement.seconds * 1000:.4g} ms"


def outcome(measurement: Measurement) -> str:
    if measurement.chosen:
        return "chosen"
    if measurement.error:
        return "failed"
    return "undecided" if measurement.chosen is None else "discarded"


def as_json(rows: Sequence[Row]) -> dict[str, object]:
    compiles = [
        {
            "number": number,
            "name": listing.name,
            "path": str(listing.path),
            "compiler": listing.compiler,
            "status": listing.status,
            "process": listing.process,
            "parent": parent,
            "parent_op": listing.parent and listing.parent.op,
            "grid": listing.invocation.grid,
            "seconds": listing.invocation.seconds,
            "site": listing.invocation.site,
            "signature": listing.invocation.signature and concealed_signature(listing.invocation.signature),
            "config": concealed(listing.invocation.config),
            "tuning": _tuning(listing.invocation.tuning),
            "measurements": [_measurement(measurement) for measurement in listing.invocation.measurements],
            "recompiled_because": list(causes),
            "guards": [fields_of(found, "reason", "source") for found in listing.invocation.guards],
            "breaks": [fields_of(found, "reason", "source") for found in listing.invocation.breaks],
            **(fields_of(taken, *_RESOURCES) if taken else {}),
        }
        for number, listing, causes, taken, parent in rows
    ]
    return {"compiles": compiles}


def _tuning(measurement: Measurement | None) -> dict[str, object] | None:
    return fields_of(measurement, "seconds", "chosen", "error") if measurement else None


def _measurement(measurement: Measurement) -> dict[str, object]:
    return vars(measurement) | {"config": concealed(measurement.config)}


def _cells(row: Row, measurement: Measurement | None, has_ranks: bool, has_keys: bool) -> list[Cell]:
    listing, taken = row.listing, row.resources or Resources()
    invocation = listing.invocation
    spills = f" ({size(taken.spill_bytes)} spilled)" if taken.spill_bytes else ""
    unknown = f"unknown: {taken.registers_unknown_because}" if taken.registers_unknown_because else ""
    config = (measurement and measurement.config) or invocation.config or {}
    fate = outcome(measurement) if measurement else ""
    return [
        str(row.number),
        f"  {listing.name}" if row.parent else listing.name,
        listing.compiler,
        _code_of(row),
        (listing.status, _STYLES.get(listing.status, "")),
        str(listing.process) if has_ranks else "",
        size(listing.size),
        "" if invocation.seconds is None else f"{invocation.seconds:.2f}",
        os.path.basename(invocation.site or ""),
        (measurement.key or "") if measurement and has_keys else "",
        " ".join(f"{key}={value}" for key, value in concealed(config).items()),
        measured_time(measurement) if measurement else "",
        (fate, _STYLES.get(fate, "")),
        "" if taken.shared_bytes is None else size(taken.shared_bytes),
        unknown if taken.registers is None else f"{taken.registers}{spills}",
        str(listing.path),
    ]


def _code_of(row: Row) -> str:
    if (parent := row.listing.parent) is None:
        return ""
    owner = str(row.parent or parent.name)
    return f"%{parent.op} in {owner}" if parent.op else f"an op in {owner}"
