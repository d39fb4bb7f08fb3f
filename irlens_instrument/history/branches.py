"""Compiles that fork: which functions took another branch, and what the final program is."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import function_names, module_of
from irlens_instrument.dumps.passes import FRONTEND, UNNAMED_BRANCH, Pass
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.languages import TEXT
from irlens_instrument.ir.protocol import lines_of

_WHOLE = ""
"""Stands for all of a text whose functions are not known."""


def in_other_branches(compile: Compile, step: Pass) -> frozenset[str]:
    """The functions that `step` drops and that another branch of its fork keeps. They do not count as removed."""
    siblings = [each for each in compile.passes if each.follows == step.follows and each is not step]
    if not siblings or step.after is None:
        return frozenset()
    # A function that was lowered to something else has not left the branch.
    if step.after.language is not step.before.language or _parts(step.after) == {_WHOLE}:
        return frozenset()
    taken = frozenset().union(*(function_names(each.after) for each in siblings if each.after))
    return (taken & function_names(step.before)) - function_names(step.after)


def followed(compile: Compile, step: Pass) -> Snapshot:
    """The output that a top-level pass works on. Its own input is this, or a part of it."""
    if step.follows in (None, FRONTEND):
        return compile.frontend
    earlier = compile.passes[int(step.follows or 0) - 1]
    return earlier.after or earlier.before


def left_behind(compile: Compile, step: Pass) -> frozenset[str]:
    """The functions that are not handed on to a top-level pass, as Relax's are not to TIR's. They are not removed."""
    earlier = followed(compile, step)
    return frozenset() if earlier.same_as(step.before) else function_names(earlier) - function_names(step.before)


def leading_to(compile: Compile, index: int) -> set[int]:
    """The numbers of a top-level pass and of those whose work it goes on with, down to 0 for the frontend."""
    numbers = {index}
    while index:
        numbers.add(index := int(compile.passes[index - 1].follows or 0))
    return numbers


def parted_between(compile: Compile, first: int, second: int) -> frozenset[str]:
    """The functions that go to other branches on the way from one top-level pass's output to a later one's."""
    way = leading_to(compile, second)
    steps = [compile.passes[index - 1] for index in way if index > first and first in way]
    return frozenset().union(*(left_behind(compile, step) | in_other_branches(compile, step) for step in steps))


def innermost_changes(compile: Compile, step: Pass) -> Iterator[tuple[Pass, Snapshot, Snapshot]]:
    """Each change of the IR during a pass, with the innermost pass that was running."""
    state = step.before
    last = step.nested[-1].after if step.nested else None
    is_same_module = compile.conventions.nested_passes_edit_module or (last and step.after and last.same_as(step.after))
    if is_same_module and not step.unseen:
        for inner in step.nested:
            yield step, state, inner.before
            yield from innermost_changes(compile, inner)
            state = inner.after or inner.before
    if step.after:
        yield step, state, step.after


def final(compile: Compile) -> Snapshot:
    """The end of every branch, in one text. For a compile that failed, the last IR that it reached."""
    passes = compile.passes
    if all(step.follows == str(n) and step.before is followed(compile, step) for n, step in enumerate(passes)):
        return (passes[-1].after or passes[-1].before) if passes else compile.frontend
    ends = _ends(compile)
    if len(ends) == 1 and ends[0][1] == _parts(ends[0][0]):
        return ends[0][0]
    if not ends:
        return passes[-1].after or passes[-1].before
    lines: list[str] = []
    sources = {}
    for snapshot, names in ends:
        text, known = lines_of(snapshot.text()), snapshot.sources()
        for number in _lines_with(snapshot, names):
            if number in known:
                sources[len(lines)] = known[number]
            lines.append(text[number])
        lines.append("")
    languages = {snapshot.language for snapshot, _ in ends}
    languages = {language for language in languages if all(language is not other.includes for other in languages)}
    language = languages.pop() if len(languages) == 1 else TEXT
    return Snapshot(f"{compile.path} (final)", "\n".join(lines), sources, language=language)


def places_in_final(compile: Compile) -> list[tuple[Snapshot, int] | None]:
    """For a `final` that joins several snapshots, where each of its lines is from."""
    parts = ([*((snapshot, n) for n in _lines_with(snapshot, names)), None] for snapshot, names in _ends(compile))
    return [place for part in parts for place in part]


def _ends(compile: Compile) -> Sequence[tuple[Snapshot, set[str]]]:
    """The snapshots that make up the final program, each with the functions whose last version it holds."""
    # Each named branch has its own version of a function. An unnamed one is a dead end, which a later one replaces.
    latest = {("", name): compile.frontend for name in _parts(compile.frontend)}
    branches = {FRONTEND: ""}
    for step in compile.passes:
        inherited = branches[step.follows or FRONTEND]
        branch = branches[step.id] = inherited if step.branch.startswith(UNNAMED_BRANCH) else step.branch
        output = step.after or step.before
        for name in (_parts(step.before) | _parts(output)) - in_other_branches(compile, step):
            latest.pop((inherited, name), None)
            latest.pop((branch, name), None)
        latest |= {(branch, name): output for name in _parts(output)}
    order = {step.after or step.before: number for number, step in enumerate(compile.passes)}
    snapshots = sorted(set(latest.values()), key=lambda snapshot: order.get(snapshot, -1))
    return [(each, {name for (_, name), holder in latest.items() if holder is each}) for each in snapshots]


@lru_cache(maxsize=1024)
def _parts(snapshot: Snapshot) -> frozenset[str]:
    names = function_names(snapshot)
    if names or ((ops := module_of(snapshot).ops).are_known and not any(ops)):
        return names
    return frozenset({_WHOLE})


def _lines_with(snapshot: Snapshot, names: Collection[str]) -> list[int]:
    """The lines of a snapshot, without its other functions and the blank line after each."""
    module = module_of(snapshot)
    lines = lines_of(module.text)
    dropped: set[int] = set()
    for function in module.functions:
        if function.name not in names:
            blank = lines[function.stop : function.stop + 1] == [""]
            dropped.update(range(function.start, function.stop + blank))
    return [number for number in range(len(lines)) if number not in dropped]
