"""The work of a function of TIR, over all the threads that it launches.

Caches are not known, so an element of a buffer in global memory counts once when it is read, and once when it is
written. The bytes go to the first statement that touches it.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.blocks import Label
from irlens_instrument.ir.cost.doubts import BOTH, Doubt
from irlens_instrument.ir.cost.products import integers
from irlens_instrument.ir.cost.work import Kind, Product, Work, unknown
from irlens_instrument.ir.script.cost.expressions import Effect, effect_of
from irlens_instrument.ir.script.cost.types import in_hlo
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, Array, declaration, integer
from irlens_instrument.ir.script.loops import loops_of, plain_integers
from irlens_instrument.ir.script.syntax import (
    CallSyntax,
    Definition,
    Statement,
    parameters,
    parse_assignment,
    parse_call,
)
from irlens_instrument.ir.script.work import does_work

GUARDED = "a statement under a condition is counted as if that always held"

_WITHOUT_WORK = re.compile(
    r"(?i).*(?:barrier|sync|fence|wait|commit|swizzle|annotate|assert|prefetch|nreg|ret$|^attr).*"
)
_REGION = re.compile(r"T\.region\((\w++)\[")


class _Buffer(NamedTuple):
    home: str
    """The buffer that it is a view of, or its own name."""
    array: ArrayType
    is_global: bool


class _Place(NamedTuple):
    """What is around a statement."""

    times: int = 1
    threads: int = 1
    """Of one block. They share a tile op or a parallel loop, and each runs any other statement."""
    is_open: bool = False
    """Whether the extent of a loop is not known."""
    is_guarded: bool = False
    block: str = ""


class TirWork:
    def __init__(self, definition: Definition, sources: Mapping[int, str]) -> None:
        self._sources = sources
        self._buffers: dict[str, _Buffer] = {}
        self._data: set[str] = set()
        self._moved: Counter[tuple[str, bool]] = Counter()
        self._has_tiles = any(
            "T.region(" in inner.text or "tilelang" in inner.text for inner in definition.statement.walk()
        )
        for name, annotation in parameters(definition.statement.text):
            if (call := parse_call(annotation)) and call.callee in DECLARES:
                self._declare(name, call)
        self.statements = list(self._block(definition.statement.children, _Place()))
        """Each with its work in one call of the function."""

    def _block(self, statements: Sequence[Statement], place: _Place) -> Iterator[tuple[Label, Work]]:
        for statement in statements:
            if statement.children:
                yield from self._block(statement.children, self._inside(statement, place))
                continue
            target, _, value = parse_assignment(statement.text)
            call = parse_call(value)
            if call and (call.callee in DECLARES or ALLOCATES.fullmatch(call.callee) or call.name == "view"):
                self._declare(target, call)
            elif call and call.name in ("launch_thread", "where", "sblock_attr"):
                place = _after(call, place)
            elif (work := self._work(statement, target, call, place)) is not None:
                line = statement.lines.start
                name = re.match(r"\w*", place.block or target)
                yield Label(name[0] if name else "", line, self._sources.get(line)), _doubted(work, place)

    def _inside(self, statement: Statement, place: _Place) -> _Place:
        if statement.keyword == "for":
            for loop in loops_of(statement):
                is_shared = self._has_tiles and loop.kind.lower() == "parallel"
                place = _launched(
                    loop.settings.get("thread", ""), loop.trips, place._replace(threads=1) if is_shared else place
                )
            return place
        if statement.keyword != "with":
            return place._replace(is_open=True) if statement.keyword == "while" else place._replace(is_guarded=True)
        value, _, target = statement.text.removeprefix("with ").removesuffix(":").partition(" as ")
        call = parse_call(value)
        if call and (call.callee in DECLARES or ALLOCATES.fullmatch(call.callee)):
            self._declare(target, call)
        elif call and call.name in ("sblock", "block") and not self._has_tiles:
            return place._replace(block="".join(call.arguments[:1]).strip('"'))
        return _after(call, place) if call else place

    def _declare(self, name: str, call: CallSyntax) -> None:
        shape, dtype, scope, settings = declaration(call)
        owner = call.callee.partition(".")[0] if call.name == "view" else settings.get("data") or settings.get("of", "")
        base = self._buffers.get(re.split(r"[.\[]", owner)[0])
        array = in_hlo(Array.parse(shape, dtype).type)
        if call.name == "view" and base:
            self._buffers[name] = base
        elif base:
            self._buffers[name] = base._replace(array=base.array._replace(element=array.element))
        else:
            self._buffers[name] = _Buffer(name, array, scope.startswith("global") or not scope)

    def _work(self, statement: Statement, target: str, call: CallSyntax | None, place: _Place) -> Work | None:
        if target and ("[" in target or not (call and call.callee.startswith(("T.axis.", "T.tvm_", "T.address_of")))):
            try:
                return self._assignment(effect_of(statement.text, self._data), target, place.times * place.threads)
            except ValueError:
                return unknown("a statement that is not understood") if "[" in target else None
        if not does_work(statement) or call is None:
            return None
        if any(map(_REGION.match, call.arguments)):
            try:
                return self._tile_op(call, place.times)
            except (LookupError, ValueError):
                return unknown(f"{call.callee} of an unknown size")
        is_free = _WITHOUT_WORK.fullmatch(call.name) or (
            call.name == "evaluate" and not call.arguments[0].startswith("T.")
        )
        return None if is_free else unknown(call.callee)

    def _assignment(self, effect: Effect, target: str, times: int) -> Work | None:
        store = effect.store
        if store is None and not (effect.loads or effect.flops or effect.transcendentals):
            return None
        if store is None:
            self._data.add(target)
        # What it has itself begun to sum up is at hand.
        is_begun = store and effect.accumulates and self._moved[self._home(store.buffer), True]
        loads = [load for load in effect.loads if not (store and is_begun and load.buffer == store.buffer)]
        moved = sum(self._move(load.buffer, load.lanes * times, is_write=False) for load in loads)
        moved += self._move(store.buffer, store.lanes * times, is_write=True) if store else 0
        array = self._array(store.buffer) if store else None
        kind: Kind = "elementwise" if effect.flops or effect.transcendentals else "copy"
        if effect.accumulates and store and array and store.lanes * times > (array.size or 0) and not self._has_tiles:
            kind = "reduction"
        work = Work(kind, "store", array, effect.flops * times, moved, effect.transcendentals * times)
        if store and effect.factors and kind == "reduction":
            work = self._as_product(work, effect.factors, store.lanes * times)
        return work._replace(unknown=tuple(dict.fromkeys(f"T.{name}" for name in effect.unknown)))

    def _as_product(self, work: Work, factors: tuple[str, str], terms: int) -> Work:
        """A matmul has M x N x K terms, and each of its three buffers lacks one of those sizes."""
        left, right = map(self._array, factors)
        counts = [(array and array.size) or 0 for array in (right, left, work.array)]
        sizes = None
        if all(counts) and not any(terms % count for count in counts):
            rows, columns, depth = (terms // count for count in counts)
            batch, rest = divmod(terms, rows * columns * depth)
            sizes = (batch, rows, columns, depth) if batch and not rest else None
        precision = left.element if left else "f32"
        return work._replace(kind="matmul", products=(Product(2 * terms, precision, sizes),))

    def _tile_op(self, call: CallSyntax, times: int) -> Work:
        regions = [
            region for argument in call.arguments if _REGION.match(argument) and (region := parse_call(argument))
        ]
        moved, tiles = 0, []
        for region in regions:
            name, access = region.arguments[0].partition("[")[0], region.arguments[1]
            extents = [extent for extent in map(integer, region.arguments[2:]) if extent is not None]
            if len(extents) < len(region.arguments) - 2:
                raise ValueError(region)
            tiles.append(self._buffers[name].array._replace(dimensions=tuple(extents)))
            moved += sum(
                self._move(name, prod(extents) * times, is_write=code == "2") for code in "12" if access in (code, "3")
            )
        op, count = call.name.rpartition(".")[2], (tiles[0].size or 0) * times
        if "gemm" in op and "sp" not in op:
            rows, columns, depth = (integers(argument)[-1] for argument in map(plain_integers, call.arguments[5:8]))
            precision = "default" if tiles[0].element == "f32" else tiles[0].element
            product = Product(2 * rows * columns * depth * times, precision, (times, rows, columns, depth))
            return Work("matmul", op, tiles[2], product.flops, moved, products=(product,))
        if op == "reduce":
            return Work("reduction", op, tiles[0], count - (tiles[1].size or 0) * times, moved)
        if op == "cumsum" or op.startswith("atomic"):
            return Work("reduction" if op == "cumsum" else "other", op, tiles[0], count, moved)
        is_copy = re.fullmatch(r"\w*copy|fill|transpose|\w*im2col", op)
        return Work("copy", op, tiles[0], 0, moved) if is_copy else unknown(call.callee)._replace(bytes=moved)

    def _move(self, name: str, elements: int, *, is_write: bool) -> int:
        buffer = self._buffers.get(name)
        if buffer is None or not buffer.is_global:
            return 0
        asked = (elements * (buffer.array.bits or 0) + 7) // 8
        whole = self._buffers[buffer.home].array.bytes
        moved = asked if whole is None else max(min(asked, whole - self._moved[buffer.home, is_write]), 0)
        self._moved[buffer.home, is_write] += moved
        return moved

    def _home(self, name: str) -> str:
        return self._buffers[name].home if name in self._buffers else name

    def _array(self, name: str) -> ArrayType | None:
        return self._buffers[name].array if name in self._buffers else None


def _after(call: CallSyntax, place: _Place) -> _Place:
    """What holds for the statements that follow a call, or that are inside it."""
    if call.name == "launch_thread" and len(call.arguments) == 2:
        return _launched(call.arguments[0], integer(call.arguments[1]), place)
    if threads := re.search(r'"tl\.launch_threads": \[([^\]]*+)', "".join(call.arguments)):
        return place._replace(threads=prod(integers(plain_integers(threads[1]))))
    return place._replace(is_guarded=True) if call.name == "where" else place


def _launched(axis: str, extent: int | None, place: _Place) -> _Place:
    if extent is None:
        return place._replace(is_open=True)
    return (
        place._replace(threads=place.threads * extent)
        if "threadIdx" in axis
        else place._replace(times=place.times * extent)
    )


def _doubted(work: Work, place: _Place) -> Work:
    if place.is_open:
        work = work._replace(unknown=(*work.unknown, "a loop of unknown extent"))
    if place.is_guarded and work.flops:
        work = work.doubted(Doubt(GUARDED, less=BOTH))
    return work._replace(kind="convolution") if work.products and "conv" in place.block else work
