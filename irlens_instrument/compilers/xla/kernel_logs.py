"""The passes of a kernel, from the logs that XLA's emitters and Mosaic GPU write of MLIR's pass manager."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.logs import sections
from irlens_instrument.compilers.mlir.compiles import listings_of
from irlens_instrument.compilers.mlir.dumps import HEADER
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.mlir.language import MLIR
from irlens_instrument.ir.mlir.syntax.pretty import with_plain_locations

_UNLOGGED = "between-passes"
_BINARY = re.compile(r"\n *+\"?gpu\.binary\b")
_BULKY = 100_000


class Logged(NamedTuple):
    passes: list[Pass]
    notes: list[str]


def logged_passes(logs: Sequence[Path], scratch: Path, conceal: Callable[[str], str]) -> Logged:
    """`logs` are of successive pipelines. Each prints only the inputs of its passes, so its last output is lost."""

    @cache
    def kept(snapshot: Snapshot) -> Snapshot:
        text = conceal(snapshot.text())
        return Snapshot(snapshot.origin, text, language=MLIR, is_bulky=len(text) > _BULKY)

    def converted(step: Pass) -> Pass:
        nested = tuple(converted(inner) for inner in step.nested if not inner.unseen)
        after = step.after and kept(step.after)
        return Pass(step.name, kept(step.before), after, step.pipeline, nested, log=step.log)

    passes: list[Pass] = []
    notes = []
    spool = Spool(scratch)
    for log in logs:
        for step in _passes_in(log, spool):
            if step.unseen:
                notes.append(
                    f"The pass {step.name} is not listed, since its {step.unseen} is not in the compiler's log."
                )
                continue
            if step.after and _BINARY.search(step.after.text()):
                # From here on the kernel is a string in the code that launches it.
                return Logged(passes, notes)
            step = replace(converted(step), stage=log.suffixes[-2][1:] if logs[1:] else "")
            if passes and (last := passes[-1].after) and not last.same_as(step.before):
                passes.append(Pass(_UNLOGGED, last, step.before, kind="synthetic", stage=step.stage))
            passes.append(step)
    return Logged(passes, notes)


def _passes_in(log: Path, spool: Spool) -> Iterator[Pass]:
    """A log with several compiles does not say which is the kernel's."""
    plain = (section._replace(text=with_plain_locations(section.text)) for section in sections(log, HEADER))
    listings = listings_of(plain, log, spool)
    if len(listings) == 1:
        yield from listings[0].open().passes
