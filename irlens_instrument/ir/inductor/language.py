"""The declaration of Inductor's IR."""

from __future__ import annotations

from dataclasses import replace

from irlens_instrument.ir.fx.language import FX
from irlens_instrument.lazy import imported_on_use

AS_TORCH_PRINTS_IT = r"\w++: \w*(?:SchedulerNode|Reductions)\("

INDUCTOR = replace(
    FX,
    name="inductor",
    title="Inductor's IR",
    suffixes=(".inductor",),
    signature=r"schedule (?:forward|backward):",
    parse=imported_on_use("irlens_instrument.ir.inductor.module", "Inductor"),
    includes=FX,
)
