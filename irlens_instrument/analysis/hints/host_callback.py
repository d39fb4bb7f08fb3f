"""A call into Python that every run waits for. One in a branch, as a check for errors has, may never be made."""

from __future__ import annotations

from collections.abc import Iterator

from irlens_instrument.analysis.finding import Finding, why
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import Program
from irlens_instrument.ir.arrays.graph import by_op
from irlens_instrument.ir.traits.arrays import CALLBACK
from irlens_instrument.phrases import counted, size

NAME = "host-callback"
_ROUND_TRIP = 1e-4
"""In seconds, for the order alone."""
_ADVICE = "Return the value and use it after the call, or make the callback only every so many steps, in a branch."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.earliest
    if graph is None:
        return
    calls = [
        node for node in by_op(graph.with_verb(CALLBACK)) if node.place.nest.trips and not node.place.is_conditional
    ]
    for source, own in grouped(calls, lambda node: node.source).items():
        times = sum(node.place.nest.trips for node in own)
        exact = all(node.place.nest.exact for node in own)
        sent = max(sum(given.bytes for given in node.inputs) for node in own)
        in_loop = ", on every trip of a loop" if any(node.place.loop for node in own) else ""
        yield Finding(
            NAME,
            program.compile.name,
            f"the program stops to call Python on the host with {size(sent)}{in_loop}",
            program.advice([NAME], _ADVICE),
            source=source,
            executions=times,
            exact=exact,
            bytes=sent,
            size=f"{'' if exact else 'at least '}{counted(times, 'round trip')} in each run",
            more=why(source, ("skeleton",)),
            gain=times * _ROUND_TRIP,
        )
