"""Why XLA did not fuse an instruction into its consumers on a GPU: `priority_fusion_dump.txt`, in plain words.

The log does not say which consumer is meant. One is named only if the IR shows that the reason holds for it.
"""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.dumps.text import read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.consumers import Use, uses
from irlens_instrument.ir.hlo.disguises import PRODUCTS, emitter, library_call
from irlens_instrument.ir.hlo.lineage.graph import PLUMBING, At, Graph, instruction, members
from irlens_instrument.ir.hlo.lineage.subject import own_source, unwrapped
from irlens_instrument.ir.hlo.ops import HloOps
from irlens_instrument.ir.hlo.syntax.instruction import unquote
from irlens_instrument.ir.hlo.syntax.shapes import elements
from irlens_instrument.ir.memory.model import known_sum
from irlens_instrument.ir.structure import COLLECTIVES, base_opcode
from irlens_instrument.ir.unfused import Consumer, Unfused
from irlens_instrument.phrases import listed

Place = tuple[Snapshot, str]
"""An instruction, by its name."""

_STEP = re.compile(r"^  (fusion|update_priority|producer_ineligible) \{\n((?>(?:    .*+\n)*))", re.MULTILINE)
_FIELD = re.compile(r"^    (\w++): (.*+)", re.MULTILINE)
_SLOWER = "the estimate"
"""Stands for a reason where XLA could have fused, and expected no gain."""

_PRODUCER = "the producer is not fusible"
_CONSUMER = "the consumer is not fusible"
_BITCASTS = "only bitcast users|single bitcast as consumer"
_FIXED = "which XLA's fusion pass cannot extend"
_ALL_OR_NONE = "XLA fuses an op into all its consumers or none"
_PLAIN_WORDS = {
    _BITCASTS: "Its consumers read it through a bitcast, which XLA could not fuse into them either",
    _CONSUMER: "One that read it then was of a kind that XLA fuses nothing into",
    _PRODUCER: "XLA does not fuse an op of its kind into others",
    "output of the root instruction": "It is the result of its computation, and so has to be written",
    "No users to fuse": "Nothing read it when XLA fused",
    "both the producer and the consumer contain a reduce": "It reduces, and so does a consumer. XLA does not fuse "
    "one reduction into another",
    "reduce fusion would create a loop fusion": "It is a reduction. Fused with a consumer it would lose the emitter "
    "for reductions, and run as a plain loop",
    "the output of scatter": "It is a scatter, and XLA fuses nothing onto the end of one",
    "fuse into the in-place operand of scatter": "A scatter updates it in place, so it has to be in memory first",
    "uses the in-place operand of a scatter": "It reads the array that a consumer's scatter updates in place",
    "operands and output buffers is larger": "The fusion would have more operands and results than XLA allows a kernel",
    "shared memory usage would be over": "The fusion would need more shared memory than a block has",
    "unnested reductions in fusion": "The fusion would have more reductions than XLA allows a kernel",
    "overly large code duplication": "Its code would be repeated too often in the fused kernel",
    r"(?i)in-?place|\bdus\b|multiple non-elementwise ops": "It reads an array that a consumer updates in place, "
    "and XLA cannot show that one kernel would read each element before it is overwritten",
    "can not be tiled|TiledRunTimeData": "One side is a Triton fusion, and XLA found no tiling that suits both",
    "(?i)triton|unsupported|not supported": "One side is a Triton fusion, and XLA's Triton emitter cannot compile the "
    "other",
}
"""By a regex for the log's words. The first that matches holds."""
_CLOSED = {
    "while": "a loop",
    "conditional": "a conditional",
    "call": "a call",
    "sort": "a sort",
    "custom-call": "a custom call",
    "fft": "an FFT",
    **dict.fromkeys(COLLECTIVES, "a collective"),
}
"""The ops that take no part in fusion, besides matmuls and convolutions."""
_SLICING = frozenset({"slice", "dynamic-slice", "dynamic-update-slice", "gather", "scatter"})
_CONTROL = ("while", "conditional", "call")
"""What these run may read a value any number of times."""
_MOST_NAMED = 3


class _Verdict(NamedTuple):
    reason: str
    estimates: tuple[float, float] | None = None
    """The microseconds fused and unfused."""


def unfused(compile: Compile, logged: Place, asked: Place) -> Unfused | None:
    """`logged` is the instruction in the output of the pass that writes the log. The consumers are those of `asked`."""
    verdict = _last_word(compile, logged[1])
    then, now = _found(logged), _found(asked)
    if verdict is None or then is None or now is None:
        return None
    at, graph = now
    producer = _started(at, graph)
    every_use = uses(producer, graph)
    read = [use for use in every_use if not use.is_returned]
    if not read or instruction(at).opcode in (*PLUMBING, "bitcast", *_CONTROL):
        return None
    readers = list(dict.fromkeys(use.reader for use in read))
    is_merged = instruction(at).opcode == "fusion" and _results(at) > _results(then[0])
    cause = _shown(verdict, at, readers, graph, is_returned=len(read) < len(every_use))
    if is_merged and not (cause and _FIXED in cause):
        plain = _plain(verdict)
        plain = plain if plain.startswith("XLA") else plain[0].lower() + plain[1:]
        cause = f"A later pass merged several fusions into it. Of one of those, the log gives this reason: {plain}"
    names = listed([_located(reader, graph) for reader in readers], _MOST_NAMED)
    return Unfused(
        instruction(at).name,
        [_consumer(reader, read, graph) for reader in readers],
        known_sum(list({use.element: use.bytes for use in read}.values())),
        any(_SLICING & _opcodes(side, graph) for side in (at, *readers)),
        f"was not fused into {names}. {cause or _plain(verdict)}.",
        _logged(verdict),
    )


