"""Texts that only look like TVMScript or C. irlens refuses them by name, and gives them a text diff."""

from __future__ import annotations

import re

from irlens_instrument.ir.fx import language as fx
from irlens_instrument.ir.inductor import language as inductor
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

# These have no signature among the registered languages, since people paste them beside the IR that they ask about.
# One that can hold the text of another comes before it.
_TORCH_LOGS = _refused(
    "torch-logs",
    "not a log of TORCH_TRACE=DIR, but the output of TORCH_LOGS",
    ".txt",
    r"(?:\[rank\d++\]:)?[VI]\d{4} [^\]\n]*+\] (?:\[[^\]\n]*+\] )??\[__\w++\] ",
)
_INDUCTOR_CODE = _like_python(
    "inductor-code", "Inductor's generated code without the rest of its directory", r"async_compile = AsyncCompile\(\)"
)
_REFUSED = (
    _like_python("triton-source", "the source of a Triton kernel", r"@(?:triton|gluon)\.jit\b"),
    _refused("torchscript", "TorchScript's IR", ".txt", r"graph\(%"),
    _refused("jaxpr", "a jaxpr", ".txt", r"(?:let \w++ = )?\{ lambda "),
)
_SIGNATURES = {
    _TORCH_LOGS: _TORCH_LOGS.signature,
    _INDUCTOR_CODE: _INDUCTOR_CODE.signature,
    inductor.INDUCTOR: inductor.AS_TORCH_PRINTS_IT,
    fx.FX: fx.AS_TORCH_PRINTS_IT,
    **{language: language.signature for language in _REFUSED},
}


def foreign_language(text: str) -> Language | None:
    found = (own for own, signature in _SIGNATURES.items() if re.search(rf"(?m)^[ \t]*+(?:{signature})", text))
    return next(found, None)
