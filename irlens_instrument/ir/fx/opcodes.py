"""What each of PyTorch's ops is. An opcode is the op's name without PyTorch's namespace and its overload."""

from __future__ import annotations

import re
from functools import lru_cache

from irlens_instrument.ir.core.roles import Roles
from irlens_instrument.ir.fx.graphs import ATTRIBUTE, ON_ELEMENTS, Node
from irlens_instrument.ir.structure import COLLECTIVES

VIEWS = frozenset(
    """alias as_strided chunk detach diagonal expand expand_as flatten getitem identity lift_fresh_copy narrow permute
    reshape select slice split split_with_sizes squeeze t transpose unbind unflatten unfold unsqueeze view
    view_as view_as_complex view_as_real _unsafe_view wait_tensor _wrap_tensor_autograd""".split()  # noqa: SIM905
)
"""They give their operand's memory, or a part of it."""
MATMULS = "mm addmm bmm baddbmm _int_mm _scaled_mm matmul linear _linear_pointwise _mkl_linear"
ROLES = Roles(
    {
        "free": "placeholder get_attr buffer reuse sym_size sym_stride sym_numel size _assert_scalar _assert_async "
        f"_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size {ON_ELEMENTS}",
        "move": " ".join(VIEWS),
        "terminator": "return",
        "load": "load",
        "store": "store",
        "matmul": MATMULS,
        "collective": " ".join(COLLECTIVES),
    }
)

_COLLECTIVES = {
    "all_reduce|allreduce": "all-reduce",
    "all_gather|allgather|_allgather": "all-gather",
    "reduce_scatter|_reduce_scatter": "reduce-scatter",
    "all_to_all|alltoall|shard_dim_alltoall": "all-to-all",
    "broadcast": "collective-broadcast",
    "isend|send": "send",
    "irecv|recv": "recv",
}
_NAMESPACES = ("aten", "prims", "higher_order", "inductor", "mkldnn", "mkl", "onednn")
"""PyTorch's own. The program's `mylib::add` need not add."""
_OPERATORS = dict(
    zip(
        "+ - * / // % ** @ < <= > >= == != & | ^ << >>".split(),  # noqa: SIM905
        "add sub mul div floordiv mod pow matmul lt le gt ge eq ne and or xor lshift rshift".split(),  # noqa: SIM905
        strict=True,
    )
)
_CALLEE = re.compile(r"[\w.<>]++(?=\()")
_OPERATOR = re.compile(r"(?:\(-[^()]*+\)|\S++) (\S{1,2}) \S")


def opcode_of(expression: str) -> str:
    if callee := _CALLEE.match(expression):
        return opcode_of_target(callee[0])
    if re.match(r"\w++\[", expression):
        return "getitem"
    if operator := _OPERATOR.match(expression):
        return _OPERATORS.get(operator[1], "operator")
    if expression.startswith("self."):
        return ATTRIBUTE
    return {"-": "neg", "~": "invert"}.get(
        expression[:1], expression.rpartition(".")[2] if "." in expression else "alias"
    )


@lru_cache(maxsize=4096)
def opcode_of_target(target: str) -> str:
    parts = target.removeprefix("torch.ops.").split(".")
    is_op = target.startswith(("torch.ops.", "aten.", "prims.")) and len(parts) > 1
    name = parts[1] if is_op else parts[-1]
    if is_op and re.search("c10d|_dtensor|symm_mem", parts[0]):
        return next(
            (own for pattern, own in _COLLECTIVES.items() if re.match(rf"(?:\w+_shot_)?(?:{pattern})", name)), name
        )
    return name if not is_op or parts[0] in _NAMESPACES else f"{parts[0]}::{name}"


def is_on_sizes(node: Node) -> bool:
    """Whether it computes a number on the host."""
    return node.annotation.startswith("Sym(")
