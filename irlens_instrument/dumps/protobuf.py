"""Protobuf's wire format: for a profile, which is read with no compiler, and for what jaxlib has no way to set."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    number: int
    value: memoryview
    whole: memoryview
    """With its tag and its length."""


def fields(message: memoryview) -> Iterator[Field]:
    """Raises `ValueError` for what is cut short or is no message."""
    position = 0
    while position < len(message):
        beginning = position
        tag, start = varint(message, position)
        number, kind = divmod(tag, 8)
        if kind == _DELIMITED:
            size, start = varint(message, start)
            position = start + size
        elif kind == _VARINT:
            position = varint(message, start)[1]
        elif kind in _FIXED_SIZES:
            position = start + _FIXED_SIZES[kind]
        else:
            raise ValueError(f"there is no wire type {kind}")
        if position > len(message):
            raise ValueError("a field is cut short")
        yield Field(number, message[start:position], message[beginning:position])


def values(message: memoryview, number: int) -> Iterator[memoryview]:
    return (field.value for field in fields(message) if field.number == number)


def value(message: memoryview, number: int) -> memoryview:
    """The first. It is empty if there is none, as for a field that has its default."""
    return next(values(message, number), memoryview(b""))


def text(message: memoryview, number: int) -> str:
    return str(value(message, number), "utf-8")


def integers(message: memoryview, number: int) -> list[int]:
    """Of a field that is single, repeated or packed."""
    found = []
    for packed in values(message, number):
        position = 0
        while position < len(packed):
            integer, position = varint(packed, position)
            found.append(integer)
    return found


def varint(data: memoryview | bytes, start: int = 0) -> tuple[int, int]:
    """Its value, and the position after it."""
    integer = 0
    for count, byte in enumerate(data[start : start + 10]):
        integer |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return integer, start + count + 1
    raise ValueError("a number is cut short")


def mapped(message: memoryview, number: int, change: Callable[[memoryview], bytes | memoryview]) -> bytes:
    """The message, with another value for each field of this number, which must be one with a length."""
    pieces: list[bytes | memoryview] = []
    for field in fields(message):
        if field.number == number:
            changed = change(field.value)
            pieces += [_encoded(number << 3 | _DELIMITED), _encoded(len(changed)), changed]
        else:
            pieces.append(field.whole)
    return b"".join(pieces)


def _encoded(integer: int) -> bytes:
    septets = [integer >> shift & 0x7F for shift in range(0, integer.bit_length() or 1, 7)]
    return bytes([*(septet | 0x80 for septet in septets[:-1]), septets[-1]])
