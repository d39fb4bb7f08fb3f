"""What the attributes of a Triton module say of its kernel. They outlive the conversion to LLVM."""

from __future__ import annotations

import re
from typing import NamedTuple

_TARGET = re.compile(r'\.target"? = "(?:cuda:(\d{2,3})|hip:(gfx\w++))"')


class Attributes(NamedTuple):
    architecture: str | None
    """`sm_90` or `gfx942`."""
    warps: int | None
    lanes: int
    all_warps: int | None
    """With those that specialization has added."""
    shared_bytes: int | None
    tensor_columns: int | None

    @property
    def capability(self) -> int:
        """90 for `sm_90`, and 0 for a target that is not NVIDIA's."""
        name = self.architecture or ""
        return int(name.removeprefix("sm_")) if name.startswith("sm_") else 0

    @property
    def is_amd(self) -> bool:
        return (self.architecture or "").startswith("gfx")


def attributes_in(text: str) -> Attributes:
    """It parses nothing, since a module in LLVM's dialect is large."""
    found = text.find('.num-warps"')
    line = text[text.rfind("\n", 0, found) + 1 :].partition("\n")[0] if found >= 0 else ""

    def number(name: str) -> int | None:
        match = re.search(rf'\b(?:ttg|triton_gpu)\.{name}"? = (\d{{1,12}})', line)
        return int(match[1]) if match else None

    target, warps = _TARGET.search(line), number("num-warps")
    return Attributes(
        (target[2] or f"sm_{target[1]}") if target else None,
        warps,
        number("threads-per-warp") or 32,
        number("total-num-warps") or warps,
        number("shared"),
        number("tensor_memory_size"),
    )
