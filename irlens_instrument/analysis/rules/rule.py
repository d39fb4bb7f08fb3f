"""What a rule is given, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from irlens_instrument.ir.hlo import shapes
from irlens_instrument.ir.hlo.flow import Ref
from irlens_instrument.ir.hlo.invariance import Invariance
from irlens_instrument.ir.hlo.module import HloModule
from irlens_instrument.ir.hlo.partitions import Partitions, Unproven
from irlens_instrument.ir.hlo.scopes import Collective, Scope
from irlens_instrument.transforms.gather_slice import Pairs

Item = TypeVar("Item")


class Facts:
    """What is learnt about a module while one collective is examined, kept for the next."""

    def __init__(self, module: HloModule) -> None:
        self.partitions = Partitions(module)
        self._invariance: dict[Scope, Invariance] = {}

    def invariance(self, loop: Scope) -> Invariance:
        return self._invariance.setdefault(loop, Invariance(loop))


@dataclass(frozen=True)
class Waste:
    message: str
    advice: str
    scopes: Sequence[Scope]
    """The call paths on which it holds."""
    bytes: int | None = None
    """Where it concerns only some of the arrays of a combined collective."""
    pairs: Pairs | None = None


@dataclass(frozen=True)
class Rule:
    name: str
    ops: Collection[str]
    examine: Callable[[Collective, Facts], Waste]
    """Raises `Unproven` with the condition that failed."""
    in_loops: bool = False
    """Whether it is only about collectives inside a loop."""


def proven(items: Iterable[Item], prove: Callable[[Item], object]) -> list[Item]:
    """The items for which `prove` does not raise. If there are none, the first one's reason is raised."""
    passed, reasons = [], []
    for item in items:
        try:
            prove(item)
        except Unproven as reason:
            reasons.append(reason)
        else:
            passed.append(item)
    if not passed:
        raise reasons[0] if reasons else Unproven("it has no result")
    return passed


def enclosing_loop(scope: Scope) -> Scope:
    if loop := scope.loop():
        return loop
    raise Unproven("it does not run on each of several trips of a loop")


def share(arrays: Sequence[Ref], total: int) -> tuple[str, int | None]:
    """What to call some of the `total` results of a collective, and their bytes."""
    size = shapes.byte_size(f"({', '.join(array.shape for array in arrays)})")
    return ("the result" if len(arrays) == total else f"{len(arrays)} of the {total} results"), size
