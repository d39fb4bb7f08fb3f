"""What else sets two calls of a jitted function apart, beside their arrays. None of the program's code is run."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import itertools
import types
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

_MOST_FUNCTIONS = 32
_MOST_PARTS = 1000
_numbers: dict[int, tuple[int, weakref.ref[Any]]] = {}
_counter = itertools.count(1)


def object_number(thing: object) -> int | None:
    """An address is given out again once its object is gone, and this number never is."""
    key = id(thing)
    with suppress(TypeError):
        if key not in _numbers:
            _numbers[key] = next(_counter), weakref.ref(thing, lambda _: _numbers.pop(key, None))
        return _numbers[key][0]
    return None


def unique_objects(value: object) -> list[int | None]:
    """The numbers of the objects in a static value that are equal only to themselves."""
    return list(map(object_number, _unique_objects(value)))


def _unique_objects(value: object) -> Iterator[object]:
    """Within plain containers and dataclasses. Classes and constants such as `None` are never made anew."""
    pending = [value]
    for part in itertools.islice(pending, _MOST_PARTS):
        kind = type(part)
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            pending += part.values() if isinstance(part, dict) else cast(Iterable[object], part)
        elif kind.__name__ == "_HashableCallableShim":
            pending.append(vars(part).get("fun"))
        elif kind is types.MethodType:
            # Two bound methods are equal if they have the very same object, whatever its `__eq__` says.
            method = cast(types.MethodType, part)
            yield from (method.__self__, method.__func__)
        elif kind.__eq__ is object.__eq__:
            if part is not None and not issubclass(kind, type | enum.Enum):
                yield part
        elif dataclasses.is_dataclass(kind):
            pending += (getattr(part, field.name, None) for field in dataclasses.fields(kind) if field.compare)


def definition(function: object, transformations: Iterable[str]) -> str:
    """Equal for two functions made from the same code, however each was wrapped. `grad(f)` has the name of `f`."""
    pending, places = [function], list(transformations)
    for each in itertools.islice(pending, _MOST_FUNCTIONS):
        if isinstance(each, types.FunctionType):
            code = each.__code__
            places.append(f"{code.co_filename}:{code.co_firstlineno}:{code.co_linetable.hex()}")
        pending += (inner for inner in _wrapped(each) if not any(inner is known for known in pending))
    return f"{zlib.crc32(ascii(places).encode()):08x}"


def _wrapped(function: object) -> Iterator[object]:
    kind = type(function)
    if kind is types.FunctionType:
        for cell in getattr(function, "__closure__", None) or ():
            with suppress(ValueError):
                if _is_function(cell.cell_contents):
                    yield cell.cell_contents
    elif _is_function(function):
        inner = (getattr(function, name, None) for name in ("__func__", "__self__", "func", "f", "_fun"))
        yield from filter(_is_function, inner)


def _is_function(thing: object) -> bool:
    kind = type(thing)
    is_wrapper = kind.__name__ in ("WrappedFun", "PjitFunction") and is_jaxs(thing)
    return is_wrapper or kind in (types.FunctionType, types.MethodType, functools.partial)


def is_jaxs(value: object) -> bool:
    return type(value).__module__.partition(".")[0] in ("jax", "jaxlib")


def unwrapped(function: object) -> object:
    """What is inside any decorators that use `functools.wraps`."""
    for _ in range(_MOST_FUNCTIONS):
        if type(function) is not types.FunctionType and not is_jaxs(function):
            break
        if "__wrapped__" not in (attributes := getattr(function, "__dict__", {})):
            break
        function = attributes["__wrapped__"]
    return function


def parameter_names(function: object) -> tuple[str, ...]:
    """Of the positional ones. Empty for anything but a Python function."""
    if type(function) is not types.FunctionType:
        return ()
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def positional_names(signature: inspect.Signature | None, count: int) -> list[str]:
    """For a call with this many positional arguments."""
    parameters = signature.parameters.values() if signature else ()
    names = [parameter.name for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    rest = next((parameter.name for parameter in parameters if parameter.kind == parameter.VAR_POSITIONAL), "args")
    return [*names[:count], *(f"{rest}[{number}]" for number in range(count - len(names)))]
