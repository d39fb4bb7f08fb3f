"""What the stack says about a compile."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

# The compilers, and the libraries whose `jit` wraps theirs.
_BETWEEN = {"jax", "jaxlib", "tvm", "tvm_ffi", "tilelang", "flax", "equinox", "haiku", "chex", "jaxtyping"}
_LONGEST_REPR = 500


def frames(innermost: FrameType | None = None) -> Iterator[FrameType]:
    """A frame and its callers. By default, those of this thread."""
    frame: FrameType | None = innermost or sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_users(frame: FrameType) -> bool:
    package = package_of(frame)
    is_ours = package == "irlens" or package.startswith("irlens_")
    return not (is_ours or package in _BETWEEN or package in sys.stdlib_module_names)


def call_site(innermost: FrameType | None = None) -> str | None:
    """The `file:line` that started the running compile. None on a thread of the compiler's own."""
    frame = next(filter(_is_users, frames(innermost)), None)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else None


def spelled(value: object) -> str:
    """An argument's `repr`. A long one is cut, and ends in a digest, so that two values still read differently."""
    try:
        text = repr(value)
    except Exception:  # It is the user's code, which the program itself may never call.
        text = object.__repr__(value)
    if len(text) <= _LONGEST_REPR:
        return text
    import hashlib

    return f"{text[:_LONGEST_REPR]}... sha256={hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
