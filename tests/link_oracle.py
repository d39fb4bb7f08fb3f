"""Links the ops of MLIR and TIR with their source lines hidden, and holds each link against those lines."""

import re
from collections import Counter

from irlens_instrument.dumps.inputs import open_recording
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history.hops import hops
from irlens_instrument.history.links import descent

_POSITION = re.compile(r'"[^"\n]*":\d+:\d+')


def without_sources(snapshot):
    return Snapshot(snapshot.origin, _POSITION.sub("unknown", snapshot.text()), language=snapshot.language)


def verdicts(path, is_judged=lambda op: True, *, is_blind=True):
    """Counts the links of the ops that are judged, by their events, and lists those that cross lines."""
    compile = open_recording(path).listings[-1].open()
    counts, wrong = Counter(), []
    for hop in hops(compile):
        before, after = (module_of(side).ops for side in (hop.before, hop.after))
        if is_blind:
            hop = hop._replace(before=without_sources(hop.before), after=without_sources(hop.after))
        for line, link in descent(compile, hop).links():
            new = after.at(line)
            if not (new and new.sources and is_judged(new)):
                continue
            counts[link.event or "kept"] += 1
            old = before.at(link.earlier[0]) if link.earlier else None
            if old and old.sources and is_judged(old):
                counts["checked"] += 1
                if old.sources[0] not in new.sources:
                    wrong.append((hop.step.name, link.event, old.source, old.text, new.source, new.text))
    return counts, wrong
