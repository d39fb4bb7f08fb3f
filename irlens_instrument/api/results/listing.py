"""`list`: which compiles a recording holds, and why a function was compiled again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from irlens_instrument.analysis.memory.footprint import resources
from irlens_instrument.analysis.recompiles import causes
from irlens_instrument.analysis.scope import Scope
from irlens_instrument.api.request import Request
from irlens_instrument.api.results.result import Result
from irlens_instrument.dumps.choice import matching
from irlens_instrument.dumps.model import Listing
from irlens_instrument.dumps.tuning import doubts
from irlens_instrument.report import listing as report, scope as scope_report
from irlens_instrument.report.terminal import Pen

_MOST_DOUBTS = 3


@dataclass(frozen=True, repr=False)
class CompileTable(Result):
    """For reading. `Recording.compiles` has the same compiles as objects."""

    _rows: Sequence[report.Row]
    _has_ranks: bool
    _losses: tuple[str, ...]

    @property
    def recompiled_because(self) -> dict[int, list[str]]:
        """By the compile's number, for each that is not its function's first."""
        return {row.number: list(row.causes) for row in self._rows if row.causes}

    def text_lines(self, pen: Pen) -> Iterable[str]:
        # The table itself shows which compiles were cut short.
        scope = replace(self.scope, missing=self._losses)
        return [*report.as_text(self._rows, self._has_ranks, pen), *scope_report.as_text(scope, pen)]

    def _json(self) -> dict[str, object]:
        return report.as_json(self._rows)


def compile_table(ask: Request, registers: bool) -> CompileTable:
    recording = ask.recording()
    shown = matching(recording, ask.module, ask.rank, with_children=True)
    ask.cover(recording, shown)
    why = causes(recording.listings)
    tuned = [each for each in shown if each.invocation.config]
    measured = ask.work(partial(resources, may_compile=registers), tuned, [1] * len(tuned)) if tuned else []
    taken = dict(zip(tuned, measured, strict=True))
    numbers: dict[Listing | None, int] = {each: number for number, each in enumerate(recording.listings, 1)}
    cut = (f"{each.path}: the dump of {each.name} was cut short" for each in shown if each.status == "incomplete")
    notes = [note for each in measured for note in each.notes]
    compiled = [own for listing, own in taken.items() if listing.status != "failed"]
    if not registers and any(own.registers is None and not own.registers_unknown_because for own in compiled):
        notes.append("--registers adds each config's registers, by compiling its CUDA code once more.")
    notes += doubts(shown, shown)[:_MOST_DOUBTS]
    return CompileTable(
        [
            report.Row(numbers[each], each, why.get(each, ()), taken.get(each), numbers.get(recording.parent_of(each)))
            for each in shown
        ],
        len({each.process for each in recording.listings}) > 1,
        recording.missing,
        scope=Scope(missing=tuple(cut)),
        notes=notes,
    )
