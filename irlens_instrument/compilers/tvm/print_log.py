"""Reading what TVM's instruments `PrintAfterAll` and `PrintBeforeAll` print."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from irlens_instrument.compilers.logs import sections
from irlens_instrument.compilers.steps import Step
from irlens_instrument.compilers.tvm.compiles import compiles_of
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import log_entry
from irlens_instrument.dumps.scratch import Spool
from irlens_instrument.errors import InputError

_HEADER = re.compile(r'(Before|After) Running Pass: .*?name(?:="|: )([^",\n]++).*')
# Standard output is buffered, so what goes to standard error can land in the middle of a line of it.
_LOGGED = re.compile(r"\[\d\d:\d\d:\d\d\] \S++ (?:Warning: )?(.*)\n|\d{4}-\d\d-\d\d [\d:]++ ++\[TileLang:.*\n")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?>(?:(?: .*)?\n)*)(.*)")
_OTHER_OUTPUT = re.compile(r"^(?: {1,3}\[|(?!def |class |[\s#@}/]|primfn|import |from ))", re.MULTILINE)
_CODE = re.compile(r"^ {4,}+\S.*\b[TRI]\.\w", re.MULTILINE)


def read(path: Path) -> list[Compile]:
    spool = Spool()
    prints: list[Step] = []
    errors: list[str | None] = []
    # The buffer of standard output hides when a message was written, and so by which pass.
    warnings: list[str] = []
    for section in sections(path, _HEADER) if path.is_file() else ():
        side, name = section.header.groups()
        warnings += (match[1] for match in _LOGGED.finditer(section.text) if "Warning: " in match[0] and match[1])
        code, error = _code_and_error(_LOGGED.sub("", section.text))
        errors.append(error)
        if code.strip():
            snapshot = spool.snapshot(code + "\n", section.origin)
            prints.append(Step(name, before=snapshot) if side == "Before" else Step(name, after=snapshot))
    if errors and not prints:
        raise InputError(f"{path}: it names TVM's passes, but has none of their IR. Save the whole output.")
    has_before = any(step.before for step in prints)
    if has_before and any(step.after for step in prints):
        compiles = compiles_of(_tree(prints), path, "tree")
    else:
        compiles = compiles_of(prints, path, "outer-first" if has_before else "inner-first")
    if compiles:
        compiles[-1] = _ended(compiles[-1], next(filter(None, reversed(errors[-2:])), None))
    return [replace(compile, warnings=tuple(dict.fromkeys(warnings))) for compile in compiles]


def _code_and_error(text: str) -> tuple[str, str | None]:
    """The code is empty if the log ends before it."""
    if traceback := _TRACEBACK.search(text):
        text = text[: traceback.start()] + (text[traceback.end() + 1 :] if _CODE.search(text, traceback.end()) else "")
    text = text.lstrip("\n")
    end = next(
        (line.start() for line in _OTHER_OUTPUT.finditer(text) if not _CODE.search(text, line.start())), len(text)
    )
    last_line_end = text.find("\n", len(text[:end].rstrip()))
    return text[: end if last_line_end < 0 else last_line_end], traceback[1] if traceback else None


def _tree(prints: Sequence[Step]) -> list[Step]:
    """A pass that threw prints no output."""
    top = Step("")
    running = [top]
    for step in prints:
        if step.before:
            # Only a new compile starts with the input of the first pass that is still running.
            if len(running) > 2 and (step.name, step.before) == (top.nested[0].name, top.nested[0].before):
                del running[1:]
            step.is_failed = True
            running[-1].nested.append(step)
            running.append(step)
        elif depth := next((n for n in reversed(range(len(running))) if running[n].name == step.name), 0):
            running[depth].after, running[depth].is_failed = step.after, False
            del running[depth:]
        else:
            running[-1].nested.append(step)
    return top.nested


def _ended(compile: Compile, error: str | None) -> Compile:
    """Without a traceback, a pass that has no output may have been cut off as well."""
    *passes, last = compile.passes
    if error is None:
        return replace(compile, status="incomplete", error="the log ends there") if last.after is None else compile
    if last.after is None or last.unseen == "output":
        last = replace(last, after=None, unseen=None, log=log_entry("error", error))
    return replace(compile, passes=(*passes, last), status="failed", error=error)
