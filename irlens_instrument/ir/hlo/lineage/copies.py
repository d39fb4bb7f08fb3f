"""What a copy is for: the layouts on its two sides, or the uses that cannot share one buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from irlens_instrument.ir.hlo.execution.writes import IN_PLACE
from irlens_instrument.ir.hlo.lineage.graph import PLUMBING, At, Graph, family, instruction, members, operands
from irlens_instrument.ir.hlo.lineage.subject import located, own_source
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.hlo.syntax.module import Computation
from irlens_instrument.ir.structure import is_elementwise, reach
from irlens_instrument.phrases import listed

_MAY_OVERWRITE = frozenset({*PLUMBING, *IN_PLACE, "constant", "broadcast", "bitcast", "while", "conditional", "call"})
_MOST_STEPS = 64


class Conflict(NamedTuple):
    """A buffer that is updated in place, while something else reads its old value."""

    is_carried: bool
    """Whether the computation is given the buffer, as a loop's body is its state."""
    update: At
    readers: list[At]
    """Those that the update does not wait for. Both may be inside fusions."""

    @property
    def keepers(self) -> list[At]:
        """The readers that hand the old value on as it is."""
        return [each for each in self.readers if instruction(each).opcode == "tuple"]

    def described(self, graph: Graph) -> str:
        readers = listed([located(each, graph) for each in self.keepers or self.readers], 2)
        fate = f"{'kept in' if self.keepers else 'read by'} {readers}"
        return f"The buffer is updated in place by {located(self.update, graph)}, and its old value is {fate}"

    @property
    def written_bytes(self) -> int | None:
        one = instruction(self.update)
        slot = IN_PLACE[one.opcode]
        return shapes.byte_size(self.update[0].shape_of(one.operands[slot])) if slot < len(one.operands) else None


def copied(at: At, graph: Graph) -> At | None:
    """What a copy reads, also if it is wrapped in a fusion of its own. None for any other instruction."""
    one = instruction(at)
    if family(one) == "fusion":
        inner = {instruction(each).opcode for program in graph.programs(at) for each in members(program)}
        is_copy = inner == {"parameter", "copy"} and len(one.operands) == 1
    else:
        is_copy = one.opcode in ("copy", "copy-start")
    return next(iter(operands(at)), None) if is_copy else None


def keeps_layout(copy: At) -> bool:
    return len(set(_layouts(copy))) == 1


def conflict(copy: At, graph: Graph) -> Conflict | None:
    """The copy may be of the old value, for the writer, or of the new one, back into the old one's place."""
    home = copy[0]
    name = _original(home, instruction(copy).name, graph)
    if (at := _named(home, name)) and (written := _written(at, graph)):
        name = _original(home, written[0], graph)
    holders = [name]
    users: list[At] = []
    for holder in holders:
        whole = _named(home, holder.partition("#")[0])
        for user in graph.users(whole) if whole and len(holders) < _MOST_STEPS else ():
            if holder in instruction(user).operands and _is_alias(user, graph):
                holders.append(instruction(user).name)
            elif holder in instruction(user).operands:
                users.append(user)
    for writer in users:
        if (written := _written(writer, graph)) and written[0] in holders:
            # What must have run before the writer in any case is done with the old value.
            needed = set(reach([writer], lambda at: filter(None, operands(at))))
            value = _named(home, name)
            readers = [_reading(each, holders, graph) for each in dict.fromkeys(users) if each not in needed]
            return Conflict(value is None or instruction(value).opcode in PLUMBING, written[1], readers)
    return None


def _named(home: Computation, name: str) -> At | None:
    """None also for `state#5`, which is no instruction."""
    return (home, home.positions[name]) if name in home.positions else None


def _reading(user: At, holders: Sequence[str], graph: Graph) -> At:
    """Inside a fusion, the op that reads the buffer."""
    slots = {slot for slot, each in enumerate(instruction(user).operands) if each in holders}
    inner = (each for program in graph.programs(user) for each in members(program))
    given = (at for at in inner if instruction(at).opcode == "parameter" and instruction(at).number in slots)
    is_fusion = family(instruction(user)) == "fusion"
    return next((each for at in given for each in graph.users(at) if is_fusion and own_source(each, graph)), user)


def reasons(at: At, graph: Graph) -> Iterator[str]:
    """Nothing for an instruction that is no copy."""
    operand = copied(at, graph)
    if operand is None:
        return
    if instruction(operand).opcode in PLUMBING and len(found := graph.sources(at)[0]) == 1:
        operand = found[0]
    users = [located(each, graph) for each in graph.users(at) or graph.callers(at[0])[:1]]
    use = f", for {listed(list(dict.fromkeys(users)), 3)}" if users else ""
    before, after = _layouts(at)
    if before != after:
        yield f"It changes the layout of {located(operand, graph)} from {before} to {after}{use}."
    elif (clash := conflict(at, graph)) and clash.readers:
        yield f"{clash.described(graph)}."
    elif overlap := _loop_state_overlap(at, graph):
        yield overlap
    else:
        yield f"It copies {located(operand, graph)}{use or ', which is returned'}.{_limit(operand, at, graph)}"


