"""The page's description of a compile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.passes.effects import PassRow
from irlens_instrument.analysis.scope import joined, of_passes
from irlens_instrument.compilers.registry import without_glue
from irlens_instrument.compilers.timing import Timing
from irlens_instrument.credentials import concealed
from irlens_instrument.dumps.model import Compile, Measurement
from irlens_instrument.dumps.passes import FRONTEND, Pass
from irlens_instrument.history.branches import left_behind
from irlens_instrument.report.listing import measured_time, outcome
from irlens_instrument.report.passes import ending_lines, tally
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.runtime import share, summary, time_of
from irlens_instrument.report.scope import sentences
from irlens_instrument.report.viewer.code import artifact_entries
from irlens_instrument.report.viewer.contents import Contents
from irlens_instrument.report.viewer.places import Places
from irlens_instrument.report.viewer.sources import file_entries, named_lines
from irlens_instrument.report.viewer.store import Json

_MOST_TIMED = 5


def steps_of(compile: Compile) -> list[Pass]:
    """Every pass that the page shows. The frontend is one that changes nothing."""
    return [_frontend(compile), *compile.walk()]


def compile_entry(
    name: str, compile: Compile, contents: Contents, *, is_discarded: bool = False, with_sources: bool = False
) -> Json:
    rows = [PassRow(step, contents.change(compile, step).effect) for step in compile.passes]
    ends = (each for step in steps_of(compile) for each in (step.before, step.after) if each)
    remarks = list(sentences(joined([of_passes(compile), *(contents.scopes[each] for each in ends)])))
    ending = list(ending_lines(compile, rows))
    is_unexplained = compile.status == "failed" and all(step.after for step in compile.passes)
    frontend = pass_entry(compile, _frontend(compile), contents) | {"status": "input", "stage": ""}
    findings, cost, code = contents.findings[compile], contents.costs[compile], contents.code[compile]
    timing, look = contents.pricing.timings.get(compile), contents.looks[compile]
    advised = (finding.source for finding in (*look.findings, *look.hints))
    named = named_lines(compile, [*cost.sources, *advised])
    return {
        "name": name,
        "compiler": compile.compiler if compile.has_known_compiler else "",
        **fields_of(compile, "status", "process"),
        "tuning": _tuning(compile.invocation.tuning),
        "isDiscarded": is_discarded,
        "error": "\n".join(ending) if is_unexplained else None,
        "tally": _tally(rows),
        "remarks": remarks if is_unexplained else remarks + ending,
        "notes": list(compile.notes),
        "warnings": list(dict.fromkeys(compile.warnings)),
        "settings": list(_settings(compile)),
        "passes": [
            frontend,
            *(pass_entry(compile, step, contents) | _place(compile, step) for step in compile.passes),
        ],
        **(_without_findings(findings) if is_discarded else findings),
        "lineage": contents.lineage[compile],
        "memory": contents.memory[compile].stored(contents.store),
        "cost": contents.store.add(cost.blob),
        "resources": cost.resources,
        "code": contents.store.add(code.blob),
        "files": file_entries(compile, named, contents.store, with_text=with_sources),
        "firstTab": "summary" if _has_more_than_passes(compile) and compile.status != "failed" else "diff",
        "resultPass": Places(without_glue(compile)).final_pass or cost.at or FRONTEND,
        "artifacts": artifact_entries(compile, code, contents.store, contents.use),
        **({"timing": _timing_entry(compile, timing, contents)} if timing else {}),
        "comparison": None,
    }


def _has_more_than_passes(compile: Compile) -> bool:
    return bool(compile.artifacts or compile.configuration.versions)


def _tuning(measurement: Measurement | None) -> list[str]:
    return list(filter(None, [outcome(measurement), measured_time(measurement)])) if measurement else []


def _without_findings(entry: Json) -> Json:
    faults = [f"If it were to run: {finding['message']}." for finding in entry["findings"]]
    return entry | {"findings": [], "checked": ["The autotuner discarded this config, so it has no findings.", *faults]}


def _place(compile: Compile, step: Pass) -> Json:
    names = sorted(left_behind(compile, step))
    return {"stage": step.stage, "leftBehind": names} if names else {"stage": step.stage}


def _tally(rows: Sequence[PassRow]) -> str:
    renamed = sum(row.effect.status == "renamed" for row in rows)
    return tally(rows) + (f", {renamed} of them only by renaming" if renamed else "") if rows else ""


def _frontend(compile: Compile) -> Pass:
    return Pass("frontend", compile.frontend, compile.frontend, id=FRONTEND)


def pass_entry(compile: Compile, step: Pass, contents: Contents) -> Json:
    change = contents.change(compile, step)
    return {
        **fields_of(step, "id", "name", "pipeline", "follows"),
        **fields_of(change.effect, "status", "added", "removed", "summary"),
        "seconds": step.seconds,
        "warnings": list(dict.fromkeys(step.warnings)),
        "error": step.error,
        "before": contents.numbers[step.before],
        "after": contents.numbers[step.after or step.before],
        "diffs": change.diffs,
        **({"inOtherBranches": sorted(change.in_other_branches)} if change.in_other_branches else {}),
        "nested": [pass_entry(compile, inner, contents) for inner in step.nested],
    }


def _settings(compile: Compile) -> Iterator[tuple[str, str]]:
    general = {
        "path": str(compile.path),
        "level": compile.level,
        "label": compile.label,
        "site": compile.invocation.site,
    }
    yield from ((key, value) for key, value in general.items() if value)
    yield from ((f"config.{key}", str(value)) for key, value in concealed(compile.invocation.config or {}).items())
    for measurement in compile.invocation.measurements:
        key = f"tuning for {measurement.key}" if measurement.key else "tuning"
        yield key, ", ".join(filter(None, [*_tuning(measurement), measurement.error]))
    yield from compile.configuration.platform.items()
    yield from (compile.configuration.options or {}).items()


def _timing_entry(compile: Compile, timing: Timing, contents: Contents) -> Json:
    """A profile, for the Skeleton tab. Each row is a line of the final IR, with what is shown beside it."""
    # Beside a conditional, the time of choosing a branch would be taken for that of the branches.
    ops = [op for op in timing.ops if op.op != "conditional"]
    rows = {row.line: row for row in (*ops, *timing.loops) if row.line is not None}.values()
    lines = [line for line in timing.by_source() if line.source][:_MOST_TIMED]
    places = Places(compile)
    by_pass: dict[str, list[object]] = {}
    for row in rows:
        if place := places.of_line(row.line or 0):
            by_pass.setdefault(place[0], []).append(
                (place[1], time_of(row), share(row.seconds, timing.seconds), row.calls)
            )
    outputs = {FRONTEND: compile.frontend} | {step.id: step.after or step.before for step in compile.passes}
    slowest = [(op, None if op.line is None else places.of_line(op.line)) for op in timing.ops[:_MOST_TIMED]]
    return {
        "parts": [{"snapshot": contents.numbers[outputs[number]], "rows": own} for number, own in by_pass.items()],
        "pass": compile.passes[-1].id if compile.passes else FRONTEND,
        "summary": summary(timing),
        "warnings": [doubt[0].upper() + doubt[1:] for doubt in timing.doubts],
        "ops": [(op.name, place, share(op.seconds, timing.seconds)) for op, place in slowest],
        "sources": [(line.source, share(line.seconds, timing.seconds)) for line in lines],
    }
