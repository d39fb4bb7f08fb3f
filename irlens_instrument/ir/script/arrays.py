"""Relax's bindings as ops on whole arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.script.cost.types import tensors_in
from irlens_instrument.ir.script.syntax import parameters, parse_assignment, parse_call
from irlens_instrument.ir.traits.arrays import PASSES_ON, WHOLE, Arrays, Meaning, Parameter, Region

_VERBS = {
    **dict.fromkeys(["nn.conv1d", "nn.conv2d", "nn.conv3d"], "convolution"),
    **dict.fromkeys(["sum", "prod", "max", "min", "mean", "variance", "argmax", "argmin"], "reduce"),
    **dict.fromkeys(["nn.softmax", "nn.log_softmax"], "softmax"),
    "exp": "exponential",
    "astype": "convert",
    "matmul": "dot",
    "permute_dims": "transpose",
}


class RelaxArrays(Arrays):
    def __init__(self, ops: Ops) -> None:
        self._ops = ops

    def entry(self) -> Region | None:
        functions = [function for function in self._ops.functions if "R.Tensor" in function.text]
        main = next((function for function in functions if function.name.endswith("main")), None)
        if main is None and len(functions) == 1:
            main = functions[0]
        if main is None or not main.regions:
            return None
        values = {str(value): value for value in main.arguments}
        given = [
            Parameter(values.get(name), tensors_in(annotation), name) for name, annotation in parameters(main.text)
        ]
        ops = list(_flat(main.regions[0]))
        returned = [(value, WHOLE) for op in ops if op.role == "terminator" for value in op.operands]
        return Region(given, [op for op in ops if op.results], returned)

    def meaning(self, op: Op, *, enters_kernels: bool) -> Meaning:
        _, annotation, value = parse_assignment(op.text)
        call, types = parse_call(value), tensors_in(annotation)
        reads = [(operand, WHOLE) for operand in op.operands]
        if call is None:
            return Meaning("get-tuple-element" if "[" in value else PASSES_ON, reads, types)
        declared = call.keywords.get("out_ty") or call.keywords.get("out_sinfo") or ""
        return Meaning(_VERBS.get(call.name, call.name), reads, types or tensors_in(declared))


def _flat(ops: Sequence[Op]) -> Iterator[Op]:
    """`with R.dataflow()` only groups bindings."""
    for op in ops:
        yield from _flat(op.regions[0]) if op.role == "once" and op.regions else (op,)
