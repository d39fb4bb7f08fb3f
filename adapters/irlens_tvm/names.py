"""What a pass is called, and whether it is a pass at all or only holds others."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from irlens_tvm import internals
from irlens_tvm.internals import address, tvm

_MAX_NAMED = 4096

# By the address of a `PassInfo`, which is held so that the address stays its own.
_named: dict[int, tuple[Any, str]] = {}


def naming_python_passes() -> AbstractContextManager[None]:
    """While this is entered, a pass made from `Checker.<locals>.pass_fn` gets the name `Checker`."""

    def remember(create: Callable[..., Any], function: Any, info: Any) -> Any:
        *outer, own = getattr(function, "__qualname__", "").split(".<locals>.")
        if outer and own == info.name and own.lstrip("_") in ("pass_fn", "pass_func", "pass", "fn"):
            if len(_named) >= _MAX_NAMED:
                _named.pop(next(iter(_named)), None)
            _named[address(info)] = info, outer[-1]
        return create(function, info)

    return internals.PYTHON_PASS.patched(remember)


def name_of(info: Any) -> str:
    known = _named.get(address(info)) if isinstance(info, tvm.transform.PassInfo) else None
    return known[1] if known else str(info.name)


def is_container(name: str, called: Any) -> bool:
    """Whether the pass only holds other passes. `called` is the outermost pass, the one that Python called."""
    if name == "sequential" or name.endswith("_pipeline"):
        return True
    # A built-in pass may be a sequence inside, but is one pass to its users.
    if name.rpartition(".")[2] in internals.built_in_passes():
        return False
    sequences = (held for held in (called, *_held(called)) if isinstance(held, tvm.transform.Sequential))
    return any(str(sequence.info.name) == name for sequence in sequences)


def in_sequences(called: Any) -> list[str]:
    """The names of the passes that `called` holds, through any depth of `Sequential`s."""
    return [str(inner.info.name) for inner in _held(called)]


def _held(called: Any) -> Iterator[Any]:
    if isinstance(called, tvm.transform.Sequential):
        for inner in internals.fields(tvm.transform.Sequential)["passes"].getter(called):
            yield from (inner, *_held(inner))
