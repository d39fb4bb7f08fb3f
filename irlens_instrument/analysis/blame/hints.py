"""What to tell someone whose query matched nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.analysis.selection import near
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches
from irlens_instrument.ir.protocol import Query, Site
from irlens_instrument.ir.traits.mechanisms import actions_of
from irlens_instrument.phrases import listed


class Hint(NamedTuple):
    text: str
    is_doubt: bool = False
    """Whether what was asked for may be there all the same."""


def hint_for(compile: Compile, query: Query) -> Hint:
    ends = [compile.frontend, *(step.after for step in compile.passes[:1] if step.after), branches.final(compile)]
    if compile.status == "failed" and not compile.passes:
        return Hint("The compile failed before any pass ran. `irlens passes` has the error.", is_doubt=True)
    if query.source is not None:
        return _about_source(ends, query.source)
    if query.op and compile.translation and module_of(compile.frontend).find(query):
        names = [name for name in sorted(module_of(compile.start).ops.opcodes()) if query.op.startswith(name)]
        advice = f" Try {listed(names)}." if names else ""
        return Hint(f"The frontend has it, and {compile.translation.name} respells it.{advice}", is_doubt=True)
    word = query.op or re.sub(r"[^\w-]+", " ", query.text.pattern if query.text else "").strip().rpartition(" ")[2]
    names = near(word, set().union(*(module_of(end).ops.opcodes() for end in ends)) - {query.op})
    return Hint(f"Near names: {', '.join(names)}." if names else "")


def _about_source(snapshots: Sequence[Snapshot], wanted: str) -> Hint:
    known = {source for snapshot in snapshots for source in module_of(snapshot).ops.source_lines().values()}
    positions = sorted(known, key=lambda source: (len(source), source))
    if not positions:
        return Hint("This IR records no source lines.", is_doubt=True)
    file, _, line = wanted.rpartition(":")
    lines = dict.fromkeys(number for at in positions if (number := _line_in(file, at)))
    if not lines:
        return Hint(f"The IR comes from {', '.join(sorted({at.rpartition(':')[0] for at in positions})[:5])}.")
    statements = [action.sites[0] for action in actions_of(module_of(snapshots[0]))]
    if strangers := list(dict.fromkeys(map(_described, _strangers_at(statements, file, int(line[:18]))))):
        return Hint(f"It may have become {listed(strangers, 3)}.", is_doubt=True)
    inlined = _inlined_at(snapshots[0], file, int(line[:18])) if statements else []
    macro = f" If that line calls a macro, ask about {listed(inlined)}." if inlined else ""
    return Hint(f"In that file the IR comes from lines {', '.join(map(str, lines))}.{macro}")


def _inlined_at(snapshot: Snapshot, file: str, line: int) -> list[str]:
    """The lines from further up in `file` that stand where `line` would, as those of a macro do."""
    furthest = 0
    inlined: list[str] = []
    for _, source in sorted(module_of(snapshot).sources.items()):
        own = _line_in(file, source)
        if own and own > line:
            break
        if own and own >= furthest:
            furthest, inlined = own, []
        elif own:
            inlined.append(os.path.basename(source))
    return list(dict.fromkeys(inlined))


def _strangers_at(statements: Sequence[Site], file: str, line: int) -> Iterator[Site]:
    """Those without a line in `file` that stand where `line` would. What a macro emits has the macro's own lines."""
    previous = 0
    run: list[Site] = []
    for site in statements:
        if own := _line_in(file, site.source or ""):
            if previous < line < own:
                yield from run
            previous, run = own, []
        else:
            run.append(site)
    if previous < line:
        yield from run


def _line_in(file: str, position: str) -> int | None:
    path, _, line = position.rpartition(":")
    return int(line) if line.isdecimal() and Query(source=file).names_source(path) else None


def _described(site: Site) -> str:
    return f"{site.op} (from {os.path.basename(site.source)})" if site.source else f"{site.op} (with no source)"
