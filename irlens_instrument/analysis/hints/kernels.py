"""Hints on a kernel's speed. Each is something that a well-tuned kernel does not have."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from irlens_instrument.analysis.finding import Finding, executions, why
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.kernel.table import Table
from irlens_instrument.analysis.kernel.wording import spills_in_words
from irlens_instrument.ir.kernels.activity import Activity, Miss
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.phrases import listed

SPILLS, WARNING = OF_ASSEMBLER = "spills", "assembler-warning"
_RULES = {"vectorize": "scalar-access", "pipeline": "not-pipelined", "mma": "no-tensor-cores"}
HINT_NAMES = (SPILLS, *_RULES.values(), WARNING)
_GAINS = {"no-tensor-cores": 5e-6, SPILLS: 4e-6, "scalar-access": 3e-6, "not-pipelined": 2e-6, WARNING: 1e-6}
"""No figure says what these cost. They are in the order in which they usually matter."""

_SMALLER = "Keep fewer values live: use a smaller tile, or more warps to share it, and set no limit on the registers."
_UNKNOWN = "The cause is unknown. `irlens show FILE:LINE --code` prints the line's instructions."


def hints(table: Table) -> Iterator[Finding]:
    yield from _spills(table)
    for text in table.usage.warnings:
        message = f"ptxas says of {table.name}: {text}"
        yield Finding(WARNING, table.compile.name, message, _for_warning(text), more=("cost",), gain=_GAINS[WARNING])
    pairs = ((own, miss) for own in table.survey.activities for miss in own.missed if _deserves_hint(own, miss))
    for (source, miss), own in grouped(pairs, lambda pair: (pair[0].source, pair[1])).items():
        yield _of_miss(table, source, miss, [activity for activity, _ in own])


def needs_nvcc(table: Table) -> bool:
    is_unasked = table.usage.registers is None and table.usage.unknown_because is None
    return is_unasked and bool(table.compile.code) and (table.architecture or "").startswith("sm_")


def unseen(table: Table, named: Collection[str]) -> Iterator[str]:
    """A rule that was asked for must not pass for lack of the assembler's report."""
    if table.usage.registers is None and set(OF_ASSEMBLER).intersection(named):
        reason = table.registers_unknown_because
        yield f"{table.compile.path}: the registers of {table.name} are unknown, since {reason}"


def _spills(table: Table) -> Iterator[Finding]:
    if not table.usage.spills:
        return
    spills = table.spills or ()
    lines = Counter(instruction.source for instruction in spills if instruction.source)
    message = f"{table.name} has {table.usage.spilled}"
    if spills:
        message += f", in {spills_in_words(spills)}"
    if lines:
        message += f": {listed([f'{count} at {os.path.basename(line)}' for line, count in lines.most_common()], 4)}"
    yield Finding(
        SPILLS,
        table.compile.name,
        message,
        _SMALLER,
        source=max(lines, key=lines.__getitem__, default=None),
        bytes=table.usage.spill_bytes,
        size=f"{table.usage.spilled} by each thread",
        more=("cost",),
        gain=_GAINS[SPILLS],
    )


def _for_warning(text: str) -> str:
    return _SMALLER if "register" in text else "`irlens show sass` prints what it made of the code."


def _deserves_hint(activity: Activity, miss: Miss) -> bool:
    is_hot_scalar = activity.is_scalar and activity.loop is not None
    return miss.is_likely_gain and miss.what in _RULES and (miss.what != "vectorize" or is_hot_scalar)


def _of_miss(table: Table, source: str | None, miss: Miss, activities: Sequence[Activity]) -> Finding:
    first = activities[0]
    what = {"vectorize": f"a {first.kind} in a loop takes", "pipeline": "a load is", "mma": "a matmul runs on"}[
        miss.what
    ]
    times = known_sum(activity.executions for activity in activities)
    exact = all(activity.nest.exact for activity in activities)
    return Finding(
        _RULES[miss.what],
        table.compile.name,
        f"{what} {miss.seen}" + (f": {miss.cause}" if miss.cause else ""),
        f"{miss.fix}." if miss.fix else "" if miss.cause else _UNKNOWN,
        source=source,
        executions=times,
        exact=exact,
        bytes=first.width,
        size="" if times is None else f"{executions(times, exact)} by each thread",
        more=why(source, ("cost",)),
        gain=_GAINS[_RULES[miss.what]],
    )
