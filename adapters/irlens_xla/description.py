"""The arguments of a call as text, without their credentials. Each part has the name that the program reaches it by."""

from __future__ import annotations

import functools
import re
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

from irlens.plugin import is_secret_name, spelled
from irlens_xla.cache_key import is_jaxs, unique_objects, unwrapped
from irlens_xla.parts import Array, Node, Part, Static, Step
from irlens_xla.pytrees import opened
from irlens_xla.secret_names import node_may_hide_secret, value_may_hide_secret

_METHOD_ADDRESS = re.compile(r"<method object at 0x[0-9a-f]+>")
_MOST_DIGESTED_KEYS = 128
"""A digest takes milliseconds, so any further long keys of a call are only numbered."""
_LONGEST_PLAIN_KEY = 24


class Argument(NamedTuple):
    value: Part
    is_static: bool
    is_keyword: bool = False


class _Place(NamedTuple):
    argument: str
    steps: tuple[tuple[Step, bool], ...]
    """Each with whether the node that it leaves is secret."""
    is_secret: bool


class Description:
    def __init__(self, arguments: Mapping[str, Argument]) -> None:
        self.static: dict[str, str] = {}
        self.fields: dict[str, str] = {}
        """The static values inside the arguments and the class of each node, by path. A node is before its parts."""
        self.structure: dict[str, str] = {}
        """Of each argument: `list(*, State(*))`. One that was passed by keyword has a `=` before it."""
        self.objects: dict[str, list[int | None]] = {}
        """By path, the numbers of the objects that are equal only to themselves."""
        self.array_names: dict[str, str] = {}
        """By JAX's names."""
        # The layers of a model have the same few names and values over and over.
        self._is_secret_name = functools.cache(is_secret_name)
        self._step_text = functools.cache(self._spelled_step)
        self._values: dict[tuple[int, bool], tuple[Static, str, list[int | None]]] = {}
        self._long_keys = 0
        for name, argument in arguments.items():
            self.structure[name] = ("=" if argument.is_keyword else "") + self._argument(name, argument)

    def _argument(self, name: str, argument: Argument) -> str:
        part, place = opened(argument.value), _Place(name, (), is_secret_name(name))
        if not isinstance(part, Static):
            return self._part(part, place)
        if not argument.is_static:
            # It has no leaf, as None has not, and so its structure is all there is to it.
            return self._value(part, place, name)
        self.static[name] = self._value(part, place, name)
        return "static"

    def _part(self, part: Part, place: _Place) -> str:
        """Notes what is in it, and returns its structure."""
        if isinstance(part, Array):
            if part.ir_name:
                self.array_names[part.ir_name] = self._path(place)
            return "*"
        if isinstance(part, Static):
            path = self._path(place)
            self.fields.setdefault(path, self._value(part, place, path))
            return "static"
        return self._node(part, place)

    def _node(self, node: Node, place: _Place) -> str:
        if node.kind not in (tuple, list) and node.unread is None and not node.is_opaque:
            self.fields.setdefault(self._path(place), f"{node.kind.__name__}(...)")
        is_secret = place.is_secret or node_may_hide_secret(node)
        children = []
        is_named_secret = False
        for step, unopened in node.parts:
            part = opened(unopened)
            has_secret_name = type(step.key) is str and self._is_secret_name(step.key)
            is_inside_secret = is_secret or has_secret_name or step.is_hidden or is_named_secret
            structure = self._part(part, _Place(place.argument, (*place.steps, (step, is_secret)), is_inside_secret))
            if step.form != "attribute" or not isinstance(part, Static):
                children.append(structure)
            # An item can name the next, as in `["--token", "x", array]`.
            item = part.value if isinstance(part, Static) and type(step.key) is int else None
            is_named_secret = type(item) is str and self._is_secret_name(item)
        unread = ""
        if node.unread is not None:
            text = _spelled(node.unread, is_secret)
            unread = f"[{text.removeprefix('[').removesuffix(']')}]"
            if numbers := unique_objects(node.unread):
                self.objects.setdefault(place.argument, []).extend(numbers)
        return f"{node.kind.__name__}{unread}({', '.join(children)})"

    def _value(self, static: Static, place: _Place, path: str) -> str:
        key = id(static.value), place.is_secret
        if key not in self._values:
            # It holds on to the value, so that no other gets its address.
            self._values[key] = static, _spelled_value(static.value, place.is_secret), unique_objects(static.value)
        _, text, numbers = self._values[key]
        if numbers:
            self.objects[path] = numbers
        return text

    def _path(self, place: _Place) -> str:
        """It is spelled only where it is needed, since a key's digest takes milliseconds."""
        texts = [place.argument]
        for step, is_secret in place.steps:
            if step.form == "attribute":
                texts.append(f".{step.key}")
            elif step.form == "item":
                # To hash any other key may run the program's code.
                spell = self._step_text if type(step.key) in (str, int) else self._spelled_step
                texts.append(spell(step.key, is_secret))
        return "".join(texts)

    def _spelled_step(self, key: Any, is_secret: bool) -> str:
        if type(key) is not str:
            return f"[{_spelled(key, is_secret)}]"
        if len(key) > _LONGEST_PLAIN_KEY:
            self._long_keys += 1
            if self._long_keys > _MOST_DIGESTED_KEYS:
                return f"[<key {self._long_keys}>]"
        # A key is concealed by other rules than a value is.
        item = _spelled({key: None}, is_secret)
        return f"[{item.removeprefix('{').removesuffix(': None}')}]"


def _spelled(value: object, is_secret: bool) -> str:
    return spelled(value, "secret" if is_secret else "")


def _spelled_value(value: Any, is_secret: bool) -> str:
    if type(value) is types.MethodType:
        value = value.__func__
    elif is_jaxs(value):
        # `jax.nn.relu` is an object around a function, and only that has a name.
        value = unwrapped(value)
    text = _spelled(value, is_secret or value_may_hide_secret(value))
    # Equal bound methods have different addresses.
    return _METHOD_ADDRESS.sub("<method>", text)
