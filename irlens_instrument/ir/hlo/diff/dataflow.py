"""A computation as a graph without names: what each instruction is, and how they are connected."""

from __future__ import annotations

import json
from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import NamedTuple

from irlens_instrument.ir.hlo.syntax.instruction import CALLEE_ATTRIBUTES, Instruction, unquote
from irlens_instrument.ir.hlo.syntax.module import Computation

# Where an instruction came from, as opposed to what it does.
_PROVENANCE = frozenset({"metadata", "origin"})


class CanonicalForm(NamedTuple):
    key: str
    """The instruction's text without its names and its metadata."""
    inputs: tuple[str, ...]
    """The operands, and then the control predecessors."""
    callees: tuple[str, ...]


@lru_cache(maxsize=1 << 17)
def canonical_form(instruction: Instruction) -> CanonicalForm:
    inputs = instruction.operands
    arguments: Hashable = len(inputs) or "".join(instruction.arguments.split())
    if "#" in instruction.arguments and inputs:
        arguments = tuple(operand.partition("#")[2] for operand in inputs)
        inputs = tuple(operand.partition("#")[0] for operand in inputs)
    callees: list[str] = []
    settings: list[str] = []
    for key, value in sorted(instruction.attributes.items()):
        if key == "control-predecessors":
            inputs += tuple(instruction.callees(key))
        elif key in CALLEE_ATTRIBUTES:
            names = instruction.callees(key)
            callees += names
            settings.append(f"{key}*{len(names)}")
        elif key == "backend_config":
            settings.append(f"{key}={_sorted_json(value)}")
        elif key not in _PROVENANCE:
            settings.append(f"{key}={value}")
    key = "\0".join([instruction.opcode, instruction.shape.replace(" ", ""), str(arguments), *settings])
    return CanonicalForm(key, inputs, tuple(callees))


@lru_cache(maxsize=4096)
def _sorted_json(value: str) -> str:
    """`as_text()` sorts the keys, a dump does not, and older versions quote the whole."""
    try:
        return json.dumps(json.loads(unquote(value)), sort_keys=True)
    except (ValueError, RecursionError):
        return value


class Dataflow:
    """Instructions are numbered by their position. An input that is not defined here is -1."""

    def __init__(self, computation: Computation) -> None:
        self.computation = computation
        self.instructions = computation.instructions
        self.forms = [canonical_form(instruction) for instruction in self.instructions]
        self.keys = [each.key for each in self.forms]
        position = computation.positions.get
        self.inputs = [tuple([position(name, -1) for name in each.inputs]) for each in self.forms]
        self.root = position(computation.root.name, -1) if computation.root else -1

    @cached_property
    def users(self) -> list[list[tuple[int, int]]]:
        """For each instruction, its users and the input of theirs that it is."""
        users: list[list[tuple[int, int]]] = [[] for _ in self.inputs]
        for user, inputs in enumerate(self.inputs):
            for slot, source in enumerate(inputs):
                if source >= 0:
                    users[source].append((user, slot))
        return users

    @cached_property
    def order(self) -> list[int]:
        """Inputs before users. XLA writes them so, but a person may not."""
        if all(max(inputs) < user for user, inputs in enumerate(self.inputs) if inputs):
            return list(range(len(self.inputs)))
        return self.breadth_first

    @cached_property
    def breadth_first(self) -> list[int]:
        """Each instruction as soon as its inputs have come."""
        waiting = [sum(source >= 0 for source in inputs) for inputs in self.inputs]
        order = [position for position, count in enumerate(waiting) if not count]
        for position in order:
            for user, _ in self.users[position]:
                waiting[user] -= 1
                if not waiting[user]:
                    order.append(user)
        return order + [position for position, count in enumerate(waiting) if count]

    @cached_property
    def ancestry(self) -> list[int]:
        """A hash of each instruction with all that it is computed from. It only guides the matching."""
        hashes = [0] * (len(self.keys) + 1)
        for position in self.order:
            hashes[position] = hash((self.keys[position], *[hashes[i] for i in self.inputs[position]]))
        return hashes[:-1]

    @cached_property
    def context(self) -> list[int]:
        """A hash of each instruction's `ancestry` together with its users."""
        hashes = [0] * len(self.keys)
        module, users, ancestry = self.computation.module, self.users, self.ancestry
        for position in reversed(self.order):
            uses = sum([hash((hashes[user], slot)) for user, slot in users[position]])
            if not users[position]:
                # Nothing else tells apart two unused calls, such as those made for their effects.
                callees = filter(None, map(module.callee, self.forms[position].callees))
                uses = sum(map(fingerprint, callees)) + (position == self.root)
            hashes[position] = hash((ancestry[position], uses))
        return hashes


def fingerprint(computation: Computation) -> int:
    """Equal for computations that are made of the same instructions."""
    return sum([hash(canonical_form(instruction).key) for instruction in computation.instructions])
