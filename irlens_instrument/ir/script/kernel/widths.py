"""Why an access to global memory is narrower than it could be.

Each limit is derived from the user's statement, and is named only if it allows exactly the width that came out.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from irlens_instrument.ir.kernels.activity import WIDEST, Miss
from irlens_instrument.ir.kernels.advice import Advice, together
from irlens_instrument.ir.script.declarations import integer
from irlens_instrument.ir.script.kernel.accesses import splits_unaligned_loads
from irlens_instrument.ir.script.kernel.indices import divisor, mentions, parsed, terms, variables
from irlens_instrument.ir.script.kernel.limits import (
    Limit,
    fix_for_size,
    limits_of,
    not_a_multiple,
    repeats,
    step_of,
    unaligned_rows,
)
from irlens_instrument.ir.script.kernel.places import Place, stem
from irlens_instrument.ir.script.kernel.program import Program, Sweep, Use, regions
from irlens_instrument.ir.script.kernel.rows import LANE, Row
from irlens_instrument.ir.script.syntax import parse_assignment
from irlens_instrument.phrases import counted, is_on

_VECTORIZED = ("copy", "parallel", "vectorized")
_COALESCED = re.compile(r'coalesced_width(?:=|": )(\d{1,9})')
_THROUGH_SHARED = "Copy {} to shared memory first, and from there to global memory"
_F64_SWIZZLE = 16
_FEW = 4
"""A thread with fewer elements than this gains little from a vector."""


def narrow_access(row: Row, program: Program, options: Mapping[str, str]) -> Miss | None:
    """For a load or a store of global memory."""
    access, place = row.operation, row.place
    if not (access.buffer and access.buffer.bits and access.bits and access.lanes) or access.bits >= WIDEST * 8:
        return None
    lanes, wanted = access.lanes, WIDEST * 8 // access.buffer.bits
    share = lanes * (row.accesses or 1)
    uses = program.uses_of(row.source, access.buffer, is_store=access.kind == "store")
    is_tile_op = not uses and any(map(regions, program.at(row.source)))
    seen = f"{access.bits / 8:g} byte{'' if access.bits == 8 else 's'}, not {WIDEST}"
    swept = [(use, sweep) for use in uses if (sweep := program.sweep(use.place)) and not repeats(use, sweep.variable)]
    for use, sweep in swept:
        if sweep.kind not in _VECTORIZED and lanes == 1 and _could_be_vectorized(use, sweep, wanted, program):
            cause = f"the loop over {sweep.variable} takes neighbouring elements, but is not vectorized"
            return Miss("vectorize", seen, cause, f"Make it `T.vectorized`, {wanted} elements at a time", True)
    swept = [(use, sweep) for use, sweep in swept if sweep.kind in _VECTORIZED]
    if share < 2 or not (swept or is_tile_op):
        return None
    for use, sweep in swept:
        found = (limit for limit in _limits(use, sweep, place, wanted, program) if limit.lanes == lanes)
        # Sorted, so that the accesses of one loop have one text.
        binding = sorted(set(found), key=lambda limit: limit.cause)
        binding = [*_of_options(options, lanes), *binding] or list(islice(_of_spread(row, use, sweep, program), 1))
        if said := together([Advice(limit.cause, limit.fix, limit.is_avoidable) for limit in binding]):
            is_gain = said.is_likely_gain and share >= _FEW and lanes * 2 < wanted
            return Miss("vectorize", seen, said.cause, said.fix, is_gain)
    return Miss("vectorize", seen)


def _could_be_vectorized(use: Use, sweep: Sweep, wanted: int, program: Program) -> bool:
    """A lone store with no condition, all of whose accesses are aligned and in order."""
    if (
        _tests(use.place)
        or any(other.place is not use.place for other in sweep.uses)
        or divisor(sweep.extent, {}) % wanted
    ):
        return False
    written = [other for other in sweep.uses if other.is_store]
    others = (
        [other for other in sweep.uses if not other.is_store and other.buffer == written[0].buffer] if written else []
    )
    if not written or any(other.indices != written[0].indices for other in others):
        return False
    moving = [other for other in sweep.uses if other.is_store or step_of(other, sweep.variable) != 0]
    return all(
        step_of(other, sweep.variable) == 1 and not any(limits_of(other, sweep, wanted, program)) for other in moving
    )


def _limits(use: Use, sweep: Sweep, final: Place, wanted: int, program: Program) -> Iterator[Limit]:
    # The offsets of a short vector are multiples of its length and no more, which is no cause of its own.
    of_extent = list(_of_extent(sweep, wanted, program))
    asked = of_extent[0].lanes if of_extent and sweep.kind == "vectorized" else wanted
    yield from of_extent
    yield from _of_request(use, wanted)
    if 1 < asked < wanted:
        yield from unaligned_rows(use, sweep, wanted, program.assumed)
    wanted = wanted if asked == 1 else asked
    of_index = list(limits_of(use, sweep, wanted, program))
    if sweep.kind == "vectorized" and not use.is_store and splits_unaligned_loads(final.target):
        whole = limits_of(use, sweep, integer(sweep.extent) or wanted, program)
        of_index = [limit._replace(lanes=1) for limit in whole]
    yield from of_index
    conditions = list(_of_conditions(use, sweep, wanted, program))
    yield from conditions
    if final.target.is_tilelang:
        if not conditions:
            yield from list(_of_bounds_check(use, sweep, final, wanted)) or _of_size(
                use, sweep, final, wanted, of_index
            )
        yield from _of_neighbours(use, sweep, program, wanted)


def _of_options(options: Mapping[str, str], lanes: int) -> Iterator[Limit]:
    for name, value in options.items():
        if lanes == 1 and name.endswith(".disable_vectorize") and is_on(str(value)):
            yield Limit(1, f'the pass config "{name}" is set', f'Leave "{name}" out')


def _of_request(use: Use, wanted: int) -> Iterator[Limit]:
    texts = [use.place.text, *(block.text for block, _ in use.place.loops())]
    for asked in filter(None, map(_COALESCED.search, texts)):
        if (lanes := int(asked[1])) < wanted:
            yield Limit(lanes, f"it asks for a coalesced_width of {lanes}", "Leave coalesced_width out")


def _of_spread(row: Row, use: Use, sweep: Sweep, program: Program) -> Iterator[Limit]:
    """How a tile is dealt out to the threads, the likeliest first. For an access that its own text does not limit."""
    lanes, wanted = row.operation.lanes or 1, WIDEST * 8 // (use.buffer.bits or 8)
    if sweep.kind == "vectorized":
        return
    if (row.accesses or 1) == 1:
        cause = f"each thread has only {counted(lanes, 'element')} of the tile"
        yield Limit(lanes, cause, "Use a larger tile, or fewer threads")
    for tile in (other.buffer for other in sweep.uses if other.buffer.name in program.operands):
        is_swizzled = tile.space == "shared" and divisor("".join(tile.shape[-1:]), {}) % _F64_SWIZZLE == 0
        if tile.dtype == "float64" and is_swizzled and use.place.target.capability:
            yield Limit(lanes, f"{tile.name} has the swizzled layout that TileLang gives to a float64 gemm's operand")
    fragments = [other.buffer.name for other in sweep.uses if other.buffer.scope == "local.fragment"]
    elements, threads = _elements(use, sweep), program.threads_at(row.source)
    if len(set(fragments)) == 1 and _leaves_neighbours_to_others(row):
        cause = f"the layout of the fragment {fragments[0]} gives the next element to another thread"
        is_free = not any(limits_of(use, sweep, wanted, program)) and divisor(sweep.extent, {}) % wanted == 0
        is_large = elements and threads and elements % (threads * wanted) == 0
        can_stage = use.is_store and sweep.kind == "copy" and is_free and is_large
        yield Limit(lanes, cause, _THROUGH_SHARED.format(fragments[0]) if can_stage else None)
    elif not fragments and elements and threads and _least_padded(elements, threads, wanted) == lanes:
        cause = f"its {elements} elements do not divide among {threads} threads in vectors of {wanted}"
        yield Limit(lanes, cause, f"Make the tile's size a multiple of {wanted} times the number of threads")


def _elements(use: Use, sweep: Sweep) -> int | None:
    """Of the whole tile."""
    if sweep.kind == "copy":
        sizes = [integer(extent) for extent in regions(use.place)[-1].extents]
    else:
        sizes = [loop.trips for _, loop in use.place.loops() if loop.kind == sweep.kind]
    return math.prod(filter(None, sizes)) if all(sizes) else None


def _least_padded(elements: int, threads: int, wanted: int) -> int:
    """The lanes that TileLang's `SelectMinPaddingVectorSize` chooses."""
    widths = [wanted >> shift for shift in range(wanted.bit_length())]
    return min(widths, key=lambda lanes: -elements % (threads * lanes))


