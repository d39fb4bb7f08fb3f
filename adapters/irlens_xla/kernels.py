"""The children of an XLA compile: its Pallas kernels, and on request the kernels that XLA's own emitters make."""

from __future__ import annotations

import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from irlens.plugin import (
    MLIR,
    MOST_ELEMENTS,
    Block,
    CompileStatus,
    CompileWriter,
    Pass,
    Snapshot,
    describe,
    without_constants_in_ir,
    xla_dump,
)
from irlens_xla import emitters, internals, mosaic_passes

_EMITTER = "xla-emitter"
_REPRINTING = "reprinting"
_MOST_UNASKED = 4 << 20
"""The bytes of a kernel's IR up to which its passes are recorded unasked. Its log is some thirty times as large."""
_FUNCTION = re.compile(r'(?m)^module @"?([\w.$-]++)|\.func (?:public )?@"?([\w.$-]++)')
_INCIDENTAL = re.compile(r'(?m)^#loc.*+\n|#loc\d*+|dump_basename = "[^"]*+"')
_POSITION = re.compile(r'"[^"\n]*+":\d++')
_FUSION = re.compile(r"(?m)^ *+(?:ROOT )?%?([\w.-]++) = .*? fusion\(")


@dataclass(eq=False)
class _Kernel:
    name: str
    compiler: str
    frontend: Snapshot | None = None
    calls: list[xla_dump.KernelCall] = field(default_factory=list)
    grid: tuple[int, ...] | None = None
    op: str | None = None
    logs: Sequence[Path] = ()
    artifacts: Mapping[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Kernels:
    def __init__(self, block: Block, parent: CompileWriter, calls: Sequence[xla_dump.KernelCall]) -> None:
        """The parent's dump must be open. It gets the text of each kernel too, so that it can be read alone."""
        self._block, self._parent = block, parent
        self._second: mosaic_passes.MosaicPasses | None = None
        self._compiled_again: list[_Kernel] = []
        texts = {artifact: self._keep(call) for artifact, call in {call.artifact: call for call in calls}.items()}
        kernels: dict[object, _Kernel] = {}
        for call in calls:
            if text := texts[call.artifact]:
                if (key := _identity(call, text)) not in kernels:
                    frontend = Snapshot("frontend", text, language=MLIR)
                    kernels[key] = _Kernel(_name_in(text), call.compiler, frontend, grid=call.grid(text))
                kernels[key].calls.append(call)
        self._pallas = list(kernels.values())

    def start(self, gpus: Sequence[Any]) -> None:
        """Begin on the passes of Mosaic GPU's kernels."""
        wanted = [kernel for kernel in self._pallas if kernel.compiler == xla_dump.MOSAIC_GPU and self._wants(kernel)]
        if wanted and gpus and mosaic_passes.can_start():
            try:
                configs = [kernel.calls[0].config for kernel in wanted]
                self._second = mosaic_passes.MosaicPasses(configs, internals.gpu_description(gpus))
                self._compiled_again = wanted
            except Exception as error:
                for kernel in wanted:
                    kernel.notes.append(f"The passes of {kernel.name} could not be recorded: {describe(error)}")

    def store(self, final: str, logs: Mapping[str, Sequence[Path]], status: CompileStatus) -> None:
        """`final` and `status` are the parent's, and `logs` has those of XLA's emitters by kernel."""
        if self._second and status != "incomplete":
            self._second.wait()
            for kernel, directory in zip(self._compiled_again, self._second.directories, strict=True):
                _take_second_compile(kernel, directory)
        unclaimed = dict(logs)
        self._take_triton_logs(unclaimed)
        in_final = list(xla_dump.kernel_calls(final))
        for kernel in self._pallas:
            kernel.op = next((call.op for call in in_final if any(map(call.is_like, kernel.calls))), None)
        for kernel in [*self._pallas, *self._emitted(final, unclaimed)]:
            with tempfile.TemporaryDirectory(prefix="irlens-") as scratch:
                self._write(kernel, Path(scratch), status)

    def close(self) -> None:
        if self._second:
            self._second.close()

    def _keep(self, call: xla_dump.KernelCall) -> str | None:
        try:
            limit = None if self._keeps_constants else MOST_ELEMENTS
            text: str = xla_dump.print_kernel(call.compiler, call.code, call.locations, limit)
        except Exception as error:
            # Another release may have exported it.
            reason = describe(error).partition("\n")[0][:200]
            self._parent.note(f"A Pallas kernel of {self._parent.header.name} could not be read by jaxlib: {reason}")
            return None
        self._parent.artifact(call.artifact, text)
        return text

    @property
    def _keeps_constants(self) -> bool:
        return self._block.settings.constants

    def _is_asked(self, name: str) -> bool:
        return self._parent.level != "final" and fnmatchcase(name, self._block.settings.kernels or "")

    def _wants(self, kernel: _Kernel) -> bool:
        assert kernel.frontend
        if xla_dump.ELIDED in kernel.frontend.text():
            kernel.notes.append(f"{kernel.name} holds a large constant. To record its passes, use --constants.")
            return False
        return self._is_asked(kernel.name) or (self._parent.level == "all" and kernel.frontend.size <= _MOST_UNASKED)

    def _take_triton_logs(self, logs: dict[str, Sequence[Path]]) -> None:
        kernels = [kernel for kernel in self._pallas if kernel.compiler == xla_dump.TRITON]
        namesakes = Counter(emitters.as_symbol(kernel.name) for kernel in kernels)
        for kernel in kernels:
            symbol = emitters.as_symbol(kernel.name)
            own = logs.pop(symbol, ())
            if self._is_asked(kernel.name) and namesakes[symbol] > 1:
                kernel.notes.append(
                    f"Several kernels are named {kernel.name}, and XLA writes their passes into one file. "
                    "To record them, give each `pallas_call` a `name` of its own."
                )
            elif self._is_asked(kernel.name):
                kernel.logs = own

    def _emitted(self, final: str, logs: Mapping[str, Sequence[Path]]) -> list[_Kernel]:
        fusions = _FUSION.findall(final) if logs else []
        symbols = Counter(map(emitters.as_symbol, fusions))
        ops = {symbol: name for name in fusions if symbols[symbol := emitters.as_symbol(name)] == 1}
        order = {symbol: position for position, symbol in enumerate(ops)}
        kernels = []
        for symbol in sorted(logs, key=lambda symbol: order.get(symbol, len(order))):
            compiler = _EMITTER if logs[symbol][0].suffix == ".log" else xla_dump.TRITON
            kernels.append(_Kernel(ops.get(symbol, symbol), compiler, op=ops.get(symbol), logs=logs[symbol]))
        return [kernel for kernel in kernels if self._is_asked(kernel.name)]

    def _write(self, kernel: _Kernel, scratch: Path, status: CompileStatus) -> None:
        passes, notes = self._passes(kernel, scratch)
        frontend = passes[0].before if passes else kernel.frontend
        if frontend is None:
            return
        parent = self._parent
        writer = CompileWriter(self._block.settings, kernel.name, kernel.compiler, process=parent.header.process)
        writer.set_level("all" if passes else "final")
        header = writer.header
        header.versions, header.target = parent.header.versions, parent.header.target
        header.site, header.grid = parent.header.site, kernel.grid
        header.options = {key: value for call in kernel.calls[:1] for key, value in call.options.items()} or None
        if self._block.frontend or not parent.header.source_digests:
            # The parent is a replay, or its IR is not from the files as they are now.
            header.source_digests = parent.header.source_digests
        if not (passes or kernel.notes or kernel.compiler == xla_dump.MOSAIC):
            writer.note(self._why_without_passes(kernel.name))
        for note in [*kernel.notes, *notes]:
            writer.note(note)
        if not writer.open(parent.directory.parent, frontend):
            self._block.omit(header.name, "size-limit" if writer.is_over_budget else "write-failed", header.process)
            return
        writer.set_parent(parent, kernel.op)
        parent.header.source_digests = (header.source_digests or {}) | (parent.header.source_digests or {})
        for step in passes:
            writer.add(step)
        for name, path in kernel.artifacts.items():
            writer.artifact(name, path, is_code=name.endswith(".ptx"))
        if passes and passes[-1].after is None:
            writer.finish("failed", passes[-1].error)
        elif status in ("failed", "incomplete") and not kernel.artifacts:
            writer.finish("incomplete", f"the compile of {parent.header.name} did not complete")
        else:
            writer.finish("cached" if status == "cached" else "complete")

    def _why_without_passes(self, name: str) -> str:
        if self._is_asked(name):
            return f"The passes of {name} are not recorded, since its compiler wrote no log of them that can be read."
        return f"For the passes of {name}, record it at level `all` with IRLENS_KERNELS={name}."

    def _passes(self, kernel: _Kernel, scratch: Path) -> tuple[list[Pass], list[str]]:
        if not kernel.logs:
            return [], []
        conceal = str if self._keeps_constants else without_constants_in_ir
        passes, notes = xla_dump.logged_passes(kernel.logs, scratch, conceal)
        if passes and kernel.frontend and kernel.compiler == xla_dump.TRITON:
            # XLA's log is in MLIR's generic form, which is hard to read.
            passes.insert(0, Pass(_REPRINTING, kernel.frontend, passes[0].before, kind="translation"))
        return passes, notes


def _name_in(text: str) -> str:
    found = _FUNCTION.search(text)
    return found[1] or found[2] if found else "kernel"


def _identity(call: xla_dump.KernelCall, text: str) -> object:
    """The calls of one kernel can differ in the callers that its locations name, and in a number for Mosaic's dumps."""
    position = _POSITION.search(text)
    return _INCIDENTAL.sub("", text), position and position[0], *call.settings.items()


def _take_second_compile(kernel: _Kernel, directory: Path) -> None:
    logs = list(directory.glob("*.mlir-passes.log"))
    if not (mosaic_passes.is_compiled(directory) and len(logs) == 1):
        kernel.notes.append(f"The passes of {kernel.name} are not recorded: a compile with no GPU gave no log of them.")
        return
    kernel.logs = logs
    kernel.notes.append(f"The passes and the code of {kernel.name} are those of a second compile, made with no GPU.")
    names = {"kernel.ptx": "*.ptx", "ptxas.log": "*.ptxas"}
    kernel.artifacts = {name: path for name, pattern in names.items() for path in directory.glob(pattern)}
