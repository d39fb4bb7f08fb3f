"""The shapes and shardings that an HLO module was compiled for."""

from __future__ import annotations

import re

from irlens_instrument.ir.hlo.syntax.module import HloModule
from irlens_instrument.ir.hlo.syntax.shapes import without_layouts


def specialization(module: HloModule) -> dict[str, str]:
    found: dict[str, str] = {}
    for parameter in module.entry.parameters.values() if module.entry else ():
        # The number after the dot differs from one compile to the next.
        name = parameter.metadata.get("op_name") or re.sub(r"\.\d+$", "", parameter.name)
        name = f"parameter {parameter.arguments}" if name in found else name
        found[name] = without_layouts(parameter.shape)
        if sharding := parameter.attributes.get("sharding"):
            found[f"sharding of {name}"] = sharding
    return found
