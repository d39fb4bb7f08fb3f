"""The languages of generated code, which irlens highlights and compares as text. Assembly also has instructions."""

from __future__ import annotations

import re

from irlens_instrument.ir.language import NUMBER, STRING, Language
from irlens_instrument.lazy import imported_on_use

_REMARKS = r"(?m)^(?:\s*+;|source_filename).*+\n?| ++; preds.*+|^!\d++ = (?:distinct )?!DI.*+\n?|,? !dbg !\d++"
_DEFINITION = r'(?m)^(?:define [^@\n]*+)?@("[^"\n]*+"|[\w.$-]++)'
_NAME = r'(?m)([%@])("[^"\n]*+"|[\w.$-]++)|^([\w.$-]++)(?=:)|!"[^"\n]*+"'


def _normalize_llvm(text: str) -> str:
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
    normalize=_normalize_llvm,
)

_C_COMMENT = rf"({STRING})|//.*+|/\*[\s\S]*?\*/"
_C_DECLARED = (
    r"(?m)(?:^[ \t]*+|\bfor \()(?!(?:return|else|goto|case)\b)(?:[\w:]++(?:\(\d++\))?\** )+(\w++)(?= = |[\[;])"
    r"|__restrict__ (\w++)"
)
_C_NAME = rf"{STRING}|(?<![\w.])(?<!::)(?<!->)\w++(?!::)"


def _normalize_c(text: str) -> str:
    """Drop the comments, and number the variables that the text itself declares."""
    text = re.sub(_C_COMMENT, lambda match: match[1] or "", text)
    own = dict.fromkeys(local or parameter for local, parameter in re.findall(_C_DECLARED, text))
    numbers = {name: f"@{number}" for number, name in enumerate(own)}
    return re.sub(_C_NAME, lambda match: numbers.get(match[0], match[0]), text)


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
    normalize=_normalize_c,
)


def _normalize_ptx(text: str) -> str:
    """Drop the comments, the source positions and the sections for a debugger."""
    text = re.sub(r"(?m)^\s*+\.section\s++\.debug_\w++\s*+\{[^}]*+\}", "", text)
    text = re.sub(r"(?m)^\s*+(?:\.loc\s|\.file\s|\$L__(?:tmp|func_begin|func_end)\d++:).*+|[ \t]*+//.*+", "", text)
    return re.sub(r"\n\s*\n", "\n", text).strip()


PTX = Language(
    name="ptx",
    title="PTX",
    suffixes=(".ptx",),
    signature=r"\.version \d",
    parse=imported_on_use(f"{__package__}.assembly", "Ptx"),
    highlighting={
        "comment": r"//.*",
        "string": STRING,
        "attribute": r"%\w+",
        "op": r"(?<=^\s{1,40})[a-z]\w*",
        "type": r"\.\w+",
        "number": NUMBER,
    },
    normalize=_normalize_ptx,
)


def _normalize_amdgcn(text: str) -> str:
    """Drop the comments, the source positions and the sections for a debugger."""
    text = re.sub(r"(?ms)^\s*+\.section\s++\.debug_.*?(?=^\s*+\.(?:section|amdgpu_metadata|ident)\b|\Z)", "", text)
    return re.sub(r"(?m)^\s*+(?:;|\.loc\s|\.file\s|\.Ltmp\d++:).*+\n?|[ \t]++;.*+", "", text)


AMDGCN = Language(
    name="amdgcn",
    title="AMDGCN",
    suffixes=(".amdgcn",),
    signature=r"\.amdgcn_target ",
    parse=imported_on_use(f"{__package__}.assembly", "Amdgcn"),
    highlighting={
        "comment": r";.*",
        "string": STRING,
        "attribute": r"\b[sva](?:\d+|\[\d+:\d+\])",
        "op": r"(?<=^\s{1,40})[a-z]\w*",
        "type": r"\.\w+",
        "number": NUMBER,
    },
    comment=";",
    normalize=_normalize_amdgcn,
)

SASS = Language(
    name="sass",
    title="SASS",
    suffixes=(".sass",),
    signature=r"\.elftype\s|\.headerflags\s",
    parse=imported_on_use(f"{__package__}.sass", "Sass"),
    highlighting={
        "comment": r"//.*|/\*.*?\*/",
        "string": STRING,
        "attribute": r"\bU?[RP](?:\d+|Z|T)\b",
        "op": r"\b[A-Z][A-Z0-9_]+",
        "type": r"\.\w+",
        "number": NUMBER,
    },
)
