"""An argument as text, without running the program's code: a `__repr__` can print, take a lock, or take seconds."""

from __future__ import annotations

import dataclasses
import enum
import reprlib
import types
from collections.abc import Sequence

_LIBRARIES = {"jax", "jaxlib", "numpy", "ml_dtypes", "torch", "tvm", "tvm_ffi", "tilelang"}
_SCALARS = (types.NoneType, bool, float, complex, bytes, range)
_MOST_ITEMS = 32


class _Spelling(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxtuple = self.maxlist = self.maxset = self.maxfrozenset = self.maxdict = _MOST_ITEMS
        self.maxstring = self.maxlong = self.maxother = 500

    def repr_instance(self, x: object, level: int) -> str:
        kind = type(x)
        if issubclass(kind, enum.Enum):
            return f"{kind.__name__}.{vars(x)['_name_']}"
        if isinstance(x, type | types.FunctionType):
            return f"{x.__module__}.{x.__qualname__}"
        if dataclasses.is_dataclass(kind):
            return self._with_fields(x, [field.name for field in dataclasses.fields(kind)], level)
        if issubclass(kind, tuple) and (names := getattr(kind, "_fields", None)):
            return self._with_fields(x, names, level)
        is_librarys = kind.__module__.partition(".")[0] in _LIBRARIES
        # To print an array is to wait for its device. A NumPy scalar is the one that can be hashed.
        is_array = hasattr(kind, "__array__") and not (kind.__module__ == "numpy" and kind.__hash__)
        if kind in _SCALARS or (is_librarys and not is_array):
            return super().repr_instance(x, level)
        return object.__repr__(x)

    def _with_fields(self, record: object, names: Sequence[str], level: int) -> str:
        shown = names[: 4 * _MOST_ITEMS] if level > 0 else []
        fields = [f"{name}={self.repr1(getattr(record, name, None), level - 1)}" for name in shown]
        return f"{type(record).__name__}({', '.join(fields if len(shown) == len(names) else [*fields, '...'])})"


def spelled(value: object) -> str:
    """As `repr` for plain data, and for any other object its class and address."""
    return _Spelling().repr(value)
