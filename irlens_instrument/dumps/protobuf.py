"""Reading protobuf's wire format, so that a profile can be read with no schema and no compiler."""

from __future__ import annotations

from collections.abc import Iterator

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the bytes of each. Raises `ValueError` for what is cut short or is no message."""
    position = 0
    while position < len(message):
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
        yield number, message[start:position]


def values(message: memoryview, number: int) -> Iterator[memoryview]:
    return (value for own, value in fields(message) if own == number)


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
