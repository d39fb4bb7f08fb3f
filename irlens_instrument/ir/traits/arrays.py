"""For a language whose ops take and give whole arrays: what the hints on a program need to know of each."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from irlens_instrument.ir.core.op import Op, Value
from irlens_instrument.ir.core.types import ArrayType

WHOLE = slice(None)
PASSES_ON = "tuple"
"""The verb of an op whose results are just what it reads."""
CALLBACK = "callback"
"""The verb of an op that waits for the host."""

Read = tuple[Value, slice]
"""A value may hold several arrays, as a tuple does, and an op may read only some."""


class Parameter(NamedTuple):
    value: Value
    types: Sequence[ArrayType]
    name: str = ""
    """The user's."""
    is_donated: bool | None = None
    """None where that cannot be done."""
    is_captured: bool = False
    """Whether the function takes it from outside, and the framework has made it a parameter."""


class Region(NamedTuple):
    parameters: Sequence[Parameter]
    ops: Iterable[Op]
    returned: Sequence[Read]
    sources: Sequence[str] = ()
    """The call stack that those of its ops end with, if they have that of its first call."""


class Meaning(NamedTuple):
    verb: str
    """Its opcode as HLO spells it, which has the most of them."""
    reads: Sequence[Read]
    types: Sequence[ArrayType]
    regions: Sequence[Region] = ()
    """What a call, a loop or a branch runs. A loop has its body alone."""
    trips: int | None = None


class Arrays:
    is_as_traced = True
    """False for a translation, which may have folded ops that do nothing."""

    def entry(self) -> Region | None:
        """The function that a run starts with."""
        raise NotImplementedError

    def meaning(self, op: Op, *, enters_kernels: bool) -> Meaning:
        """Unless it `enters_kernels`, a fusion has no region, and so is one op."""
        raise NotImplementedError

    def scope(self, op: Op) -> str:
        """The names around it in the framework, as JAX's `jit(step)/transpose(jvp(Dense))/dot_general`."""
        return ""

    def expression(self, op: Op) -> Hashable:
        """Equal for the ops that one operator or call of the program became. None if that is not known."""
        return None

    def content(self, op: Op) -> Hashable:
        """Equal for constants that are known to be."""
        return op

    def exchange(self, op: Op) -> Hashable:
        """Equal for collectives that give the same result for the same operand. None if that is not known."""
        return None
