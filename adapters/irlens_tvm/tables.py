"""Taking tables of more than 64 numbers out of TVMScript, generated source and messages. They can be the user's data.

A tensor is never printed. But a table can be an attribute, or part of the C or LLVM IR that a kernel imports.
"""

from __future__ import annotations

import re

from irlens.plugin import MOST_ELEMENTS, digest, without_constants_in_code

_NUMBER = (
    r"[-+]?+(?:0[xX][\da-fA-F.]++(?>(?:[pP][-+]?\d++)?)|\.?\d[\d.]*+(?>(?:[eE][-+]?\d++)?)|(?i:inf|nan))[a-zA-Z]{0,5}+"
)
# As in `T.float32(1.5)`, `(half)1.5f` and LLVM's `float 1.5`.
_ELEMENT = rf"(?:[\w.]++\({_NUMBER}\)|(?>(?:\(\w++\) ?|(?:float|double|half|bfloat|i\d++) )?){_NUMBER})"
# In TVMScript the source is in a string, where a line ends with a backslash and an `n`.
_SPACE = r"(?>(?:\s|\\[nt]|/\*[^*]{0,80}+\*/|//[^\n\\]{0,80}+)*)"
_COMMA = rf"{_SPACE}(?>(?:[\]}}]{_SPACE})*),{_SPACE}(?>(?:(?>(?:\[\d++ x [^\]]*+\]++ )?)[\[{{]{_SPACE})*)"
_TABLE = re.compile(rf"([\[{{]{_SPACE})({_ELEMENT}(?:{_COMMA}{_ELEMENT}){{{MOST_ELEMENTS},}}+)")


def without_tables(text: str) -> str:
    """Each becomes one name, so that TVMScript still parses and no compiler takes the source for the real one."""
    return _TABLE.sub(_elided, text)


def without_tables_in_code(source: str | bytes, suffix: str) -> str:
    text = source if isinstance(source, str) else source.decode(errors="replace")
    return without_constants_in_code(text) if suffix in (".ll", ".ptx") else without_tables(text)


def _elided(table: re.Match[str]) -> str:
    opening, numbers = table.groups()
    name = f"elided_constant_{digest(numbers.encode(errors='replace')).replace('=', '_')}"
    # Rows of unequal depth leave brackets open, or close some.
    before, after = "", ""
    for left, right in (("[", "]"), ("{", "}")):
        unclosed = numbers.count(left) - numbers.count(right)
        before += left * unclosed
        after += right * -unclosed
    return f"{opening}{before}{name}{after}"
