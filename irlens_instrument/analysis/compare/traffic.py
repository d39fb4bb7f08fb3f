"""Collectives broken down by replica groups, element type and loop."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis import wording
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.structure import Node, Placement, placements, synchronous

# The result of an asynchronous collective also holds these.
_CONTEXT = re.compile(r"\b(?:\d+x)?(?:u32|token)\[\]")
_ELEMENT = re.compile(r"(?:^|, )(?:\d+x)?([a-z]\w*)\[")


class Traffic(NamedTuple):
    """What collectives of one op must share to be counted together."""

    groups: str | None
    element: str
    loop: str


@dataclass(frozen=True)
class TrafficRow:
    """`counts` and `bytes` have one element for each program, which is None where it is not known."""

    traffic: Traffic
    counts: Sequence[int | None]
    bytes: Sequence[int | None]
    sources: Sequence[str]


Tally = Mapping[Traffic, Sequence[Placement]]


def tally(roots: Sequence[Node]) -> dict[str, Tally]:
    """One program's collectives, by op."""
    found: dict[str, dict[Traffic, list[Placement]]] = {}
    for each in placements(roots):
        if each.node.kind == "communication":
            payload = each.node.payload or ""
            elements = _ELEMENT.findall(_CONTEXT.sub("", payload)) or _ELEMENT.findall(payload)
            traffic = Traffic(each.node.topology, "+".join(dict.fromkeys(elements)), wording.place(each.nest))
            found.setdefault(synchronous(each.node.op), {}).setdefault(traffic, []).append(each)
    return dict(found)


def traffic_rows(tallies: Sequence[Tally | None]) -> list[TrafficRow]:
    rows = []
    for traffic in dict.fromkeys(traffic for own in tallies for traffic in own or ()):
        cells = [None if own is None else own.get(traffic, ()) for own in tallies]
        counts = tuple(None if cell is None else sum(place.executions for place in cell) for cell in cells)
        sizes = tuple(None if cell is None else known_sum(map(_bytes, cell)) for cell in cells)
        sources = {place.node.source for cell in cells for place in cell or () if place.node.source}
        rows.append(TrafficRow(traffic, counts, sizes, tuple(sorted(sources))))
    return rows


def _bytes(place: Placement) -> int | None:
    return place.node.bytes and place.node.bytes * place.executions