def _loop_state_overlap(copy: At, graph: Graph) -> str | None:
    """A loop's state has one buffer for its old value and its next, so one is copied if both are needed at once."""
    body = copy[0]
    is_in_loop = any(instruction(caller).opcode == "while" for caller in graph.callers(body))
    if not (is_in_loop and graph.module.is_scheduled and body.root and body.root.opcode == "tuple"):
        return None
    for slot, name in enumerate(body.root.operands):
        old = [at for at in members(body) if _is_state(at, slot)]
        result = _named(body, name)
        if result is None or not old:
            continue
        writer = _computing(result, graph)
        holders = _with_aliases(old, graph)
        is_of_old = copy in holders and writer not in holders
        is_of_next = copy in _with_aliases([writer], graph) and result in _with_aliases([copy], graph)
        if not (is_of_old or is_of_next) or instruction(writer).opcode in PLUMBING:
            continue
        users = dict.fromkeys(user for holder in holders for user in graph.users(holder) if user not in holders)
        late = [user for user in users if _reads_after(user, writer, graph)]
        if late:
            return _overlap_described(writer, late, [user for user in users if user not in late], graph)
    return None


def _overlap_described(writer: At, late: Sequence[At], early: Sequence[At], graph: Graph) -> str:
    others = listed([located(reader, graph) for reader in late if reader != writer], 3)
    text = f"The state of the loop has one buffer for its old value and its next. {located(writer, graph)} "
    if others:
        return f"{text}computes the next, and the old value is still needed by {others}."
    before = listed([located(reader, graph) for reader in early], 2)
    also = f" The old value is also read by {before}." if before else ""
    return f"{text}reads the old value while it computes the next, and so cannot write over it.{also}"


def _is_state(at: At, slot: int) -> bool:
    one, whole = instruction(at), next(iter(operands(at)), None)
    is_element = one.opcode == "get-tuple-element" and one.numbers("index") == [slot]
    return is_element and whole is not None and instruction(whole).opcode == "parameter"


def _with_aliases(values: Sequence[At], graph: Graph) -> list[At]:
    return list(reach(values, lambda value: (user for user in graph.users(value) if _is_alias(user, graph))))


def _computing(at: At, graph: Graph) -> At:
    """The instruction in the same computation whose result it is, or is an element of."""
    for _ in range(_MOST_STEPS):
        first = next(iter(operands(at)), None)
        opcode = instruction(at).opcode
        is_element = opcode == "get-tuple-element" and first and instruction(first).opcode != "parameter"
        if first is None or not (is_element or opcode.endswith("-done") or _is_alias(at, graph)):
            break
        at = first
    return at


def _reads_after(reader: At, writer: At, graph: Graph) -> bool:
    """An op may write over its own operand only if it works element by element."""
    if reader != writer:
        return (graph.done(reader) or reader)[1] > writer[1]
    fused = graph.programs(writer) if family(instruction(writer)) == "fusion" else []
    opcodes = {instruction(at).opcode for program in fused for at in members(program)} or {instruction(writer).opcode}
    return not all(is_elementwise(opcode) or opcode in _MAY_OVERWRITE for opcode in opcodes)


def _limit(operand: At, copy: At, graph: Graph) -> str:
    """What shows that the original cannot be used in the copy's place."""
    one, module = instruction(operand), graph.module
    if one.opcode == "constant":
        return " A constant cannot be overwritten or returned."
    if one.opcode == "parameter" and operand[0] is module.entry:
        is_donated = f"({one.number}, " in module.attributes.get("input_output_alias", "")
        if not is_donated:
            return " That argument's buffer is not given to an output, so it cannot be overwritten or returned."
    name = instruction(copy).operands[0]
    others = [each for each in graph.users(operand) if each != copy and name in instruction(each).operands]
    return f" The original is also used by {located(others[0], graph)}." if others else ""


def _layouts(copy: At) -> tuple[str, str]:
    one = instruction(copy)
    sides = (shapes.arrays(copy[0].shape_of(one.operands[0])), shapes.arrays(one.shape))
    before, after = (arrays[0].layout if arrays else "" for arrays in sides)
    return before, after


def _is_alias(at: At, graph: Graph) -> bool:
    """Whether it gives its operand's bytes as they are."""
    is_copy = copied(at, graph) is not None and keeps_layout(at)
    return is_copy or (instruction(at).opcode in ("bitcast", "copy-done") and bool(instruction(at).operands))


def _original(home: Computation, name: str, graph: Graph) -> str:
    for _ in range(_MOST_STEPS):
        if (at := _named(home, name)) is None or not _is_alias(at, graph):
            break
        name = instruction(at).operands[0]
    return name


def _written(at: At, graph: Graph) -> tuple[str, At] | None:
    """The operand that an instruction updates in place, and the op that does it."""
    one = instruction(at)
    fused = next(iter(graph.programs(at)), None) if one.opcode == "fusion" else None
    update = _named(fused, _original(fused, fused.root.name, graph)) if fused and fused.root else at
    if update is None or instruction(update).opcode not in IN_PLACE or not instruction(update).operands:
        return None
    target = instruction(update).operands[0]
    if fused is None:
        return target, update
    inner = fused.operand(_original(fused, target, graph))
    given = dict(enumerate(one.operands)).get(inner.number) if inner and inner.opcode == "parameter" else None
    return (given, update) if given else None
