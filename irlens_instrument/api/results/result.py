"""What every answer can do.

A result extends the record that its analysis returns, and declares only what it adds.
"""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from irlens_instrument.analysis.scope import Scope
from irlens_instrument.errors import InputError
from irlens_instrument.phrases import printable
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Pen

_LINES_IN_REPR = 60


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """The answer to a question. `str()` gives the command's text, and `to_json()` what its `--json` prints."""

    scope: Scope
    """Which compiles the answer is about, and what of them could not be seen."""
    notes: Sequence[str] = ()
    """What the command prints on stderr: which compile was chosen, and what limits the answer."""

    @classmethod
    def of(cls, found: object, **own: Any) -> Self:
        """Each field that is not in `own` is that of the same name in `found`, which an analysis returned."""
        shared = {field.name: getattr(found, field.name) for field in fields(cls) if hasattr(found, field.name)}
        return cls(**shared | own)

    def __post_init__(self) -> None:
        # An analysis may keep its lists and dictionaries for the next question, so the caller must not change them.
        for name, value in vars(self).items():
            if isinstance(value, list | dict) and not name.startswith("_"):
                object.__setattr__(self, name, tuple(value) if isinstance(value, list) else MappingProxyType(value))
        object.__setattr__(self, "notes", tuple(dict.fromkeys(self.notes)))

    def to_json(self) -> dict[str, Any]:
        # By way of the text, so that the two cannot differ, and the caller gets a copy.
        value: dict[str, Any] = json.loads(self.json_text())
        return value

    def json_text(self, indent: int | None = None) -> str:
        scope = fields_of(self.scope, "compiles", "skipped", "unread", "missing", "eager", "complete")
        return json.dumps(self._json() | {"scope": scope}, indent=indent, default=_plain)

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
        return "\n".join([*shown, *(f"Note: {printable(note)}" for note in self.notes_beside(shown))])

    def _repr_html_(self) -> str:
        from irlens_instrument.report.notebook import HtmlPen, as_html

        return as_html(self._html_lines(HtmlPen()), self.notes)

    def notes_beside(self, lines: Sequence[str]) -> list[str]:
        """The notes, without the choice of a compile where these lines of its text have said that."""
        said = [choice for choice in self.scope.choices if any(printable(choice) in line for line in lines)]
        return [note for note in self.notes if note not in said]


def _plain(value: object) -> object:
    """JSON's stand-in for a value that it has no form for."""
    if isinstance(value, Result):
        return value.to_json()
    if isinstance(value, MappingProxyType):
        return dict(value)
    return str(value) if isinstance(value, Path) else fields_of(value)


def require_choice(keyword: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{keyword} must be one of {', '.join(choices)}, not {value!r}.")


def require_profile(profile: object) -> None:
    if not isinstance(profile, str | os.PathLike | None):
        raise InputError(f"profile takes the path of a profile, not {profile!r}.")


def require_rows(top: object) -> int:
    if not isinstance(top, int) or top < 0:
        raise InputError(f"--top takes a number of rows, or 0 for all, not {top!r}.")
    return top
