"""The lineage of every instruction, for the page's "follow" panel."""

from __future__ import annotations

from contextlib import suppress
from typing import get_args

from irlens_instrument.history.trails import Hop, descent, surest
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.ir.traits.lineage import Event
from irlens_instrument.report.viewer.store import differences, packed

EVENTS = get_args(Event)


def has_lineage(compile: Compile) -> bool:
    with suppress(InputError):
        return bool(compile.passes) and module_of(compile.start).instruction_names() is not None
    return False


def lineage_data(compile: Compile, hop: Hop) -> bytes | None:
    """Runs of lines that follow each other on both sides and share an event. A run with no earlier line has -1."""
    with suppress(InputError):
        if found := descent(compile, hop.step, hop.before, hop.after):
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
            return packed(columns | {"names": EVENTS, "combined": others})
    return None
