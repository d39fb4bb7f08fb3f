"""What a line of a kernel does and misses, in words."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.ir.kernels.activity import FREE, SHARED, Activity, Miss
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.traits.assembly import Instruction
from irlens_instrument.phrases import counted, size

_PRECISIONS = {"tf32": "TF32", "tf32x3": "3 x TF32"}


def by_loop(activities: Iterable[Activity]) -> list[list[Activity]]:
    """The innermost first, and last what is in none."""
    parts = grouped(activities, lambda activity: (activity.loop, activity.loop_line, activity.warps)).values()
    return sorted(parts, key=lambda part: -min(own.nest.depth for own in part) if part[0].loop else 0)


def where(part: Sequence[Activity]) -> str:
    """Of one of those parts, with what its counts are for."""
    is_exact = all(activity.nest.exact for activity in part)
    warps = f" of the {part[0].warps} warps" if part[0].warps else ""
    if part[0].loop is None:
        return f"outside any loop{warps}" if is_exact else f"for one trip of a loop{warps}"
    return f"in the loop at {os.path.basename(part[0].loop)}{warps}, {'over all trips' if is_exact else 'for one trip'}"


def described(activities: Iterable[Activity]) -> list[str]:
    """Of one thread: `8 global loads of 2 bytes each`. The global memory comes first."""
    ranked = sorted(activities, key=lambda activity: (activity.kind == "wait", activity.is_on_chip))
    alike = grouped(ranked, lambda own: (own.kind, own.space, own.means, own.width, own.precision, own.is_asynchronous))
    return list(dict.fromkeys(map(_phrase, alike.values())))


def _phrase(alike: Sequence[Activity]) -> str:
    first = alike[0]
    moved = sum(activity.bytes or 0 for activity in alike)
    if first.is_access:
        return _access(alike)
    if first.kind == "matmul":
        precision = f" in {_PRECISIONS.get(first.precision, first.precision)}" if first.precision else ""
        return f"{first.means or 'a matmul'}{precision}"
    if first.kind == "wait":
        return f"a wait for {first.means}" if first.means else "a wait"
    noun: str = "layout conversion" if first.kind == "conversion" else first.kind
    what = counted(len(alike), noun) if alike[1:] else f"a {noun}"
    if first.means == FREE:
        return f"{what} for free"
    if first.means == SHARED and moved:
        return f"{what}, {size(moved)} through {SHARED}"
    return f"{what} ({first.means or 'cost unknown'})"


def _access(alike: Sequence[Activity]) -> str:
    first = alike[0]
    noun = f"{first.space or ''} {first.kind}".strip()
    total = known_sum(activity.executions for activity in alike)
    text = counted(total, noun) if total else f"{noun}s"
    if first.width is None and any(activity.bytes for activity in alike):
        sizes = " or ".join(dict.fromkeys(size(activity.bytes) for activity in alike))
        return f"{text} of {sizes}{'' if total == 1 else ' each'} by {first.means}"
    text += f" of {counted(first.width, 'byte')}{'' if total == 1 else ' each'}" if first.width else ""
    return text + (f" ({first.means})" if first.means else "")


def manner(activities: Iterable[Activity]) -> list[str]:
    """Without the counts, which change with the size of a tile: `cp.async, 16 bytes`."""
    found = []
    for activity in activities:
        if activity.is_access and not activity.is_on_chip:
            kind = "synchronous" if activity.kind == "load" else activity.kind
            how = f"{activity.means} {activity.kind}" if activity.means and activity.kind != "load" else activity.means
            found.append((how or kind) + (f", {counted(activity.width, 'byte')}" if activity.width else ""))
        elif not activity.is_access and activity.kind != "wait":
            found.append(_phrase([activity._replace(bytes=None)]))
    return list(dict.fromkeys(found))


def spills_in_words(spills: Sequence[Instruction]) -> str:
    inside = sum(instruction.depth > 0 for instruction in spills)
    return f"{counted(len(spills), 'instruction')}, {inside or 'none'} of them in a loop"


def misses(activities: Iterable[Activity]) -> list[Miss]:
    """Each once. The likely gains come first."""
    found = dict.fromkeys(miss for activity in activities for miss in activity.missed)
    return sorted(found, key=lambda miss: not miss.is_likely_gain)


def sentences(missed: Iterable[Miss]) -> list[tuple[str, str | None]]:
    """Each with its fix. What has one cause is said together, and a cause or a fix only once."""
    said: list[tuple[str, str | None]] = []
    earlier: list[Miss] = []
    for (cause, fix), own in grouped(missed, lambda miss: (miss.cause or "", miss.fix or "")).items():
        for miss in earlier:
            cause = cause.removesuffix(f": {miss.cause}")
            fix = fix.removesuffix(miss.fix or "").removesuffix(". ")
        seen = " and ".join(dict.fromkeys(miss.seen for miss in own))
        # An instruction's name keeps its case.
        seen = seen if own[0].what == "mma" and "." in seen else seen[:1].upper() + seen[1:]
        said.append((f"{seen}: {cause}." if cause else f"{seen}. The cause is unknown.", f"{fix}." if fix else None))
        earlier += own
    return said
