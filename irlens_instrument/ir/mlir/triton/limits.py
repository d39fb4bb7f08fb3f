"""What keeps an access from being wider: the fewest facts with which Triton would widen it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import gcd
from typing import Literal, NamedTuple

from irlens_instrument.ir.mlir.triton.alignment import (
    RESHAPING,
    SAME,
    SPECIALIZED,
    Along,
    Derivation,
    Known,
    Node,
    Supposed,
    Use,
    divisor,
    uniform,
)
from irlens_instrument.ir.mlir.triton.values import Ref, Values

Lack = Literal["multiple", "stride", "order", "uniform"]
Measure = Callable[[dict[Ref, Known]], int]
_TRANSPARENT = {*SAME, *RESHAPING, "merge", "counter", "constant", "make_range", "addi", "subi", "addptr", "muli"}
_CHOICES = ("select", "minsi", "minui", "maxsi", "maxui")


class Fact(NamedTuple):
    """Something that is not known of a value: that it is a multiple of 16, is 1, counts up, or is equal in groups."""

    lack: Lack
    ref: Ref
    node: Node
    supposed: Supposed
    value: int | None = None
    """For a constant."""
    user: Node | None = None


class Operands(NamedTuple):
    """Of an access to global memory."""

    pointers: Ref
    """Or the offsets from `base`."""
    base: Ref | None
    mask: Ref | None
    sizes: tuple[int, ...]
    element_bytes: int


class Limits(NamedTuple):
    elements: int
    """How many neighbours one access may take, by what is known."""
    old_dimension: int
    """The one that they lie along."""
    dimension: int
    """The same, with the facts."""
    of_address: Sequence[Fact] = ()
    of_mask: Sequence[Fact] = ()
    comparisons: Sequence[Node] = ()
    """Those of the mask that these facts would align."""
    reachable: int = 0
    """How many it may take with all of these facts."""


def limits(values: Values, access: Operands, wanted: int) -> Limits | None:
    """`wanted` is a number of elements. None if the values are not understood."""
    address = Derivation(values, list(filter(None, (access.pointers, access.base))))
    actual = address.solve({})
    if any(ref and ref not in actual for ref in (access.pointers, access.base)):
        return None
    if len(actual[access.pointers].axes) != len(access.sizes):
        return None

    def of_address(known: dict[Ref, Known]) -> int:
        return min(_aligned(access, known)[0], wanted)

    facts = _for_address(address, actual, access, of_address) if of_address(actual) < wanted else []
    healed = address.solve(_together(facts)) if facts else actual
    (elements, old_dimension), (reachable, dimension) = _aligned(access, actual), _aligned(access, healed)
    found = Limits(elements, old_dimension, dimension, facts, reachable=reachable)
    return _with_mask(found, Derivation(values, [access.mask]), access.mask, wanted) if access.mask else found


def _aligned(access: Operands, known: dict[Ref, Known]) -> tuple[int, int]:
    """The elements, and the dimension that they lie along: the one that counts up for longest."""
    axes = known[access.pointers].axes if access.pointers in known else [Along()]
    dimension = max(range(len(axes)), key=lambda number: (axes[number].contiguity, number))
    axis, in_bytes = axes[dimension], axes[dimension].divisibility
    if access.base:
        in_bytes = gcd(known.get(access.base, Known((Along(),))).axes[0].divisibility, in_bytes * access.element_bytes)
    return min(axis.contiguity, max(in_bytes // access.element_bytes, 1), access.sizes[dimension]), dimension


def _with_mask(found: Limits, mask: Derivation, root: Ref, wanted: int) -> Limits | None:
    actual = mask.solve({})
    if root not in actual or len(actual[root].axes) <= max(found.old_dimension, found.dimension):
        return None
    goal = min(wanted, found.reachable)

    def measure(known: dict[Ref, Known]) -> int:
        return min(known[root].axes[found.dimension].constancy, goal) if root in known else 0

    candidates = [*_varying(mask), *_multiples(mask, actual)]
    facts = _fewest(mask, candidates, (), measure) if measure(actual) < goal else []
    healed = mask.solve(_together(facts)) if facts else actual
    changed = (ref for ref, node in mask.nodes.items() if node.verb == "cmpi" and healed.get(ref) != actual.get(ref))
    return found._replace(
        elements=min(found.elements, actual[root].axes[found.old_dimension].constancy),
        of_mask=facts,
        comparisons=[mask.nodes[ref] for ref in changed],
        reachable=measure(healed),
    )


def _for_address(address: Derivation, actual: dict[Ref, Known], access: Operands, measure: Measure) -> list[Fact]:
    """Only one dimension can be contiguous, so at most one fact is about that."""
    multiples = _multiples(address, actual)

    def promise(first: Sequence[Fact]) -> tuple[int, bool, bool, int]:
        known = address.solve(_together([*multiples, *first]))
        # Triton would have compiled the kernel for a multiple of 16 only if it is not 1.
        may_hold = all(actual[fact.ref].axes[0].divisibility < SPECIALIZED for fact in first)
        return measure(known), not first, may_hold, _aligned(access, known)[1]

    choices = [(), *([fact] for fact in (*_strides(address, actual), *_disorders(address, actual)))]
    first = () if promise(())[0] > measure(actual) else max(choices, key=promise)
    return _fewest(address, multiples, first, measure) if promise(first)[0] > measure(actual) else []


def _fewest(derivation: Derivation, candidates: Sequence[Fact], fixed: Sequence[Fact], measure: Measure) -> list[Fact]:
    """Of two that do equally well, the later is kept."""
    kept = list(candidates)
    best = measure(derivation.solve(_together([*kept, *fixed])))
    for candidate in candidates:
        others = [fact for fact in kept if fact is not candidate]
        if measure(derivation.solve(_together([*others, *fixed]))) >= best:
            kept = others
    return [*fixed, *reversed(kept)]


def _together(facts: Sequence[Fact]) -> Supposed:
    return {key: change for fact in facts for key, change in fact.supposed.items()}


def _multiples(derivation: Derivation, actual: dict[Ref, Known]) -> list[Fact]:
    """Those that are hardest to change come first."""
    nodes, facts = derivation.nodes, []
    unaligned = [
        ref for ref in nodes if ref in actual and any(own.divisibility < SPECIALIZED for own in actual[ref].axes)
    ]
    for ref in unaligned:
        is_computed = nodes[ref].verb not in (*_TRANSPARENT, *_CHOICES, "cmpi")
        if nodes[ref].verb == "make_range" or (is_computed and all(axis.contiguity == 1 for axis in actual[ref].axes)):
            facts.append(Fact("multiple", ref, nodes[ref], {ref: _as_multiple}))
    for ref, node in nodes.items():
        for slot, root in enumerate(_root(derivation, used) for used in node.inputs):
            is_constant = root in unaligned and nodes[root].verb == "constant" and actual[root].value is not None
            if is_constant and node.verb not in (*SAME, *RESHAPING):
                facts.append(Fact("multiple", root, nodes[root], {(ref, slot): _as_multiple}, actual[root].value, node))
    return sorted(facts, key=_ease)


def _ease(fact: Fact) -> tuple[int, int]:
    """In `t * stride`, nobody would change how `t` counts."""
    is_counting = fact.user is not None and fact.user.verb in ("counter", "merge")
    ranks = {"get_program_id": 0, "constant": 1 if is_counting else 3, "parameter": 4, "make_range": 4}
    return ranks.get(fact.node.verb, 2), abs(fact.value or 0)


def _as_multiple(known: Known) -> Known:
    return Known(tuple(axis._replace(divisibility=max(axis.divisibility, SPECIALIZED)) for axis in known.axes))


def _strides(derivation: Derivation, actual: dict[Ref, Known]) -> Iterator[Fact]:
    """Each scalar by which a range is multiplied."""
    uses: dict[Ref, list[Use]] = {}
    for ref, node in derivation.nodes.items():
        for slot in (0, 1) if node.verb == "muli" and ref in actual and len(node.inputs) == 2 else ():
            factor, other = _root(derivation, node.inputs[slot]), actual[node.inputs[1 - slot]]
            is_scalar = not derivation.nodes[factor].sizes or actual[factor].value is not None
            if is_scalar and any(axis.contiguity > 1 for axis in other.axes):
                uses.setdefault(factor, []).append((ref, slot))
    for factor, own in uses.items():
        supposed: Supposed = dict.fromkeys(own, lambda known: uniform(known, 1))
        yield Fact(
            "stride", factor, derivation.nodes[factor], supposed, actual[factor].value, derivation.nodes[own[0][0]]
        )


def _disorders(derivation: Derivation, actual: dict[Ref, Known]) -> Iterator[Fact]:
    """Each tensor of indices that is loaded, or that arithmetic takes out of order."""
    for ref, node in derivation.nodes.items():
        if node.sizes and node.verb not in _TRANSPARENT and ref in actual and actual[ref].axes[-1].contiguity == 1:
            in_order = Along(node.sizes[-1], divisor(0))
            yield Fact("order", ref, node, {ref: lambda known, last=in_order: Known((*known.axes[:-1], last))})


def _varying(derivation: Derivation) -> Iterator[Fact]:
    """Each part of a mask."""
    for ref, node in derivation.nodes.items():
        if node.sizes and (node.verb in ("cmpi", "cmpf") or ("xi1" in node.text and not node.inputs)):
            equal = Known(tuple(Along(constancy=size) for size in node.sizes))
            yield Fact("uniform", ref, node, {ref: lambda _, equal=equal: equal})


def _root(derivation: Derivation, ref: Ref) -> Ref:
    """The value that it is a cast or a broadcast of."""
    for _ in derivation.nodes:
        node = derivation.nodes[ref]
        if not node.inputs or not (node.verb in SAME or node.verb in RESHAPING):
            break
        ref = node.inputs[0]
    return ref
