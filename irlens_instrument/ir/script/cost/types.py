"""TVM's types, spelled as the rules of cost read them."""

from __future__ import annotations

import re

from irlens_instrument.ir.brackets import closing
from irlens_instrument.ir.core.types import ArrayType
from irlens_instrument.ir.script.declarations import Array, declaration
from irlens_instrument.ir.script.syntax import parse_call

_PREFIXES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "s", "bool": "pred"}


def in_hlo(array: ArrayType) -> ArrayType:
    element = re.sub("|".join(_PREFIXES), lambda word: _PREFIXES[word[0]], array.element, count=1)
    return array._replace(element=element.replace("_", ""))


def tensors_in(text: str) -> list[ArrayType]:
    """Those of an annotation, which may be a tuple's."""
    found = []
    for start in re.finditer(r"\bR\.Tensor\b", text):
        call = (
            parse_call(text[start.start() : closing(text, start.end()) + 1])
            if text.startswith("(", start.end())
            else None
        )
        shape, dtype = declaration(call)[:2] if call else ("", "")
        found.append(in_hlo(Array.parse(shape, dtype).type) if shape.startswith(("(", "[")) else ArrayType("", None))
    return found
