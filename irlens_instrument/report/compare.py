"""`irlens compare`, as text and as JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from irlens_instrument.analysis.compare.autotuning import Retuning
from irlens_instrument.analysis.compare.comparison import Comparison, FrontendDiff
from irlens_instrument.analysis.compare.counts import CollectiveRow
from irlens_instrument.analysis.compare.order import Disorder
from irlens_instrument.analysis.compare.overview import Overview
from irlens_instrument.analysis.compare.pass_alignment import Divergence
from irlens_instrument.analysis.diff.lines import Diff
from irlens_instrument.analysis.wording import pass_path
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.phrases import counted, listed, shortened, size
from irlens_instrument.report import cost_difference, diff, kernel_difference, scope as scope_report
from irlens_instrument.report.records import fields_of
from irlens_instrument.report.terminal import Cell, Pen

_MEMORY = ("Reserved memory", "Peak memory", "Reserved on the host")
_COST = "Cost: one run on one device"
_RECHOICES = 8
_PARTS = 2
_STRUCTURE_LINES = 40
_FRONTEND_LINES = 12
_IN_FULL = 3
"""How many of the pairs that differ are described."""


def overview_as_text(overview: Overview, pen: Pen) -> Iterator[str]:
    is_single = _is_single(overview)
    if not is_single:
        yield from (pen(line, "bold") for line in _verdict(overview))
    yield from scope_report.as_text(overview.scope, pen)
    differing = [pair for pair in overview.pairs if pair.same is False]
    for pair in differing[:_IN_FULL] or [overview.shown]:
        if not is_single:
            yield from ("", pen(f"{pair.name}:", "bold"))
        yield from as_text(pair, pen)
    if differing[_IN_FULL:]:
        yield from ("", "--module describes any of the other compiles that differ.")


def overview_as_json(overview: Overview) -> dict[str, object]:
    return as_json(overview.shown) | {
        "same": overview.same,
        "unmatched": [each.sentence for each in overview.unmatched],
        "pairs": [as_json(pair) for pair in overview.pairs],
    }


def remarks(overview: Overview) -> Iterator[str]:
    """What a page that shows one pair must say about the whole."""
    if not _is_single(overview):
        yield from (*_verdict(overview), f"This page shows {overview.shown.name}.")
    yield from scope_report.sentences(overview.scope)


def _is_single(overview: Overview) -> bool:
    """Whether the verdict on one pair is that on the whole."""
    is_alone = len(overview.pairs) == 1 and not overview.unmatched and not overview.is_job
    return is_alone and overview.same == overview.shown.same


def _verdict(overview: Overview) -> Iterator[str]:
    pairs, inputs = overview.pairs, "ranks" if overview.is_job else "inputs"
    differing = [pair.name for pair in pairs if pair.same is False]
    if overview.same:
        yield f"The {len(overview.shown.inputs)} {inputs} agree on {counted(len(pairs), 'compile')}."
    elif differing:
        which = scope_report.names(differing)
        yield f"The {inputs} differ in {len(differing)} of {counted(len(pairs), 'compile')}: {which}."
    elif not pairs:
        yield f"The {inputs} have no compile of the same name. Below is the largest of each."
    elif overview.same is None:
        yield f"Unknown: no difference was found in {counted(len(pairs), 'compile')}, but not all could be seen."
    else:
        yield f"The {inputs} differ in which compiles they have."
    sentences = [each.sentence for each in overview.unmatched]
    yield from sentences[:12]
    if sentences[12:]:
        yield f"({len(sentences) - 12} more, which --json lists)"


def as_text(comparison: Comparison, pen: Pen) -> Iterator[str]:
    """One column for each group of inputs that agree."""
    labels = comparison.inputs
    groups = sorted(comparison.groups, key=min)
    names = {group[0]: _letter(n) for n, group in enumerate(groups)}
    if len(groups) > 1:
        for group in groups:
            yield pen(f"{names[group[0]]}: ", "bold") + pen(listed([labels[n] for n in sorted(group)]))
        # An input that was cut short may be in the largest group only because its difference was still to come.
        whole = [sum(not comparison.compiles[n].is_cut_short for n in group) for group in comparison.groups]
        if whole[0] > max(map(len, comparison.groups[1:])):
            odd = [labels[n] for group in comparison.groups[1:] for n in sorted(group)]
            yield pen(f"The odd one out: {listed(odd)}", "bold red")
        sides = "from {} to {}".format(*(names[n] for n in comparison.pair))
        for title, lines in (
            (f"Kernel, {sides}", kernel_lines(comparison, names, pen)),
            ("Autotuning", _retuning(comparison, names, pen)),
            ("Collectives: executions (bytes per device)", _collectives(comparison, names, pen)),
            ("Computation: executions", _computation(comparison, names, pen)),
            (_COST, cost_difference.as_text(comparison, names, pen)),
            ("Result", _result(comparison, names, pen)),
            (f"Skeleton, {sides}", _structure(comparison, pen)),
            ("Why", _why(comparison, names, pen)),
            (f"Frontend, {sides}", _frontends(comparison, pen)),
        ):
            if body := list(lines):
                yield from ("", pen(title, "bold blue"), *(f"  {line}".rstrip() for line in body))
    elif comparison.same:
        seen = "IR" if comparison.code_differs is None else "IR and generated code"
        yield pen(f"{listed(labels)} agree: the same {seen}, and no difference in the recorded configuration.")
    else:
        yield pen(f"No difference found between {listed(labels)}, but they cannot be shown to agree.")
    if len(groups) == 1 and comparison.costs:
        yield from ("", pen(_COST, "bold blue"))
        names = {number: _letter(number) for number in range(len(labels))}
        yield from (pen(f"  {name}: {labels[number]}") for number, name in names.items())
        yield from (f"  {line}".rstrip() for line in cost_difference.as_text(comparison, names, pen))
    gaps = {*comparison.scope.missing, *comparison.scope.unread}
    if unseen := [part for part in comparison.unseen if part not in gaps]:
        yield from ("", pen("Not compared", "bold blue"), *(pen(f"  {part}") for part in unseen))


def _letter(number: int) -> str:
    return chr(ord("A") + number) if number < 26 else f"#{number + 1}"


def as_json(comparison: Comparison) -> dict[str, object]:
    collectives = [
        {
            **fields_of(row, "op", "counts", "bytes"),
            "apart_since": _since(row.differs_since, comparison),
            "breakdown": [
                part.traffic._asdict() | fields_of(part, "counts", "bytes", "sources") for part in row.breakdown
            ],
        }
        for row in comparison.collectives
    ]
    return {
        **fields_of(comparison, "name", "inputs", "same"),
        "groups": [[comparison.inputs[n] for n in sorted(group)] for group in comparison.groups],
        **fields_of(comparison, "ir_differs", "code_differs"),
        "first_divergence": _divergence(comparison.first_divergence),
        "indices": _indices(comparison.first_divergence, comparison),
        "frontend": comparison.frontends and _frontends_as_json(comparison.frontends),
        "collectives": collectives,
        "collective_order": comparison.disorder and _disorder(comparison.disorder),
        "computation": [
            {"op": row.op, "counts": row.counts, "apart_since": _since(row.differs_since, comparison)}
            for row in comparison.computation
        ],
        **fields_of(comparison, "is_lower_bound", "reserved_memory", "peak_memory", "host_memory"),
        "cost": comparison.costs and cost_difference.as_json(comparison.costs),
        "autotuning": comparison.autotuning and _retuning_as_json(comparison.autotuning),
        "kernels": list(map(kernel_difference.as_json, comparison.kernels)),
        "structure": list(comparison.structure.changes) if comparison.structure else [],
        "config": [{"key": key, "values": values} for key, values in comparison.config.items()],
        "unseen": comparison.unseen,
    }


def _disorder(found: Disorder) -> dict[str, object]:
    return {"position": found.position, "collectives": [side._asdict() for side in found.sides]}


def _divergence(divergence: Divergence | None) -> dict[str, object] | None:
    return fields_of(divergence, "index", "pass_name", "nested") if divergence else None


def _since(divergence: Divergence | None, comparison: Comparison) -> dict[str, object] | None:
    found = _divergence(divergence)
    return found and found | {"indices": _indices(divergence, comparison)}


def _indices(divergence: Divergence | None, comparison: Comparison) -> list[int | None] | None:
    """The pass's number in each input."""
    numbers = dict(zip(comparison.pair, divergence.indices, strict=True)) if divergence else {}
    return [numbers.get(n) for n in range(len(comparison.inputs))] if numbers else None


