"""Carrying constants and shardings from one serialized `HloModuleProto` over to another.

A trip through text does not keep them: large ones are elided, and even in full, denormals come back as zero.
The shardings of the program's arguments and result are not printed at all, and jax 0.12.2 asks the module for them.
jaxlib has no way to set either, so this works on protobuf's wire format, whose field numbers never change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

_COMPUTATIONS, _INSTRUCTIONS, _NAME, _LITERAL = 3, 2, 1, 8
_SHARDINGS = (12, 14)
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class _Field(NamedTuple):
    number: int
    value: memoryview
    whole: memoryview


def with_literals_of(original: bytes, module: bytes) -> bytes:
    """`module`, with each literal taken from the instruction of the same name in `original`."""
    literals = {
        _name(instruction): literal
        for computation in _values(memoryview(original), _COMPUTATIONS)
        for instruction in _values(computation, _INSTRUCTIONS)
        for literal in _values(instruction, _LITERAL)
    }

    def restored(instruction: memoryview) -> bytes:
        return _mapped(instruction, _LITERAL, lambda _: literals[_name(instruction)])

    return _mapped(memoryview(module), _COMPUTATIONS, lambda each: _mapped(each, _INSTRUCTIONS, restored))


def with_shardings_of(original: bytes, module: bytes) -> bytes:
    """`module`, which was parsed from text and so has none."""
    return module + b"".join(field.whole for field in _fields(memoryview(original)) if field.number in _SHARDINGS)


def _name(message: memoryview) -> bytes:
    return bytes(next(_values(message, _NAME)))


def _values(message: memoryview, number: int) -> Iterator[memoryview]:
    return (field.value for field in _fields(message) if field.number == number)


def _mapped(message: memoryview, number: int, change: Callable[[memoryview], bytes | memoryview]) -> bytes:
    pieces: list[bytes | memoryview] = []
    for field in _fields(message):
        if field.number == number:
            value = change(field.value)
            pieces += [_encoded(number << 3 | _DELIMITED), _encoded(len(value)), value]
        else:
            pieces.append(field.whole)
    return b"".join(pieces)


def _fields(message: memoryview) -> Iterator[_Field]:
    position = 0
    while position < len(message):
        tag, start = _decoded(message, position)
        number, kind = divmod(tag, 8)
        if kind == _DELIMITED:
            size, start = _decoded(message, start)
            stop = start + size
        else:
            stop = _decoded(message, start)[1] if kind == _VARINT else start + _FIXED_SIZES[kind]
        yield _Field(number, message[start:stop], message[position:stop])
        position = stop


def _decoded(message: memoryview, position: int) -> tuple[int, int]:
    """A varint, and the position after it."""
    value = shift = 0
    while True:
        byte = message[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position


def _encoded(value: int) -> bytes:
    septets = [value >> shift & 0x7F for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([*(septet | 0x80 for septet in septets[:-1]), septets[-1]])
