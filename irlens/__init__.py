"""What did each compiler pass do to my program?

    with irlens.trace() as recording:
        jax.jit(step)(x)
    for p in recording.compiles[0].passes:
        print(p.index, p.name, p.status)

`irlens.xla` and `irlens.tvm` hold what needs a compiler.
"""

from __future__ import annotations

from importlib import import_module

from irlens_instrument import __version__
from irlens_instrument.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from irlens_instrument.api.compiles import Compile, Pass
    from irlens_instrument.api.recordings import Recording, load, trace
    from irlens_instrument.record.problems import IrlensWarning

__all__ = ["Compile", "InputError", "IrlensWarning", "Pass", "Recording", "__version__", "load", "trace"]

_HOMES = {"Compile": "api.compiles", "Pass": "api.compiles", "IrlensWarning": "record.problems"}


def __getattr__(name: str) -> object:
    """Everything is imported on first use, so that `import irlens` costs nothing."""
    if name in ("xla", "tvm"):
        return import_module(f"irlens.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'irlens' has no attribute {name!r}")
    return getattr(import_module("irlens_instrument." + _HOMES.get(name, "api.recordings")), name)


def __dir__() -> list[str]:
    return __all__
