"""Reading what TVM's instruments `PrintAfterAll` and `PrintBeforeAll` print."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from irlens_instrument.compilers.logs import Section, sections
from irlens_instrument.compilers.steps import Step
from irlens_instrument.compilers.tvm.compiles import compiles_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import log_entry
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError

_HEADER = re.compile(r'(Before|After) Running Pass: .*?name(?:="|: )([^",\n]++).*')
# Standard output is buffered, so what goes to standard error can land in the middle of a line of it.
_LOGGED = re.compile(r"\[\d\d:\d\d:\d\d\] \S++ (?:Warning: )?(.*)\n|\d{4}-\d\d-\d\d [\d:]++ ++\[TileLang:.*\n")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:(?: .*)?\n)*+(.*)")
_OTHER_OUTPUT = re.compile(r"^(?: {1,3}\[|(?!def |class |[\s#@}/]|primfn|import |from ))", re.MULTILINE)
_CODE = re.compile(r"^ {4,}+\S.*\b[TRI]\.\w", re.MULTILINE)


class _Print(NamedTuple):
    is_before: bool
    name: str
    snapshot: Snapshot | None
    """None if the log ends before it."""
    warnings: Sequence[str]
    error: str | None


def read(path: Path) -> list[Compile]:
    spool = Spool()
    prints = [_print(section, spool) for section in sections(path, _HEADER)] if path.is_file() else []
    if not prints:
        return []
    if not (whole := [each for each in prints if each.snapshot]):
        raise InputError(f"{path}: it names TVM's passes, but has none of their IR. Save the whole output.")
    has_before, has_after = (any(each.is_before is side for each in whole) for side in (True, False))
    if has_before and has_after:
        compiles = compiles_of(_tree(whole), path, "tree")
    else:
        steps = [Step(each.name, *((each.snapshot, None) if has_before else (None, each.snapshot))) for each in whole]
        compiles = compiles_of(steps, path, "outer-first" if has_before else "inner-first")
    # The buffer of standard output hides when a message was written, and so by which pass.
    warnings = tuple(dict.fromkeys(warning for each in prints for warning in each.warnings))
    error = next((each.error for each in reversed(prints[-2:]) if each.error), None)
    return (
        [replace(each, warnings=warnings) for each in (*compiles[:-1], _ended(compiles[-1], error))] if compiles else []
    )


def _print(section: Section, spool: Spool) -> _Print:
    text = section.text
    warnings = [match[1] for match in _LOGGED.finditer(text) if "Warning: " in match[0] and match[1]]
    text = _LOGGED.sub("", text)
    if traceback := _TRACEBACK.search(text):
        text = text[: traceback.start()] + (text[traceback.end() + 1 :] if _CODE.search(text, traceback.end()) else "")
    text = text.lstrip("\n")
    end = next(
        (line.start() for line in _OTHER_OUTPUT.finditer(text) if not _CODE.search(text, line.start())), len(text)
    )
    last_line_end = text.find("\n", len(text[:end].rstrip()))
    code = text[: end if last_line_end < 0 else last_line_end]
    snapshot = spool.snapshot(code + "\n", section.origin) if code.strip() else None
    return _Print(
        section.header[1] == "Before", section.header[2], snapshot, warnings, traceback[1] if traceback else None
    )


def _tree(prints: Sequence[_Print]) -> list[Step]:
    """A pass that threw prints no output."""
    top = Step("")
    running = [top]
    for each in prints:
        # Only a new compile starts with the input of the first pass that is still running.
        if (
            each.is_before
            and len(running) > 2
            and (each.name, each.snapshot) == (top.nested[0].name, top.nested[0].before)
        ):
            del running[1:]
        if each.is_before:
            running.append(Step(each.name, each.snapshot, is_failed=True))
            running[-2].nested.append(running[-1])
        elif depth := next((n for n in reversed(range(len(running))) if running[n].name == each.name), 0):
            running[depth].after, running[depth].is_failed = each.snapshot, False
            del running[depth:]
        else:
            running[-1].nested.append(Step(each.name, after=each.snapshot))
    return top.nested


def _ended(compile: Compile, error: str | None) -> Compile:
    """Without a traceback, a pass that has no output may have been cut off as well."""
    *passes, last = compile.passes
    if error is None:
        return replace(compile, status="incomplete", error="the log ends there") if last.after is None else compile
    if last.after is None or last.unseen == "output":
        last = replace(last, after=None, unseen=None, log=log_entry("error", error))
    return replace(compile, passes=(*passes, last), status="failed", error=error)
