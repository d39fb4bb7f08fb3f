"""Getting the memory of a compile, from its artifacts or from its IR."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from irlens_instrument.analysis.memory.usage import pools
from irlens_instrument.analysis.scope import Scope, of_ending, of_place, of_text
from irlens_instrument.analysis.selection import find_pass, pass_number, snapshot_at, suggestion
from irlens_instrument.compilers.registry import compiler_of
from irlens_instrument.dumps.model import Compile, Listing
from irlens_instrument.dumps.parsed import function_names, module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.errors import DoubtfulArtifact, InputError
from irlens_instrument.history import branches
from irlens_instrument.ir.memory.model import HOST, Plan, Space, known_sum
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.traits.memory import memory_of
from irlens_instrument.phrases import command
from irlens_instrument.sizes import parse_size

_LONGEST_KEPT = 1 << 19

Limits = Mapping[str | None, int]
"""By the name of a space. Under None, for every space."""


class Plans:
    """The memory at any point of one compile. It keeps the small snapshots that it had to read."""

    def __init__(self, compile: Compile) -> None:
        self.compile = compile
        self._modules: dict[Snapshot, Module] = {}
        self._lengths: dict[Snapshot, int] = {}

    def at(self, wanted: str = "final") -> tuple[Plan, Scope] | None:
        """None if the dump does not say where anything lies."""
        compile = self.compile
        snapshot = snapshot_at(compile, wanted)
        if wanted == "final" and (plan := compiler_of(compile).allocator.plan(compile, snapshot)):
            return plan, Scope(missing=tuple(plan.gaps)) | of_text(snapshot) | (
                of_ending(compile) if compile.is_cut_short else Scope()
            )
        index = len(compile.passes) if wanted == "final" else pass_number(compile, wanted)
        is_nested = wanted != "final" and index > 0 and "." in find_pass(compile, wanted).id
        spaces = self.spaces(snapshot, index - is_nested)
        if spaces is None:
            return None
        ending = of_ending(compile) if wanted == "final" else of_place(compile, wanted)
        scope, unplaced = ending | of_text(snapshot), [*memory_of(self._module(snapshot)).unplaced()]
        if wanted == "final" and (found := self._before_removal(snapshot)):
            module = self._module(found)
            removed = {function.name for function in module.functions} - function_names(snapshot)
            own = (
                space
                for space in memory_of(module).spaces(()) or ()
                if space.function in removed and not space.is_on_chip
            )
            spaces = [*spaces, *(replace(space, earlier_text=module.text) for space in own)]
            unplaced += (need for need in memory_of(module).unplaced() if need.function in removed)
            scope |= of_text(found)
        return Plan([self._dated(space, index) for space in spaces], unplaced=unplaced), scope

    def estimated(self, wanted: str = "final") -> tuple[Plan, Scope] | None:
        """For a dump that does not say where anything lies."""
        compile = self.compile
        snapshot = snapshot_at(compile, wanted)
        plan = compiler_of(compile).allocator.estimate(compile, snapshot, wanted == "final")
        return (plan, of_place(compile, wanted) | of_text(snapshot)) if plan else None

    def spaces(self, snapshot: Snapshot, passes: int) -> Sequence[Space] | None:
        """`passes` says how many top-level passes have ended by then."""
        return memory_of(self._module(snapshot)).spaces(map(memory_of, self._earlier(passes)))

    def _before_removal(self, final: Snapshot) -> Snapshot | None:
        """The last IR with the functions that the compiler has taken out of the final one, if it has."""
        last = None
        for snapshot in dict.fromkeys([self.compile.frontend, *(step.after for step in self.compile.passes), final]):
            if snapshot and not memory_of(self._module(snapshot)).has_transient_functions():
                return last
            last = snapshot or last
        return None

    def _dated(self, space: Space, passes: int) -> Space:
        alike = (snapshot for snapshot, length in self._lengths.items() if length == len(space.earlier_text or ""))
        read = {snapshot for snapshot in alike if self._module(snapshot).text == space.earlier_text}
        ids = (step.id for step in reversed(self.compile.passes[:passes]) if step.after in read)
        return replace(space, lines_after=next(ids, None))

    def _earlier(self, passes: int) -> Iterator[Module]:
        steps = reversed(self.compile.passes[:passes])
        for snapshot in dict.fromkeys(each for step in steps for each in (step.after, step.before) if each):
            # A damaged snapshot on the way only leaves less known.
            with suppress(InputError):
                yield self._module(snapshot)

    def _module(self, snapshot: Snapshot) -> Module:
        module = self._modules.get(snapshot) or module_of(snapshot)
        self._lengths[snapshot] = len(module.text)
        if len(module.text) <= _LONGEST_KEPT:
            self._modules[snapshot] = module
        return module


def no_plan(compile: Compile, at: str = "final") -> InputError:
    language = snapshot_at(compile, at).language
    advice = compiler_of(compile).allocator.advice
    if not advice or not (language.takes_budgets or (compile.has_known_compiler and compile.passes)):
        return InputError(
            f"{compile.path}: irlens reads no memory from {language.title}. It does from XLA's buffer assignment, "
            "and from TIR, Relax, PyPTO, and Triton's IR once it has a target."
        )
    if at != "final":
        return InputError(
            f"{compile.path}: irlens estimates no memory from this {language.title}. Name a later pass, or none."
        )
    why = {"complete": "", "cached": " The compile came from a cache.", "failed": " The compile failed before that."}
    cause = why.get(compile.status, " The dump stops before that.")
    if compile.status == "cached" and compile.reproducer:
        advice = f"`{command('irlens', 'replay', compile.path)}` compiles it again, and records one."
    return InputError(f"{compile.path}: there is no buffer assignment for {compile.name}.{cause} {advice}")


def need(plan: Plan) -> int | None:
    """What a budget holds: all that a program needs on one device, or what its fullest kernel needs."""
    sizes = [pool.total for pool in pools(plan.spaces) if pool.name != HOST]
    return None if known_sum(sizes) is None else max(filter(None, sizes), default=0)


def final_need(compile: Compile) -> int | None:
    """As `need`, without reading the buffers. None if that is unknown or nothing."""
    with suppress(DoubtfulArtifact):
        return _final_need(compile)
    return None


def needs_of(listing: Listing) -> int:
    """For choosing among compiles. One whose figures are in doubt may need the most."""
    try:
        compile = listing.open()
        # The compile that ran out of memory has no figures of its own, and some compilers never give any.
        reserved = _final_need(compile)
        estimate = Plans(compile).estimated() if reserved is None or compile.status != "complete" else None
        return reserved or (need(estimate[0]) if estimate else 0) or 0
    except DoubtfulArtifact:
        return sys.maxsize
    except InputError:
        return 0


def _final_need(compile: Compile) -> int | None:
    final = branches.final(compile)
    if (total := compiler_of(compile).allocator.reserved(compile, final)) is not None:
        return total
    spaces = memory_of(module_of(final)).spaces(())
    return need(Plan(spaces)) if spaces and all(space.is_planned for space in spaces) else None


def parse_limits(given: object) -> Limits:
    """From `SPACE=SIZE` or `SIZE`, a list of those, or a mapping."""
    if isinstance(given, Mapping):
        given = [f"{space}={size}" for space, size in given.items()]
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    limits: dict[str | None, int] = {}
    for item in (part for each in items for part in str(each).split(",")):
        space, _, text = item.rpartition("=")
        if (size := parse_size(text)) is None:
            raise InputError(f"--limit takes SIZE or SPACE=SIZE, such as 80GiB or Vec=192KiB, not {item!r}.")
        limits[space.strip() or None] = size
    return limits


def with_limits(plan: Plan, limits: Limits) -> Plan:
    def limit_of(space: Space) -> int | None:
        return limits.get(space.name, space.limit if space.pool == HOST else limits.get(None, space.limit))

    return replace(plan, spaces=[replace(space, limit=limit_of(space)) for space in plan.spaces])


def unused_limits(limits: Limits, spaces: Sequence[Space]) -> Iterator[str]:
    """A note for each. One list of limits may serve kernels that use different spaces."""
    known = {space.name for space in spaces}
    for name in limits:
        if name is not None and name not in known:
            yield f"--limit names {name!r}, and nothing lies in such a space.{suggestion(name, known)}"