def _frontends_as_json(frontends: FrontendDiff) -> dict[str, object]:
    lines = frontends.lines
    shown = [line for line in diff.as_text(lines, Pen(), 0) if line[:1] in "+-"] if _are_few(lines) else []
    return {"changes": list(frontends.changes), "added": lines.added, "removed": lines.removed, "lines": shown}


def _are_few(lines: Diff) -> bool:
    return lines.added + lines.removed <= _FRONTEND_LINES


def _where(divergence: Divergence, comparison: Comparison, names: dict[int, str]) -> str:
    if divergence.pass_name in ("frontend", "final"):
        return "the frontend" if divergence.index == 0 else "a pass that was not recorded"
    own = zip(divergence.indices, comparison.pair, strict=True)
    numbers = {names[side]: index for index, side in own if index is not None}
    is_alike = len(numbers) == 2 and len(set(numbers.values())) == 1
    number = divergence.index if is_alike else " and ".join(f"{index} of {name}" for name, index in numbers.items())
    where = f"pass {number}, {pass_path(divergence.pass_name, divergence.nested)}"
    alone = divergence.only_on
    return where if alone is None else f"{where}, which ran only in {names[comparison.pair[alone]]}"


def _differ(values: Sequence[object], names: dict[int, str]) -> bool:
    return len({values[n] for n in names} - {None}) > 1


