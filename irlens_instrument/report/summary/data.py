"""The JSON of a summary, which has all that the screen has no room for."""

from __future__ import annotations

from irlens_instrument.analysis.summary.functions import Function
from irlens_instrument.analysis.summary.look import Figures
from irlens_instrument.analysis.summary.summary import Entry, shown
from irlens_instrument.dumps.model import Listing
from irlens_instrument.report.check import finding_as_json
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.summary.wording import Wording


def as_json(wording: Wording) -> dict[str, object]:
    summary, numbers = wording.summary, wording.numbers
    return {
        "compiles": [_compile(wording, listing) for listing in summary.listings],
        "functions": [_function(wording, function) for function in summary.functions],
        "troubles": [
            {
                **fields_of(trouble, "kind", "message"),
                "pass": trouble.step,
                "compiles": [numbers[own] for own in trouble.listings],
            }
            for trouble in summary.troubles
        ],
        "main": numbers[summary.main],
        "passes": [step._asdict() for step in summary.passes],
        "findings": [_entry(wording, entry) for entry in summary.faults],
        "hints": [_entry(wording, entry) for entry in summary.gains],
    }


def _compile(wording: Wording, listing: Listing) -> dict[str, object]:
    look = wording.summary.looks.get(listing)
    return {
        "number": wording.numbers[listing],
        **fields_of(listing, "name", "compiler", "status", "process"),
        **fields_of(listing.invocation, "seconds", "site"),
        "examined": look is not None,
        **_figures(look.figures if look else Figures()),
        "not_looked_for": dict(look.unseen) if look else None,
    }


def _figures(found: Figures) -> dict[str, object]:
    exchanges = [exchange._asdict() for exchange in found.exchanges]
    communication = {"executions": found.collectives, "bytes": found.communicated, "exact": found.are_exchanges_exact}
    return {
        **fields_of(found, "device", "unit", "runs"),
        "cost": found.cost._asdict(),
        "bounds": dict(found.bounds),
        "lines": [{**fields_of(line, "source", "kind", "share"), **line.cost._asdict()} for line in found.lines],
        "memory": fields_of(found.memory, "reserved", "limit", "estimated"),
        "communication": {**communication, "lines": exchanges} if exchanges else None,
        "kernels": [kernel._asdict() for kernel in found.kernels],
    }


def _function(wording: Wording, function: Function) -> dict[str, object]:
    listing = shown(function, wording.summary.looks)
    return {
        **fields_of(function, "name", "seconds"),
        "compiles": [wording.numbers[own] for own in function.listings],
        "shown": listing and wording.numbers[listing],
        "recompiled_because": function.cause,
    }


def _entry(wording: Wording, entry: Entry) -> dict[str, object]:
    number = wording.numbers[entry.listing]
    return finding_as_json(entry.finding) | {
        "number": number,
        "instances": entry.instances,
        "command": wording.command(entry),
    }
