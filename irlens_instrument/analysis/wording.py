"""Phrases that several analyses use in the sentences that they return."""

from __future__ import annotations

from collections.abc import Mapping

from irlens_instrument.dumps.model import Compile
from irlens_instrument.ir.structure import Nest
from irlens_instrument.phrases import counted


def pass_path(name: str, nested: str | None) -> str:
    return f"{name} > {nested}" if nested else name


def trips(count: int | None) -> str:
    return "unknown trips" if count is None else counted(count, "trip")


def place(nest: Nest) -> str:
    """`while (6 trips)`, `2 nested loops (50 trips)`, `no loop`."""
    if nest.depth == 0:
        return "no loop"
    if nest.regions == nest.depth:
        return "a region" if nest.depth == 1 else f"{nest.depth} nested regions"
    if nest.regions:
        return f"{counted(nest.depth - nest.regions, 'loop')} and {counted(nest.regions, 'region')}"
    loops = "while" if nest.depth == 1 else f"{nest.depth} nested loops"
    return f"{loops} ({trips(nest.trips if nest.exact else None)})"


def move(source: Nest, target: Nest) -> str:
    """`out of while (6 trips)`. Between two depths of loops, both are named."""
    if source.depth and target.depth:
        return f"{'out' if source.depth > target.depth else 'in'} from {place(source)} to {place(target)}"
    return f"out of {place(source)}" if source.depth else f"into {place(target)}"


def deltas(before: Mapping[str, int], after: Mapping[str, int]) -> list[str]:
    """`+12 fusion`, `-87 elementwise`: the gains and then the losses, the largest first."""
    changes = {name: after.get(name, 0) - before.get(name, 0) for name in {*before, *after}}
    order = sorted(changes, key=lambda name: (changes[name] < 0, -abs(changes[name]), name))
    return [f"{changes[name]:+} {name}" for name in order if changes[name]]


def unfinished_note(compile: Compile) -> str | None:
    """For an answer about the final IR."""
    if not compile.has_succeeded:
        return f"{compile.path}: the compile is {compile.status}. This is the last IR that it reached."
    return None


def elided_values(count: int) -> str:
    return f"{counted(count, 'elided constant')} or hidden value with no digest"


def not_partitioned(name: str) -> str:
    return f"{name} is not yet partitioned, so most of its collectives are still to come"
