"""An argument as text, without its credentials, and without running the program's code.

A `__repr__` can print, take a lock, or take seconds.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import inspect
import re
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from irlens_instrument.credentials import (
    concealed_spelling,
    could_be_credential,
    digest,
    is_secret_name,
    key_could_be_credential,
)

_LIBRARIES = {"jax", "jaxlib", "numpy", "ml_dtypes", "torch", "triton", "tvm", "tvm_ffi", "tilelang"}
_SCALARS = (types.NoneType, bool, float, complex, range)
_BRACKETS: dict[type[Any], tuple[str, str]] = {
    tuple: ("(", ")"),
    list: ("[", "]"),
    set: ("{", "}"),
    frozenset: ("{", "}"),
}
# Where Flax's `FrozenDict` and ml_collections' `ConfigDict` keep their items.
_DICTIONARIES = {"FrozenDict": "_dict", "frozendict": "_dict", "ConfigDict": "_fields", "FrozenConfigDict": "_fields"}
_MOST_ITEMS = 64
_MOST_FIELDS = 256
_MOST_PARTS = 2000
_MOST_NUMBERS = 1_000_000
_DEEPEST = 16
_LONGEST_REPR = 500
_SHORTEST_UNIQUE = 12


def spelled(value: object, name: str = "") -> str:
    """As `repr` for plain data, and for an object that is equal only to itself its class and address.

    A string that could be a credential becomes a digest. `name` is that of the argument, such as `api_key`.
    """
    return _Spelling().value(value, is_secret_name(name))


def credentials_in(arguments: Mapping[str, object]) -> list[str]:
    """The strings that could be one, at any depth, the longest first."""
    spelling = _Spelling()
    for name, value in arguments.items():
        spelling.value(value, is_secret_name(name))
    return sorted({text for text in spelling.credentials if re.search(r"(?a)\w", text)}, key=len, reverse=True)


def concealer(arguments: Mapping[str, object]) -> Callable[[str], str]:
    """A function that takes the credentials among these arguments out of IR, where a symbol's name may hold them."""
    credentials = credentials_in(arguments)
    replacements = [(_occurrence(text), re.sub(r"\W+", "_", digest(text).strip("<>"))) for text in credentials]

    def conceal(text: str) -> str:
        for pattern, replacement in replacements:
            text = pattern.sub(replacement, text)
        return text

    return conceal


def _occurrence(credential: str) -> re.Pattern[str]:
    """A mangled name spells punctuation its own way. What could be a piece of IR too counts only between quotes."""
    pattern = re.sub(r"\W+", lambda marks: f".{{0,{6 * len(marks[0])}}}?", credential, flags=re.ASCII)
    if len(credential) >= _SHORTEST_UNIQUE and re.fullmatch(r"\w\S*\w=*", credential):
        return re.compile(pattern)
    return re.compile(rf"(?:(?<=')|(?<=_sq_)|(?<=constexpr_)){pattern}(?=['_])")


