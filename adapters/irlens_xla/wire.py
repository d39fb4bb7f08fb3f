"""Protobuf's wire format, for the parts of XLA's messages that jaxlib has no way to set. Field numbers never change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    value: memoryview
    whole: memoryview


def values(message: memoryview, number: int) -> Iterator[memoryview]:
    return (field.value for field in fields(message) if field.number == number)


def mapped(message: memoryview, number: int, change: Callable[[memoryview], bytes | memoryview]) -> bytes:
    pieces: list[bytes | memoryview] = []
    for field in fields(message):
        if field.number == number:
            value = change(field.value)
            pieces += [_encoded(number << 3 | _DELIMITED), _encoded(len(value)), value]
        else:
            pieces.append(field.whole)
    return b"".join(pieces)


def fields(message: memoryview) -> Iterator[Field]:
    position = 0
    while position < len(message):
        tag, start = _decoded(message, position)
        number, kind = divmod(tag, 8)
        if kind == _DELIMITED:
            size, start = _decoded(message, start)
            stop = start + size
        else:
            stop = _decoded(message, start)[1] if kind == _VARINT else start + _FIXED_SIZES[kind]
        if stop > len(message):
            raise ValueError("the message is cut short")
        yield Field(number, message[start:stop], message[position:stop])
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
