"""The declaration of the assembly of AMD's GPUs."""

from __future__ import annotations

import re

from irlens_instrument.ir.language import Language
from irlens_instrument.ir.tokens import NUMBER, STRING


def _normalize(text: str) -> str:
    """Drop the comments, the source positions and the sections for a debugger."""
    text = re.sub(r"(?ms)^\s*+\.section\s++\.debug_.*?(?=^\s*+\.(?:section|amdgpu_metadata|ident)\b|\Z)", "", text)
    return re.sub(r"(?m)^\s*+(?:;|\.loc\s|\.file\s|\.Ltmp\d++:).*+\n?|[ \t]++;.*+", "", text)


AMDGCN = Language(
    name="amdgcn",
    title="AMDGCN",
    suffixes=(".amdgcn",),
    signature=r"\.amdgcn_target ",
    highlighting={
        "comment": r";.*",
        "string": STRING,
        "attribute": r"\b[sva](?:\d+|\[\d+:\d+\])",
        "op": r"(?<=^\s{1,40})[a-z]\w*",
        "type": r"\.\w+",
        "number": NUMBER,
    },
    comment=";",
    normalize=_normalize,
)
