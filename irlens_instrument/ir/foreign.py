"""Texts that irlens recognizes and does not read. They are refused by name, and still get a text diff."""

from __future__ import annotations

import re

from irlens_instrument.ir.language import Language
from irlens_instrument.ir.script.language import PYTHON


def _refused(name: str, title: str, suffix: str, signature: str) -> Language:
    return Language(name, title, (suffix,), signature, is_refused=True)


def _like_python(name: str, title: str, signature: str | None) -> Language:
    return Language(name, title, (".py",), signature, highlighting=PYTHON.highlighting, comment="#", is_refused=True)


LLVM_LOG = _refused("llvm-log", "a log of LLVM's passes", ".llvm-log", r"(?:[;#] )?\*\*\* IR (?:Dump|Pass|Deleted) ")
RELAY = _refused("relay", "Relay", ".relay", r'#\[version = "|def @[\w.]++[(\[]|fn \(%|free_var %')
PRIMFN = _refused("primfn", "TIR in the old `primfn` text", ".primfn", r"(?:@[\w.]++ = )?primfn\(|PrimFunc\(\[")
PYTHON_SOURCE = _like_python("python-source", "Python that is not the IR of TVM, TileLang or PyPTO", None)

# These have no place among the registered languages, since people paste them beside the IR that they ask about.
# One that can hold the text of another comes before it.
_NAMED = (
    _refused("torch-trace", "a TORCH_TRACE log", ".log", r'V\d{4} [\d:.]++ .*?\] \{"\w++": '),
    _like_python("inductor-ir", "Inductor's IR", r"\w++: \w*SchedulerNode\("),
    _like_python("inductor-code", "code that Inductor generated", r"async_compile = AsyncCompile\(|# AOT ID: "),
    _like_python(
        "fx",
        "an FX graph",
        r"class (?:GraphModule|<lambda>|Repro)\(torch\.nn\.Module\)|graph\(\):$"
        r'|\w++(?:: "[^"\n]*+")? = (?:torch\.ops\.\w++\.|[^\n;]*+; ++\w++ (?>(?:= \w++ )*)= None$)',
    ),
    _like_python("triton-source", "the source of a Triton kernel", r"@(?:triton|gluon)\.jit\b"),
    _refused("torchscript", "TorchScript's IR", ".txt", r"graph\(%"),
    _refused("jaxpr", "a jaxpr", ".txt", r"(?:let \w++ = )?\{ lambda "),
)


def foreign_language(text: str) -> Language | None:
    found = (language for language in _NAMED if re.search(rf"(?m)^[ \t]*+(?:{language.signature})", text))
    return next(found, None)
