"""The types of arguments, and for Triton the sizes of blocks, that an MLIR module was compiled for."""

from __future__ import annotations

import os
import re

from irlens_instrument.ir.brackets import closing
from irlens_instrument.ir.mlir.source import Source
from irlens_instrument.ir.mlir.syntax.types import last_type

_ARGUMENT = re.compile(r"(?:^|, )%([\w.$-]++): ")
_MAKES_BLOCK = ("tt.make_range", "tt.make_tensor_ptr", "tt.make_tensor_descriptor")
_SHAPE = re.compile(r"<(\d++(?>(?:x\d++)*))x")


def specialization(source: Source) -> dict[str, str]:
    return _arguments(source) | _blocks(source)


def _arguments(source: Source) -> dict[str, str]:
    """Of the first public function, each with its attributes, such as its sharding or its divisibility."""
    entries = [function for function in source.functions.by_name.values() if function.is_public and function.has_body]
    text = entries[0].operation.text if entries else ""
    start = text.find("(%")
    if start < 0:
        return {}
    _, *pieces = _ARGUMENT.split(text[start + 1 : closing(text, start)])
    return dict(zip(pieces[::2], pieces[1::2], strict=True))


def _blocks(source: Source) -> dict[str, str]:
    """The IR has neither the name nor the value of a `constexpr`, but it has the blocks that one sized."""
    sizes: dict[str, list[str]] = {}
    for operation in source.operations:
        if operation.name in _MAKES_BLOCK and (shape := _SHAPE.search(last_type(operation.text))):
            places = source.locations.place(operation.location).sources
            name = f"block at {os.path.basename(places[0])}" if places else "block"
            sizes.setdefault(name, []).append(shape[1])
    return {name: ", ".join(shapes) for name, shapes in sizes.items()}
