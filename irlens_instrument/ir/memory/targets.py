"""How much shared and tensor memory one block may have on each target."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")

_KIB = 1024
# From the table of compute capabilities in NVIDIA's programming guide, and AMD's table of hardware specifications.
_MOST = {
    r"sm_[356]\d": 48,
    r"sm_7[02]": 96,
    r"sm_75": 64,
    r"sm_8[07]": 163,
    r"sm_(?:8[689]|12[01])": 99,
    r"sm_(?:90|10[013]|110)": 227,
    r"sm_107": 327,
    r"gfx(?:9[04]\w|1[01]\d\d|120\d)": 64,
    r"gfx950": 160,
    r"gfx1250": 320,
}
_TENSOR_COLUMNS = {r"sm_(?:10[013]|110)": 512, r"sm_107": 576}
_STATIC_ON_CUDA = 48
_ARCHITECTURE = re.compile(r'(?:"(?:arch|mcpu)": ?"|-(?:arch|mcpu)=)(sm_\d++[a-z]?|gfx\w++)')


def architecture(target: str) -> str | None:
    """`sm_90a` or `gfx942`, from a printed target."""
    match = _ARCHITECTURE.search(target)
    return match[1] if match else None


def shared_limit(architecture: str | None, *, is_dynamic: bool) -> int | None:
    """On CUDA only dynamic shared memory can exceed 48 KiB."""
    name = architecture or ""
    if name.startswith("sm_") and not is_dynamic:
        return _STATIC_ON_CUDA * _KIB
    kib = of_target(_MOST, name)
    return kib and kib * _KIB


def tensor_limit(architecture: str | None) -> int | None:
    """In columns."""
    return of_target(_TENSOR_COLUMNS, architecture or "")


def of_target(table: Mapping[str, T], architecture: str) -> T | None:
    """The keys are regexes, without the letter of `sm_90a`."""
    return next((own for pattern, own in table.items() if re.fullmatch(f"{pattern}[af]?", architecture)), None)
