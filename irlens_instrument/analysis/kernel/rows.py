"""The rows of a kernel's table: one for each source line in each loop, with its share of the machine code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.kernel.table import Table, in_order
from irlens_instrument.analysis.kernel.wording import by_loop
from irlens_instrument.ir.kernels.activity import Activity
from irlens_instrument.ir.traits.assembly import Instruction, place_of


@dataclass
class Row:
    source: str | None
    is_in_loop: bool
    activities: Sequence[Activity] = field(default_factory=list)
    instructions: int = 0
    spills: int = 0

    def likeness(self, instruction: Instruction) -> tuple[bool, bool]:
        """A line has several rows if it is inlined twice, or has copies in two loops of a nest."""
        caller = place_of(instruction.sources[-1:])
        is_called_alike = any(place_of(own.sources[-1:]) == caller for own in self.activities)
        return is_called_alike, any(own.nest.depth == instruction.depth for own in self.activities)


def rows(table: Table) -> tuple[list[list[Row]], list[Row]]:
    """Those of each loop, and those of the lines that only compute."""
    parts = []
    for part in by_loop(table.survey.activities):
        lines = grouped(part, lambda activity: activity.source)
        parts.append([Row(source, part[0].loop is not None, lines[source]) for source in sorted(lines, key=in_order)])
    homes = grouped((row for part in parts for row in part), lambda row: (row.source, row.is_in_loop))

    def home(instruction: Instruction) -> Row:
        key = instruction.source, instruction.depth > 0
        found = homes.get(key) or homes.setdefault(key, [Row(*key)])
        return max(found, key=lambda row: row.likeness(instruction)) if found[1:] else found[0]

    for instruction in table.instructions or ():
        home(instruction).instructions += 1
    for instruction in table.spills or ():
        home(instruction).spills += 1
    return parts, [row for found in homes.values() for row in found if not row.activities]
