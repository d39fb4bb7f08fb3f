"""Which values in a loop are the same on every trip."""

from __future__ import annotations

from irlens_instrument.ir.hlo.execution import flow
from irlens_instrument.ir.hlo.execution.effects import is_pure
from irlens_instrument.ir.hlo.execution.flow import Ref
from irlens_instrument.ir.hlo.execution.origins import Path
from irlens_instrument.ir.hlo.execution.scopes import Scope


class Invariance:
    """For the values of a loop's condition or body, and of what it calls. It remembers its answers."""

    def __init__(self, loop: Scope) -> None:
        self._loop = loop
        self._known: dict[Ref, bool] = {}

    def holds(self, value: Ref) -> bool:
        """Whether a value is the same on every trip.

        This is a depth-first search without recursion. When it finds a value that changes, all values on its stack
        depend on it.
        """
        opened: dict[Ref, list[Ref]] = {}
        stack = [flow.definition(value)]
        while stack:
            top = stack[-1]
            if top not in self._known and top not in opened:
                inputs = self._inputs(top)
                if inputs is None:
                    self._known[top] = False
                else:
                    opened[top] = inputs
            if self._known.get(top) is False:
                self._known.update(dict.fromkeys(stack, False))
                return False
            if opened.get(top):
                following = flow.definition(opened[top].pop())
                if following in opened and following not in self._known:
                    return False
                stack.append(following)
            else:
                self._known[stack.pop()] = True
        return True

    def _inputs(self, ref: Ref) -> list[Ref] | None:
        """What the value is a function of. None if it can change although they do not."""
        instruction = ref.instruction
        # A barrier is how a program asks for work to stay where it is.
        if instruction is None or instruction.opcode == "opt-barrier":
            return None
        if instruction.opcode == "parameter":
            steady = ref.scope is self._loop and all(map(self._is_passed_on, flow.leaves(ref.shape, ref.path)))
            return [] if steady else None
        if not is_pure(ref.scope.computation.module, instruction):
            return None
        return [flow.operand(ref.scope, name) for name in instruction.operands]

    def _is_passed_on(self, path: Path) -> bool:
        body = self._loop.siblings[-1]
        root = body.computation.root
        given_back = root and flow.definition(Ref(body, root.name, path), through=("copy",))
        return given_back is not None and given_back == flow.parameter(body, 0, path)
