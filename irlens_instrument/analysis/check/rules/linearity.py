"""The ops that may as well come before a sum across devices as after it."""

from __future__ import annotations

from irlens_instrument.ir.hlo.execution import flow
from irlens_instrument.ir.hlo.execution.flow import Ref, Use
from irlens_instrument.ir.hlo.syntax import shapes
from irlens_instrument.transforms.views import VIEWS


def keeps_values(use: Use) -> bool:
    """Rounding aside."""
    if use.instruction.opcode == "convert":
        return _is_float(use.operand.shape) and _is_float(use.instruction.shape)
    return use.instruction.opcode in VIEWS


def scales(use: Use) -> bool:
    """By a constant factor, as in a mean."""
    one = use.instruction
    is_product = one.opcode == "multiply" or (one.opcode == "divide" and use.slot == 0 and _is_float(one.shape))
    if not (is_product and use.slot in (0, 1) and len(one.operands) == 2):
        return False
    factor = unspread(flow.operand(use.operand.scope, one.operands[1 - use.slot])).instruction
    return factor is not None and factor.opcode == "constant"


def unspread(value: Ref) -> Ref:
    """What a value is a broadcast or a view of."""
    return flow.definition(value, through=(*VIEWS, "broadcast"))


def _is_float(shape: str) -> bool:
    array = shapes.array(shape)
    return array is not None and array.element.startswith(("f", "bf"))
