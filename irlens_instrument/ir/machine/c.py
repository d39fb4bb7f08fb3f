"""The declaration of C and CUDA, as generated code."""

from __future__ import annotations

from irlens_instrument.ir.language import Language
from irlens_instrument.ir.tokens import NUMBER, STRING

C = Language(
    name="c",
    title="C",
    suffixes=(".c", ".cc", ".cu", ".hip"),
    signature=r"#include ",
    highlighting={
        "comment": r"//.*|/\*.*?\*/",
        "string": STRING,
        "keyword": r"#\w+|\b(?:if|else|for|while|return|extern|const|static|__\w+__)\b",
        "type": r"\b(?:void|int|char|bool|float\d?|double|half|u?int\d|unsigned|\w+_t)\b",
        "op": r"\b\w+(?=\()",
        "number": NUMBER,
    },
)
