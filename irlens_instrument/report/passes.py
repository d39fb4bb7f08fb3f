"""`irlens passes`, as text and as JSON."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from irlens_instrument.analysis.passes.effects import PassRow
from irlens_instrument.analysis.passes.times import Times, time_spent
from irlens_instrument.analysis.scope import Scope, of_ending
from irlens_instrument.dumps.model import Compile
from irlens_instrument.phrases import counted
from irlens_instrument.report import scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import STATUS_STYLES, Cell, Pen

_LOG_LINES = 6


class Layout(NamedTuple):
    changed: bool
    no_op: bool
    nested: bool
    by_time: bool
    top: int = 0
    """The most passes in the table, or 0 for all."""

    def shows(self, row: PassRow) -> bool:
        if row.effect.status == "unknown":
            return not self.changed and not self.no_op
        return not self.changed if row.effect.status == "no-op" else not self.no_op


def as_text(compile: Compile, rows: Sequence[PassRow], layout: Layout, scope: Scope, pen: Pen) -> Iterator[str]:
    rank = f", rank {compile.process}" if compile.process else ""
    compiler = f"{compile.compiler}, " if compile.has_known_compiler else ""
    yield pen(compile.name, "bold") + pen(f" ({compiler}{compile.status}{rank})  {compile.path}")
    timed = layout.by_time or compile.level == "timed"
    chosen = list(filter(layout.shows, rows))
    rest = chosen[layout.top :] if layout.top else []
    shown = list(_flattened(chosen[: layout.top or None], layout))
    if shown:
        yield ""
        headings = [">#", "pass", "status", ">added", ">removed", ">warnings", ">ms", "pipeline", "summary"]
        table = _table_rows(compile, shown, timed=timed, in_stages=not layout.by_time)
        yield from pen.table(headings, [*table, *_code_rows(compile, timed=timed)])
    if rest:
        taken = f", with {_milliseconds(sum(row.step.seconds or 0 for row in rest))} ms" if timed else ""
        yield pen(f"... and {len(rest)} more{taken}. --top 0 shows all.", "dim")
    for step in dict.fromkeys(inner for row in (*shown, *rest) for inner in row.step.walk()):
        for warning in dict.fromkeys(step.warnings):
            yield from _message(f"{step.id} {step.name}: warning: ", warning, "yellow", pen)
        if step.error:
            yield from _message(f"{step.id} {step.name}: error: ", step.error, "bold red", pen)
    for warning in dict.fromkeys(compile.warnings):
        yield from _message("warning, from no known pass: ", warning, "yellow", pen)
    yield ""
    if timed and (times := time_spent(compile)):
        yield pen(_times_line(times, compile.invocation.assembler_seconds))
    # The closing lines say more exactly how the compile ended.
    ending = () if compile.status == "complete" else of_ending(compile).missing
    yield from scope_report.as_text(
        replace(scope, missing=tuple(each for each in scope.missing if each not in ending)), pen
    )
    yield from map(pen, closing_lines(compile, rows))


def closing_lines(compile: Compile, rows: Sequence[PassRow]) -> Iterator[str]:
    yield from ending_lines(compile, rows)
    counts = Counter(row.effect.status for row in rows)
    if counts["renamed"]:
        yield f"The count below includes {counts['renamed']} that only renamed things."
    yield tally(rows)


def tally(rows: Sequence[PassRow]) -> str:
    return f"{sum(row.effect.status in ('changed', 'renamed') for row in rows)} of {len(rows)} passes changed the IR"


def ending_lines(compile: Compile, rows: Sequence[PassRow]) -> Iterator[str]:
    """How the compile ended, and which passes its dump lacks."""
    failed = [inner for row in rows for inner in row.step.walk() if row.step.after is None and inner.after is None]
    where = f" in {' > '.join(step.name for step in failed)} (pass {failed[-1].id})" if failed else ""
    if compile.status == "failed":
        yield (f"The compile failed{where}." if failed else f"The compile failed outside its passes: {compile.error}")
    elif compile.status == "incomplete" and compile.error and not failed:
        yield f"The dump is incomplete, so passes are missing from this list: {compile.error}."
    elif compile.status == "incomplete":
        why = compile.error or "the process died, the disk filled, or it is still compiling"
        yield f"The dump is incomplete. It stops{where or ' after the last pass shown'}: {why}."
    elif compile.status == "cached":
        advice = "" if compile.notes else " Record it with recompile=True."
        yield f"This compile came from a cache, so no pass ran.{advice}"
    elif not compile.lists_no_ops and compile.level in ("changed", "timed"):
        yield "Passes that changed nothing were mostly not dumped, and so are missing from this list."
    elif compile.level == "final" and rows:
        yield "Only the first and the last IR were dumped."


def as_json(compile: Compile, rows: Sequence[PassRow], layout: Layout) -> dict[str, object]:
    return {
        **fields_of(compile, "name", "path", "compiler", "status", "error", "level", "lists_no_ops"),
        "seconds": compile.invocation.seconds,
        "time": time_spent(compile),
        "assembler_seconds": compile.invocation.assembler_seconds,
        "warnings": compile.warnings,
        "passes": [fields_of(row.step, "index", "stage", "branch") | _row(row) for row in rows if layout.shows(row)],
    }


def _row(row: PassRow) -> dict[str, object]:
    return {
        **fields_of(row.step, "id", "name", "qualified_name", "kind", "pipeline"),
        **fields_of(row.effect, "status", "added", "removed", "text_added", "text_removed", "summary"),
        **fields_of(row.step, "seconds", "warnings", "error"),
        "flops": row.effect.saving and row.effect.saving.flops,
        "bytes": row.effect.saving and row.effect.saving.bytes,
        "nested": [_row(inner) for inner in row.nested],
    }


def _flattened(rows: Sequence[PassRow], layout: Layout) -> Iterator[PassRow]:
    for row in filter(layout.shows, rows):
        yield row
        yield from _flattened(row.nested, layout) if layout.nested else ()


def _table_rows(compile: Compile, rows: Sequence[PassRow], *, timed: bool, in_stages: bool) -> Iterator[list[Cell]]:
    """A stage that is more than its pipeline's name gets a heading. A pipeline is named where it begins."""
    stage = pipeline = None
    for row in rows:
        step, effect = row.step, row.effect
        heading = ", ".join(filter(None, dict.fromkeys([step.stage, step.branch])))
        is_new_stage = step.stage and heading != stage and in_stages
        if is_new_stage and (heading != step.pipeline or stage not in (None, pipeline)):
            yield ["", (f"[{heading}]", "bold blue"), *[""] * 7]
        dim = "dim" if effect.status == "no-op" else ""
        short_pipeline = re.sub(compile.conventions.pipeline_prefix, "", step.pipeline)
        counted_lines = effect.status == "changed"
        yield [
            (step.id, dim),
            ("  " * step.id.count(".") + step.name, dim),
            (effect.status, STATUS_STYLES[effect.status]),
            (f"+{effect.added}" if counted_lines else "", "green"),
            (f"-{effect.removed}" if counted_lines else "", "red"),
            (str(sum(len(inner.warnings) for inner in step.walk()) or ""), "yellow"),
            (_milliseconds(step.seconds) if timed else "", dim),
            (short_pipeline if step.pipeline != pipeline or not in_stages else "", "dim"),
            effect.summary if effect.status != "failed" else "",
        ]
        stage = stage if "." in step.id else heading
        pipeline = step.pipeline


