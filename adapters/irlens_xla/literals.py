"""Carrying constants and shardings from one serialized `HloModuleProto` over to another.

A trip through text does not keep them: large ones are elided, and even in full, denormals come back as zero.
The shardings of the program's arguments and result are not printed at all, and jax 0.12.2 asks the module for them.
jaxlib has no way to set either, so this works on the wire format.
"""

from __future__ import annotations

from functools import partial

from irlens.plugin import protobuf

_COMPUTATIONS, _INSTRUCTIONS, _NAME, _LITERAL = 3, 2, 1, 8
_SHARDINGS = (12, 14)


def with_literals_of(original: bytes, module: bytes) -> bytes:
    """`module`, with each literal taken from the instruction of the same name in `original`."""
    literals = {
        _name(instruction): literal
        for computation in protobuf.values(memoryview(original), _COMPUTATIONS)
        for instruction in protobuf.values(computation, _INSTRUCTIONS)
        for literal in protobuf.values(instruction, _LITERAL)
    }

    def restored(instruction: memoryview) -> bytes:
        return protobuf.mapped(instruction, _LITERAL, lambda _: literals[_name(instruction)])

    with_literals = partial(protobuf.mapped, number=_INSTRUCTIONS, change=restored)
    return protobuf.mapped(memoryview(module), _COMPUTATIONS, with_literals)


def with_shardings_of(original: bytes, module: bytes) -> bytes:
    """`module`, which was parsed from text and so has none."""
    fields = protobuf.fields(memoryview(original))
    return module + b"".join(field.whole for field in fields if field.number in _SHARDINGS)


def _name(message: memoryview) -> bytes:
    return bytes(next(protobuf.values(message, _NAME)))
