"""Which of the user's lines stand in a Python loop."""

from __future__ import annotations

import ast
import warnings
from functools import cache

from irlens_instrument.dumps.source_files import SourceFiles

_LOOPS = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)


class SourceLoops:
    def __init__(self, files: SourceFiles) -> None:
        self._files = files
        self._lines = cache(self._lines_in_loops)

    def has(self, source: str) -> bool | None:
        """For a `file:line`. None unless the file at hand is known to be the one that ran."""
        path, _, number = source.rpartition(":")
        line = self._files.line(source)
        lines = self._lines(path) if line and line.is_checked else None
        return None if lines is None else int(number) in lines

    def _lines_in_loops(self, path: str) -> set[int] | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse("\n".join(self._files.lines(path)))
        except (SyntaxError, ValueError, RecursionError):
            return None
        found: set[int] = set()
        # The walk comes to a node before it comes to what is inside it.
        for node in ast.walk(tree):
            if isinstance(node, _LOOPS):
                found.update(range(node.lineno, (node.end_lineno or 0) + 1))
            elif isinstance(node, ast.FunctionDef) or (
                isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda)
            ):
                found.difference_update(range(node.lineno, (node.end_lineno or 0) + 1))
        return found
