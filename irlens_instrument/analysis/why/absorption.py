"""What does a line's work, once a pass has taken out its last op and still needs its result."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from irlens_instrument.analysis.blame.history import History
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history.hops import Hop, hops
from irlens_instrument.history.links import descent
from irlens_instrument.history.subjects import subject_at
from irlens_instrument.ir.structure import MOVING
from irlens_instrument.ir.traits.lineage import Lineage

_MOST_HOPS = 8
"""A pass may leave what it has replaced for a later one to clear away."""


def absorptions(compile: Compile, history: History) -> Iterator[str]:
    """For a line that computes nothing in the final IR."""
    for change in reversed(history.changes):
        computing = [site for site in change.before or () if site.op not in MOVING]
        if computing and change.snapshots:
            module = module_of(change.snapshots[0])
            ops = [module.ops.at(site.line) for site in computing] if module.get(Lineage) else []
            names = [op.name for op in ops if op and op.name]
            way = hops(compile) if names else []
            last = next((number for number, hop in enumerate(way) if hop.culprit == change.culprit), None)
            with suppress(InputError):
                for hop in [] if last is None else way[last::-1][:_MOST_HOPS]:
                    if sentences := list(_replaced_in(compile, hop, names)):
                        yield from sentences
                        break
            return


def _replaced_in(compile: Compile, hop: Hop, names: Sequence[str]) -> Iterator[str]:
    links = descent(compile, hop)
    before, after = module_of(hop.before), module_of(hop.after)
    lines = [op.line for name in names for op in before.ops.named(name)]
    for line in dict.fromkeys(map(links.stand_in, lines) if links else ()):
        if line is not None and (subject := subject_at(after, line)) and subject.name not in names:
            place = f", {os.path.basename(subject.source)}" if subject.source else ""
            op = subject.stands_for[0] if subject.stands_for else subject.op
            step = f"pass {hop.culprit.pass_id}, {pass_path(hop.culprit.pass_name, hop.culprit.nested)}"
            yield (
                f"Its result is still needed. After {step}, "
                f"that comes from %{subject.kernel or subject.name} ({op}{place})."
            )
