"""What one node computes and moves, by the shared rule for what its op is."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import prod

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost import libraries, products, rules
from irlens_instrument.ir.cost.doubts import BOTH, Doubt
from irlens_instrument.ir.cost.work import Operation, Product, Work, dimensions, elements, unknown
from irlens_instrument.ir.fx.graphs import GLUE, Graph, Node
from irlens_instrument.ir.fx.opcodes import MATMULS, ROLES, is_on_sizes

Arguments = Mapping[int | str, object]
"""The constants of a call, by position and by keyword."""
_Rule = Callable[[Operation, Arguments], Work | None]

_AS_COMPILED = Doubt("its sizes are dynamic, and count as they were in the call that was compiled", BOTH, BOTH)
_ELEMENTWISE = """abs add addcdiv addcmul and bitwise_and bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift
    bitwise_xor ceil clamp clamp_max clamp_min convert_element_type copysign div eq floor floor_divide floordiv fma fmod
    ge gt hardtanh invert isinf isnan le leaky_relu lerp logical_and logical_not logical_or logical_xor lt masked_fill
    maximum minimum mod mul ne neg or reciprocal relu remainder round rsub sign signbit square sub threshold_backward
    tril triu trunc where xor _to_copy to float half bfloat16 type_as iadd imul isub"""
_TRANSCENDENTAL = """acos acosh asin asinh atan atan2 atanh cos cosh digamma elu erf erfc erfinv exp exp2 expm1 gelu
    lgamma log log10 log1p log2 pow rsqrt sigmoid silu sin sinh softplus sqrt tan tanh inductor_random inductor_randint
    rand randn rand_like randn_like randint bernoulli"""
_COPIES = """arange as_strided_scatter cat clone constant_pad_nd contiguous copy empty empty_permuted empty_strided
    fill flip full full_like inductor_lookup_seed inductor_seeds iota ones pad repeat rev roll scalar_tensor
    select_scatter slice_scatter stack zeros device_put _low_memory_max_pool_offsets_to_indices"""
_REDUCTIONS = "all amax amin any argmax argmin max mean min prod sum xor_sum"
_GATHERS = "embedding gather index index_select _unsafe_index _unsafe_masked_index"
_SCATTERS = """index_add index_copy index_put scatter scatter_add scatter_reduce _unsafe_index_put
    _unsafe_masked_index_put_accumulate"""
PARTIAL = frozenset(f"{_GATHERS} {_SCATTERS} slice select narrow split split_with_sizes slice_scatter copy".split())
"""They may touch only a part of an operand."""
_CAUSAL_AT = {
    "_scaled_dot_product_flash_attention_for_cpu": (4, 7),
    "_scaled_dot_product_flash_attention": (4, 11),
    "_scaled_dot_product_efficient_attention": (6, 11),
    "_scaled_dot_product_cudnn_attention": (6, 14),
    "scaled_dot_product_attention": (5, 5),
}
"""The position of `is_causal` in each, and in its backward op."""


def is_elementwise(node: Node) -> bool:
    return _RULES.get(node.opcode.removesuffix("_")) in (_elementwise, _transcendental)


def work_of_node(node: Node, graph: Graph) -> Work | None:
    """None for one that costs nothing. It reads its operands and writes its results, as it would by itself."""
    if ROLES[node.opcode] in ("free", "move", "terminator", "load", "store") or is_on_sizes(node):
        return None
    operands, results = list(filter(None, map(graph.tensor, node.operands))), graph.results(node)
    precision = {"operand_precision": graph.facts.get("precision", "")}
    operation = Operation(node.opcode, [own.type for own in operands], [own.type for own in results], precision)
    if ROLES[node.opcode] == "collective":
        work = rules.work_of(operation)
    elif node.opcode == GLUE:
        work = Work("copy", GLUE)
    elif node.opcode.startswith("_foreach_") and (operands or results):
        work = rules.work_of(operation, lambda op: _for_each(op, node.expression.count("[")))
    elif results and (rule := _RULES.get(node.opcode.removesuffix("_"))):
        needs_constants = rule in (_attention, _convolution, _convolution_backward, _pooling)
        work = rules.work_of(operation, lambda op: rule(op, constants(node.expression) if needs_constants else {}))
    else:
        work = unknown(node.opcode)
    is_symbolic = any(tensor.is_symbolic for tensor in (*operands, *results))
    return work.doubted(_AS_COMPILED) if work and is_symbolic and not work.unknown else work


@lru_cache(maxsize=1024)
def constants(expression: str) -> Arguments:
    """A value of the graph stands as its name."""
    try:
        call = ast.parse(expression, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(expression) from error
    if not isinstance(call, ast.Call):
        return {}
    given: dict[int | str, object] = dict(enumerate(map(_constant, call.args)))
    return given | {keyword.arg or "": _constant(keyword.value) for keyword in call.keywords}


def _constant(value: ast.expr) -> object:
    try:
        return ast.literal_eval(value)
    except (ValueError, TypeError):
        return ast.unparse(value)


def _for_each(op: Operation, lists: int) -> Work:
    """As an optimizer's step has them. One that works in place returns nothing."""
    rule = _RULES.get(op.opcode.removeprefix("_foreach_").removesuffix("_"))
    count = sum(map(elements, op.results)) or sum(map(elements, op.operands)) // max(lists, 1)
    if rule not in (_elementwise, _transcendental):
        return unknown(op.opcode)
    return op.work("elementwise", count) if rule is _elementwise else op.work("elementwise", transcendentals=count)


