"""Every use of TVM's private interfaces. Checked on apache-tvm 0.25 to 0.27, and tilelang 0.1.13 to 0.1.16."""

from __future__ import annotations

import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import repeat
from typing import Any

from irlens.plugin import HookMoved, HookPoint

# TileLang bundles its own TVM, and has to be imported before it.
if "tvm" not in sys.modules and find_spec("tilelang"):
    import_module("tilelang")

tvm: Any = import_module("tvm")
ffi: Any = import_module("tvm_ffi")

PASS_CALL = HookPoint("tvm:transform.Pass", "__call__", "mod")
PYTHON_PASS = HookPoint("tvm.tirx.transform._ffi_api", "CreatePrimFuncPass")
"""The creation of a pass from a Python function. It is C++, so `(function, info)` come by position."""
BUILDS = {dialect: HookPoint(f"tvm.{dialect}", "build") for dialect in ("tirx", "relax")}
"""`tvm.compile` looks these up on each call, and so is covered too."""
CODEGEN = HookPoint("tvm.tirx.build", "codegen_build", "target")

_array_item = ffi.get_global_func("ffi.ArrayGetItem")
_lock = threading.Lock()
_attachments: Counter[int] = Counter()


def address(node: Any) -> int:
    return int(node.__chandle__())


def type_key(node: Any) -> str:
    return str(node.__tvm_ffi_type_info__.type_key)


def elements(array: Any) -> list[Any]:
    """The items of a TVM array. This is several times faster than iterating, which checks each index in Python."""
    return list(map(_array_item, repeat(array), range(len(array))))


def fields(node: Any) -> dict[str, Any]:
    """The reflected fields of an IR object or class, by name."""
    kind: Any = node if isinstance(node, type) else type(node)
    return _fields(kind)


@cache
def _fields(kind: Any) -> dict[str, Any]:
    info = getattr(kind, "__tvm_ffi_type_info__", None)
    found: list[Any] = []
    while info is not None:
        found[:0] = info.fields or ()
        info = info.parent_type_info
    return {field.name: field for field in found}


def check_instruments_field() -> None:
    if "instruments" not in fields(tvm.transform.PassContext):
        raise HookMoved("tvm.transform.PassContext has no field `instruments`")


@contextmanager
def instrumented(instrument: Any) -> Iterator[None]:
    """Add `instrument` to the current `PassContext`, which several threads may share.

    This sets the field, since `override_instruments` would exit and enter the user's instruments again.
    """
    context = tvm.transform.PassContext.current()
    setter = fields(tvm.transform.PassContext)["instruments"].setter

    def count(change: int) -> None:
        with _lock:
            _attachments[address(context)] += change
            wanted = _attachments[address(context)] > 0
            others = [each for each in context.instruments if not each.same_as(instrument)]
            if wanted == (len(others) == len(context.instruments)):
                setter(context, ffi.convert([*others, instrument] if wanted else others))
            if not wanted:
                del _attachments[address(context)]

    count(+1)
    try:
        yield
    finally:
        count(-1)


@cache
def built_in_passes() -> frozenset[str]:
    names = ffi.registry.list_global_func_names()
    return frozenset(name.rpartition(".")[2] for name in names if ".transform." in name)


def source_span(statement: Any) -> Any:
    field = fields(statement).get("span")
    return field and field.getter(statement)
