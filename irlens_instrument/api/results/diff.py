"""`diff`: what a pass changed, or how two snapshots differ."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from irlens_instrument.analysis.diff import lines
from irlens_instrument.analysis.diff.lines import MODULE, Diff, FunctionStatus, Status
from irlens_instrument.analysis.diff.structure import StructureDiff, structure_diff
from irlens_instrument.analysis.scope import Scope, of_ending, of_pass, of_place, of_text
from irlens_instrument.analysis.selection import find_pass, no_such_function, pass_number, snapshot_at
from irlens_instrument.analysis.wording import elided_values
from irlens_instrument.api.results.result import Result, require_choice
from irlens_instrument.dumps.locations import looks_like_path
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import elided, module_of, warnings_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.report import diff as report
from irlens_instrument.report import scope as scope_report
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
    are_inputs: bool = False
    """Whether the sides stand for whole inputs, so that the verdict needs all their compiles."""


@dataclass(frozen=True)
class FunctionChange:
    name: str
    old_name: str
    status: FunctionStatus
    added: int
    removed: int


@dataclass(frozen=True, repr=False)
class DiffResult(Result):
    status: Status
    """The same in every mode. It is `unknown` if no change was found, but not all was seen."""
    added: int
    removed: int
    functions: tuple[FunctionChange, ...]
    changes: tuple[str, ...]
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
        if self._lines is None:
            return {"status": self.status, "added": 0, "removed": 0, "functions": [], "log": self.log}
        structure = report.structure_as_json(self._structure, self._context) if self._structure else {}
        own = {"status": self.status, "log": self.log, "elided": self.elided}
        return report.as_json(self._lines, self._context) | structure | own


def diff(sides: Sides, mode: str, function: str | None, context: int, *, covers_input: bool) -> DiffResult:
    """`covers_input` is false if irlens picked one of several compiles."""
    require_choice("mode", mode, MODES)
    title, before, after, log, others, endings, unseen, are_inputs = sides
    if after is None:
        return DiffResult("failed", 0, 0, (), (), log, title, scope=endings)
    found = lines.diff(
        before, after, "text" if mode == "text" else "clean", function=function, in_other_branches=others
    )
    if function is not None and not found.functions:
        raise no_such_function(title, function, [each.name for each in module_of(after).functions])
    tree = structure_diff(before, after, function=function, in_other_branches=others) if mode == "structure" else None
    functions = tuple(
        FunctionChange(each.name, each.old_name, each.status, each.added, each.removed)
        for each in found.functions
        if each.name != MODULE or each.added or each.removed
    )
    texts = of_text(before) | of_text(after)
    # A line that a parser cannot read is still compared as text.
    uncompared = Scope(unread=(*before.unread, *after.unread), missing=texts.missing)
    differs = (uncompared | unseen).verdict(found.status == "changed")
    is_unknown = differs is None or (not differs and are_inputs and not covers_input)
    return DiffResult(
        "unknown" if is_unknown else found.status,
        (tree or found).added,
        (tree or found).removed,
        functions,
        tuple(tree.changes) if tree else (),
        log,
        title,
        max(context, 0),
        found,
        tree,
        elided(after),
        scope=endings | texts | (unseen if is_unknown else Scope()),
        notes=tuple(dict.fromkeys([*warnings_of(module_of(before)), *warnings_of(module_of(after))])),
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


def between_passes(compile: Compile, first: str, second: str) -> Sides:
    before, after, ending = snapshot_at(compile, first), snapshot_at(compile, second), of_ending(compile)
    unseen = ending if "final" in (first, second) else Scope()
    unseen |= of_place(compile, first) | of_place(compile, second)
    others: Collection[str] = ()
    if not {first, second} & {"final", "code"}:
        others = branches.parted_between(compile, pass_number(compile, first), pass_number(compile, second))
    return Sides(f"{first} -> {second}", before, after, "", others, ending | unseen, unseen)


def between_compiles(first: Compile, second: Compile) -> Sides:
    title, endings = f"{first.path} -> {second.path}", of_ending(first) | of_ending(second)
    unseen = endings | _elided_difference(first, second)
    return Sides(title, branches.final(first), branches.final(second), endings=endings, unseen=unseen, are_inputs=True)


def _elided_difference(first: Compile, second: Compile) -> Scope:
    """A difference between the frontends may live on in a constant that the final IR does not print."""
    one, other, final = first.frontend, second.frontend, branches.final(second)
    is_translated = one.language is other.language is not final.language
    if is_translated and elided(final) and lines.status_of(one, other) == "changed":
        return Scope(missing=("the frontends differ, and the final IR leaves out constants that come from them",))
    return Scope()


def names_other_input(compile: Compile, word: str) -> bool:
    """Whether the one argument of a diff is a path, and not a pass of `compile`."""
    names = {name for step in compile.walk() for name in (step.id, step.name, step.qualified_name)}
    return looks_like_path(word) and word.partition("#")[0] not in names | {"final"}
