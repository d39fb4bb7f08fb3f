"""The memory that a function needs, and that lies in none of its spaces."""

from __future__ import annotations

import re
from collections.abc import Iterator

from irlens_instrument.ir.brackets import closing
from irlens_instrument.ir.memory.model import Unplaced, known_sum
from irlens_instrument.ir.script.declarations import ALLOCATES, Array, declaration, integer
from irlens_instrument.ir.script.syntax import Definition, parse_call

_CALL = re.compile(rf"\b(?:{ALLOCATES.pattern}|T\.TVMBackendAllocWorkspace)\(")
_PYPTO_OP = re.compile(r"\bpl\.[a-z][\w.]*+\(")
_MAKES_TENSOR = re.compile(
    r"(?:^return | = )R\.(?!(?:vm|memory|builtin)\.|call_builtin|call_packed|match_cast|null_value|prim_value|reshape"
    r"|shape)[\w.]++\("
)


def unplaced(definition: Definition, *, has_tiles: bool) -> Iterator[Unplaced]:
    """`has_tiles` says whether a pass has given the module's tiles their memory, for PyPTO."""
    texts = [statement.text for statement in definition.statement.walk()]
    if sizes := [size for text in texts for size in _global_allocations(text)]:
        yield Unplaced(definition.name, "a workspace in global memory", known_sum(sizes))
    if any(map(_MAKES_TENSOR.search, texts)) and not any(".alloc_tensor(" in text for text in texts):
        yield Unplaced(definition.name, "tensors whose storage is not yet planned", None)
    if not has_tiles and any(map(_PYPTO_OP.search, texts)):
        yield Unplaced(definition.name, "tiles that are not yet placed", None)


def _global_allocations(text: str) -> Iterator[int | None]:
    for start in _CALL.finditer(text):
        call = parse_call(text[start.start() : closing(text, start.end() - 1) + 1])
        if call is None:
            continue
        if call.name == "TVMBackendAllocWorkspace":
            yield integer("".join(call.arguments[2:3]))
        elif (declared := declaration(call)).scope.startswith("global") and "data" not in declared.settings:
            yield Array.parse(declared.shape, declared.dtype).bytes