def _elementwise(op: Operation, _: Arguments) -> Work:
    return rules.elementwise(op)


def _transcendental(op: Operation, _: Arguments) -> Work:
    return rules.transcendental(op)


def _reduction(times: int) -> _Rule:
    return lambda op, _: op.work("reduction", times * max(elements(op.operands[0]) - elements(op.results[0]), 0))


def _pooling(op: Operation, given: Arguments) -> Work:
    window = given.get(1)
    if not isinstance(window, Sequence) or not all(isinstance(extent, int) for extent in window):
        raise ValueError(window)
    return op.work("reduction", (prod(window) - 1) * elements(op.results[0]))


def _gather(op: Operation, _: Arguments) -> Work | None:
    return rules.RULES["gather"](op)


def _scatter(op: Operation, _: Arguments) -> Work:
    return op.work("other", elements(op.operands[-1]) if "add" in op.opcode or "accumulate" in op.opcode else 0)


def _matmul(op: Operation, _: Arguments) -> Work:
    """The bias of `addmm` comes first. Adding it is not counted, as it is not by PyTorch's `FlopCounterMode`."""
    factors = op.operands[-2:] if op.opcode.removesuffix("_") in ("addmm", "baddbmm") else op.operands[:2]
    depth, result = dimensions(factors[0])[-1], dimensions(op.results[0])
    columns = result[-1] if result and len(dimensions(factors[1])) > 1 else 1
    batch = prod(result[:-2]) if len(dimensions(factors[1])) > 2 else 1
    sizes = batch, prod(result) // max(batch * columns, 1), columns, depth
    return _multiplying(op, factors, lambda own: products.product(own, "matmul", 2 * prod(sizes), sizes))


def _multiplying(op: Operation, factors: Sequence[ArrayType], rule: Callable[[Operation], Work]) -> Work:
    """The shared rules take the precision from the first two operands, and HLO's names for integers."""
    named = [factor._replace(element=re.sub("^i", "s", factor.element)) for factor in factors]
    return rule(op._replace(operands=named))._replace(bytes=op.work("other").bytes)


def _convolved(op: Operation, image: ArrayType, weight: ArrayType, output: ArrayType, is_transposed: bool) -> Work:
    """With the products that fall on padding, as `FlopCounterMode` counts them."""
    side = image if is_transposed else output
    positions, features = elements(side) // max(dimensions(side)[1], 1), dimensions(weight)[0]
    sizes = 1, positions, features, elements(weight) // max(features, 1)
    return _multiplying(op, (image, weight), lambda own: products.product(own, "convolution", 2 * prod(sizes), sizes))


def _convolution(op: Operation, given: Arguments) -> Work:
    is_transposed = "transpose" in op.opcode or (op.opcode == "convolution" and given.get(6) is True)
    return _convolved(op, op.operands[0], op.operands[1], op.results[0], is_transposed)


def _convolution_backward(op: Operation, given: Arguments) -> Work:
    wanted = given[10]
    if not isinstance(wanted, list):
        raise ValueError(wanted)
    gradient, image, weight = op.operands[:3]
    work = _convolved(op, image, weight, gradient, given[7] is True)
    parts: tuple[Product, ...] = work.products * sum(map(bool, wanted[:2]))
    return work._replace(flops=sum(part.flops for part in parts), products=parts, role="backward")


def _attention(op: Operation, given: Arguments) -> Work:
    is_backward = op.opcode.endswith("_backward")
    query, key, value = op.operands[is_backward:][:3]
    *batch, queries, depth = dimensions(query)
    position = _CAUSAL_AT[op.opcode.removesuffix("_backward")][is_backward]

    def rule(own: Operation) -> Work:
        sizes = prod(batch), queries, dimensions(key)[-2], depth
        is_causal = given.get("is_causal", given.get(position)) is True
        return products.attention(
            own, sizes, dimensions(value)[-1], is_causal=is_causal, window=0, is_backward=is_backward
        )

    return _multiplying(op, (query, key), rule)


_TABLE: Mapping[_Rule, str] = {
    _elementwise: _ELEMENTWISE,
    _transcendental: _TRANSCENDENTAL,
    lambda op, _: rules.copy(op): _COPIES,
    _reduction(1): _REDUCTIONS,
    _reduction(3): "var var_mean std prepare_softmax_online",
    lambda op, _: op.work("reduction", elements(op.operands[0])): "cumsum cumprod cummax cummin",
    _pooling: "avg_pool2d avg_pool3d max_pool2d max_pool2d_with_indices _low_memory_max_pool_with_offsets",
    lambda op, _: op.work("reduction", elements(op.results[0])): "avg_pool2d_backward max_pool2d_with_indices_backward",
    lambda op, _: libraries.softmax(op): "softmax log_softmax _softmax _log_softmax",
    lambda op, _: libraries.norm(op): "layer_norm native_layer_norm rms_norm batch_norm group_norm",
    lambda op, _: rules.sort(op): "sort",
    lambda op, _: rules.selection(op): "topk",
    _gather: _GATHERS,
    _scatter: _SCATTERS,
    _matmul: MATMULS,
    _convolution: "convolution conv1d conv2d conv3d _convolution_pointwise _convolution_transpose_pointwise",
    _convolution_backward: "convolution_backward",
    _attention: " ".join(f"{name} {name}_backward" for name in _CAUSAL_AT),
}
_RULES = {opcode: rule for rule, opcodes in _TABLE.items() for opcode in opcodes.split()}
