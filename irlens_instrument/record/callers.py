"""What the stack says about a compile."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

LIBRARIES = {"jaxlib", "tvm", "tvm_ffi", "flax", "equinox", "haiku", "chex", "jaxtyping", "torch"}
"""What lies between a program and its compile. Each compiler joins them as its adapter attaches."""


def frames(innermost: FrameType | None = None, *, with_irlens: bool = True) -> Iterator[FrameType]:
    """A frame and its callers. By default, those of this thread. Any adapter counts as irlens."""
    frame: FrameType | None = innermost or sys._getframe(1)
    while frame is not None:
        if with_irlens or _package_of(frame).partition("_")[0] != "irlens":
            yield frame
        frame = frame.f_back


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_users(frame: FrameType) -> bool:
    package = _package_of(frame)
    # A library may run code that it has generated under no module's name.
    is_generated = package == "None" and "-packages" in frame.f_code.co_filename
    return not (package in LIBRARIES or package in sys.stdlib_module_names or is_generated)


def call_site(innermost: FrameType | None = None) -> str | None:
    """The `file:line` that started the running compile. None on a thread of the compiler's own."""
    frame = next(filter(_is_users, frames(innermost, with_irlens=False)), None)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None
