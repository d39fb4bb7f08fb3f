"""Each op of a module, handed to the table of its dialect."""

from __future__ import annotations

import re
from math import prod

from irlens_instrument.ir.core.op import Op
from irlens_instrument.ir.core.ops import Ops
from irlens_instrument.ir.cost.blocks import Block, Label, Repeat
from irlens_instrument.ir.cost.ops import OpCosts
from irlens_instrument.ir.cost.work import Work, unknown
from irlens_instrument.ir.mlir.cost import kernels, stablehlo
from irlens_instrument.ir.mlir.dialects.mosaic import MOSAIC_GPU

_PURE_LOADS = ("tt.load", "memref.load")
_SERIALIZED = re.compile(r"^stable_mosaic(?:_gpu)?\.")


class MlirCosts(OpCosts):
    def __init__(self, ops: Ops, text: str) -> None:
        super().__init__(ops)
        self._text = text
        self._known: dict[tuple[str, tuple[Work, ...]], Work | None] = {}

    def work(self) -> Block:
        label = Label("", 0, None)
        # On a TPU they are not among its ops.
        copies = [unknown("the copies of the kernel's blocks")] if "#tpu.memory_space" in self._text else []
        return Block(copies, lambda: [label] * len(copies), [Repeat(super().work(), self._threads(), label)])

    def _threads(self) -> int | None:
        """Mosaic GPU's IR is that of one thread of a block."""
        launch = next((op for op in self.ops if op.opcode == "gpu.launch"), None) if MOSAIC_GPU in self._text else None
        sizes = launch and re.search(r"threads\(.*?\) in \((.*?)\)", launch.text)
        if not sizes:
            return 1
        constants = {f"%{op.name}": re.search(r"constant (\d{1,9}) ", op.text) for op in self.ops if op.role == "free"}
        found = [constants.get(name) for name in re.findall(r"= (%[\w.$-]++)", sizes[1])]
        return prod(int(constant[1]) for constant in found if constant) if all(found) else None

    def of(self, op: Op) -> Work | None:
        """Ops that differ only in the names of their values cost the same."""
        # Pallas loads what it is about to overwrite, and a pass drops that.
        if op.results and op.opcode in _PURE_LOADS and not self.ops.flow.users(op):
            return None
        if (op.opcode.endswith(("load", "store")) and self._is_on_stack(op)) or "@mosaic_gpu_init_" in op.text:
            return None
        combiners = tuple(self.combiners(op)) if op.regions and op.role == "combiner" else ()
        key = op.template, combiners
        if key not in self._known:
            opcode = _SERIALIZED.sub("", op.opcode)
            collective = op.family if op.role == "collective" else None
            if opcode.partition(".")[0] in stablehlo.DIALECTS:
                self._known[key] = stablehlo.work(opcode, op.template, len(op.operands), collective, combiners)
            else:
                self._known[key] = kernels.work(opcode, op.role, op.template, combiners)
        work = self._known[key]
        return kernels.masked(work) if work and self._is_masked_atomic(op) else work

    def _is_masked_atomic(self, op: Op) -> bool:
        """Triton gives one that has no mask a constant for it."""
        if op.opcode != "tt.atomic_rmw" or len(op.operands) < 3:
            return False
        mask = self.ops.flow.inputs(op)[2]
        return not (mask and re.search(r"constant (?:dense<)?true", mask.op.text))

    def _is_on_stack(self, access: Op) -> bool:
        return any(found and found.op.opcode.endswith(".alloca") for found in self.ops.flow.inputs(access))
