"""The declaration of FX."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irlens_instrument.ir.language import NUMBER, STRING, Language, TreeStyle
from irlens_instrument.lazy import imported_on_use

AS_TORCH_PRINTS_IT = (
    r"class (?:GraphModule|<lambda>|Repro|inner_f|joint_helper)\(torch\.nn\.Module\)|graph\(\):$"
    r'|\w++(?:: "[^"\n]*+")? = (?:torch\.ops\.\w++\.|[^\n;]*+; ++\w++ (?>(?:= \w++ )*)= None$)'
)
_UNDIGESTED = r'(?m)" = self\.\w++(?:  #.*)?$'
"""A constant tensor, unless a digest of its values follows its name."""
_PLACES = r"(?m)  # (?:from \S++ )?at (.++)$| File: (.+?:\d++) in "


def stack_in(text: str) -> tuple[str, ...]:
    """`a.py:3 < :9` names two lines of one file, the innermost first."""
    stack: list[str] = []
    for frame in text.split(" < "):
        stack.append(stack[-1].rpartition(":")[0] + frame if stack and frame.startswith(":") else frame)
    return tuple(stack)


def _positions(text: str) -> Iterator[str]:
    for own, printed in set(re.findall(_PLACES, text)):
        yield from stack_in(own or printed)


FX = Language(
    name="fx",
    title="an FX graph",
    suffixes=(".fx",),
    signature=r"graph (?:captured|joint|forward|backward):",
    parse=imported_on_use("irlens_instrument.ir.fx.module", "Fx"),
    tree=TreeStyle(is_ordered=False, totals=("communication", "computation")),
    highlighting={
        "comment": r"#.*",
        "type": r'(?<=: )"[^"]*"',
        "string": rf"{STRING}|'[^']*'",
        "keyword": r"^\s*(?:graph|schedule|kernel|class|def|return|load|store)\b(?! =|:)|\b(?:None|True|False)\b",
        "op": r"(?<== )[\w.]+(?=\(|\[[^\]]*\]\()",
        "attribute": r"\btorch\.[\w.]+",
        "number": NUMBER,
        "name": r"[A-Za-z_]\w*(?:\.(?:\d+|call))*",
    },
    metadata=r"  # (?:from|at) .*",
    comment="#",
    takes_budgets=True,
    compiler_of=lambda text: "torch",
    positions=_positions,
    elided=lambda text: len(re.findall(_UNDIGESTED, text)),
)
