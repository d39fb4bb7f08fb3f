"""Texts that look like IR in Python's syntax, or like nothing, and that are known to be something else.

They have no place among the registered languages, since people paste them beside the IR that they ask about.
"""

from __future__ import annotations

import re

from irlens_instrument.ir.language import Language
from irlens_instrument.ir.script.language import PYTHON


def _like_python(name: str, title: str, signature: str | None) -> Language:
    return Language(name, title, (".py",), signature, highlighting=PYTHON.highlighting, comment="#", is_refused=True)


PYTHON_SOURCE = _like_python("python-source", "Python that is not the IR of TVM, TileLang or PyPTO", None)

# One that can hold the text of another comes before it.
_NAMED = (
    Language("torch-trace", "a TORCH_TRACE log", (".log",), r'V\d{4} [\d:.]++ .*?\] \{"\w++": ', is_refused=True),
    _like_python("inductor-ir", "Inductor's IR", r"\w++: \w*SchedulerNode\("),
    _like_python("inductor-code", "code that Inductor generated", r"async_compile = AsyncCompile\(|# AOT ID: "),
    _like_python(
        "fx",
        "an FX graph",
        r"class (?:GraphModule|<lambda>|Repro)\(torch\.nn\.Module\)|graph\(\):$"
        r'|\w++(?:: "[^"\n]*+")? = (?:torch\.ops\.\w++\.|[^\n;]*+; ++\w++ (?:= \w++ )*+= None$)',
    ),
    _like_python("triton-source", "the source of a Triton kernel", r"@(?:triton|gluon)\.jit\b"),
    Language("torchscript", "TorchScript's IR", (".txt",), r"graph\(%", is_refused=True),
    Language("jaxpr", "a jaxpr", (".txt",), r"(?:let \w++ = )?\{ lambda ", is_refused=True),
)


def foreign_language(text: str) -> Language | None:
    found = (language for language in _NAMED if re.search(rf"(?m)^[ \t]*+(?:{language.signature})", text))
    return next(found, None)
