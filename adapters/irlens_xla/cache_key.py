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

from jax import tree_util

from irlens.plugin import is_secret_name, spelled

_MOST_FUNCTIONS = 32
_MOST_PARTS = 1000
_DATACLASS_NODE = 7
"""The kind of a node of `register_dataclass` in a pickled `PyTreeDef`. Checked on jax 0.6.2 to 0.12.2."""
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


def field_objects(tree: Any) -> list[int | None]:
    """The numbers of the objects in a `PyTreeDef`'s static fields that are equal only to themselves."""
    node = tree.node_data()
    own = unique_objects(node[1]) if node else []
    return own + [number for child in tree.children() for number in field_objects(child)]


def _unique_objects(value: object) -> Iterator[object]:
    """Within plain containers and dataclasses. Classes and constants such as `None` are never made anew."""
    pending = [value]
    for each in itertools.islice(pending, _MOST_PARTS):
        kind = type(each)
        if kind in (tuple, list, dict) or (issubclass(kind, tuple) and hasattr(kind, "_fields")):
            pending += each.values() if isinstance(each, dict) else cast(Iterable[object], each)
        elif kind.__name__ == "_HashableCallableShim":
            pending.append(vars(each).get("fun"))
        elif kind.__eq__ is object.__eq__:
            if each is not None and not issubclass(kind, type | enum.Enum):
                yield each
        elif dataclasses.is_dataclass(kind):
            pending += (getattr(each, field.name, None) for field in dataclasses.fields(kind) if field.compare)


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
    is_jaxs = kind.__name__ in ("WrappedFun", "PjitFunction") and kind.__module__.startswith("jax")
    return is_jaxs or kind in (types.FunctionType, types.MethodType, functools.partial)


def structure(tree: Any) -> str:
    """A `PyTreeDef` with its static fields: `list(*, State[heads=2](*))`."""
    node = tree.node_data()
    if node is None:
        return "*"
    kind, static = node
    fields = "" if static is None else f"[{_static_fields(tree, kind, static)}]"
    return f"{kind.__name__}{fields}({', '.join(map(structure, tree.children()))})"


def secret_name_in_trees(value: object) -> str:
    """A value that is flattened, as `equinox.filter_jit` has its own, keeps its leaves apart from their names.

    If it is one, and a class, a dictionary or a function in it has a secret's name, any string may be that secret.
    """
    pending: list[Any] = [value]
    names: list[str] = []
    is_flattened = False
    for part in itertools.islice(pending, _MOST_PARTS):
        if type(part) in (tuple, list):
            pending += part
        elif type(part) is str:
            names.append(part)
        elif type(part) is types.FunctionType:
            code = inspect.unwrap(part).__code__
            names += code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        elif type(part) is tree_util.PyTreeDef and (node := part.node_data()):
            is_flattened = True
            names += _attribute_names(node[0])
            pending += (node[1], *part.children())
    return next(filter(is_secret_name, names), "") if is_flattened else ""


def _static_fields(tree: Any, kind: type, static: Any) -> str:
    if names := _static_names(tree, kind):
        return ", ".join(f"{name}={spelled(value, name)}" for name, value in zip(names, static, strict=True))
    # Any of these values may be the one that the class has a secret's name for.
    secret_name = next(filter(is_secret_name, _attribute_names(kind)), "")
    return spelled(static, secret_name).removeprefix("[").removesuffix("]")


def _static_names(tree: Any, kind: Any) -> tuple[str, ...]:
    """JAX does not give them out, so it is handed an instance in which each field holds its own name."""
    _, nodes = tree.__getstate__()
    is_flattened_by_jax = nodes[-1][0] == _DATACLASS_NODE
    if not dataclasses.is_dataclass(kind) or not is_flattened_by_jax or hasattr(kind, "__del__"):
        return ()
    with suppress(AttributeError, TypeError, ValueError):
        instance: Any = object.__new__(cast(type, kind))
        for field in dataclasses.fields(kind):
            object.__setattr__(instance, field.name, field.name)
        return tuple(tree_util.default_registry.flatten_one_level(instance)[1])
    return ()


def _attribute_names(kind: type) -> Iterator[str]:
    """Those that a class declares, or that its constructor takes or sets."""
    for base in kind.__mro__:
        yield from vars(base).get("__dataclass_fields__", ())
        if code := getattr(vars(base).get("__init__"), "__code__", None):
            yield from (*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *code.co_names)
