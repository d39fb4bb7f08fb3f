"""Wrapping a compiler's functions for a while."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from types import FunctionType
from typing import Any, Generic, TypeVar


class HookMoved(Exception):
    """A function that an adapter wraps is gone, or takes other arguments."""


class Call:
    """A call that a hook intercepted. Its arguments are read and replaced by name, wherever they stand."""

    def __init__(
        self,
        original: Callable[..., Any],
        parameters: Mapping[str, inspect.Parameter],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self._original, self._parameters, self._args, self._kwargs = original, parameters, args, kwargs
        by_position = (name for name, each in parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD)
        self._positions = dict(zip(by_position, range(len(args)), strict=False))

    def __getitem__(self, name: str) -> Any:
        """An argument, or its default. None for one that this release of the compiler does not have."""
        if name in self._positions:
            return self._args[self._positions[name]]
        parameter = self._parameters.get(name)
        default = None if parameter is None or parameter.default is parameter.empty else parameter.default
        return self._kwargs.get(name, default)

    def replacing(self, /, **replaced: Any) -> Call:
        """The same call, with other arguments."""
        args = list(self._args)
        for name in self._positions.keys() & replaced.keys():
            args[self._positions[name]] = replaced.pop(name)
        return Call(self._original, self._parameters, tuple(args), self._kwargs | replaced)

    def proceed(self, /, **replaced: Any) -> Any:
        """Call the original."""
        call = self.replacing(**replaced) if replaced else self
        return self._original(*call._args, **call._kwargs)


Hook = Callable[[Call], Any]
Value = TypeVar("Value")


def find(path: str) -> Any:
    """The object at `module` or `module:attribute.attribute`."""
    module, _, attributes = path.partition(":")
    try:
        return functools.reduce(getattr, filter(None, attributes.split(".")), import_module(module))
    except (ImportError, AttributeError) as error:
        raise HookMoved(f"{path.replace(':', '.')} is gone") from error


def hooked(owner: Any, name: str, hook: Hook, *needed: str) -> AbstractContextManager[None]:
    """Route calls of `owner.name` through `hook`, which cannot do without the arguments named in `needed`."""
    parameters = _parameters(owner, name, needed)
    return patched(owner, name, lambda original, /, *args, **kwargs: hook(Call(original, parameters, args, kwargs)))


@contextmanager
def rerouted(owner: Any, name: str, hook: Hook, *needed: str) -> Iterator[None]:
    """As `hooked`, for a plain function that others have imported by name. The function itself gets other code."""
    parameters, function = _parameters(owner, name, needed), inspect.unwrap(_function(owner, name))
    if not isinstance(function, FunctionType) or function.__closure__:
        raise HookMoved(f"{_spelled(owner, name)} is no plain function")
    original = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__

    def route(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return hook(Call(original, parameters, args, kwargs))

    # In this order, another thread can call it at any moment.
    function.__kwdefaults__ = {**(original.__kwdefaults__ or {}), "_irlens_route": route}
    function.__code__ = _trampoline.__code__
    vars(function)["__wrapped__"] = original
    try:
        yield
    finally:
        del vars(function)["__wrapped__"]
        function.__code__ = original.__code__
        function.__kwdefaults__ = original.__kwdefaults__


def _trampoline(*args: Any, _irlens_route: Callable[..., Any], **kwargs: Any) -> Any:
    return _irlens_route(args, kwargs)


@contextmanager
def patched(owner: Any, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Route calls of `owner.name` through `around(original, *args, **kwargs)`. `hooked` outlives more releases."""
    original = _function(owner, name)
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


class HookPoint:
    """A function of a compiler's. `owner` is a path for `find`, so nothing is looked up until it is hooked."""

    def __init__(self, owner: str, name: str, *needed: str) -> None:
        self._owner, self._name, self._needed = owner, name, needed

    def hooked(self, hook: Hook, *also_needed: str) -> AbstractContextManager[None]:
        return hooked(find(self._owner), self._name, hook, *self._needed, *also_needed)

    def patched(self, around: Callable[..., Any]) -> AbstractContextManager[None]:
        return patched(find(self._owner), self._name, around)


class PerThread(threading.local, Generic[Value]):
    """A value of each thread's own, by which a hook tells the hooks inside it what its thread is doing."""

    def __init__(self, default: Value) -> None:
        self.value = default

    @contextmanager
    def set_to(self, value: Value) -> Iterator[None]:
        outer, self.value = self.value, value
        try:
            yield
        finally:
            self.value = outer


def _parameters(owner: Any, name: str, needed: tuple[str, ...]) -> Mapping[str, inspect.Parameter]:
    parameters = inspect.signature(_function(owner, name)).parameters
    if missing := [each for each in needed if each not in parameters]:
        raise HookMoved(f"{_spelled(owner, name)} has no parameter `{missing[0]}`")
    return parameters


def _function(owner: Any, name: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = getattr(owner, name, None)
    if not callable(function):
        raise HookMoved(f"{_spelled(owner, name)} is gone")
    return function


def _spelled(owner: Any, name: str) -> str:
    return f"{getattr(owner, '__name__', owner)}.{name}"
