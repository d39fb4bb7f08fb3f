"""What a TileLang compile adds to a TVM one: who asked for it, with which config, and for which device compiler."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypedDict, Unpack

import tilelang

from irlens.plugin import Block, CompileWriter, Header, PerThread, block_for, call_site, concealed, spelled
from irlens_tilelang import internals, switches
from irlens_tvm.entry import plain
from irlens_tvm.internals import tvm
from irlens_tvm.session import Compiler, Session


class Known(TypedDict, total=False):
    """What a caller knows of a compile, and the compile's own stack does not show."""

    site: str | None
    config: dict[str, Any] | None
    cache_bypassed: bool
    note: str | None
    call: internals.JitCall | None
    source: str
    """The device code of the cached kernel that the program runs, of which this compile is a repetition."""


class _Thread(threading.local):
    begun = 0
    writer: CompileWriter | None = None
    """That of the last compile."""


class Count:
    """How many compiles have begun, or were answered by the kernel cache, since this was made."""

    def __init__(self) -> None:
        self._start, self._earlier = _thread.begun, _thread.writer

    @property
    def on_this_thread(self) -> int:
        return _thread.begun - self._start

    @property
    def writer(self) -> CompileWriter | None:
        """That of the last of them, if it was recorded."""
        return None if _thread.writer is self._earlier else _thread.writer

    @staticmethod
    def add_one() -> None:
        _thread.begun += 1


_thread = _Thread()
_known = PerThread(Known())
"""For the compiles that begin now."""

BY_CONFIG: dict[int, CompileWriter | None] = {}
"""For the configs that an autotuner is trying, by the identity of its dictionary for each, their last compiles."""


def known(**facts: Unpack[Known]) -> AbstractContextManager[None]:
    """Add to the manifests of the compiles that begin in this `with` block."""
    return _known.set_to(_known.value | facts)


def name_of(func: Any) -> str:
    return str(func.attrs["global_symbol"])


def block_of(func: Any) -> Block | None:
    return block_for(name_of(func)) or block_for(internals.without_group_suffix(name_of(func)))


def compiler(phase: Callable[[], str] = str) -> Compiler:
    return Compiler(
        "tilelang",
        phase,
        _describe,
        _identify,
        internals.without_group_suffix,
        groups_kernels=True,
        offer=switches.switches,
        running_code=_known.value.get("source"),
        how_to_configure="give pass_configs={} to tilelang.jit or tilelang.compile.",
    )


def record_hit(block: Block, func: Any, kernel: Any) -> None:
    """Record a kernel that came from the cache, which keeps its source but no IR."""
    Count.add_one()
    session = Session(block, name_of(func), compiler())
    if session.open(tvm.IRModule({name_of(func): func})):
        session.code(kernel.get_kernel_source(), "device", kernel.target)
        session.writer.header.target = str(kernel.target)
        session.writer.set_level("final")
        _describe(session.writer.header)
        session.writer.finish("cached")


def _identify(writer: CompileWriter) -> None:
    known, header = _known.value, writer.header
    _thread.writer = writer
    parameters, config = internals.config_being_tuned()
    if id(parameters) in BY_CONFIG:
        BY_CONFIG[id(parameters)] = writer
    header.site = known.get("site", header.site)
    header.cache_bypassed = known.get("cache_bypassed", False)
    header.config = concealed(plain(known.get("config") or config))
    if note := known.get("note"):
        header.notes.append(note)
    if header.site is None and len(sites := set(map(call_site, internals.waiting_callers()))) == 1:
        (header.site,) = sites
    if header.signature and (call := known.get("call") or internals.jit_call()):
        header.signature["function"], arguments = call
        static = {name: spelled(value, name) for name, value in arguments.items() if not hasattr(value, "shape")}
        header.signature["static"] = static


def _describe(header: Header) -> None:
    header.versions["tilelang"] = tilelang.__version__
    header.device_flags = internals.device_flags(header.options or {})
    if "cuda" in (header.target or ""):
        header.device_includes = internals.device_includes()
        if nvcc := internals.nvcc_version():
            header.versions["nvcc"] = nvcc
