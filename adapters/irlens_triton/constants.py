"""Taking constants of more than 64 elements out of Triton's IR and code. They can be the user's data.

Triton's language has no such constant. One can come with a file of IR, or with a library in `extern_libs`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from irlens.plugin import digest, without_constants_in_code, without_constants_in_ir

_BUNDLED = {"libdevice", "ocml", "ockl", "gsan"}
_MOST_BYTES = 64
_AMDGCN_OBJECT = re.compile(
    r"^(?P<head>(?P<name>[\w.$]++):.*\n)(?P<data>(?>(?:\t\.(?:byte|short|long|quad|ascii|asciz|zero)\b.*\n)+))"
    r"(?=\t\.size\t(?P=name), (?P<bytes>\d++))",
    re.MULTILINE,
)


def has_users_library(libraries: Iterable[str]) -> bool:
    return not _BUNDLED.issuperset(libraries)


def in_ir(text: str) -> str:
    return without_constants_in_ir(text) if "dense<[" in text or 'dense<"' in text else text


def in_code(text: str) -> str:
    """Of LLVM IR, PTX or AMDGCN."""
    return _AMDGCN_OBJECT.sub(_elided, without_constants_in_code(text))


def _elided(found: re.Match[str]) -> str:
    if int(found["bytes"]) <= _MOST_BYTES:
        return found[0]
    return f"{found['head']}\t.zero\t{found['bytes']} ; elided constant {digest(found['data'].encode())}\n"
