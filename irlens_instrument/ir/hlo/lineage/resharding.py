"""The two values between which the partitioner put a collective, as they were before it ran."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from irlens_instrument.ir.hlo.lineage.graph import (
    PLUMBING,
    At,
    Graph,
    element_read,
    family,
    instruction,
    is_annotation,
    only_moves,
    operands,
    root_of,
)
from irlens_instrument.ir.hlo.lineage.subject import described, is_constraint, nearest_source
from irlens_instrument.ir.hlo.spmd import shardings
from irlens_instrument.ir.hlo.spmd.batches import batch_axes
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.ir.structure import is_elementwise
from irlens_instrument.ir.traits.lineage import Mesh, Resharding, Sharded

_Origins = Callable[[At], Sequence[At]]

_MOST_STEPS = 200
_REDUCING = frozenset({"dot", "convolution", "reduce", "reduce-window", "scatter", "gather", "ragged-dot"})


class _Value(NamedTuple):
    """An instruction's result, or an element of it."""

    at: At
    element: int | None = None

    @property
    def sharding(self) -> str:
        """What has none when the partitioner starts is replicated."""
        one = instruction(self.at)
        own = one.attributes.get("sharding")
        whole = next(iter(operands(self.at)), None)
        if own is None and one.opcode == "get-tuple-element" and whole and whole[1] < self.at[1]:
            return _Value(whole, _index(self.at)).sharding
        return (own if own is None or self.element is None else shardings.element(own, self.element)) or "{replicated}"

    @property
    def dimensions(self) -> tuple[int, ...] | None:
        name = instruction(self.at).name
        array = shapes.array(self.at[0].shape_of(name if self.element is None else f"{name}#{self.element}"))
        return array.dimensions if array else None

    @property
    def only_asks(self) -> bool:
        """Whether its sharding is the one in which it takes its operand."""
        one = instruction(self.at)
        return one.opcode in (*PLUMBING, "copy", "while") or is_annotation(one)

    @property
    def mixes(self) -> bool:
        """Whether an element of it may depend on elements that lie elsewhere in its operands."""
        one = instruction(self.at)
        return not (self.only_asks or is_elementwise(one.opcode) or not one.operands)


def around(collective: At, before: Graph, after: Graph, origins: _Origins, meshes: Sequence[Mesh]) -> Resharding | None:
    upstream = list(_upstream(collective, origins))
    if not upstream or not origins(upstream[-1].at):
        return None
    start = _Value(origins(upstream[-1].at)[0], upstream[-1].element)
    users = list(_downstream(collective, before, after, origins))
    # The partitioner may have replaced the consumer by other ops, or be finishing the producer itself.
    connected = next(filter(None, (_path(start, each, before) for each in (*users, None))), None)
    path = _within_one_mesh(connected or [start, *users[:1]])
    producer = path[0]
    mismatch = next((each for each in path if each.sharding != producer.sharding), None)
    cause = _only_mixer(path) if connected and mismatch is None else None
    is_continued = any(each.at == start.at for each in users)
    is_unfinished = producer == start and (is_continued or _is_never_a_shard(start, upstream))
    is_within = cause == producer or (producer.mixes and (is_unfinished or len(path) == 1))
    wanted = mismatch or (cause if cause and not is_within else path[-1])
    consumer = _past_copies(wanted.at, [each.at for each in path], before)

    def sharded(value: _Value, sharding: str) -> Sharded:
        shown = _computing(value, before)
        text = shardings.describe(sharding, meshes)
        return Sharded(instruction(shown).name, described(shown, before), nearest_source(shown, before), text)

    def inputs(at: At) -> list[Sharded]:
        read = ((each, slot) for slot, each in enumerate(operands(at)) if each and _is_array(at, slot))
        values = (_Value(each, element_read(at, slot)) for each, slot in read)
        return [sharded(each, each.sharding) for each in values if each not in path]

    op = instruction(producer.at)
    is_partial = family(instruction(collective)) in ("all-reduce", "reduce-scatter") and op.opcode in _REDUCING
    taker = sharded(_Value(consumer), wanted.sharding)
    if instruction(consumer).opcode == "get-tuple-element":
        what = "the program's result" if consumer == _result(before) else described(consumer, before)
        taker = Sharded(instruction(consumer).name, what, None, taker.sharding)
    return Resharding(
        sharded(producer, producer.sharding),
        taker,
        is_partial,
        "producer" if is_within else "consumer" if cause else None,
        _unsplit(producer if is_within else cause, collective),
        inputs(producer.at) if is_partial or is_within else (),
        inputs(consumer) if not (wanted.only_asks or is_partial or is_within) else (),
        not wanted.only_asks,
        [instruction(each.at).name for each in path[: max(path.index(wanted), 1)]],
        op.arguments if op.opcode == "parameter" else None,
    )


def _unsplit(cause: _Value | None, collective: At) -> Literal["needlessly", "opaque", None]:
    if cause is None or family(instruction(collective)) != "all-gather":
        return None
    op, operand = instruction(cause.at), next(iter(operands(cause.at)), None)
    given = _Value(operand, element_read(cause.at, 0)) if operand else None
    whole = given and given.dimensions
    batch = batch_axes(op, len(whole)) if whole else None
    if batch is None or not given or not whole:
        return "opaque" if op.opcode == "custom-call" else None
    shard = shardings.shard_dimensions(given.sharding, whole) or whole
    split = {axis for axis, size in enumerate(whole) if shard[axis] != size}
    return "needlessly" if split and split <= batch else None


