"""Which line of the user's program each line of printed IR came from."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

from irlens_tvm import callers
from irlens_tvm.internals import elements, ffi, fields, source_span, tvm

_MARK = "# irlens:"
_BLOCKS = ("init", "body", "seq", "then_case", "else_case", "block")
_ALLOCATION = re.compile(r"^ ++(\w++) = T\.sblock_alloc_buffer\(.*", re.MULTILINE)


def marked_text(mod: Any) -> str:
    """The module, printed with a comment on each statement that has a position. Empty if none has."""
    marks: dict[Any, str] = {}
    buffers: list[Any] = []
    for node in _statements(mod):
        own = fields(node)
        buffers += elements(own["alloc_buffers"].getter(node)) if "alloc_buffers" in own else ()
        if _can_be_marked(node) and (position := _position(node)):
            marks[node] = _MARK[2:] + position
    return _with_buffers(str(mod.script(obj_to_annotate=marks)), buffers) if marks else ""


def find_callers(frontend: Any) -> None:
    """From now on, what TileLang's macros have emitted in this module is marked with the line that called them."""
    if "tilelang" in sys.modules:
        spans = ((node, source_span(node)) for node in _statements(frontend) if _can_be_marked(node))
        placed = ((node, span) for node, span in spans if span and span.source_name)
        callers.learn([callers.Placed(node, span, str(span.source_name.name), span.line) for node, span in placed])


def _statements(mod: Any) -> Iterator[Any]:
    """In the order of the text."""
    functions = sorted(mod.functions.items(), key=lambda item: item[0].name_hint, reverse=True)
    pending = [function.body for _, function in functions if isinstance(function, tvm.tirx.PrimFunc)]
    while pending:
        node = pending.pop()
        if isinstance(node, ffi.Array):
            pending += reversed(list(elements(node)))
        elif isinstance(node, tvm.tirx.Stmt):
            own = fields(node)
            pending += (own[name].getter(node) for name in reversed(_BLOCKS) if name in own)
            yield node


def _can_be_marked(node: Any) -> bool:
    """A mark would make the printer indent what follows an attribute, and has no line on a sequence."""
    return not isinstance(node, tvm.tirx.AttrStmt | tvm.tirx.SeqStmt)


def _with_buffers(marked: str, buffers: list[Any]) -> str:
    """The printer cannot mark a block's buffers, but declares them in the order of `buffers`."""
    names = _ALLOCATION.findall(marked)
    if len(names) != len(buffers) or not all(
        name.startswith(str(each.name)) for name, each in zip(names, buffers, strict=True)
    ):
        return marked
    positions = map(_position, buffers)
    return _ALLOCATION.sub(lambda line: f"{line[0]}  {_MARK}{at}" if (at := next(positions)) else line[0], marked)


def _position(node: Any) -> str | None:
    span = source_span(node)
    if not (span and span.source_name):
        return None
    return callers.caller_of(span) or f"{span.source_name.name}:{span.line}"


def source_lines(marked: str, text: str) -> dict[int, str]:
    """The source position of each line of `text`, from 0.

    The marks change the layout, so the two texts are aligned first.
    """
    if not marked:
        return {}
    from irlens.plugin import common

    lines: list[str] = []
    sources: dict[int, str] = {}
    for line in marked.split("\n"):
        code, mark, source = line.partition(_MARK)
        if mark:
            sources[len(lines)] = source
        # The mark of a compound statement has a line of its own, above it.
        lines += [code.strip()] if code.strip() or not mark else []
    plain = [line.strip() for line in text.split("\n")]
    return {j: sources[i] for i, j in common(lines, plain) if i in sources}
