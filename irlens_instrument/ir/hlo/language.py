"""The declaration of HLO."""

from __future__ import annotations

import re
from collections.abc import Sequence

from irlens_instrument.ir.language import NUMBER, STRING, Language, TreeStyle
from irlens_instrument.lazy import imported_on_use

_METADATA = rf', metadata=\{{(?:[^"{{}}]|{STRING})*\}}'


def _split(text: str) -> Sequence[tuple[str, str]]:
    # These run over the whole text, and on HLO `rfind` is twice as fast as `find`.
    if text.rfind("HloModule") > text.find("HloModule") or text.rfind("// -----") >= 0:
        from irlens_instrument.ir.hlo.syntax.module import split_modules

        return split_modules(text)
    header = re.search(r"^\s{0,80}HloModule %?([\w.-]+)", text[:100_000], re.MULTILINE)
    return [(header[1] if header else "", text)]


HLO = Language(
    name="hlo",
    title="HLO",
    suffixes=(".hlo",),
    signature=r"HloModule\s|ENTRY\s++%?[\w.-]++\s*+[({]"
    r"|(?:%?[\w.-]++ \{ ++)?(?:ROOT\s++)?%?[\w.-]++\s*+=\s*+(?>(?:b?\()*)"
    r"(?:pred|token|[su](?:4|8|16|32|64)|b?f(?:16|32|64)|f\de\w++|c64|c128)\[",
    parse=imported_on_use("irlens_instrument.ir.hlo.module", "Hlo"),
    tree=TreeStyle(
        is_ordered=False,
        totals=("communication", "computation"),
        watched=("dot", "convolution", "copy", "convert", "fusion", "custom-call"),
    ),
    highlighting={
        "comment": _METADATA + r"|/\*.*?\*/|//.*",
        "string": STRING,
        "keyword": r"\b(?:HloModule|ENTRY|ROOT)\b",
        "type": r"\b(?:pred|token|[a-z]{1,2}\d\w*)\[[^\]]*\](?:\{[^{}]*\})?",
        "name": r"%[\w.-]+|(?<=^\s{1,40}(?:ROOT )?)(?!ROOT )[\w.-]+(?= = )",
        "op": r"(?<= )[a-z][\w-]*(?=\()",
        "attribute": r"\b[a-z_]+(?==)",
        "number": NUMBER,
        "word": r"[A-Za-z_][\w.-]*",
    },
    metadata=_METADATA,
    opening=r"HloModule [\w.%-]++(?=,|[ \t]*+$)|ENTRY %?[\w.-]++ [({]",
    takes_budgets=True,
    elided=lambda text: text.count("constant({...})"),
    positions=imported_on_use("irlens_instrument.ir.hlo.syntax.frames", "positions_in"),
    split=_split,
    compiler_of=lambda text: "xla",
)
