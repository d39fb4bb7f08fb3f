"""`diff`: what a pass changed, or how two snapshots differ."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis.diff import lines
from irlens_instrument.analysis.diff.lines import MODULE, Diff, FunctionDiff, Status
from irlens_instrument.analysis.diff.structure import StructureDiff, structure_diff
from irlens_instrument.analysis.scope import Scope, of_ending, of_pass, of_place, of_text
from irlens_instrument.analysis.selection import find_pass, no_such_function, pass_number, snapshot_at
from irlens_instrument.analysis.wording import elided_values
from irlens_instrument.api.request import Other, PassName, Request, Source
from irlens_instrument.api.results.result import Result, require_choice
from irlens_instrument.dumps.locations import looks_like_path
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import elided, module_of, warnings_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.report import diff as report, scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Pen

MODES = ("clean", "text", "structure")


class Sides(NamedTuple):
    title: str
    before: Snapshot
    after: Snapshot | None
    log: str = ""
    in_other_branches: Collection[str] = ()
    endings: Scope = Scope()
    """Of the compiles."""
    unseen: Scope = Scope()
    """What could hide a difference, besides damage to the two texts."""
    is_partial: bool = False
    """Whether the sides stand for whole inputs, of whose compiles irlens picked one."""


@dataclass(frozen=True, kw_only=True, repr=False)
class DiffResult(Result):
    status: Status
    """The same in every mode. It is `unknown` if no change was found, but not all was seen."""
    added: int = 0
    removed: int = 0
    functions: Sequence[FunctionDiff] = ()
    changes: Sequence[str] = ()
    """In the mode `structure`, sentences that sum it up."""
    log: str
    """What the pass wrote: its warnings, and its error."""
    _title: str
    _context: int = 0
    _lines: Diff | None = None
    _structure: StructureDiff | None = None
    elided: int = 0
    """How many values the printer left out with no digest, so that they could differ unseen."""

    def text_lines(self, pen: Pen) -> Iterator[str]:
        outcome = f"{self.status}, +{self.added} -{self.removed}" if self._lines else "failed, and so has no output"
        yield pen(f"{self._title}: {outcome}", "bold")
        yield from scope_report.as_text(self.scope, pen)
        if self.elided and self.status != "changed":
            yield pen(f"Not compared: {elided_values(self.elided)}.", "yellow")
        yield from (pen(line, "yellow") for line in self.log.splitlines())
        if self._lines:
            yield ""
            if self.status == "unknown" and not (self.added or self.removed):
                yield "Nothing differs in what was read."
            elif self._structure:
                yield from report.structure_as_text(self._structure, pen, self._context)
            else:
                yield from report.as_text(self._lines, pen, self._context)

    def _json(self) -> dict[str, object]:
        counts = fields_of(self, "status", "added", "removed")
        if self._lines is None:
            return counts | {"functions": [], "log": self.log}
        functions = [report.function_as_json(self._lines, function, self._context) for function in self.functions]
        found = {"mode": self._lines.mode, **counts, "functions": functions}
        if tree := self._structure:
            hunks = report.hunks_as_json(tree, tree.segments, self._context)
            found |= {"mode": "structure", "changes": self.changes, "hunks": hunks}
        return found | fields_of(self, "log", "elided")


def diff(
    ask: Request, first: PassName | Other, second: PassName | None, mode: str, function: str | None, context: int
) -> DiffResult:
    compile = ask.compile(first)
    if second is not None:
        sides = _between_passes(compile, ask.word(first, compile), ask.word(second, compile))
    elif isinstance(first, Source | os.PathLike) or (isinstance(first, str) and _names_other_input(compile, first)):
        sides = _between_compiles(compile, ask.compile(other=first), covers_inputs=ask.is_narrowed)
    else:
        sides = around_pass(compile, ask.word(first, compile))
    return diff_of(sides, mode, function, context)


def diff_of(sides: Sides, mode: str = "clean", function: str | None = None, context: int = 3) -> DiffResult:
    require_choice("mode", mode, MODES)
    title, before, after, log, others, endings, unseen, is_partial = sides
    if after is None:
        return DiffResult(status="failed", log=log, scope=endings, _title=title)
    found = lines.diff(
        before, after, "text" if mode == "text" else "clean", function=function, in_other_branches=others
    )
    if function is not None and not found.functions:
        raise no_such_function(title, function, [each.name for each in module_of(after).functions])
    tree = structure_diff(before, after, function=function, in_other_branches=others) if mode == "structure" else None
    texts = of_text(before) | of_text(after)
    # A line that a parser cannot read is still compared as text.
    uncompared = Scope(unread=(*before.unread, *after.unread), missing=texts.missing)
    differs = (uncompared | unseen).verdict(found.status == "changed")
    is_unknown = differs is None or (not differs and is_partial)
    return DiffResult(
        status="unknown" if is_unknown else found.status,
        added=(tree or found).added,
        removed=(tree or found).removed,
        functions=[part for part in found.functions if part.name != MODULE or part.added or part.removed],
        changes=tree.changes if tree else (),
        log=log,
        _title=title,
        _context=max(context, 0),
        _lines=found,
        _structure=tree,
        elided=elided(after),
        scope=endings | texts | (unseen if is_unknown else Scope()),
        notes=[*warnings_of(module_of(before)), *warnings_of(module_of(after))],
    )


def around_pass(compile: Compile, wanted: str) -> Sides:
    if wanted == "final" and compile.passes:
        ending = of_pass(compile, compile.passes[0]) | of_ending(compile)
        return Sides("all passes", compile.start, branches.final(compile), endings=ending, unseen=ending)
    if wanted in ("frontend", "code"):
        raise InputError(f"the {wanted} is no pass, and has nothing to be compared with. `irlens show` prints it.")
    step = find_pass(compile, wanted)
    others = branches.in_other_branches(compile, step)
    unseen = of_pass(compile, step)
    return Sides(
        f"{step.id} {step.name}", step.before, step.after, step.log, others, of_ending(compile) | unseen, unseen
    )


def _between_passes(compile: Compile, first: str, second: str) -> Sides:
    before, after, ending = snapshot_at(compile, first), snapshot_at(compile, second), of_ending(compile)
    unseen = ending if "final" in (first, second) else Scope()
    unseen |= of_place(compile, first) | of_place(compile, second)
    others: Collection[str] = ()
    if not {first, second} & {"final", "code"}:
        others = branches.parted_between(compile, pass_number(compile, first), pass_number(compile, second))
    return Sides(f"{first} -> {second}", before, after, "", others, ending | unseen, unseen)


def _between_compiles(first: Compile, second: Compile, *, covers_inputs: bool) -> Sides:
    title, endings = f"{first.path} -> {second.path}", of_ending(first) | of_ending(second)
    unseen = endings | _elided_difference(first, second)
    before, after = branches.final(first), branches.final(second)
    return Sides(title, before, after, endings=endings, unseen=unseen, is_partial=not covers_inputs)


def _elided_difference(first: Compile, second: Compile) -> Scope:
    """A difference between the frontends may live on in a constant that the final IR does not print."""
    one, other, final = first.frontend, second.frontend, branches.final(second)
    is_translated = one.language is other.language is not final.language
    if is_translated and elided(final) and lines.status_of(one, other) == "changed":
        return Scope(missing=("the frontends differ, and the final IR leaves out constants that come from them",))
    return Scope()


def _names_other_input(compile: Compile, word: str) -> bool:
    """Whether the one argument of a diff is a path, and not a pass of `compile`."""
    names = {name for step in compile.walk() for name in (step.id, step.name, step.qualified_name)}
    return looks_like_path(word) and word.partition("#")[0] not in names | {"final"}
