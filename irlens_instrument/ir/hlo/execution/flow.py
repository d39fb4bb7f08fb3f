"""Where an array goes and where it comes from, seen through tuples, fusions, calls and asynchronous pairs."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from irlens_instrument.ir.hlo.execution.origins import Path, origin, split_operand
from irlens_instrument.ir.hlo.execution.scopes import Scope
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.protocol import MAX_NESTING

_WRITTEN_IN_PLACE = -1
_WRAPPING = ("async-", "fusion-", "call-")
"""The other asynchronous pairs do work of their own."""
_Users = dict[tuple[str, Path], list[tuple[Instruction, int]]]
_known_users: WeakKeyDictionary[Computation, _Users] = WeakKeyDictionary()


class Ref(NamedTuple):
    """An instruction's result, or an element of it."""

    scope: Scope
    name: str
    path: Path = ()

    @property
    def instruction(self) -> Instruction | None:
        return self.scope.computation.operand(self.name)

    @property
    def shape(self) -> str:
        return self.scope.computation.shape_of("#".join([self.name, *map(str, self.path)]))


class Use(NamedTuple):
    """An instruction that does something with `operand`, which it takes in this `slot`."""

    operand: Ref
    instruction: Instruction
    slot: int

    @property
    def result(self) -> Ref:
        return Ref(self.operand.scope, self.instruction.name)


class Flow(NamedTuple):
    carriers: list[Ref]
    """Every place that holds the array."""
    uses: list[Use]
    exits: list[Ref]
    """Where it is in the result of the program, of a loop's body or of a branch."""


def operand(scope: Scope, name: str, path: Path = ()) -> Ref:
    """An operand as it is written, perhaps as `tuple#5`."""
    whole, steps = split_operand(name)
    return Ref(scope, whole, steps + path)


def parameter(scope: Scope, number: int, path: Path = ()) -> Ref | None:
    found = scope.computation.parameters.get(number)
    return Ref(scope, found.name, path) if found else None


def leaves(shape: str, path: Path = ()) -> list[Path]:
    elements = shapes.elements(shape) if len(path) < MAX_NESTING else None
    if elements is None:
        return [path]
    return [leaf for index, element in enumerate(elements) for leaf in leaves(element, (*path, index))]


def result_leaves(instruction: Instruction) -> list[Path]:
    """Without the operands and the context of an asynchronous start."""
    own = instruction.result_path
    return [path for path in leaves(instruction.shape) if path[: len(own)] == own]


def results(scope: Scope, collective: Instruction) -> list[Ref]:
    """The arrays that a collective delivers."""
    return [Ref(scope, collective.name, path) for path in result_leaves(collective)]


def follow(array: Ref) -> Flow:
    """All that becomes of an array."""
    flow = Flow([array], [], [])
    seen = {array}
    for carrier in flow.carriers:
        for step in _steps(carrier):
            if isinstance(step, Use):
                flow.uses.append(step)
            elif step not in seen:
                seen.add(step)
                flow.carriers.append(step)
        if _is_root(carrier) and not carrier.scope.is_inline:
            flow.exits.append(carrier)
    return flow


def definition(ref: Ref, through: Container[str] = ()) -> Ref:
    """The instruction that computes a value, or the parameter of a loop, a branch or the program that it is.

    The opcodes in `through` are taken to give their first operand.
    """
    seen = {ref}
    while (earlier := _step_back(ref, through)) and earlier not in seen and len(earlier.path) < MAX_NESTING:
        seen.add(ref := earlier)
    return ref


def _steps(ref: Ref) -> Iterator[Ref | Use]:
    scope = ref.scope
    for user, slot, path in _users_of(ref):
        if slot == _WRITTEN_IN_PLACE:
            yield Use(ref, user, slot)
        # The shape bounds the path, which in a tuple that holds itself would grow forever.
        elif user.opcode == "tuple" and len(path) < user.shape.count("("):
            yield Ref(scope, user.name, (slot, *path))
        elif user.opcode == "get-tuple-element":
            yield Ref(scope, user.name, path)
        elif user.opcode.endswith("-done") and (start := ref.instruction) and _is_pair(start, user):
            own = start.result_path
            if path[: len(own)] == own:
                yield Ref(scope, user.name, path[len(own) :])
        elif (callee := scope.inside(user)) and (inner := parameter(callee, slot, path)):
            yield inner
            if user.opcode.endswith("-start"):
                yield Ref(scope, user.name, (0, slot, *path))
        else:
            yield Use(ref, user, slot)
    if _is_root(ref) and scope.is_inline and scope.parent and scope.caller:
        yield Ref(scope.parent, scope.caller.name, scope.caller.result_path + ref.path)


def _step_back(ref: Ref, through: Container[str]) -> Ref | None:
    scope, instruction = ref.scope, ref.instruction
    if instruction and instruction.opcode in through and instruction.operands:
        return operand(scope, instruction.operands[0], ref.path)
    if instruction is None or (found := origin(instruction, ref.path)) is None:
        return None
    if found.place == "result":
        callee = scope.inside(instruction)
        return Ref(callee, root.name, found.path) if callee and (root := callee.computation.root) else None
    if found.place == "argument":
        if not (scope.is_inline and scope.parent and scope.caller):
            return None
        given, scope = scope.caller.operands, scope.parent
    elif instruction.opcode.endswith(("-done", "-update")) and not instruction.opcode.startswith(_WRAPPING):
        return None
    else:
        given = instruction.operands
    return operand(scope, given[found.number], found.path) if 0 <= found.number < len(given) else None


def _is_root(ref: Ref) -> bool:
    root = ref.scope.computation.root
    return root is not None and root.name == ref.name


def _is_pair(start: Instruction, done: Instruction) -> bool:
    return start.opcode == done.opcode.removesuffix("-done") + "-start"


def mentions(name: str) -> list[str]:
    """The instructions that an operand reads. For one written in place, every word that could name one."""
    return re.findall(r"[\w.-]+", name) if name.endswith(")") else [name.partition("#")[0]]


def _users_of(ref: Ref) -> Iterator[tuple[Instruction, int, Path]]:
    """What reads the array or a tuple around it, with the path to the array within what is read."""
    computation = ref.scope.computation
    if computation not in _known_users:
        _known_users[computation] = _users_in(computation)
    for depth in range(len(ref.path) + 1):
        for user, slot in _known_users[computation].get((ref.name, ref.path[:depth]), ()):
            yield user, slot, ref.path[depth:]


def _users_in(computation: Computation) -> _Users:
    users: _Users = {}
    for instruction in computation.instructions:
        for slot, name in enumerate(instruction.operands):
            if name.endswith(")"):
                for word in mentions(name):
                    users.setdefault((word, ()), []).append((instruction, _WRITTEN_IN_PLACE))
            else:
                whole, steps = split_operand(name)
                if instruction.opcode == "get-tuple-element":
                    steps += tuple(instruction.numbers("index"))
                users.setdefault((whole, steps), []).append((instruction, slot))
    return users
