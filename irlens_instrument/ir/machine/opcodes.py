"""What the instructions of PTX, AMDGCN and SASS are for, and how many bytes they move."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from irlens_instrument.ir.traits.assembly import Purpose


class Meaning(NamedTuple):
    purpose: Purpose | None = None
    space: str | None = None
    width: int | None = None


_PTX_ACCESSES: dict[str, Purpose] = {
    **dict.fromkeys(("ld", "ldu", "ldmatrix"), "load"),
    **dict.fromkeys(("st", "stmatrix"), "store"),
    **dict.fromkeys(("atom", "red"), "atomic"),
}
_PTX_TYPE = re.compile(r"\.(?:bf|[bfsu])(\d{1,3})(x2)?$")
_PTX_COPY_SIZE = re.compile(r"\][^\]]*+\],\s*+(0x[0-9a-f]{1,2}|\d{1,2})\b")

_AMD_GLOBAL = re.compile(r"(?:global|buffer|flat|s|s_buffer)_(load|store|atomic)_(\w++)")
_AMD_SHARED = re.compile(r"ds_(read|load|write|store)(2|_2addr)?\w*?_[biu](\d{1,3})(?:_\w++)?")
_AMD_SHUFFLE = re.compile(r"ds_(?:b?permute|swizzle)|v_permlane|\w*_dpp$")
_AMD_SIZES = {
    r"dwordx(\d++)": 4,
    r"pk_\w++|dword": 4,
    r"[su]?byte": 1,
    r"[su]?short": 2,
}


def in_ptx(opcode: str, operands: str) -> Meaning:
    if opcode.startswith(("cp.async.ca.", "cp.async.cg.")):
        size = _PTX_COPY_SIZE.search(operands)
        return Meaning("copy", "global", int(size[1], 16 if "x" in size[1] else 10) if size else None)
    return _of_ptx_opcode(opcode)


@lru_cache(maxsize=1024)
def _of_ptx_opcode(opcode: str) -> Meaning:
    name = opcode.partition(".")[0]
    if name in ("shfl", "redux", "movmatrix"):
        return Meaning("shuffle")
    if name in ("bar", "barrier") and ".warp" not in opcode:
        return Meaning("barrier")
    space = re.search(r"\.(global|shared)\b", opcode)
    if name not in _PTX_ACCESSES or space is None:
        return Meaning()
    if matrices := re.search(r"\.(m8n8|m16n16|m8n16|m16n8)\b.*\.x(\d)", opcode):
        return Meaning(_PTX_ACCESSES[name], space[1], int(matrices[2]) * (8 if matrices[1] == "m16n16" else 4))
    element, lanes = _PTX_TYPE.search(opcode), re.search(r"\.v(\d)\.", opcode)
    width = int(element[1]) // 8 * (2 if element[2] else 1) * (int(lanes[1]) if lanes else 1) if element else None
    return Meaning(_PTX_ACCESSES[name], space[1], width)


def in_amdgcn(opcode: str, operands: str) -> Meaning:
    meaning = _of_amdgcn_opcode(opcode)
    if meaning.purpose == "load" and re.search(r"\blds\b", operands):
        return meaning._replace(purpose="copy")
    if re.search(r"\b(?:Spill|Reload)\b", operands):
        return Meaning("spill")
    return meaning


@lru_cache(maxsize=1024)
def _of_amdgcn_opcode(opcode: str) -> Meaning:
    if access := _AMD_GLOBAL.fullmatch(opcode):
        purpose: Purpose = "atomic" if access[1] == "atomic" else "store" if access[1] == "store" else "load"
        width = _amd_width(access[2]) or (4 if purpose == "atomic" else None)
        return Meaning("copy" if "lds" in access[2] else purpose, "global", width)
    if _AMD_SHUFFLE.match(opcode):
        return Meaning("shuffle")
    if access := _AMD_SHARED.fullmatch(opcode):
        width = int(access[3]) // 8 * (2 if access[2] else 1)
        return Meaning("load" if access[1] in ("read", "load") else "store", "shared", width)
    return Meaning("barrier") if opcode in ("s_barrier", "s_barrier_wait") else Meaning()


def _amd_width(suffix: str) -> int | None:
    """`d16` says which half of a register it fills, and `x2` of an atomic that it has 64 bits."""
    for pattern, size in _AMD_SIZES.items():
        if found := re.search(pattern, suffix):
            return size * int(found[1]) if found.lastindex else size
    if bits := re.search(r"(?:^|_)[bfiu](\d{1,3})(?:_|$)", suffix):
        return int(bits[1]) // 8
    return 8 if suffix.endswith("_x2") else None


def in_sass(opcode: str) -> Meaning:
    """Local memory also holds the arrays that are indexed at run time, which count as spilled too."""
    return Meaning("spill") if opcode.partition(".")[0] in ("STL", "LDL") else Meaning()
