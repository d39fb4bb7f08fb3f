"""Why a load in a loop is not started ahead of the trip that needs it.

The conditions are those under which Triton's pipeliner passes a loop or a load by.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from irlens_instrument.ir.kernels.activity import FIRST_WITH_COPIES, NARROWEST_COPY, Activity, Miss
from irlens_instrument.ir.kernels.advice import Advice, explained, together, too_narrow
from irlens_instrument.ir.mlir.dialects import role_of
from irlens_instrument.ir.mlir.syntax.tree import Operation
from irlens_instrument.ir.mlir.triton.kernel import LOOPS, Kernel
from irlens_instrument.ir.mlir.triton.values import verb
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import counted

_AMD_WITH_COPIES = ("gfx950", "gfx1250")
_AMD_THAT_MIND_WIDTH = ("gfx90a", "gfx942")
_RELAYING = ("local_alloc", "convert_layout", "trans")
_UNMOVABLE = {
    "gpu.barrier": "tl.debug_barrier",
    "ttg.barrier": "tl.debug_barrier",
    "tt.assert": "an assert",
    "tt.print": "a print",
}


class Load:
    """Of a tensor, inside `loop`."""

    def __init__(self, kernel: Kernel, operation: Operation, loop: Operation, activity: Activity) -> None:
        self._kernel, self._operation, self._loop, self._activity = kernel, operation, loop, activity

    def missed(self, turning: Advice | None) -> Iterator[Miss]:
        """`turning` is for a load that must be transposed on its way to shared memory."""
        kernel, activity = self._kernel, self._activity
        if any(outer.name.endswith("warp_specialize") for outer in kernel.values.around(self._operation)):
            return
        if self._is_prologue():
            return
        attributes = kernel.attributes
        is_turned = turning and (activity.element_bytes or NARROWEST_COPY) < NARROWEST_COPY
        narrow = [*self._narrowness(), *([turning] if turning and is_turned else [])]
        # A load that stays behind may still be peeled off with the dot that it feeds.
        is_ahead = self._has_prologue(self._operation) and not (narrow and attributes.capability and self._is_operand)
        minds_width = attributes.capability or attributes.architecture in _AMD_THAT_MIND_WIDTH
        obstacles = () if is_ahead else [*self._obstacles(), *(narrow if minds_width else ())] or self._layouts()
        said = together(obstacles)
        if not is_ahead:
            is_gain = said.is_likely_gain if said else not any(map(self._has_prologue, self._loop.walk()))
            yield explained("pipeline", "not pipelined", said, is_gain=is_gain and self._is_operand)
        has_copies = attributes.capability >= FIRST_WITH_COPIES or attributes.architecture in _AMD_WITH_COPIES
        if has_copies and not activity.is_asynchronous and (self._is_operand or not is_ahead):
            yield explained("asynchronous", "synchronous", said or together(narrow))

    def _is_prologue(self) -> bool:
        """Of an inner loop, which has the load itself."""
        kernel = self._kernel
        later = (
            twin for twin in kernel.twins(self._operation) if self._operation.line < twin.line < self._loop.lines.stop
        )
        return any(role_of(twin.name) == "load" and kernel.loop_around(twin) is not self._loop for twin in later)

    def _layouts(self) -> list[Advice]:
        """A pipeline has one buffer for a load."""

        def operands(operation: Operation) -> Iterator[Operation]:
            return (user for user in self._next(operation) if role_of(user.name) != "matmul")

        forms = reach([self._operation], operands)
        fed = {user for form in forms for user in self._next(form) if user.name == "tt.dot"}
        users = list(self._kernel.users(self._operation))
        layouts = {self._kernel.values.result(user) for user in users if verb(user) in _RELAYING}
        if len(fed) < 2 or len(layouts) < 2:
            return []
        return [Advice("its dots need it in two different layouts, as when one of them takes it transposed")]

    def _has_prologue(self, operation: Operation) -> bool:
        """The pipeliner puts a copy of the load before the loop."""
        kernel = self._kernel
        copies = (twin for twin in kernel.twins(operation) if role_of(twin.name) == "load")
        around = kernel.loop_around(self._loop)
        return any(twin.line < self._loop.line and kernel.loop_around(twin) is around for twin in copies)

    def _obstacles(self) -> Iterator[Advice]:
        kernel, loop = self._kernel, self._loop
        line = kernel.program.line(loop)
        name = f"the loop at {line}" if line else "the loop"
        if 0 < kernel.attributes.capability < FIRST_WITH_COPIES:
            yield Advice(f"Triton pipelines no loop for {kernel.attributes.architecture}")
            return
        if loop.name == "scf.while":
            yield Advice(f"{name} is a while loop", "Write it as a for loop over range or tl.range", True)
        inside = [operation for operation in loop.walk() if operation is not loop]
        if any(operation.name in LOOPS for operation in inside):
            yield Advice(f"{name} has another loop in it, and only an innermost loop is pipelined")
            return
        asked = kernel.program.stages(loop)
        stages = kernel.stages if asked is None else asked
        if stages is not None and stages < 2:
            whose = "the kernel" if asked is None else name
            yield Advice(f"{whose} has num_stages={stages}", f"Give {whose} a num_stages of 2 or more")
        yield from self._branches()
        blocking = next((operation for operation in inside if operation.name in _UNMOVABLE), None)
        if blocking and kernel.program.has(blocking):
            yield Advice(
                f"{name} has {_UNMOVABLE[blocking.name]}{self._kernel.program.at(blocking)}",
                "Take that out of it",
                True,
            )
        if asked is None and not self._activity.is_asynchronous and self._dots(through_all=True) is None:
            cause = "it feeds no dot, and the kernel's num_stages is only for loads that do"
            yield Advice(cause, f"Write {name} as tl.range(..., num_stages=3)")
        elif stages and stages >= 2 and (level := self._indirections()) >= stages - 1:
            cause = f"another load's addresses come from it, which takes more than {counted(stages, 'stage')}"
            yield Advice(cause, f"Raise num_stages to {level + 2} or more")

    def _branches(self) -> Iterator[Advice]:
        for outer in self._kernel.values.around(self._operation):
            if outer is self._loop:
                return
            if outer.name == "scf.if":
                fix = "Load outside the `if`: choose the pointers with tl.where, or put the condition into the mask"
                yield Advice(f"it is under an `if`{self._kernel.program.at(outer)}", fix, True)
                return

    def _narrowness(self) -> Iterator[Advice]:
        width = self._activity.width
        if width and width < NARROWEST_COPY:
            own = next((miss for miss in self._activity.missed if miss.what == "vectorize"), None)
            minds_width = self._kernel.attributes.architecture in _AMD_THAT_MIND_WIDTH
            yield too_narrow(width, own, "the pipeliner" if minds_width else "an asynchronous copy")

    @cached_property
    def _is_operand(self) -> bool:
        """Whether a dot multiplies the tile itself, and not just something that it scales or indexes."""
        return self._activity.is_asynchronous or self._dots(through_all=False) is not None

    def _dots(self, *, through_all: bool) -> Operation | None:
        def following(operation: Operation) -> Iterator[Operation]:
            is_end = role_of(operation.name) in ("load", "matmul") or verb(operation) in (
                "broadcast",
                "splat",
                "reduce",
            )
            if through_all or operation is self._operation or not is_end:
                yield from self._next(operation)

        return next((found for found in reach([self._operation], following) if role_of(found.name) == "matmul"), None)

    def _next(self, operation: Operation) -> Iterator[Operation]:
        """Within one trip. What a dot only adds to its product does not feed it."""
        for user in self._kernel.users(operation):
            outer = self._kernel.values.parents.get(user)
            is_plain_dot = role_of(user.name) == "matmul" and "scaled" not in user.name
            is_added = is_plain_dot and all(own.operation is not operation for own in user.operands[:2])
            if user.name == "scf.yield" and outer and outer is not self._loop:
                yield outer
            elif verb(user) == "local_store":
                yield from filter(None, (value.operation for value in user.operands[1:]))
            elif user.line in self._loop.lines and not is_added:
                yield user

    def _indirections(self) -> int:
        """How many loads lie between it and a dot, at most."""
        levels = {self._operation: 0}
        for operation in sorted(reach([self._operation], self._next), key=lambda found: found.line):
            for user in self._next(operation):
                level = levels.get(operation, 0) + (role_of(user.name) == "load")
                levels[user] = max(levels.get(user, 0), level)
        return max(levels.values())
