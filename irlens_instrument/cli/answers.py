"""Asking the Python interface a question, and printing its answer."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from irlens_instrument.api.questions import Input
from irlens_instrument.api.results.result import Result
from irlens_instrument.cli.output import note, write
from irlens_instrument.cli.progress import with_progress
from irlens_instrument.report.terminal import Pen


class CommandInput(Input):
    """A command owns its process, so it may fork and draw a progress bar."""

    _work = staticmethod(with_progress)

    def __init__(self, path: Path | None, arguments: Namespace) -> None:
        super().__init__(path)
        self._wants_json = arguments.json

    def _announce(self, notes: Sequence[str]) -> None:
        """`print_result` puts them after the result, where a long one does not scroll them away."""


def print_result(result: Result, arguments: Namespace) -> None:
    scope_lines: list[str] = []
    try:
        if arguments.json:
            write(result.json_text(2 if sys.stdout.isatty() else None) + "\n")
        else:
            lines = iter(result.text_lines(_pen()))
            while batch := list(islice(lines, 100)):
                write("\n".join(batch) + "\n")
                scope_lines += (line for line in batch if "Scope: " in line)
            sys.stdout.flush()
    finally:
        for text in result.notes_beside(scope_lines):
            note(text)


def _pen() -> Pen:
    if not sys.stdout.isatty():
        return Pen()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Pen(colour, os.get_terminal_size(sys.stdout.fileno()).columns)
