"""Which line of the user's program each line of printed IR came from."""

from __future__ import annotations

import re
from typing import Any

from irlens_instrument.ir.sequences import common
from irlens_tvm.internals import ffi, fields, source_span, tvm

_MARK = re.compile(r" *# @(\d+)$")
_BLOCKS = ("body", "seq", "then_case", "else_case", "block", "init")


def source_lines(mod: Any, text: str) -> dict[int, str]:
    """By line of `text`, from 0. The printer is asked to mark each statement, and the marks are read back."""
    marks: dict[Any, str] = {}
    sources: list[str] = []
    pending = [function.body for function in mod.functions.values() if isinstance(function, tvm.tirx.PrimFunc)]
    while pending:
        node = pending.pop()
        if isinstance(node, ffi.Array):
            pending.extend(node)
        elif isinstance(node, tvm.tirx.Stmt):
            pending += (field.getter(node) for name, field in fields(node).items() if name in _BLOCKS)
            span = source_span(node)
            # A mark would make the printer indent what follows an attribute, and has no line on a sequence.
            if span and span.source_name and not isinstance(node, tvm.tirx.AttrStmt | tvm.tirx.SeqStmt):
                marks[node] = f"@{len(sources)}"
                sources.append(f"{span.source_name.name}:{span.line}")
    if not marks:
        return {}
    lines: list[str] = []
    marked: dict[int, str] = {}
    for line in mod.script(obj_to_annotate=marks).split("\n"):
        if mark := _MARK.search(line):
            marked[len(lines)] = sources[int(mark[1])]
            line = line[: mark.start()]
        # The mark of a compound statement has a line of its own, above it.
        lines += [line.strip()] if line or not mark else []
    plain = [line.strip() for line in text.split("\n")]
    return {j: marked[i] for i, j in common(lines, plain) if i in marked}
