"""The work of a function of TIR, over all the threads that it launches.

Caches are not known, so an element of an argument counts once when it is read, and once when it is written. The bytes
go to the first statement that touches it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from math import ceil, prod
from typing import NamedTuple

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost.blocks import Label
from irlens_instrument.ir.cost.doubts import BYTES, FLOPS, Doubt, nonzero
from irlens_instrument.ir.cost.products import integers
from irlens_instrument.ir.cost.work import Kind, Product, Work, unknown
from irlens_instrument.ir.script.cost.expressions import Access, Effect, access_in, effect_of
from irlens_instrument.ir.script.cost.indices import Domain, Sum, are_independent, counter
from irlens_instrument.ir.script.cost.places import Place
from irlens_instrument.ir.script.cost.traffic import Stream, Traffic
from irlens_instrument.ir.script.declarations import ALLOCATES, DECLARES, integer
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

_GUARDED = Doubt("work under a condition is counted as if that always held", less=FLOPS)
_UNTRACED = Doubt(
    "where the indices or a condition hide which elements are touched, all that may be are counted", less=BYTES
)
_UNSIZED = Doubt("a buffer's size that is known only at run time counts as 1", BYTES, counts_a_trip=True)

_WITHOUT_WORK = re.compile(
    r"(?i).*(?:barrier|sync|fence|wait|commit|swizzle|annotate|assert|prefetch|nreg|ret$|^attr).*"
)
_REGION = re.compile(r"T\.region\((\w++)\[")
_ATOMIC = re.compile(r"atomic_(?:add|max|min)(?:_ret)?_elem_op")
_OF_PLACE = re.compile(r"launch_thread(?:_idx)?|where|sblock_attr|axis\.\w+")


class _Found(NamedTuple):
    label: Label
    work: Work
    place: Place
    streams: Sequence[Stream]
    """Those that it touches."""


class TirWork:
    def __init__(self, definition: Definition, sources: Mapping[int, str]) -> None:
        self._sources = sources
        self._traffic = Traffic()
        self._data: set[str] = set()
        self._streams: list[Stream] = []
        texts = [inner.text for inner in definition.statement.walk()]
        self._reassigned = {target for target, annotation, _ in map(parse_assignment, texts) if not annotation}
        for name, annotation in parameters(definition.statement.text):
            if (call := parse_call(annotation)) and call.callee in DECLARES:
                self._traffic.declare(name, call)
        place = Place(has_tiles=any("T.region(" in text or "tilelang" in text for text in texts))
        found = list(self._block(definition.statement.children, place))
        self.statements = [(one.label, self._doubted(one)) for one in found]
        """Each with its work in one call of the function."""

    def _block(self, statements: Sequence[Statement], place: Place) -> Iterator[_Found]:
        otherwise = place
        for statement in statements:
            if statement.keyword in ("if", "elif", "else") and statement.children:
                inside, otherwise = _branch(statement, place if statement.keyword == "if" else otherwise)
                yield from self._block(statement.children, inside)
                continue
            if statement.children:
                yield from self._block(statement.children, self._inside(statement, place))
                continue
            target, _, value = parse_assignment(statement.text)
            call, self._streams = parse_call(value), []
            if call and _declares(call):
                self._traffic.declare(target, call)
            elif call and _OF_PLACE.fullmatch(call.name):
                place = place.after(target, call)
            elif (work := self._work(statement, target, call, place)) is not None:
                name, line = re.match(r"\w*", place.block or target), statement.lines.start
                yield _Found(Label(name[0] if name else "", line, self._sources.get(line)), work, place, self._streams)
            elif target.isidentifier() and target not in self._reassigned:
                place = place.bound(target, place.value(value))

    def _inside(self, statement: Statement, place: Place) -> Place:
        if statement.keyword == "for":
            for loop in loops_of(statement):
                place = place.in_loop(loop)
            return place
        if statement.keyword == "while":
            return place._replace(open_loops=(*place.open_loops, statement.text.removesuffix(":")))
        value, _, target = statement.text.removeprefix("with ").removesuffix(":").partition(" as ")
        call = parse_call(value) if statement.keyword == "with" else None
        if call is None:
            return place if statement.keyword == "with" else place._replace(domain=place.domain.guarded())
        if _declares(call):
            self._traffic.declare(target, call)
        elif call.name in ("sblock", "block") and not place.has_tiles:
            return place._replace(block="".join(call.arguments[:1]).strip('"'))
        elif call.name == "init":
            # It runs for each element of the result, but only in the first of the iterations that sum it up.
            return place._replace(domain=place.domain._replace(is_counted=False))
        return place.after(target, call)

    def _work(self, statement: Statement, target: str, call: CallSyntax | None, place: Place) -> Work | None:
        if call and _ATOMIC.fullmatch(call.name):
            return self._atomic(call, place)
        if target and ("[" in target or not (call and call.callee.startswith(("T.tvm_", "T.address_of")))):
            try:
                return self._assignment(effect_of(statement.text, self._data), target, place)
            except ValueError:
                return unknown("a statement that is not understood") if "[" in target else None
        if not does_work(statement) or call is None:
            return None
        if any(map(_REGION.match, call.arguments)):
            try:
                return self._tile_op(call, place)
            except (LookupError, ValueError):
                return unknown(f"{call.callee} of an unknown size")
        is_free = _WITHOUT_WORK.fullmatch(call.name) or (
            call.name == "evaluate" and not call.arguments[0].startswith("T.")
        )
        return None if is_free else unknown(call.callee)

    def _atomic(self, call: CallSyntax, place: Place) -> Work:
        """On one element, which it reads and writes."""
        try:
            pointer = parse_call(call.arguments[0])
            element = pointer.arguments[0] if pointer else call.arguments[0]
            effect = effect_of(f"{element} = {element} + ({call.arguments[1]})", self._data)
        except (IndexError, ValueError):
            return unknown(call.callee)
        work = self._assignment(effect, element, place) if effect.store else None
        return work._replace(kind="other", op=call.name) if work else unknown(call.callee)

    def _assignment(self, effect: Effect, target: str, place: Place) -> Work | None:
        store, times, domain = effect.store, place.times * place.threads, place.domain
        work, loads = _computed(effect, domain, times * effect.lanes), list(_loads(effect, domain))
        if store is None and not (loads or work.flops or work.transcendentals):
            return None
        if store is None:
            self._data.add(target)
        # What it has itself begun to sum up is at hand.
        elif effect.accumulates and self._traffic.has_touched(self._traffic.stream(store.buffer, is_write=True)):
            loads = [(load, own) for load, own in loads if load.buffer != store.buffer]
        moved = sum(self._access(load, own, times, is_write=False) for load, own in loads)
        moved += self._access(store, domain, times, is_write=True) if store else 0
        array = self._array(store.buffer) if store else None
        kind: Kind = "elementwise" if work.flops or work.transcendentals else "copy"
        work = work._replace(kind=kind, array=array, bytes=moved)
        terms = ceil(effect.lanes * times * domain.share)
        if store and array and effect.accumulates and not place.has_tiles:
            is_repeated = terms > (_combinations(store, domain) or array.size or 0)
            if is_repeated and effect.factors:
                return self._as_product(work, (*effect.factors, store), terms, place)
            return work._replace(kind="reduction") if is_repeated else work
        return work

    def _as_product(self, work: Work, accesses: tuple[Access, Access, Access], terms: int, place: Place) -> Work:
        """A matmul has batch x M x N x K terms, and the indices of each of its three buffers lack one of M, N and K."""
        counts = [_combinations(access, place.domain) or 0 for access in accesses]
        sizes = None
        if all(counts) and not any(terms % count for count in counts) and not (place.open_loops or work.doubts):
            columns, rows, depth = (terms // count for count in counts)
            batch, rest = divmod(terms, rows * columns * depth)
            sizes = (batch, rows, columns, depth) if batch and not rest else None
        left = self._array(accesses[0].buffer)
        product = Product(2 * terms, left.element if left else "f32", sizes)
        return work._replace(kind="convolution" if "conv" in place.block else "matmul", products=(product,))

    def _tile_op(self, call: CallSyntax, place: Place) -> Work:
        op, times = call.name.rpartition(".")[2], ceil(place.times * place.domain.share)
        regions = (parse_call(argument) for argument in call.arguments if _REGION.match(argument))
        tiles, moves = zip(*(self._tile(op, region, place) for region in regions if region), strict=True)
        work = _of_tiles(op, call, tiles, times)._replace(bytes=sum(moves))
        return work.doubted(_GUARDED) if work.flops and not place.domain.is_counted else work

    def _tile(self, op: str, region: CallSyntax, place: Place) -> tuple[ArrayType, int]:
        """A region's type, and the bytes that it adds."""
        corner, code = access_in(region.arguments[0]), region.arguments[1]
        extents = [extent for extent in map(integer, region.arguments[2:]) if extent is not None]
        if len(extents) < len(region.arguments) - 2:
            raise ValueError(region)
        array = self._traffic.buffers[corner.buffer].array._replace(dimensions=tuple(extents))
        starts = list(map(place.domain.sum_of, corner.indices))
        sides = [1] * (len(starts) - len(extents)) + extents
        offsets = (counter(f"tile {number}", side) for number, side in enumerate(sides))
        indices = [start and start.plus(offset) for start, offset in zip(starts, offsets, strict=False)]
        # TileLang marks the target of an atomic as written only.
        directions = {"1": [False], "2": [False, True] if op.startswith("atomic") else [True], "3": [False, True]}[code]
        accesses = prod(extents) * place.times
        return array, sum(
            self._move(corner.buffer, indices, place.domain, accesses, is_write=own) for own in directions
        )

    def _access(self, access: Access, domain: Domain, times: int, *, is_write: bool) -> int:
        if self._traffic.stream(access.buffer, is_write=is_write) is None:
            return 0
        indices = list(map(domain.sum_of, access.indices))
        return self._move(access.buffer, indices, domain, access.lanes * times, is_write=is_write)

    def _move(self, name: str, indices: Sequence[Sum | None], domain: Domain, times: int, *, is_write: bool) -> int:
        moved = self._traffic.touch(name, indices, domain, ceil(times * domain.share), is_write=is_write)
        if stream := self._traffic.stream(name, is_write=is_write):
            self._streams.append(stream)
        return moved

    def _array(self, name: str) -> ArrayType | None:
        buffer = self._traffic.buffers.get(name)
        return buffer.array if buffer else None

    def _doubted(self, found: _Found) -> Work:
        work = found.work
        doubts = [_UNTRACED] if work.bytes and not all(map(self._traffic.is_exact, found.streams)) else []
        if found.place.open_loops:
            figures = nonzero(work.flops, len(found.streams))
            reasons = (
                f"the extent `{bounds}` is known only at run time, and counts as 1" for bounds in found.place.open_loops
            )
            doubts += [Doubt(reason, figures, counts_a_trip=True) for reason in reasons if figures]
        elif not all(map(self._traffic.is_sized, found.streams)):
            doubts.append(_UNSIZED)
        return work.doubted(*doubts)


