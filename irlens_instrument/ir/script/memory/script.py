"""The memory of a whole module, whichever dialects its functions are in."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from irlens_instrument.ir.brackets import closing
from irlens_instrument.ir.memory.model import Space, Unplaced, known_sum
from irlens_instrument.ir.script.declarations import ALLOCATES, Array, declaration, integer
from irlens_instrument.ir.script.memory import relax, tir
from irlens_instrument.ir.script.memory.history import Past
from irlens_instrument.ir.script.memory.kernels import kernels_of
from irlens_instrument.ir.script.memory.pypto import Tiles
from irlens_instrument.ir.script.syntax import Definition, parse_call
from irlens_instrument.ir.traits.memory import Memory

_CALL = re.compile(rf"\b(?:{ALLOCATES.pattern}|T\.TVMBackendAllocWorkspace)\(")
_PYPTO_OP = re.compile(r"\bpl\.[a-z][\w.]*+\(")
_MAKES_TENSOR = re.compile(
    r"(?:^return | = )R\.(?!(?:vm|memory|builtin)\.|call_builtin|call_packed|match_cast|null_value|prim_value|reshape"
    r"|shape)[\w.]++\("
)


class ScriptMemory(Memory):
    def __init__(self, definitions: Sequence[Definition], text: str, origin: str, sources: Mapping[int, str]) -> None:
        self._definitions, self._text, self._origin, self._sources = definitions, text, origin, sources

    def spaces(self, earlier: Iterable[Memory]) -> list[Space]:
        """`earlier` is read only as far as it is needed."""
        past = (memory for memory in earlier if isinstance(memory, ScriptMemory))
        spaces: list[Space] = []
        if self._shared.kernels:
            spaces += tir.spaces(self._shared, [memory._shared for memory in past])
        for definition in self._definitions if ".alloc_tensor(" in self._text else ():
            spaces += relax.spaces(definition, self._sources)
        # Tiles that all lie at 0 are a fault only if they have had addresses.
        is_open = any(tiles.may_lack_addresses for tiles in self._tiles)
        has_addresses = self._has_addresses or (is_open and any(memory._has_addresses for memory in past))
        for tiles in self._tiles:
            spaces += tiles.spaces(self._sources, has_addresses=has_addresses)
        return spaces

    def unplaced(self) -> Sequence[Unplaced]:
        has_tiles = "MemRef(" in self._text
        return [found for definition in self._definitions for found in unplaced(definition, has_tiles=has_tiles)]

    def has_transient_functions(self) -> bool:
        """Relax's become the bytecode of its virtual machine."""
        return "@R.function" in self._text

    def on_chip(self) -> Iterator[tuple[str, str, int | None]]:
        for kernel in self._shared.kernels:
            blocks = (buffer for buffer in kernel.buffers.values() if not buffer.inside)
            yield from ((kernel.function, block.scope, block.array and block.array.bytes) for block in blocks)
        for tiles in self._tiles:
            for space, allocations in tiles.reserved(has_addresses=self._has_addresses).items():
                yield tiles.definition.name, space, known_sum(allocations.values())

    @cached_property
    def _shared(self) -> Past:
        definitions = self._definitions if "shared" in self._text or "smem" in self._text else ()
        return Past([kernel for each in definitions for kernel in kernels_of(each)], self._sources)

    @cached_property
    def _tiles(self) -> list[Tiles]:
        return [Tiles(each) for each in self._definitions] if "MemRef(" in self._text else []

    @cached_property
    def _has_addresses(self) -> bool:
        return self._origin.endswith("_AllocateMemoryAddr.py") or any(each.has_addresses for each in self._tiles)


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
