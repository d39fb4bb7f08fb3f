"""What XLA's custom calls cost: those to the libraries of NVIDIA, AMD and the CPU, and its own marks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from math import prod

from irlens_instrument.ir.cost import products, rules
from irlens_instrument.ir.cost.doubts import BOTH, FLOPS, Doubt
from irlens_instrument.ir.cost.products import integers
from irlens_instrument.ir.cost.rules import Rule
from irlens_instrument.ir.cost.targets import target_named
from irlens_instrument.ir.cost.work import Operation, Work, dimensions, elements, size, unknown

_PADDED = Doubt("attention counts the padding of its sequences, which it skips", less=BOTH)
_AXES = re.compile(r"([lr]hs_(?:batch|contracting|group))_dimensions\W*?\[([^\]]*+)")


def _setting(op: Operation, name: str) -> str:
    """From the call's config, which is JSON or MLIR. It is empty where that leaves out a default."""
    found = re.search(rf'\b{name}\W*?(?::|=) ?(\[[^\]]*+|"?[\w-]++)', op.attributes.get("backend_config", ""))
    return found[1] if found else ""


def _number(op: Operation, name: str, default: int | None = None) -> int:
    return [*integers(_setting(op, name)), *([] if default is None else [default])][0]


def _gemm(op: Operation) -> Work:
    axes = {f"{name}_dims": value for name, value in _AXES.findall(op.attributes["backend_config"]) if value}
    if "dimension" not in op.attributes["backend_config"]:
        raise ValueError(op)
    precision = {name: _setting(op, name) for name in ("algorithm", "operand_precision")}
    return products.dot(op._replace(attributes=axes | precision))


def _block_scaled(op: Operation) -> Work:
    last = len(dimensions(op.operands[0])) - 1
    axes = {"contracting": str(last), "batch": "0" if last > 1 else ""}
    attributes = {f"{side}_{name}_dims": value for side in ("lhs", "rhs") for name, value in axes.items()}
    return products.dot(op._replace(attributes=attributes))


def _onednn_matmul(op: Operation) -> Work:
    *batch, rows, columns = (1, *dimensions(op.results[0]))
    depth = dimensions(op.operands[0])[-2 if _setting(op, "transpose_a") == "true" else -1]
    return products.product(op, "matmul", 2 * elements(op.results[0]) * depth, (prod(batch), rows, columns, depth))


def _onednn_convolution(op: Operation) -> Work:
    features = dimensions(op.operands[1])[_number(op, "output_feature_dim", 0)]
    work = products.padded_convolution(op, features)
    return work.doubted(Doubt("oneDNN's convolution is counted with its padding", less=FLOPS))


def _backward_input(op: Operation) -> Work:
    return products.convolved(op, op.results[0], op.operands[1], op.operands[0])._replace(role="input gradient")


def _backward_filter(op: Operation) -> Work:
    return products.convolved(op, op.operands[0], op.results[0], op.operands[1])._replace(role="filter gradient")


def _cudnn_attention(op: Operation) -> Work:
    scores = re.findall(r'intermediate_tensor_shape.*?"dimensions": ?(\[[^\]]*+)', op.attributes["backend_config"])
    batch, heads, queries, keys = integers(scores[0])
    mask = _setting(op, "mask_type")
    work = products.attention(
        op,
        (batch * heads, queries, keys, dimensions(op.operands[0])[-1]),
        dimensions(op.operands[2])[-1],
        is_causal="CAUSAL" in mask,
        window=_number(op, "sliding_window_length", 0),
        is_backward="Backward" in op.opcode,
    )
    is_padded = "PADDING" in mask or _number(op, "max_seg_per_batch", 1) > 1
    return work.doubted(_PADDED) if is_padded else work


def _transformer_engine_attention(op: Operation) -> Work:
    """Its masks from 2 on are causal, and the odd ones have padding."""
    mask, depth = _number(op, "mask_type"), _number(op, "(?:qk_)?head_dim")
    heads = _number(op, "input_batch") * _number(op, "attn_heads")
    work = products.attention(
        op,
        (heads, _number(op, "q_max_seqlen"), _number(op, "kv_max_seqlen"), depth),
        _number(op, "v_head_dim", depth),
        is_causal=mask >= 2,
        window=max(_number(op, "window_size_left", -1) + 1, 0) if mask >= 2 else 0,
        is_backward="backward" in op.opcode,
    )
    return work.doubted(_PADDED) if mask % 2 else work


def softmax(op: Operation) -> Work:
    """A maximum, a difference, a sum and a quotient."""
    count = elements(op.results[0])
    return op.work("reduction", 4 * count, transcendentals=count)


def norm(op: Operation) -> Work:
    """Two sums, a square, and a shift and a scale twice over."""
    return op.work("reduction", 7 * elements(op.operands[0]))


def _lu(op: Operation) -> Work:
    *batch, rows, columns = dimensions(op.operands[0])
    short, long = sorted((rows, columns))
    return op.work("other", products.real_flops(op, prod(batch) * short * short * (3 * long - short) // 3))


def _qr(op: Operation) -> Work:
    work = _lu(op)
    return work._replace(flops=2 * work.flops)


def _declared(op: Operation) -> Work:
    """A kernel's author may say what it costs, as with Pallas's `cost_estimate`."""
    if "cost_estimate" in op.attributes.get("backend_config", ""):
        return op.work("other", _number(op, "flops"), moved=_number(op, "bytes_accessed"))
    with suppress(ValueError):
        return unknown(op.opcode)._replace(most_bytes=size([*op.operands, *op.results]))
    return unknown(op.opcode)


_RULES: Mapping[tuple[str, str], Rule] = {
    ("", ""): _declared,
    ("dot", ""): _gemm,
    ("ragged-dot", ""): _gemm,
    ("dot", "block-scaled"): _block_scaled,
    ("dot", "oneDNN"): _onednn_matmul,
    ("convolution", "input gradient"): _backward_input,
    ("convolution", "filter gradient"): _backward_filter,
    ("convolution", "oneDNN"): _onednn_convolution,
    ("attention", ""): _cudnn_attention,
    ("attention", "Transformer Engine"): _transformer_engine_attention,
    ("softmax", ""): softmax,
    ("norm", ""): norm,
    ("lu", ""): _lu,
    ("qr", ""): _qr,
    ("transcendental", ""): rules.transcendental,
}
"""By a target's op and form. Any other has the rule for that op of HLO."""


def work_of_call(op: Operation) -> Work | None:
    """Its opcode is its target. A library's scratch bytes, which are its last result, are not counted."""
    target = target_named(op.opcode)
    last = op.results[-1] if target.library and len(op.results) > 1 else None
    if last and last.element in ("s8", "u8") and len(last.dimensions or ()) == 1:
        op = op._replace(results=op.results[:-1])
    work = rules.work_of(op, _RULES.get((target.op, target.form)) or rules.RULES[target.op])
    return work._replace(op=target.op) if work and target.op and not work.unknown else work