class _Spelling:
    def __init__(self) -> None:
        self.credentials: list[str] = []
        self._parts = 0
        self._enclosing: list[int] = []

    def value(self, value: object, is_secret: bool) -> str:
        self._parts += 1
        if self._parts > _MOST_PARTS or len(self._enclosing) > _DEEPEST or id(value) in self._enclosing:
            return "..."
        self._enclosing.append(id(value))
        try:
            return self._by_kind(value, is_secret)
        except Exception:  # Such as a library's `repr` of an object that is only half made.
            return object.__repr__(value)
        finally:
            self._enclosing.pop()

    def _by_kind(self, value: Any, is_secret: bool) -> str:
        kind: Any = type(value)
        if issubclass(kind, enum.Enum):
            return f"{kind.__name__}.{vars(value)['_name_']}"
        if kind in _SCALARS or kind is int:
            return repr(value)[:_LONGEST_REPR]
        if issubclass(kind, str | bytes | bytearray):
            return self._string(value, is_secret)
        if issubclass(kind, type | types.FunctionType):
            return f"{value.__module__}.{value.__qualname__}"
        if issubclass(kind, functools.partial):
            arguments = [("func", value.func), ("args", value.args), *value.keywords.items()]
            return self._record(kind, arguments, is_secret)
        if dataclasses.is_dataclass(kind):
            return self._dataclass(value, is_secret)
        if issubclass(kind, tuple) and (names := getattr(kind, "_fields", None)):
            return self._record(kind, zip(names, tuple.__iter__(value), strict=False), is_secret)
        if (items := _items(value)) is not None:
            return self._dictionary(kind, items, is_secret)
        if kind in _BRACKETS:
            return self._collection(value, kind, is_secret)
        if kind.__module__.partition(".")[0] in _LIBRARIES:
            return _library_object(value, is_secret)
        if base := next((base for base in _BRACKETS if issubclass(kind, base)), None):
            return self._collection(value, base, is_secret)
        if issubclass(kind, int | float):
            return int.__repr__(value) if issubclass(kind, int) else float.__repr__(value)
        # Two of these can be equal, so an address would show a change where there is none.
        if kind.__eq__ is not object.__eq__ and (attributes := _attributes(value)):
            return self._record(kind, attributes.items(), is_secret)
        return object.__repr__(value)

    def _string(self, value: Any, is_secret: bool) -> str:
        """A subclass is read as the plain string that it holds."""
        plain = str.__str__(value) if issubclass(type(value), str) else bytes(memoryview(value))
        text = plain if isinstance(plain, str) else plain.decode("latin-1")
        is_binary = isinstance(plain, bytes) and not (plain.isascii() and text.isprintable())
        if not could_be_credential(text, has_secret_name=is_secret or is_binary):
            return repr(plain)
        self.credentials += [] if is_binary else [text]
        return digest(plain)

    def _dataclass(self, value: Any, is_secret: bool) -> str:
        """A field that is not compared causes no compile. One that is kept out of the `repr` is not for show."""
        fields = [field for field in dataclasses.fields(value) if field.compare]
        unshown = [field.name for field in fields if not field.repr]
        values = [(field.name, getattr(value, field.name, None)) for field in fields]
        return self._record(type(value), values, is_secret, unshown)

    def _record(
        self, kind: type, fields: Iterable[tuple[str, object]], is_secret: bool, secret_fields: Sequence[str] = ()
    ) -> str:
        texts = (
            f"{name}={self.value(value, is_secret or name in secret_fields or is_secret_name(name))}"
            for name, value in fields
        )
        return f"{kind.__name__}({_joined(texts, _MOST_FIELDS)})"

    def _dictionary(self, kind: type, items: Iterable[tuple[object, object]], is_secret: bool) -> str:
        text = "{" + _joined((self._item(key, value, is_secret) for key, value in items), _MOST_FIELDS) + "}"
        return text if kind is dict else f"{kind.__name__}({text})"

    def _item(self, key: Any, value: object, is_secret: bool) -> str:
        if type(key) is str:
            shown = digest(key) if key_could_be_credential(key, has_secret_name=is_secret) else repr(key)
        else:
            shown = self.value(key, is_secret)
        return f"{shown}: {self.value(value, is_secret or _names_a_secret(key))}"

    def _collection(self, value: Any, base: type[Any], is_secret: bool) -> str:
        items = list(base.__iter__(value))
        if numbers := _many_numbers(items):
            return numbers
        texts: Iterable[str] = self._elements(items, is_secret)
        if base in (set, frozenset):
            # Their order differs from one process to the next.
            texts = sorted(self.value(item, is_secret) for item in items[:_MOST_PARTS])
        opening, closing = _BRACKETS[base]
        comma = "," if base is tuple and len(items) == 1 else ""
        text = f"{opening}{_joined(texts, _MOST_ITEMS)}{comma}{closing}"
        if base in (set, frozenset) and not items:
            return f"{type(value).__name__}()"
        return text if type(value) in (tuple, list, set) else f"{type(value).__name__}({text})"

    def _elements(self, items: Sequence[Any], is_secret: bool) -> Iterator[str]:
        """An item can name the next, as in `("password", "x")` and `["run", "--token", "x"]`."""
        is_named = False
        for item in items:
            is_name = not is_named and type(item) is str and (len(items) == 2 or item.startswith("-"))
            is_name = is_name and is_secret_name(item) and not key_could_be_credential(item, has_secret_name=False)
            yield repr(item) if is_name and not is_secret else self.value(item, is_secret or is_named)
            is_named = is_name


def _joined(texts: Iterable[str], most: int) -> str:
    shown = list(islice(texts, most + 1))
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])


def _names_a_secret(key: Any) -> bool:
    return issubclass(type(key), str) and is_secret_name(str.__str__(key))


def _items(value: Any) -> Iterable[tuple[object, object]] | None:
    kind = type(value)
    if kind.__name__ in _DICTIONARIES and not issubclass(kind, dict):
        value = _attributes(value).get(_DICTIONARIES[kind.__name__])
    return list(dict.items(value)) if issubclass(type(value), dict) else None


def _attributes(value: object) -> Mapping[str, object]:
    found: dict[str, object] = {}
    for kind in reversed(type(value).__mro__):
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if inspect.ismemberdescriptor(slot):
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    with suppress(AttributeError):
        found |= object.__getattribute__(value, "__dict__")
    return found


def _many_numbers(items: Sequence[Any]) -> str | None:
    """A table of numbers, nested or not, is a constant like any other, and a large one is kept as a digest."""
    pending = list(items)
    count = 0
    for item in islice(pending, _MOST_NUMBERS):
        if type(item) in (tuple, list):
            pending += item
        elif type(item) in (int, float, complex) or _is_numpy_number(type(item)):
            count += 1
        else:
            return None
    if count <= _MOST_ITEMS:
        return None
    checksum = hashlib.sha256(repr(items).encode()).hexdigest()[:16]
    return f"<{count} numbers sha256 {checksum}>"


def _is_numpy_number(kind: type) -> bool:
    return any(base.__module__ == "numpy" and base.__name__ == "number" for base in kind.__mro__)


def _library_object(value: object, is_secret: bool) -> str:
    kind = type(value)
    # To print an array is to wait for its device. A NumPy scalar is the one that can be hashed.
    if hasattr(kind, "__array__") and not (kind.__module__ == "numpy" and kind.__hash__ is not None):
        return object.__repr__(value)
    text = concealed_spelling(repr(value), is_secret=is_secret)
    return text if len(text) <= _LONGEST_REPR else f"<{kind.__name__} {digest(text)}>"
