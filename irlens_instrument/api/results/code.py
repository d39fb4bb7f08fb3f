"""`show --code`: the machine code of one op, kernel or source line."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from irlens_instrument.analysis.code.listing import MachineCode, machine_code
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.scope import of_ending
from irlens_instrument.api.request import PassName, Request
from irlens_instrument.api.results.result import require_choice
from irlens_instrument.api.results.show import ShowResult
from irlens_instrument.compilers.generated import KINDS
from irlens_instrument.dumps.model import Compile
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import listed
from irlens_instrument.report.scope import sentences


@dataclass(frozen=True, kw_only=True, repr=False)
class CodeResult(ShowResult):
    kind: str | None
    """`ptx`, `sass`, `llvm` and so on. None if only libraries run it."""
    kernels: Sequence[str]
    library_calls: Sequence[tuple[str, str]]
    """Each op that has no generated code, with who runs it."""

    def _json(self) -> dict[str, object]:
        calls = [{"op": op, "library": library} for op, library in self.library_calls]
        return super()._json() | {"kind": self.kind, "kernels": self.kernels, "library_calls": calls}


def show_code(ask: Request, at: PassName, kind: str | None, before: bool, function: str | None) -> ShowResult:
    # In `--code FILE:LINE`, the line arrives as the kind.
    ask.about(kind if at == "final" else at)
    compile, word = ask.place(at)
    subject, kind = _sorted_out(word, kind, function)
    if before:
        raise InputError("--code shows the code at the end of the compile, and so takes no --before.")
    subject = subject and subject.strip()
    children = [other for other in ask.others.values() if other.parent and other.parent.path == compile.path]
    found = machine_code(compile, subject, kind, children)
    scope = of_ending(compile)
    calls = [(runner.op, str(runner.library)) for runner in found.library_calls]
    said = [*_on_libraries(calls), *_on_children(ask, compile, [op for op, _ in calls])]
    # The code is meant for a pipe or a file, so all else goes with the notes.
    text, notes = (_joined(found), said) if found.texts else ("\n".join(said) + "\n", [])
    return CodeResult(
        text,
        compile.name,
        "code",
        False,
        kind=found.kind,
        kernels=list(found.texts),
        library_calls=calls,
        scope=scope,
        notes=(*found.notes, *notes, *sentences(scope)),
    )


def _sorted_out(word: str, kind: str | None, function: str | None) -> tuple[str | None, str | None]:
    """The subject and the kind. In `--code NAME`, the name arrives as the kind."""
    subject = None if word in ("final", "code") else word
    if kind and kind.lower() not in KINDS and (subject is None or subject in KINDS) and function is None:
        subject, kind = kind, subject
    if subject is not None and function is not None:
        raise InputError(f"--code takes one name, and got both {subject} and --function {function}.")
    if kind:
        require_choice("--code", kind.lower(), list(KINDS))
    return function if subject is None else subject, kind and kind.lower()


def _joined(found: MachineCode) -> str:
    if found.kind is None or len(found.texts) == 1:
        return "".join(found.texts.values())
    comment = KINDS[found.kind].language.comment
    return "\n".join(f"{comment} ---- {name}\n{text}" for name, text in found.texts.items())


def _on_libraries(calls: Sequence[tuple[str, str]]) -> Iterator[str]:
    for library, own in grouped(calls, lambda call: call[1]).items():
        ops = listed([f"%{op}" for op, _ in own], 4)
        yield f"{ops} {'are' if own[1:] else 'is'} run by {library}, so this compile has no code for that."


def _on_children(ask: Request, compile: Compile, ops: Sequence[str]) -> Iterator[str]:
    for number, other in ask.others.items():
        if (parent := other.parent) and parent.path == compile.path and parent.op in ops:
            yield f"The kernel of %{parent.op} is a compile of its own: ask with `--module {number} --code`."
