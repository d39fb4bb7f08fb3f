"""Matmuls, or large results, in a wider type than the program's, because some line promoted their operands."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from irlens_instrument.analysis.finding import FLOP_RATE, MEMORY_RATE, Finding, why
from irlens_instrument.analysis.grouping import grouped
from irlens_instrument.analysis.hints.program import LARGE, Program, places
from irlens_instrument.ir.arrays.graph import CARRY, PRODUCTS, Graph, Node
from irlens_instrument.ir.structure import reach
from irlens_instrument.phrases import counted, metric, size

NAME = "upcast"
_LEAST_SHARE = 0.1
"""Of the flops of all matmuls. A router or a small head is often wide on purpose."""
_REDUCING = ("reduce", "reduce-window")
_SENSITIVE = ("softmax", "cholesky", "triangular-solve", "custom-call")
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "maximum", "minimum", "select")
_BY_ACCIDENT = (
    "Cast the {wide} value to {narrow} first. A NumPy scalar or array promotes, and a Python number does not."
)
_BY_CAST = "Cast every operand to {narrow} before the matmul. It can still sum in {wide}."


def hints(program: Program) -> Iterator[Finding]:
    graph = program.written
    if graph is None or len({_width(node) for node in graph.nodes} - {0}) < 2:
        return
    promotions = _Promotions(graph)
    products = graph.with_verb(*PRODUCTS)
    wide = grouped(promotions.wide_products(products), lambda node: promotions.origins[node].source)
    for own in wide.values():
        first = min((promotions.origins[node] for node in own), key=lambda node: node.number)
        is_deliberate = promotions.promoter(first) is None and all(map(_needs_width, own))
        if not is_deliberate and (hint := _of_products(program, promotions, first, own, products)):
            yield hint
    kept = [node for node in graph.outputs if node.bytes >= LARGE and node in promotions.origins]
    for source, own in grouped(kept, lambda node: promotions.origins[node].source).items():
        first = promotions.origins[own[0]]
        promoter = promotions.promoter(first)
        # State that was wide to begin with, as an optimizer's moments are, is so on purpose.
        if source not in wide and promoter and promoter.elements < first.elements:
            yield _of_results(program, promotions, first, own)


class _Promotions:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.origins: dict[Node, Node] = {}
        """For each wide array, the first op on the way to it that made a narrow one wide."""
        self._touched: set[Node] = set()
        """Those, and also the statistics that are computed from them."""
        for node in graph.nodes:
            if width := _width(node):
                self._follow(node, width)

    def _follow(self, node: Node, width: int) -> None:
        inputs = node.inputs[:1] if node.verb == CARRY else node.inputs
        found = [self.origins[given] for given in inputs if given in self.origins and _width(given) <= width]
        if node.verb in ("convert", *PRODUCTS) and any(0 < _width(given) < width for given in inputs):
            found += [node] if node.elements > 1 and not self.graph.is_backward(node) else []
        if found or not self._touched.isdisjoint(inputs):
            self._touched.add(node)
        if found and node.verb not in _REDUCING:
            self.origins[node] = min(found, key=lambda origin: origin.number)

    def wide_products(self, products: Sequence[Node]) -> Iterator[Node]:
        """Of the forward pass. A program that only stores its input narrow, and computes wide, has none."""
        widths = [self.product_width(node) for node in products]
        arguments = [node for node in self.graph.arguments if _width(node)]
        for node, width in zip(products, widths, strict=True):
            origin = self.origins.get(node)
            if origin is None or width <= _width(_narrow(origin)) or self.graph.is_backward(node):
                continue
            is_narrow_program = (
                any(0 < other < width for other in widths)
                or all(given in self.origins for given in node.inputs)
                or sum(given.bytes if _width(given) < width else -given.bytes for given in arguments) > 0
            )
            if is_narrow_program:
                yield node

    def product_width(self, product: Node) -> int:
        """For some targets, the frontend itself widens both operands as it lowers the matmul."""
        scope = self.graph.scope(product).strip("/")
        is_lowering = [
            given.verb == "convert" and self.graph.scope(given).strip("/") == scope for given in product.inputs
        ]
        operands = [given.inputs[0] for given in product.inputs] if scope and all(is_lowering) else product.inputs
        return max(map(_width, operands), default=0)

    def promoter(self, origin: Node) -> Node | None:
        """The wide value that a narrow one was promoted to meet. None if the program spells the cast out."""
        expression = self.graph.expression(origin)
        if expression is None or origin.verb != "convert":
            return None
        moved = list(reach([origin], lambda node: (user for user in node.users if user.is_moved)))
        for user in (user for node in moved for user in node.users):
            if user.verb in _ARITHMETIC and self.graph.expression(user) == expression:
                others = [given for given in user.inputs if _width(given) and given not in self._touched]
                return others[0].original if others else None
        return None

    def cause(self, origin: Node) -> str:
        narrow, wide = _narrow(origin).type, origin.type.element
        if promoter := self.promoter(origin):
            return f"{narrow} meets an {wide} {'scalar' if promoter.elements == 1 else 'array'} and becomes {wide}"
        return f"{narrow} becomes {wide}"

    def advice(self, program: Program, origin: Node) -> str:
        words = {"narrow": _narrow(origin).type.element, "wide": origin.type.element}
        return _BY_ACCIDENT.format(**words) if self.promoter(origin) else program.advice([NAME], _BY_CAST, **words)


def _of_products(
    program: Program, promotions: _Promotions, origin: Node, forward: Sequence[Node], products: Sequence[Node]
) -> Finding | None:
    forward = [node for node in forward if not _asks_for_precision(program, node)]
    if not any(array.bytes >= LARGE for node in forward for array in (node, *node.inputs)):
        return None
    stacks = {node.sources for node in forward if node.sources}
    twins = (node for node in products if node.sources in stacks and promotions.product_width(node) >= _width(origin))
    wide = list(dict.fromkeys([*forward, *twins]))
    flops = program.flops(wide)
    share = flops / max(program.flops(products), 1)
    if share < _LEAST_SHARE:
        return None
    where = places(node.source for node in forward)
    largest = max(array.bytes for node in forward for array in (node, *node.inputs))
    return Finding(
        NAME,
        program.compile.name,
        f"{promotions.cause(origin)}, and so {counted(len(wide), 'matmul')}{f' at {where}' if where else ''} "
        f"multipl{'y' if wide[1:] else 'ies'} in {origin.type.element}",
        promotions.advice(program, origin),
        source=origin.source,
        bytes=largest,
        size=f"{metric(flops, 'FLOP')} ({share:.0%} of the matmuls)",
        share=share,
        more=("cost",),
        gain=flops / FLOP_RATE + largest / 2 / MEMORY_RATE,
    )


def _of_results(program: Program, promotions: _Promotions, origin: Node, results: Sequence[Node]) -> Finding:
    extra = sum(node.bytes - node.bytes * _width(_narrow(origin)) // _width(node) for node in results)
    return Finding(
        NAME,
        program.compile.name,
        f"{promotions.cause(origin)}, and is returned so, in {counted(len(results), 'array')}",
        promotions.advice(program, origin),
        source=origin.source,
        bytes=extra,
        size=f"{size(extra)} more to write",
        more=why(origin.source, ("cost",)),
        gain=extra / MEMORY_RATE,
    )


def _asks_for_precision(program: Program, product: Node) -> bool:
    work = program.work(product)
    return work is not None and work.product is not None and work.product.precision in ("high", "highest")


def _needs_width(product: Node) -> bool:
    """Logits are wide on purpose, in attention and in a loss, and so is a matrix that is to be factorized."""

    def following(node: Node) -> Iterator[Node]:
        return (user for user in node.users if user.verb not in (*PRODUCTS, *_REDUCING))

    def is_sum_of_exponentials(node: Node) -> bool:
        return node.verb == "exponential" and any(user.verb == "reduce" for user in node.users)

    return any(node.verb in _SENSITIVE or is_sum_of_exponentials(node) for node in reach([product], following))


def _narrow(origin: Node) -> Node:
    return min(filter(_width, origin.inputs), key=_width)


def _width(node: Node) -> int:
    """0 unless it is a float that a program computes in. Narrower ones are a form of storage."""
    return _bits(node.type.element)


@lru_cache(maxsize=64)
def _bits(element: str) -> int:
    found = re.fullmatch(r"b?f(16|32|64)", element)
    return int(found[1]) if found else 0
