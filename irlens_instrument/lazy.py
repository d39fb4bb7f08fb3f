"""Putting work off, since a recorded program and a small command pay for all of it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any, TypeVar, cast

Value = TypeVar("Value")


def imported_on_use(module: str, name: str) -> Callable[..., Any]:
    """A function, or a class, whose module is imported when it is first called."""
    return lambda *args: getattr(import_module(module), name)(*args)


def on_demand(method: Callable[[Any], Value]) -> Value:
    """A `cached_property` that type checkers let take the place of a plain attribute."""
    return cast(Value, cached_property(method))
