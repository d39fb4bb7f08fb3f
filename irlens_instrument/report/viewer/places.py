"""Where the page can show a line of the final IR, which for a compile that forks is no one pass's output."""

from __future__ import annotations

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import FRONTEND
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.history import branches


class Places:
    def __init__(self, compile: Compile) -> None:
        self._final = branches.final(compile)
        self._passes: dict[Snapshot, str] = {compile.frontend: FRONTEND}
        self._passes |= {step.after or step.before: step.id for step in compile.passes}
        self.final_pass = self._passes.get(self._final)
        """The last whose output is the whole final IR."""
        self._lines = [] if self.final_pass else branches.places_in_final(compile)

    def of_line(self, line: int) -> tuple[str, int] | None:
        """The last pass whose output has a line, and its number there. Both count from 0."""
        if self.final_pass:
            return self.final_pass, line
        place = self._lines[line] if line < len(self._lines) else None
        return (self._passes[place[0]], place[1]) if place and place[0] in self._passes else None
