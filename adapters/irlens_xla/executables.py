"""What irlens knows of an executable, and serializing one without irlens's dump options.

An executable keeps the options that it was compiled with, and XLA dumps again wherever it is loaded. jaxlib cannot
change them, a GPU's executable is stored with checksums, and a CPU's that was loaded cannot be serialized again.
So what the program serializes is a second compile, with the program's own options.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from irlens.plugin import attach_optional
from irlens_xla import internals


class Tag:
    """Lives as long as its executable, to which there can be no weak reference."""

    compile_plainly: Callable[[], Any] | None = None
    """Compiles it again with the program's own options. None if it has those."""


_tags: weakref.WeakValueDictionary[int, Tag] = weakref.WeakValueDictionary()
_unloaded: list[tuple[Any, Tag]] = []
"""Those for a topology without devices. They hold no memory on a device, and cannot keep a tag alive."""
_hooks = ExitStack()
"""Never unwound, since an executable outlives its block."""


def tag_of(executable: Any) -> Tag:
    if (tag := _tags.get(id(executable))) is None:
        tag = _tags[id(executable)] = Tag()
        if hasattr(executable, "keep_alive"):
            executable.keep_alive(tag)
        else:
            # With two references, only this list and the call itself have it.
            _unloaded[:] = [entry for entry in _unloaded if sys.getrefcount(entry[0]) > 2]
            _unloaded.append((executable, tag))
    return tag


def serialize_as(executable: Any, compile_plainly: Callable[[], Any]) -> None:
    tag_of(executable).compile_plainly = compile_plainly
    _hook_serializers()


@cache
def _hook_serializers() -> None:
    loss = "An executable that is serialized from a recorded compile makes XLA dump wherever it is loaded"
    attach_optional(_hooks, "jax", lambda: internals.around_serializing(_serialize), loss)


def _serialize(original: Callable[..., bytes], *arguments: Any) -> bytes:
    *client, executable = arguments
    tag = _tags.get(id(executable))
    # JAX's own caches load an executable with the options of the compile that asks for it.
    if tag and tag.compile_plainly and not internals.is_caching():
        executable = tag.compile_plainly()
    return original(*client, executable)
