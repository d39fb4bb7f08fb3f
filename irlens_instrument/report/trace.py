"""`irlens view -o FILE.txt`: each pass with its status and its structure diff."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from irlens_instrument.analysis.diff.structure import structure_diff
from irlens_instrument.analysis.passes.effects import Detail, Effect, PassRow, effect_of
from irlens_instrument.analysis.work import Work, serially
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.passes import Pass
from irlens_instrument.errors import InputError
from irlens_instrument.history import branches
from irlens_instrument.report.diff import structure_as_text
from irlens_instrument.report.passes import closing_lines
from irlens_instrument.report.terminal import Pen

_CONTEXT = 3


def as_text(compile: Compile, work: Work = serially) -> Iterator[str]:
    pen = Pen()
    title = pen(f"{compile.name} ({compile.compiler}, {compile.status})")
    yield from (title, "=" * len(title), *map(pen, compile.notes), "")
    weights = [step.after is not step.before for step in compile.passes]
    rows = []
    for step, (effect, text) in zip(
        compile.passes, work(partial(_pass, compile), compile.passes, weights), strict=True
    ):
        rows.append(PassRow(step, effect))
        yield text
    yield from ("", *map(pen, closing_lines(compile, rows)), "")


def _pass(compile: Compile, step: Pass) -> tuple[Effect, str]:
    pen = Pen()
    effect = effect_of(compile, Detail(), step)
    counts = f", +{effect.added} -{effect.removed}" if effect.status == "changed" else ""
    body = [pen(line) for line in step.log.splitlines()]
    if step.after and effect.status == "changed":
        try:
            found = structure_diff(step.before, step.after, in_other_branches=branches.in_other_branches(compile, step))
            body += structure_as_text(found, pen, _CONTEXT)
        except InputError:
            body.append("This IR has no structure to compare.")
    lines = [pen(f"{step.id} {step.name}: {effect.status}{counts}"), *(f"    {line}".rstrip() for line in body)]
    return effect, "\n".join([*lines, ""] if body else lines)
