"""Relax's operators, as the ops of HLO that they amount to."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from math import prod

from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.cost import libraries, products, rules
from irlens_instrument.ir.cost.products import integers
from irlens_instrument.ir.cost.rules import RULES, Rule, work_of
from irlens_instrument.ir.cost.work import Operation, Work, dimensions, elements, unknown
from irlens_instrument.ir.script.syntax import CallSyntax

_ONE_FLOP = [Work("elementwise", "add", flops=1)]
_PLUMBING = re.compile(
    r"(?:vm|memory|builtin)\..*|func_attr|output|match_cast|null_value|prim_value|shape\w*|const|tuple|str|dtype"
    r"|\w*_to_shape|assert_op|print|hint_on_device|call_builtin_with_ctx"
)


def _matmul(op: Operation) -> Work:
    """As NumPy's. Where the right side has no batch, the left one's is part of M."""
    left, right = map(dimensions, op.operands[:2])
    columns = right[-1] if len(right) > 1 else 1
    rows = elements(op.results[0]) // max(columns, 1)
    batch = prod(dimensions(op.results[0])[:-2]) if len(right) > 2 else 1
    return products.product(
        op, "matmul", 2 * rows * columns * left[-1], (batch, rows // max(batch, 1), columns, left[-1])
    )


def _convolution(op: Operation) -> Work:
    """TVM pads the image first and then multiplies the padding too, so that counts here, unlike in HLO."""
    features = dimensions(op.operands[1])[op.attributes["kernel_layout"].strip('"').index("O")]
    return products.padded_convolution(op, features)


def _attention(op: Operation) -> Work:
    (batch, queries, heads, depth), (_, keys, _, _), (*_, value_depth) = map(dimensions, op.operands[:3])
    is_causal = op.attributes.get("causal_mask", "None") != "None"
    sizes = batch * heads, queries, keys, depth
    return products.attention(op, sizes, value_depth, is_causal=is_causal, window=0, is_backward=False)


def _pool(op: Operation) -> Work:
    return op.work("reduction", (prod(integers(op.attributes["pool_size"])) - 1) * elements(op.results[0]))


def _activation(op: Operation) -> Work:
    """A product with a function of the same value."""
    count = elements(op.results[0])
    return op.work("elementwise", (4 if "gelu" in op.opcode else 1) * count, transcendentals=count)


_OPERATORS: Mapping[Rule, str] = {
    _matmul: "matmul",
    _convolution: "nn.conv1d nn.conv2d nn.conv3d",
    _attention: "nn.attention nn.attention_bias",
    _pool: " ".join(f"nn.{kind}_pool{rank}d" for kind in ("max", "avg") for rank in "123"),
    _activation: "nn.gelu nn.gelu_tanh nn.silu",
    libraries.softmax: "nn.softmax nn.log_softmax",
    libraries.norm: "nn.layer_norm nn.rms_norm nn.group_norm nn.batch_norm nn.instance_norm",
    rules.elementwise: "add subtract multiply divide floor_divide mod floor_mod maximum minimum negative abs sign "
    "square floor ceil round clip where astype equal not_equal greater greater_equal less less_equal logical_and "
    "logical_or logical_not logical_xor bitwise_and bitwise_or bitwise_xor bitwise_not left_shift right_shift isnan "
    "isinf isfinite ewise_fma nn.relu nn.relu6 nn.leakyrelu nn.prelu tril triu",
    rules.transcendental: "exp log sqrt rsqrt power sigmoid erf sin cos tan sinh cosh tanh asin acos atan nn.softplus",
    rules.copy: "permute_dims reshape flatten squeeze expand_dims broadcast_to concat stack split repeat tile flip "
    "nn.pad layout_transform full full_like zeros zeros_like ones ones_like arange to_vdevice nn.batch_flatten",
    RULES["slice"]: "take strided_slice dynamic_strided_slice gather_elements gather_nd",
    RULES["reduce"]: "sum prod max min mean argmax argmin nn.adaptive_avg_pool1d nn.adaptive_avg_pool2d",
    RULES["associative-scan"]: "cumsum cumprod",
    rules.sort: "sort argsort",
    rules.selection: "topk",
    RULES["all-reduce"]: "ccl.allreduce ccl.allgather ccl.broadcast_from_worker0 ccl.scatter_from_worker0",
}
_RULES = {name: rule for rule, names in _OPERATORS.items() for name in names.split()}


def work(call: CallSyntax, operands: Sequence[ArrayType], results: Sequence[ArrayType]) -> Work | None:
    if call.name in _RULES:
        return work_of(Operation(call.name, operands, results, call.keywords, _ONE_FLOP), _RULES[call.name])
    packed = call.arguments[0].strip('"') if call.name.startswith("call_") and call.arguments else None
    if _PLUMBING.fullmatch(call.name) or (packed or "").startswith("vm.builtin."):
        return None
    return unknown(packed or call.callee)
