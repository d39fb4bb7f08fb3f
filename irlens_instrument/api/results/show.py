"""`show`: the IR at one pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from irlens_instrument.analysis.instructions import find_instruction
from irlens_instrument.analysis.scope import of_ending, of_place, of_text
from irlens_instrument.analysis.selection import function_text, snapshot_at
from irlens_instrument.api.results.result import Result
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.history.subjects import excerpt
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.terminal import Pen


@dataclass(frozen=True, repr=False)
class ShowResult(Result):
    text: str
    """As it is in the dump. `str()` spells out control characters."""
    _name: str
    _at: str
    _before: bool

    def text_lines(self, pen: Pen) -> Iterator[str]:
        yield pen(self.text.removesuffix("\n"))

    def _html_lines(self, pen: Pen) -> Iterable[str]:
        return map(pen, self.text.removesuffix("\n").split("\n"))

    def _json(self) -> dict[str, object]:
        return {"name": self._name, "pass": self._at, "before": self._before, "text": self.text}


def show(compile: Compile, at: str, before: bool, function: str | None) -> ShowResult:
    name = at if _names_instruction(compile, at) else None
    at = "final" if name else at
    snapshot = snapshot_at(compile, at, before=before)
    text = snapshot.text() if function is None else function_text(snapshot, function)
    if name:
        module, subject = module_of(snapshot), find_instruction(compile, snapshot, name)
        op = module.ops.at(subject.lines.start)
        text = (op and compiler_of(compile).code.kernel_text(compile, op.text)) or excerpt(module, subject)
    scope = of_ending(compile) | of_place(compile, at, before=before)
    with suppress(InputError):
        scope |= of_text(snapshot)
    # The text is meant for a pipe or a file, so its scope goes with the notes.
    return ShowResult(text, compile.name, at, before, scope=scope, notes=tuple(sentences(scope)))


def _names_instruction(compile: Compile, word: str) -> bool:
    """A pass hides an instruction of its name, such as `fusion`, unless that has its `%`."""
    if word.startswith("%") or word in ("frontend", "final", "code") or word[:1].isdigit():
        return word.startswith("%")
    if any(word.partition("#")[0] in (step.name, step.qualified_name) for step in compile.walk()):
        return False
    with suppress(InputError):
        return bool(module_of(snapshot_at(compile, "final")).ops.named(word.partition("@")[0]))
    return False