def _only_mixer(path: Sequence[_Value]) -> _Value | None:
    """With one sharding all along, the cause is an op that reads across the shards."""
    # These three get their operand in the sharding that they need, and are then finished.
    is_finished = instruction(path[0].at).opcode in ("reshape", "transpose", "broadcast")
    found = [each for each in (path[1:] if is_finished else path) if each.mixes]
    return found[0] if len(found) == 1 else None


def _is_never_a_shard(value: _Value, partitioned: Sequence[_Value]) -> bool:
    """Whether it was computed in another sharding than its own, and has not been brought to that yet."""
    whole = value.dimensions
    shard = None if whole is None else shardings.shard_dimensions(value.sharding, whole)
    return shard is not None and all(each.dimensions not in (shard, None) for each in partitioned)


def _upstream(collective: At, origins: _Origins) -> Iterator[_Value]:
    """Back to a value that the program had before: along the data, and not the partitioner's offsets and masks."""
    at = collective
    for _ in range(_MOST_STEPS):
        data = next(((slot, each) for slot, each in enumerate(operands(at)) if each and not _is_filler(each)), None)
        if data is None:
            return
        # An element is known by its tuple.
        if instruction(data[1]).opcode != "get-tuple-element":
            yield _Value(data[1], _element_taken(at, data[0]))
            if origins(data[1]):
                return
        at = data[1]


def _is_filler(at: At) -> bool:
    one = instruction(at)
    return (one.shape.startswith("pred[") and one.opcode in ("compare", "and", "or")) or _is_splat(at)


def _is_splat(at: At) -> bool:
    first = next(iter(operands(at)), None)
    if instruction(at).opcode != "broadcast" or first is None:
        return False
    return instruction(first).opcode == "constant" or instruction(first).shape.startswith("pred[")


def _downstream(collective: At, before: Graph, after: Graph, origins: _Origins) -> Iterator[_Value]:
    """The nearest users that the program had before, with the slot in which a tuple takes the value."""
    pending = [collective]
    for at in pending:
        for user in after.users(at):
            if origins(user):
                yield _Value(origins(user)[0], operands(user).index(at) if _is_tuple(user) else None)
            elif user not in pending and len(pending) < _MOST_STEPS:
                pending.append(user)
    if _result(after) in pending and (result := _result(before)):
        yield _Value(result)


def _path(start: _Value, goal: _Value | None, graph: Graph) -> list[_Value]:
    """From one to the other, through what only moves a value. With no goal, to the first with another sharding."""
    paths = [[start]]
    for path in paths:
        for step in _readers(path[-1], graph):
            if step == goal if goal else step.sharding != start.sharding:
                return [*path, step]
            is_passing = instruction(step.at).opcode in PLUMBING or only_moves(instruction(step.at))
            if is_passing and len(paths) < _MOST_STEPS:
                paths.append([*path, step])
    return []


def _readers(value: _Value, graph: Graph) -> Iterator[_Value]:
    for user in graph.users(value.at):
        for slot, each in enumerate(operands(user)):
            if each == value.at and _element_taken(user, slot) == value.element:
                yield _Value(user, slot if _is_tuple(user) else None)


def _within_one_mesh(path: list[_Value]) -> list[_Value]:
    """At the edges of a `shard_map`, the same data has another shape and sharding, and nothing moves."""
    ops = [family(instruction(each.at)) for each in path]
    first = max((at for at, op in enumerate(ops) if "SPMDShardToFullShape" in op), default=0)
    stop = next((at for at, op in enumerate(ops) if at > first and "SPMDFullToShardShape" in op), len(path))
    return path[first:stop]


def _past_copies(at: At, path: Sequence[At], graph: Graph) -> At:
    """A copy that only asks for a sharding stands for the op that needs it, unless it is the user's constraint."""
    for _ in range(_MOST_STEPS):
        users = graph.users(at)
        if instruction(at).opcode != "copy" or is_constraint(at) or not users:
            break
        user = next((each for each in users if each in path), users[0])
        if instruction(user).opcode == "copy" and _Value(user).sharding != _Value(at).sharding:
            break
        at = user
    return at


def _computing(value: _Value, graph: Graph) -> At:
    """What a loop only hands on, or a pass only copied, is named after what computes it."""
    at = value.at
    if instruction(at).opcode in ("parameter", "get-tuple-element") or value.element is not None:
        values = graph.definitions(at, () if value.element is None else (value.element,))
        found = [each for each in values if instruction(each).opcode != "constant"]
        at = found[0] if len(found) == 1 and _Value(found[0]).sharding == value.sharding else at
    first = next(iter(operands(at)), None)
    is_added = instruction(at).opcode == "copy" and first and instruction(at).metadata == instruction(first).metadata
    return _computing(_Value(first, element_read(at, 0)), graph) if first and is_added and first[1] < at[1] else at


def _result(graph: Graph) -> At | None:
    return root_of(graph.module.entry) if graph.module.entry else None


def _is_tuple(at: At) -> bool:
    return instruction(at).opcode == "tuple"


def _index(at: At) -> int | None:
    return next(iter(instruction(at).numbers("index")), None)


def _element_taken(user: At, slot: int) -> int | None:
    return _index(user) if instruction(user).opcode == "get-tuple-element" else element_read(user, slot)


def _is_array(user: At, slot: int) -> bool:
    array = shapes.array(user[0].shape_of(instruction(user).operands[slot]))
    return array is not None and array.dimensions != ()