def _cell(count: int | None, sent: int | None) -> str:
    return "unknown" if count is None else f"{count} ({size(sent)})"


def _collectives(comparison: Comparison, names: dict[int, str], pen: Pen) -> Iterator[str]:
    if not comparison.collectives:
        return
    differing = [row for row in comparison.collectives if _differ(row.counts, names)]
    counts = (f"{row.op} ({' against '.join(str(row.counts[n]) for n in names)})" for row in differing)
    if all(comparison.collectives[0].counts[n] is not None for n in names):
        equal = "Each is counted equally often." if comparison.is_lower_bound else "Each runs equally often."
        yield from (pen(f"Executions differ only for {', '.join(counts)}." if differing else equal), "")
    rows = [line for row in comparison.collectives for line in _collective(row, comparison, names)]
    yield from pen.table(["op", *(f">{name}" for name in names.values()), ""], rows)
    if comparison.is_lower_bound:
        yield "Some trip counts are unknown, so these are lower bounds."
    if found := comparison.disorder:
        yield pen(f"They start in another order. Collective {found.position} is:", "bold")
        for number, (op, payload, source) in zip(comparison.pair, found.sides, strict=True):
            yield pen(f"  {names[number]}: {op} {shortened(payload or '', 60)} {os.path.basename(source or '')}")


def _collective(row: CollectiveRow, comparison: Comparison, names: dict[int, str]) -> Iterator[list[Cell]]:
    parts = [part for part in row.breakdown if _differ(part.counts, names) or _differ(part.bytes, names)]
    totals_differ = _differ(row.counts, names) or _differ(row.bytes, names)
    # Where only the groups differ, as on another number of devices, every part would be listed twice.
    regrouped = not totals_differ and len(parts) > _PARTS
    is_known = all(row.bytes[n] is not None for n in names)
    style = "bold" if totals_differ else "" if parts else "dim"
    remark = "in other groups, types or loops: see --json" if regrouped else "" if parts or not is_known else "same"
    if row.differs_since:
        remark = f"differs since {_where(row.differs_since, comparison, names)}"
    yield [(row.op, style), *((_cell(row.counts[n], row.bytes[n]), style) for n in names), (remark, style)]
    for part in () if regrouped else parts:
        groups, element, loop = part.traffic
        what = ", ".join(filter(None, [element, shortened(groups or "", 40), f"in {loop}"]))
        counts = ("-" if part.counts[n] == 0 else _cell(part.counts[n], part.bytes[n]) for n in names)
        yield [f"  {what}", *counts, listed([os.path.basename(source) for source in part.sources], 2)]


def _computation(comparison: Comparison, names: dict[int, str], pen: Pen) -> list[str]:
    """Where a kernel's lines tell the difference, the counts of its ops would only bury that."""
    if any(change.lines for change in comparison.kernels):
        return []
    rows: list[list[Cell]] = []
    notable = {op for compile in comparison.compiles for op in compiler_of(compile).notable_ops}
    for row in comparison.computation:
        if (differs := _differ(row.counts, names)) or row.op in notable:
            counts = ("unknown" if row.counts[n] is None else str(row.counts[n]) for n in names)
            since = f"differs since {_where(row.differs_since, comparison, names)}" if row.differs_since else ""
            rows.append([(text, "" if differs else "dim") for text in (row.op, *counts, since)])
    return pen.table(["op", *(f">{name}" for name in names.values()), ""], rows) if rows else []


