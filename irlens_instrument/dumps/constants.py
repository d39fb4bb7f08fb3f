"""Replacing large constants in a text by their digests. They can be the user's weights or data."""

from __future__ import annotations

import hashlib
import re

from irlens_instrument.ir.mlir.elision import ELIDED

MOST_ELEMENTS = 64
_MOST_BYTES = MOST_ELEMENTS // 2
"""Generated code has only bytes, of which one may hold two elements."""

_LLVM = re.compile(
    r"(?P<head>\n@(?!\.str)[^\n]*? (?:constant|global) [^\n]*?[\]>}] )"
    r'(?P<value>c"[^"\n]*+"|[\[<{][^\n]*[\]>}])(?P<tail>[^\n]*)'
)
_BYTE = re.compile(r"\\[0-9A-F]{2}|\\\\|.")
_PTX = re.compile(r"(?P<head>\.(?:global|const) [^;=\n]*\]) = (?P<value>\{[^;]*\});")
# In the text of another attribute, the quotes are escaped.
_MLIR = re.compile(r'dense<(?P<value>[\\"2]++0x[^>\n]*+|\[[^>\n]*+)>')
_HLO = re.compile(r" constant\((?P<value>(?>(?:[^()\n]++|\((?>(?:[^()\n]++|\([^()\n]*+\))*)\))*))\)")


def digest(content: bytes | memoryview) -> str:
    return f"sha256={hashlib.sha256(content).hexdigest()[:32]}"


def without_constants_in_code(text: str) -> str:
    """Of LLVM IR or PTX, which stays valid. It finds the globals, and not what an optimizer has made of them."""
    # A regex that begins with a newline is many times as fast as one that begins with `^`.
    text = _LLVM.sub(_llvm_global, "\n" + text)[1:]
    return _PTX.sub(_ptx_global, text) if "] = {" in text else text


def without_constants_in_ir(text: str) -> str:
    """Of MLIR or HLO, as their printers leave a constant out."""
    return _HLO.sub(_hlo_constant, _MLIR.sub(_mlir_constant, text))


def _llvm_global(match: re.Match[str]) -> str:
    value = match["value"]
    if value.startswith('c"'):
        # XLA pads a scalar with zeros.
        unpadded = value[2:-1].rstrip("\\0")
        is_large = len(_BYTE.findall(unpadded[: 3 * _MOST_BYTES + 1])) > _MOST_BYTES
    else:
        is_large = _is_long(value) or 'c"' in value
    return f"{match['head']}undef{match['tail']} ; elided constant {digest(value.encode())}" if is_large else match[0]


def _ptx_global(match: re.Match[str]) -> str:
    most = _MOST_BYTES if re.search(r"\.[bsu]8 ", match["head"]) else MOST_ELEMENTS
    is_large = match["value"].count(",") >= most
    return f"{match['head']}; // elided constant {digest(match['value'].encode())}" if is_large else match[0]


def _mlir_constant(match: re.Match[str]) -> str:
    """MLIR prints in hexadecimal only what has more than 100 elements."""
    return ELIDED if not match["value"].startswith("[") or _is_long(match["value"]) else match[0]


def _hlo_constant(match: re.Match[str]) -> str:
    return " constant({...})" if _is_long(match["value"]) else match[0]


def _is_long(elements: str) -> bool:
    return elements.count(",") >= MOST_ELEMENTS
