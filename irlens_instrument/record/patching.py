"""Wrapping a compiler's functions for a while."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class HookMoved(Exception):
    """A function that an adapter wraps is gone, or takes other arguments."""


@contextmanager
def patched(owner: Any, name: str, around: Callable[..., Any], *, parameters: tuple[str, ...] = ()) -> Iterator[None]:
    """Route calls of `owner.name` through `around(original, *args, **kwargs)`.

    `parameters` are the names that the original's signature must begin with.
    """
    original = getattr(owner, name, None)
    where = f"{getattr(owner, '__name__', owner)}.{name}"
    if not callable(original):
        raise HookMoved(f"{where} is gone")
    if parameters and (found := tuple(inspect.signature(original).parameters))[: len(parameters)] != parameters:
        raise HookMoved(f"{where} takes ({', '.join(found)}), not ({', '.join(parameters)}, ...)")
    active = True

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs) if active else original(*args, **kwargs)

    setattr(owner, name, wrapper)
    try:
        yield
    finally:
        active = False
        # Someone who wrapped the wrapper keeps their hook, and this one now only passes calls on.
        if getattr(owner, name, None) is wrapper:
            setattr(owner, name, original)
