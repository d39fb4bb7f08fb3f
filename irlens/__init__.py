"""What did each compiler pass do to my program?

    with irlens.trace() as recording:
        jax.jit(step)(x)
    print(recording.pass_table(changed=True))
    print(recording.blame(op="all-reduce"))

`irlens.xla` and `irlens.tvm` hold what needs a compiler, and `irlens.plugin` what a plugin needs.
"""

from __future__ import annotations

from importlib import import_module

from irlens_instrument import __version__
from irlens_instrument.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from irlens_instrument.analysis.blame.events import Event
    from irlens_instrument.analysis.check.review import Finding
    from irlens_instrument.analysis.scope import Scope
    from irlens_instrument.api.compiles import Compile, Pass
    from irlens_instrument.api.questions import compare
    from irlens_instrument.api.recordings import Recording, load, trace
    from irlens_instrument.api.reruns import bisect, replay
    from irlens_instrument.api.results.bisect import BisectResult
    from irlens_instrument.api.results.blame import BlameResult
    from irlens_instrument.api.results.check import CheckResult
    from irlens_instrument.api.results.compare import CompareResult
    from irlens_instrument.api.results.diff import DiffResult
    from irlens_instrument.api.results.listing import CompileTable
    from irlens_instrument.api.results.memory import MemoryResult
    from irlens_instrument.api.results.passes import PassTable
    from irlens_instrument.api.results.result import Result
    from irlens_instrument.api.results.show import ShowResult
    from irlens_instrument.api.results.skeleton import SkeletonResult
    from irlens_instrument.api.results.why import WhyResult
    from irlens_instrument.record.problems import IrlensWarning

__all__ = [
    "BisectResult",
    "BlameResult",
    "CheckResult",
    "CompareResult",
    "Compile",
    "CompileTable",
    "DiffResult",
    "Event",
    "Finding",
    "InputError",
    "IrlensWarning",
    "MemoryResult",
    "Pass",
    "PassTable",
    "Recording",
    "Result",
    "Scope",
    "ShowResult",
    "SkeletonResult",
    "WhyResult",
    "__version__",
    "bisect",
    "compare",
    "load",
    "replay",
    "trace",
]

_HOMES = {
    "BisectResult": "api.results.bisect",
    "BlameResult": "api.results.blame",
    "CheckResult": "api.results.check",
    "CompareResult": "api.results.compare",
    "Compile": "api.compiles",
    "CompileTable": "api.results.listing",
    "DiffResult": "api.results.diff",
    "Event": "analysis.blame.events",
    "Finding": "analysis.check.review",
    "IrlensWarning": "record.problems",
    "MemoryResult": "api.results.memory",
    "Pass": "api.compiles",
    "PassTable": "api.results.passes",
    "Recording": "api.recordings",
    "Result": "api.results.result",
    "Scope": "analysis.scope",
    "ShowResult": "api.results.show",
    "SkeletonResult": "api.results.skeleton",
    "WhyResult": "api.results.why",
    "bisect": "api.reruns",
    "compare": "api.questions",
    "load": "api.recordings",
    "replay": "api.reruns",
    "trace": "api.recordings",
}


def __getattr__(name: str) -> object:
    """Everything is imported on first use, so that `import irlens` costs nothing."""
    if name in ("xla", "tvm", "plugin"):
        return import_module(f"irlens.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'irlens' has no attribute {name!r}")
    return getattr(import_module(f"irlens_instrument.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