def _code_rows(compile: Compile, *, timed: bool) -> Iterator[list[Cell]]:
    if compile.code:
        yield ["", ("[code generation]", "bold blue"), *[""] * 7]
        duration = _milliseconds(compile.invocation.codegen_seconds) if timed else ""
        yield ["", "code", *[""] * 4, duration, "", f"{counted(len(compile.code), 'file')}: `irlens show code`"]


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{1000 * seconds:.1f}"


def _times_line(times: Times, assembler: float | None) -> str:
    code = "" if times.codegen is None else f", {times.codegen:.2f} s in code generation"
    if times.codegen is not None and assembler is not None:
        code += f" ({max(times.codegen - assembler, 0):.2f} s in LLVM, {assembler:.2f} s in the assembler)"
    unaccounted = f"{times.unaccounted:.2f} s unaccounted for"
    return f"The compile took {times.total:.2f} s in total: {times.passes:.2f} s in passes{code}, and {unaccounted}."


def _message(heading: str, text: str, style: str, pen: Pen) -> Iterator[str]:
    first, *rest = text.splitlines() or [""]
    yield ""
    yield pen(heading, style) + pen(first)
    yield from map(pen, rest[:_LOG_LINES])
    if len(rest) > _LOG_LINES:
        yield pen(f"  ({counted(len(rest) - _LOG_LINES, 'more line')})", "dim")
