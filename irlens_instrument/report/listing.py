"""`irlens list`, as text and as JSON."""

from __future__ import annotations

import os

from irlens_instrument.dumps.model import Listing, Recording
from irlens_instrument.report.terminal import Pen, size

_STYLES = {"failed": "bold red", "incomplete": "red", "cached": "cyan"}


def as_text(recording: Recording, shown: list[Listing], pen: Pen) -> list[str]:
    several = len({listing.process for listing in recording.listings}) > 1
    return pen.table(
        [">#", "name", "compiler", "status", ">rank", ">input", ">seconds", "site", "config", "path"],
        (
            [
                str(number),
                listing.name,
                listing.compiler,
                (listing.status, _STYLES.get(listing.status, "")),
                str(listing.process) if several else "",
                size(listing.size),
                "" if listing.invocation.seconds is None else f"{listing.invocation.seconds:.2f}",
                os.path.basename(listing.invocation.site or ""),
                " ".join(f"{key}={value}" for key, value in (listing.invocation.config or {}).items()),
                str(listing.path),
            ]
            for number, listing in enumerate(recording.listings, 1)
            if listing in shown
        ),
    )


def as_json(recording: Recording, shown: list[Listing]) -> dict[str, object]:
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
            "signature": listing.invocation.signature,
            "config": listing.invocation.config,
        }
        for number, listing in enumerate(recording.listings, 1)
        if listing in shown
    ]
    return {"compiles": compiles}