def _declares(call: CallSyntax) -> bool:
    return call.callee in DECLARES or bool(ALLOCATES.fullmatch(call.callee)) or call.name == "view"


def _branch(statement: Statement, place: Place) -> tuple[Place, Place]:
    """Inside it, and inside the branches that follow."""
    if statement.keyword == "else":
        return place, place
    condition = statement.text.removeprefix(statement.keyword).removesuffix(":").strip()
    return place.under(condition), place.under(condition, holds=False)


def _computed(effect: Effect, domain: Domain, times: int) -> Work:
    """Where it is not known how often each arm of a choice is taken, the costlier one always is."""
    runs = ceil(times * domain.share)
    flops, transcendentals = effect.flops * runs, effect.transcendentals * runs
    doubts = [_GUARDED] if flops and not domain.is_counted else []
    names = [f"T.{name}" for name in effect.unknown]
    for condition, *effects in effect.choices:
        domains = domain.where(condition), domain.unless(condition)
        is_counted = all(own.is_counted for own in domains)
        pairs = zip(effects, domains, strict=True)
        arms = [_computed(arm, own if is_counted else domain.guarded(), times) for arm, own in pairs]
        joined = sum if is_counted else max
        flops += joined(arm.flops for arm in arms)
        transcendentals += joined(arm.transcendentals for arm in arms)
        doubts += [doubt for arm in arms for doubt in arm.doubts]
        names += [name for arm in arms for name in arm.unknown]
    work = Work("elementwise", "store", None, flops, 0, transcendentals, unknown=tuple(dict.fromkeys(names)))
    return work.doubted(*doubts)