def _last_word(compile: Compile, name: str) -> _Verdict | None:
    """XLA weighs an instruction anew whenever a neighbour changes, and fuses it unless the last result is a loss."""
    verdict, may_be_queued = None, False
    for kind, fields in _steps(compile, name):
        if kind == "update_priority":
            fused, apart = (_microseconds(fields, key) for key in ("us_fused", "us_unfused"))
            # For an instruction that is in its queue, XLA logs only how the estimates have changed.
            is_whole = fused > apart and not may_be_queued
            verdict, may_be_queued = _Verdict(_SLOWER, (fused, apart) if is_whole else None), not is_whole
        else:
            reason = " ".join(fields.get("reason", "").split()).removesuffix(".")
            verdict, may_be_queued = _Verdict(reason) if reason else None, False
    return verdict


def _steps(compile: Compile, name: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Those in which it is weighed, is fused into another, or takes another in."""
    with suppress(InputError):
        log = read_text(compile.artifacts[compile.artifacts_with("fusion-log")[0]])
        for kind, body in _STEP.findall(log):
            fields = {key: unquote(value) for key, value in _FIELD.findall(body)} if f'"{name}"' in body else {}
            if name in (fields.get("producer_name"), fields.get("fusion_name")):
                yield kind, fields


def _microseconds(fields: dict[str, str], key: str) -> float:
    with suppress(ValueError):
        return float(fields.get(key, 0))
    return math.nan


def _logged(verdict: _Verdict) -> str:
    if verdict.reason != _SLOWER:
        return verdict.reason
    return (
        "us_fused: {:g}, us_unfused: {:g}".format(*verdict.estimates) if verdict.estimates else "us_fused > us_unfused"
    )


def _plain(verdict: _Verdict) -> str:
    if verdict.reason == _SLOWER:
        times = ": {:.3g} us, against {:.3g} us apart".format(*verdict.estimates) if verdict.estimates else ""
        return f"XLA estimated that computing it inside each consumer would be slower{times}"
    known = (words for pattern, words in _PLAIN_WORDS.items() if re.search(pattern, verdict.reason))
    return next(known, f'XLA\'s log says "{verdict.reason}"')


def _shown(verdict: _Verdict, producer: At, readers: Sequence[At], graph: Graph, *, is_returned: bool) -> str | None:
    """The reason with the side that it is about, if the IR shows which."""
    reason = verdict.reason
    names = {reader: f"%{instruction(reader).name}" if readers[1:] else "that consumer" for reader in readers}
    if reason == _PRODUCER and (kind := _closed(producer, graph)):
        return f"It is {kind}, {_FIXED}"
    if reason == _CONSUMER or re.search(_BITCASTS, reason):
        rest = f", and {_ALL_OR_NONE}" if readers[1:] and reason == _CONSUMER else ""
        for reader, name in names.items():
            if kind := _closed(reader, graph):
                return f"{name[0].upper()}{name[1:]} is {kind}, {_FIXED}{rest}"
    if reason == _CONSUMER and is_returned:
        return f"It is also a result of its computation, and {_ALL_OR_NONE}"
    reducing = [name for reader, name in names.items() if "reduce" in _opcodes(reader, graph)]
    if "contain a reduce" in reason and len(reducing) == 1:
        return f"It reduces, and so does {reducing[0]}. XLA does not fuse one reduction into another"
    return None


def _closed(at: At, graph: Graph) -> str | None:
    """What it is, if it is of a kind that the fusion pass leaves alone."""
    for layer in unwrapped(at, graph):
        op = instruction(layer)
        if call := library_call(op):
            return f"a {call.library} call"
        if op.opcode == "fusion" and (products := PRODUCTS & _opcodes(layer, graph)):
            return f"a {emitter(op) or 'fused'} {'convolution' if 'convolution' in products else 'matmul'}"
        if op.opcode == "fusion" and "sort" in _opcodes(layer, graph):
            return _CLOSED["sort"]
        if op.opcode == "custom-call" and op.target.startswith("__cudnn$"):
            return "a cuDNN call"
        if kind := _CLOSED.get(base_opcode(op.opcode)):
            return kind
    return None


def _results(at: At) -> int:
    return len(elements(instruction(at).shape) or [at])


def _found(place: Place) -> tuple[At, Graph] | None:
    ops = module_of(place[0]).ops
    at = ops.graph.named(place[1]) if isinstance(ops, HloOps) else None
    return (at, ops.graph) if at and isinstance(ops, HloOps) else None


def _started(at: At, graph: Graph) -> At:
    """The instruction that gives its result: for an asynchronous op, the one that waits for it."""
    wrappers = [caller for caller in graph.callers(at[0]) if instruction(caller).opcode == "async-start"]
    start = wrappers[0] if wrappers else at
    return graph.done(start) or at


def _opcodes(at: At, graph: Graph) -> set[str]:
    """With those that it wraps or has fused."""
    layers = unwrapped(at, graph)
    fusions = (layer for layer in layers if instruction(layer).opcode in ("fusion", "fusion-start"))
    inner = (member for fusion in fusions for fused in graph.programs(fusion) for member in members(fused))
    return {instruction(part).opcode for part in (*layers, *inner)}


def _consumer(reader: At, read: Sequence[Use], graph: Graph) -> Consumer:
    op = instruction(reader)
    taken = known_sum([use.bytes for use in read if use.reader == reader])
    return Consumer(op.name, own_source(reader, graph), None if op.opcode in _CONTROL else taken)


def _located(at: At, graph: Graph) -> str:
    source = own_source(at, graph)
    return f"%{instruction(at).name}" + (f" ({os.path.basename(source)})" if source else "")
