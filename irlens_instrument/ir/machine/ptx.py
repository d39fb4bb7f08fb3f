"""The declaration of PTX."""

from __future__ import annotations

import re

from irlens_instrument.ir.language import Language
from irlens_instrument.ir.tokens import NUMBER, STRING


def _normalize(text: str) -> str:
    """Drop the comments, the source positions and the sections for a debugger."""
    text = re.sub(r"(?m)^\s*+\.section\s++\.debug_\w++\s*+\{[^}]*+\}", "", text)
    return re.sub(r"(?m)^\s*+(?://|\.loc\s|\.file\s|\$L__tmp\d++:).*+\n?|[ \t]++//.*+", "", text)


PTX = Language(
    name="ptx",
    title="PTX",
    suffixes=(".ptx",),
    signature=r"\.version \d",
    highlighting={
        "comment": r"//.*",
        "string": STRING,
        "attribute": r"%\w+",
        "op": r"(?<=^\s{1,40})[a-z]\w*",
        "type": r"\.\w+",
        "number": NUMBER,
    },
    normalize=_normalize,
)
