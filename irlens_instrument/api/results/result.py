"""What every answer can do."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from irlens_instrument.analysis.scope import Scope
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import printable
from irlens_instrument.report.scope import as_json as scope_as_json
from irlens_instrument.report.terminal import Pen

_LINES_IN_REPR = 60


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """The answer to a question. `str()` gives the command's text, and `to_json()` what its `--json` prints."""

    scope: Scope
    """Which compiles the answer is about, and what of them could not be seen."""
    notes: tuple[str, ...] = ()
    """What the command prints on stderr: which compile was chosen, and what limits the answer."""

    def to_json(self) -> dict[str, Any]:
        # By way of the text, so that the two cannot differ, and the caller gets a copy.
        value: dict[str, Any] = json.loads(self.json_text())
        return value

    def json_text(self, indent: int | None = None) -> str:
        return json.dumps({**self._json(), "scope": scope_as_json(self.scope)}, indent=indent)

    @abstractmethod
    def text_lines(self, pen: Pen) -> Iterable[str]:
        """The text, in pieces that each end a line."""

    @abstractmethod
    def _json(self) -> dict[str, object]: ...

    def _html_lines(self, pen: Pen) -> Iterable[str]:
        return self.text_lines(pen)

    def __str__(self) -> str:
        return "\n".join(self.text_lines(Pen()))

    def __repr__(self) -> str:
        lines = (line for piece in self.text_lines(Pen()) for line in piece.split("\n"))
        shown = list(islice(lines, _LINES_IN_REPR))
        if next(lines, None) is not None:
            shown.append("... print() shows the rest")
        return "\n".join([*shown, *(f"Note: {printable(note)}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from irlens_instrument.report.notebook import HtmlPen, as_html

        return as_html(self._html_lines(HtmlPen()), self.notes)


def require_choice(keyword: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{keyword} must be one of {', '.join(choices)}, not {value!r}.")
