"""A profile, for the page's Skeleton tab."""

from __future__ import annotations

from irlens_instrument.compilers.timing import Timing
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import FRONTEND
from irlens_instrument.history import branches
from irlens_instrument.report.runtime import share, summary, time_of
from irlens_instrument.report.viewer.contents import Contents
from irlens_instrument.report.viewer.store import Json

_MOST = 5


def timing_entry(compile: Compile, timing: Timing, contents: Contents) -> Json:
    """Each row is a line of the final IR, with what is shown beside it."""
    # Beside a conditional, the time of choosing a branch would be taken for that of the branches.
    ops = [op for op in timing.ops if op.op != "conditional"]
    rows = {row.line: row for row in (*ops, *timing.loops) if row.line is not None}.values()
    lines = [line for line in timing.by_source() if line.source][:_MOST]
    return {
        "snapshot": contents.numbers[branches.final(compile)],
        "pass": compile.passes[-1].id if compile.passes else FRONTEND,
        "summary": summary(timing),
        "warnings": [doubt[0].upper() + doubt[1:] for doubt in timing.doubts],
        "rows": [(row.line, time_of(row), share(row.seconds, timing.seconds), row.calls) for row in rows],
        "ops": [(op.name, op.line, share(op.seconds, timing.seconds)) for op in timing.ops[:_MOST]],
        "sources": [(line.source, share(line.seconds, timing.seconds)) for line in lines],
    }
