"""`irlens list`, as text and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.memory.configs import Resources
from irlens_instrument.credentials import concealed, concealed_signature
from irlens_instrument.dumps.model import Listing
from irlens_instrument.report.terminal import Cell, Pen, size

_STYLES = {"failed": "bold red", "incomplete": "red", "cached": "cyan"}
_MOST_CAUSES = 3
_RESOURCES = ("shared_bytes", "registers", "spill_bytes", "registers_unknown_because")


class Row(NamedTuple):
    number: int
    listing: Listing
    causes: Sequence[str]
    resources: Resources | None
    """For an autotuner's config."""


def as_text(rows: Sequence[Row], has_ranks: bool, pen: Pen) -> Iterator[str]:
    headings = [">#", "name", "compiler", "status", ">rank", ">input", ">seconds", "site", "config"]
    yield from pen.table([*headings, ">shared", ">registers", "path"], (_cells(row, has_ranks) for row in rows))
    if again := [row for row in rows if row.causes]:
        yield ""
        cells = ([str(row.number), row.listing.name, because(row.causes)] for row in again)
        yield from pen.table([">#", "name", "compiled again because of"], cells)


def because(causes: Sequence[str]) -> str:
    more = f"; and {len(causes) - _MOST_CAUSES} more" if len(causes) > _MOST_CAUSES else ""
    return "; ".join(causes[:_MOST_CAUSES]) + more


def as_json(rows: Sequence[Row]) -> dict[str, object]:
    compiles = [
        {
            "number": number,
            "name": listing.name,
            "path": str(listing.path),
            "compiler": listing.compiler,
            "status": listing.status,
            "process": listing.process,
            "seconds": listing.invocation.seconds,
            "site": listing.invocation.site,
            "signature": listing.invocation.signature and concealed_signature(listing.invocation.signature),
            "config": concealed(listing.invocation.config),
            "recompiled_because": list(causes),
            **({key: getattr(taken, key) for key in _RESOURCES} if taken else {}),
        }
        for number, listing, causes, taken in rows
    ]
    return {"compiles": compiles}


def _cells(row: Row, has_ranks: bool) -> list[Cell]:
    listing, taken = row.listing, row.resources or Resources()
    invocation = listing.invocation
    spills = f" ({size(taken.spill_bytes)} spilled)" if taken.spill_bytes else ""
    unknown = f"unknown: {taken.registers_unknown_because}" if taken.registers_unknown_because else ""
    return [
        str(row.number),
        listing.name,
        listing.compiler,
        (listing.status, _STYLES.get(listing.status, "")),
        str(listing.process) if has_ranks else "",
        size(listing.size),
        "" if invocation.seconds is None else f"{invocation.seconds:.2f}",
        os.path.basename(invocation.site or ""),
        " ".join(f"{key}={value}" for key, value in concealed(invocation.config or {}).items()),
        "" if taken.shared_bytes is None else size(taken.shared_bytes),
        unknown if taken.registers is None else f"{taken.registers}{spills}",
        str(listing.path),
    ]