def _leaves_neighbours_to_others(row: Row) -> bool:
    """Whether each of a thread's loops steps further than one access is wide."""
    start = parsed(row.place.spelled_out(row.operation.start))
    counters = [loop.variable for _, loop in row.place.loops()]
    moving = [term for term in (terms(start) if start else ()) if any(mentions(term.rest, name) for name in counters)]
    return bool(moving) and all(abs(term.factor) > (row.operation.lanes or 1) for term in moving)


def _of_extent(sweep: Sweep, wanted: int, program: Program) -> Iterator[Limit]:
    lanes = math.gcd(divisor(sweep.extent, program.assumed), wanted)
    subject = "the copy's innermost dimension" if sweep.kind == "copy" else f"the loop over {sweep.variable}"
    if variables(sweep.extent):
        cause = f"{subject} has the length {sweep.extent}, which is not a constant"
        yield Limit(1, cause, f"Give {subject} a constant length", is_avoidable=True)
    elif lanes < wanted:
        cause = f"{subject} has the length {sweep.extent}, which is not a multiple of {wanted}"
        yield Limit(lanes, cause, f"Give {subject} a length that is a multiple of {wanted}")


def _of_neighbours(use: Use, sweep: Sweep, program: Program, wanted: int) -> Iterator[Limit]:
    """TileLang gives all accesses of a loop one number of lanes."""
    for other in sweep.uses:
        name, bits = other.buffer.name, other.buffer.bits
        if name in program.accumulators and other.buffer.space == "local":
            lanes = 4 if use.place.target.is_amd else 2
            cause = f"{name} is the accumulator of a gemm, of which each thread holds {lanes} neighbouring elements"
            yield Limit(lanes, cause, _THROUGH_SHARED.format(name))
        elif name in program.operands and other.buffer.space == "local" and bits and use.place.target.capability:
            cause = f"{name} is an operand of a gemm, of which each thread holds 4 neighbouring bytes"
            yield Limit(max(32 // bits, 1), cause, f"Put {name} in shared memory")
        if other == use or other.buffer.space not in ("global", "shared") or repeats(other, sweep.variable):
            continue
        yield from limits_of(other, sweep, wanted, program)
        if bits and (lanes := WIDEST * 8 // bits) < wanted:
            cause = f"it casts between {use.buffer.dtype} and {other.buffer.dtype}, and {lanes} elements of {name}"
            yield Limit(lanes, f"{cause} fill {WIDEST} bytes")


def _of_conditions(use: Use, sweep: Sweep, wanted: int, program: Program) -> Iterator[Limit]:
    """The user's own, which may differ between the lanes of a vector."""
    places = {id(other.place): other.place for other in sweep.uses}.values()
    for place in places:
        for text in _tests(place):
            test = parsed(place.spelled_out(text))
            if test and mentions(test, sweep.variable):
                lanes = _uniform_lanes(test, sweep.variable, wanted, program)
                shown = place.as_written(text)
                cause = f"the condition `{shown}` can differ between neighbouring values of {sweep.variable}"
                fix = f"Test a bound that is a multiple of {wanted}, or move the test out of the loop"
                # TVM vectorizes under no condition that depends on the lane.
                limit = Limit(lanes, cause, fix) if place.target.is_tilelang else Limit(1, cause, _ONCE)
                yield from [limit] if limit.lanes < wanted else ()


_ONCE = "Test once for the whole vector, outside the loop"


def _uniform_lanes(test: ast.expr, variable: str, wanted: int, program: Program) -> int:
    """For how many neighbouring values of the variable a test has the same result."""
    if isinstance(test, ast.BoolOp):
        return min(_uniform_lanes(part, variable, wanted, program) for part in test.values)
    if not mentions(test, variable):
        return wanted
    match test:
        case ast.Compare(left=left, ops=[ast.Lt() | ast.GtE()], comparators=[right]):
            pass
        case ast.Compare(left=right, ops=[ast.Gt() | ast.LtE()], comparators=[left]):
            pass
        case _:
            return 1
    moving = [term for term in (*terms(left), *terms(right, -1)) if mentions(term.rest, variable)]
    if [(factor, type(rest)) for factor, rest in moving] != [(1, ast.Name)]:
        return 1
    difference = f"({ast.unparse(left)}) - ({ast.unparse(right)})"
    return math.gcd(divisor(difference, {**program.assumed, variable: 0}), wanted)


def _tests(place: Place) -> list[str]:
    """The conditions around a statement, and those inside it."""
    value = parsed(parse_assignment(place.text)[2])
    calls = (node for node in ast.walk(value) if isinstance(node, ast.Call)) if value else ()
    inside = (ast.unparse(call.args[0]) for call in calls if call.args and _is_choice(call))
    return [*(condition.text for condition in place.conditions), *inside]


def _is_choice(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Attribute) and call.func.attr in ("if_then_else", "Select")


def _of_bounds_check(use: Use, sweep: Sweep, final: Place, wanted: int) -> Iterator[Limit]:
    """A loop that was planned as a vector, and was then taken apart, has `_s` added to its variable.

    The plan allows for each condition that it sees, so the one that broke it came later.
    """
    lane = next((loop.variable for _, loop in final.loops()[-1:] if LANE.search(loop.variable)), None)
    tests = _tests(final)
    tested = {
        name for test in tests if lane in variables(test) for name in (*variables(test), *re.findall(r"\d+", test))
    }
    if not (lane and tested):
        return
    added = "the bounds check that LegalizeSafeMemoryAccess added"
    for other in sorted(sweep.uses, key=lambda other: other != use):
        size = "".join(other.buffer.shape[-1:])
        if other.buffer.space != "global" or step_of(other, sweep.variable) != 1 or divisor(size, {}) % wanted == 0:
            continue
        name = other.buffer.name
        if not variables(size):
            cause = f"{added} tests each element, since the size {size} of {name} is not a multiple of {wanted}"
            yield Limit(1, cause, f"Pad {name} to a multiple of the tile", is_avoidable=True)
            return
        if set(map(stem, variables(size))) & set(map(stem, tested)):
            cause = f"{added} tests each element, since the size {size} is dynamic"
            yield Limit(1, cause, f"Make {size} a constant that is a multiple of the tile", is_avoidable=True)
            return
    cause = f"{added} tests each element, since the index of {use.buffer.name} is not known to be in range"
    yield Limit(1, cause, 'If it is in range, set the pass config "tl.disable_safe_memory_legalize"', is_avoidable=True)


def _of_size(use: Use, sweep: Sweep, final: Place, wanted: int, of_index: Sequence[Limit]) -> Iterator[Limit]:
    """A tile that may reach past the end of a buffer. With several rows, that size is named as their stride."""
    name, size = use.buffer.name, "".join(use.buffer.shape[-1:])
    lanes = math.gcd(divisor(size, {}), wanted)
    is_tested = any(re.search(rf"< {re.escape(size)}\b" if lanes == 1 else "<", test) for test in _tests(final))
    if is_tested and not of_index and lanes < wanted and step_of(use, sweep.variable) == 1:
        cause = f"TileLang has added a bounds check, and the size {size} of {name} is {not_a_multiple(size, wanted)}"
        yield Limit(lanes, cause, fix_for_size(size, name, wanted), is_avoidable=True)
