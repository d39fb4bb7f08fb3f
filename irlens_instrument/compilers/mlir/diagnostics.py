"""What a compiler printed between two dumps of a log."""

from __future__ import annotations

import re
from typing import NamedTuple

from irlens_instrument.dumps.passes import log_entry

_DIAGNOSTIC = re.compile(
    r"^(?:(?P<place>(?:\S.{0,400}?:\d++|loc\(.{0,2000}?\)): )?(?P<severity>error|warning|remark): |"
    # What LLVM aborts on is often explained on the line before.
    r"(?P<cause>\w.*+\n)?(?=LLVM ERROR: |.{0,400}Assertion `))(?P<text>.*+(?:\n.*+\n *+\^~*+$)?)",
    re.MULTILINE,
)
_ABORT = re.compile(r"^(?:LLVM ERROR: |Stack dump:|.{0,400}(?:Assertion `|Failures have been detected))", re.MULTILINE)
_SUMMARY = "Failures have been detected"
_LOST_HEADER = re.compile(r"(?<!internal )IR Dump (?:Before|After) |//----- //$", re.MULTILINE)


class Output(NamedTuple):
    messages: tuple[tuple[str, str], ...] = ()
    """Each is `error` or `warning`, and a text."""
    is_abort: bool = False
    """Whether it says that the pass which was running did not finish."""
    has_lost_dump: bool = False
    """Whether it has the remains of a header, so that a pass is missing here."""

    @property
    def has_placed_error(self) -> bool:
        """MLIR's own errors start with a location. Others may be the assembler's, or the program's."""
        return any(kind == "error" and re.match(r"[^\n]*?:\d++: |loc\(", text) for kind, text in self.messages)

    def log(self, *, is_failure: bool) -> str:
        """An error that a pass survived is a warning."""
        return "".join(log_entry(severity if is_failure else "warning", text) for severity, text in self.messages)


def output_of(text: str) -> Output:
    """The IR in it is a reproducer, a note's operation, a pass's own printing or the final result, and is left out."""
    messages = [
        (
            "error" if found["severity"] in ("error", None) else "warning",
            found["text"] + (f"\n{found['cause']}" if found["cause"] else "")
            if found["severity"] is None
            else (found["place"] or "") + found["text"],
        )
        for found in _DIAGNOSTIC.finditer(text)
    ]
    causes = [(severity, message) for severity, message in messages if _SUMMARY not in message]
    kept = causes if any(severity == "error" for severity, _ in causes) else messages
    return Output(tuple(dict.fromkeys(kept)), bool(_ABORT.search(text)), bool(_LOST_HEADER.search(text)))