def _loads(effect: Effect, domain: Domain) -> Iterator[tuple[Access, Domain]]:
    yield from ((load, domain) for load in effect.loads)
    for condition, then, otherwise in effect.choices:
        yield from _loads(then, domain.where(condition))
        yield from _loads(otherwise, domain.unless(condition))


def _combinations(access: Access, domain: Domain) -> int | None:
    """Of the values of the variables that its indices have."""
    indices = [domain.clipped(domain.sum_of(index)) for index in access.indices]
    digits = {digit for index in indices if index for digit in index.terms}
    return prod(digit.extent for digit in digits) if None not in indices and are_independent(digits) else None


def _of_tiles(op: str, call: CallSyntax, tiles: Sequence[ArrayType], times: int) -> Work:
    count = (tiles[0].size or 0) * times
    if "gemm" in op and "sp" not in op:
        rows, columns, depth = (integers(argument)[-1] for argument in map(plain_integers, call.arguments[5:8]))
        precision = "default" if tiles[0].element == "f32" else tiles[0].element
        product = Product(2 * rows * columns * depth * times, precision, (times, rows, columns, depth))
        return Work("matmul", op, tiles[2], product.flops, products=(product,))
    if op == "reduce":
        return Work("reduction", op, tiles[0], count - (tiles[1].size or 0) * times)
    if op == "cumsum" or op.startswith("atomic"):
        return Work("reduction" if op == "cumsum" else "other", op, tiles[0], count)
    is_copy = re.fullmatch(r"\w*copy|fill|transpose|\w*im2col", op)
    return Work("copy", op, tiles[0]) if is_copy else unknown(call.callee)
