"""The declaration of LLVM IR."""

from __future__ import annotations

import re

from irlens_instrument.ir.language import Language
from irlens_instrument.ir.tokens import NUMBER, STRING

_REMARKS = r"(?m)^(?:\s*+;|source_filename).*+\n?| ++; preds.*+|^!\d++ = (?:distinct )?!DI.*+\n?|,? !dbg !\d++"
_DEFINITION = r'(?m)^(?:define [^@\n]*+)?@("[^"\n]*+"|[\w.$-]++)'
_NAME = r'(?m)([%@])("[^"\n]*+"|[\w.$-]++)|^([\w.$-]++)(?=:)|!"[^"\n]*+"'


def _normalize(text: str) -> str:
    """Drop the comments, and number the names, which derive from the names in the compiler's own IR."""
    text = re.sub(_REMARKS, "", text)
    own = set(re.findall(_DEFINITION, text))
    numbers: dict[str, int] = {}

    def number(match: re.Match[str]) -> str:
        if match[1] == "@" and match[2] not in own:
            return match[0]
        key = match[0] if match[1] or not match[3] else "%" + match[3]
        return f"{key[0]}{numbers.setdefault(key, len(numbers))}"

    return re.sub(_NAME, number, text)


LLVM = Language(
    name="llvm",
    title="LLVM IR",
    suffixes=(".ll", ".llir"),
    signature=r"; ModuleID|target triple",
    highlighting={
        "comment": r";.*|![\w.]+",
        "string": STRING,
        "attribute": r"[%@][\w.$-]+",
        "keyword": r"^(?:define|declare|attributes|target)\b|^[\w.$-]+:",
        "type": r"\b(?:i\d+|ptr|void|half|bfloat|float|double|label)\b",
        "op": r"(?<== |^  )[a-z]+",
        "number": NUMBER,
    },
    comment=";",
    normalize=_normalize,
)
