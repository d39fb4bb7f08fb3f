"""What is around a statement of TIR: its loops, its threads and its conditions."""

from __future__ import annotations

import re
from math import prod
from typing import NamedTuple

from irlens_instrument.ir.brackets import split_commas
from irlens_instrument.ir.cost.products import integers
from irlens_instrument.ir.script.cost.expressions import expression
from irlens_instrument.ir.script.cost.indices import Digit, Domain, Sum, counter
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.loops import Loop, plain_integers
from irlens_instrument.ir.script.syntax import CallSyntax


class Place(NamedTuple):
    has_tiles: bool
    """Whether the function is TileLang's, whose threads share a tile op or a parallel loop."""
    times: int = 1
    threads: int = 1
    """Of one block."""
    domain: Domain = Domain()
    open_loops: tuple[str, ...] = ()
    """The bounds of those whose extent is not known. Each counts one trip."""
    block: str = ""
    thread_names: tuple[str, ...] = ()
    """TileLang names its threads before it says how many there are."""

    def value(self, text: str) -> Sum | None:
        return self.domain.sum_of(expression(text))

    def bound(self, name: str, value: Sum | None) -> Place:
        return self._replace(domain=self.domain.with_value(name, value))

    def under(self, condition: str, *, holds: bool = True) -> Place:
        node = expression(condition)
        return self._replace(domain=self.domain.where(node) if holds else self.domain.unless(node))

    def in_loop(self, loop: Loop) -> Place:
        place = self._replace(threads=1) if self.has_tiles and loop.kind.lower() == "parallel" else self
        bounds = split_commas(loop.bounds)
        start = self.value(bounds[0]) if len(bounds) > 1 else Sum()
        step = integer(loop.settings.get("step") or "".join(bounds[2:3]) or "1")
        place = place._launched(loop.variable, loop.settings.get("thread", ""), loop.trips, loop.bounds)
        trip = place.domain.values[loop.variable]
        return place.bound(loop.variable, start.plus(trip, step) if start and trip and step else None)

    def after(self, target: str, call: CallSyntax) -> Place:
        """What holds for the statements that follow a call, or that are inside it."""
        if call.name == "launch_thread" and len(call.arguments) == 2:
            axis, extent = call.arguments
            return self._launched(target or axis, axis, integer(extent), extent)
        if call.name == "launch_thread_idx":
            return self._replace(thread_names=(*self.thread_names, target))
        if call.callee.startswith("T.axis.") and len(call.arguments) > 1:
            return self._with_axes(split_commas(target), call.arguments[1])
        if threads := re.search(r'"tl\.launch_threads": \[([^\]]*+)', "".join(call.arguments)):
            return self._with_threads(integers(plain_integers(threads[1])))
        return self.under(call.arguments[0]) if call.name == "where" and call.arguments else self

    def _with_axes(self, names: list[str], given: str) -> Place:
        place, values = self, split_commas(given[1:-1]) if given.startswith("[") else [given]
        for name, value in zip(names, values, strict=False):
            place = place.bound(name, self.value(value))
        return place

    def _with_threads(self, extents: list[int]) -> Place:
        place = self
        for name, extent in zip(self.thread_names, extents, strict=False):
            place = place._launched(name, "threadIdx", extent, "")
        return place._replace(threads=prod(extents))

    def _launched(self, name: str, axis: str, extent: int | None, spelled: str) -> Place:
        variable = f"{name} {len(self.domain.values)}"
        undivided = self.domain._replace(undivided=self.domain.undivided | {variable})
        if extent is None:
            place = self._replace(domain=undivided, open_loops=(*self.open_loops, plain_integers(spelled)))
            return place.bound(name, Sum(0, {Digit(variable, 1, 1): 1}))
        if "threadIdx" in axis:
            place = self._replace(threads=self.threads * extent, domain=undivided if self.has_tiles else self.domain)
        else:
            place = self._replace(times=self.times * extent)
        return place.bound(name, counter(variable, extent))