def _result(comparison: Comparison, names: dict[int, str], pen: Pen) -> Iterator[str]:
    yield "IR: " + {True: "differs", False: "the same", None: "unknown"}[comparison.ir_differs]
    if comparison.code_differs is not None:
        yield f"Generated code: {'differs' if comparison.code_differs else 'the same'}"
    memory = comparison.reserved_memory, comparison.peak_memory, comparison.host_memory
    for title, figures in zip(_MEMORY, memory, strict=True):
        if any(figures):
            yield f"{title}: " + ", ".join(f"{name} {size(figures[n])}" for n, name in names.items())
    first, second = ([figures[n] for figures in memory] for n in comparison.pair)
    if all(comparison.reserved_memory[n] is not None for n in comparison.pair) and first != second:
        yield pen("`irlens memory A B` says which buffers and source lines explain the difference.", "dim")


def kernel_lines(comparison: Comparison, names: dict[int, str], pen: Pen, *, with_files: bool = False) -> Iterator[str]:
    values = {key: [own[n] or "(unset)" for n in comparison.pair] for key, own in comparison.config.items()}
    targets = [table.architecture or "" for change in comparison.kernels[:1] for table in change.tables]
    if all(targets) and len(set(targets)) > 1:
        values["target"] = targets
    # Each backend and each release has options that the other lacks.
    keys = sorted(values, key=lambda key: "(unset)" in values[key])
    settings = [f"{key}: {' -> '.join(values[key])}" for key in keys if len(set(values[key])) > 1]
    for change in comparison.kernels:
        yield from [pen(change.tables[0].name, "bold")] if comparison.kernels[1:] else ()
        yield from kernel_difference.as_text(change, settings, [names[n] for n in comparison.pair], pen, with_files)


def _retuning_verdict(retuning: Retuning) -> str:
    ops = counted(sum(len(row.instructions) for row in retuning.rechoices), "op")
    if retuning.is_only_cause:
        return f"They differ only because the autotuner chose differently, for {ops}."
    return f"The autotuner chose differently, for {ops}. That may not be the only cause."


def _retuning(comparison: Comparison, names: dict[int, str], pen: Pen) -> Iterator[str]:
    if retuning := comparison.autotuning:
        yield pen(_retuning_verdict(retuning), "bold")
        rows = [
            [
                os.path.basename(row.source or ""),
                f"{len(row.instructions)} {row.op}",
                *map(str, row.configs),
                f"%{row.instructions[0][0]}",
            ]
            for row in retuning.rechoices[:_RECHOICES]
        ]
        sides = [names[n] for n in comparison.pair]
        yield from pen.table(["source", "ops", *sides, f"the first in {sides[0]}"], rows)
        if rest := retuning.rechoices[_RECHOICES:]:
            yield pen(f"... and {counted(len(rest), 'more row')}, which --json lists.", "dim")


def _retuning_as_json(retuning: Retuning) -> dict[str, object]:
    ops = [{**row._asdict(), "configs": list(map(str, row.configs))} for row in retuning.rechoices]
    return {"only_cause": retuning.is_only_cause, "verdict": _retuning_verdict(retuning), "ops": ops}


def _structure(comparison: Comparison, pen: Pen) -> Iterator[str]:
    if comparison.structure:
        lines = [line for line in diff.structure_as_text(comparison.structure, pen, 1) if not line.startswith("?")]
        yield from lines[:_STRUCTURE_LINES]
        if len(lines) > _STRUCTURE_LINES:
            yield pen(f"({len(lines) - _STRUCTURE_LINES} more lines: `irlens diff A B --mode structure`)", "dim")


def _why(comparison: Comparison, names: dict[int, str], pen: Pen) -> Iterator[str]:
    for key, values in comparison.config.items():
        yield pen(f"{key}: ", "bold") + pen(", ".join(f"{name} {values[n] or '(unset)'}" for n, name in names.items()))
    if comparison.first_divergence:
        yield pen(f"The IR first differs at {_where(comparison.first_divergence, comparison, names)}.")


def _frontends(comparison: Comparison, pen: Pen) -> Iterator[str]:
    if frontends := comparison.frontends:
        yield from (pen(change, "bold") for change in frontends.changes[:_FRONTEND_LINES])
        lines = frontends.lines
        if _are_few(lines):
            yield from diff.as_text(lines, pen, 0)
        else:
            yield f"{counted(lines.added, 'line')} added and {lines.removed} removed. `compare -o` shows them."
