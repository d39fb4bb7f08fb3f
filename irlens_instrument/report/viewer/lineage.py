"""The lineage of every op, for the page's "follow" panel."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.history.hops import Hop
from irlens_instrument.history.links import descent, surest
from irlens_instrument.ir.traits.lineage import Event
from irlens_instrument.report.viewer.diffs import gap_data
from irlens_instrument.report.viewer.store import Json, differences, packed

EVENTS = get_args(Event)


def way_entries(compile: Compile, way: Sequence[Hop]) -> list[Json]:
    """Each hop names the one that it follows, or -1, since a compile may fork."""
    entries = []
    for number, hop in enumerate(way):
        tops = branches.leading_to(compile, hop.culprit.index)
        earlier = next((n for n in reversed(range(number)) if way[n].culprit.index in tops), -1)
        entries.append({"pass": hop.step.id, "follows": earlier, "isGap": _is_gap(hop)})
    return entries


def _is_gap(hop: Hop) -> bool:
    """Whether it is a change between two passes, or a part of a pass's own work around its nested ones."""
    return hop.before is not hop.step.before or hop.after is not hop.step.after


def lineage_data(compile: Compile, hop: Hop) -> bytes | None:
    """Runs of lines that follow each other on both sides and share an event. A run with no earlier line has -1."""
    with suppress(InputError):
        if found := descent(compile, hop):
            runs = [[each.after.start, each.before.start, len(each.after), 0] for each in found.untouched()]
            others = []
            for line, link in surest(compile, hop, list(found.links())):
                earlier, event = next(iter(link.earlier), -1), EVENTS.index(link.event)
                first, start, count, kind = runs[-1] if runs else (-1, -1, 0, -1)
                if (line, earlier, event) == (first + count, start + count if start >= 0 else -1, kind):
                    runs[-1][2] += 1
                else:
                    runs.append([line, earlier, 1, event])
                others += [(line, each) for each in link.earlier[1:]]
            after, before, counts, events = zip(*sorted(runs), strict=True) if runs else ((),) * 4
            columns = {"after": differences(after), "before": differences(before), "counts": counts, "events": events}
            parted = hop.parted(compile)
            homes = module_of(hop.before).functions if parted else ()
            ends = {
                "parted": [home[1:] for home in homes if home.name in parted],
                "doubtful": sorted({*found.doubtful()}),
            }
            gap = gap_data(hop.before, hop.after) if _is_gap(hop) else None
            return packed(columns | ends | {"names": EVENTS, "combined": others, "gap": gap})
    return None
