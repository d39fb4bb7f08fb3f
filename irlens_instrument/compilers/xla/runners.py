"""What runs each instruction of the final HLO: a kernel of XLA's, or a library."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from irlens_instrument.compilers.xla import cpu_kernels
from irlens_instrument.compilers.xla.autotuning import is_for_gpu
from irlens_instrument.compilers.xla.profiles.thunks import Thunk, read_thunks, walk
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.parsed import module_of
from irlens_instrument.errors import InputError
from irlens_instrument.ir.choices import Config
from irlens_instrument.ir.cost.targets import target_named
from irlens_instrument.ir.hlo.configs import NATIVE, config_of
from irlens_instrument.ir.hlo.disguises import emitter
from irlens_instrument.ir.hlo.lineage.graph import At, instruction
from irlens_instrument.ir.hlo.lineage.subject import unwrapped
from irlens_instrument.ir.hlo.ops import HloOps
from irlens_instrument.ir.hlo.syntax.instruction import Instruction
from irlens_instrument.ir.launches import Launch, Runner, Runners
from irlens_instrument.ir.structure import COLLECTIVES

_BY_THUNK = {
    r"k(?:Copy|\w*Memcpy)": "the driver's memcpy",
    r"kMem(?:zero|set\w*)": "the driver's memset",
    r"k(?:Gemm|CublasLtMatmul|TriangularSolve)": "cuBLAS",
    r"k(?:Convolution\w*|CuDnn|Norm)": "cuDNN",
    r"kFft": "cuFFT",
    r"k(?:Nccl\w+|All[A-Z]\w+|ReduceScatter\w*|Collective(?:Permute|Broadcast)\w*|Send|Recv)": "NCCL",
}
"""XLA gives the thunks of AMD's libraries these names too."""
_BY_FUSION_KIND = {"__ynn_fusion": "YNNPACK", "__xnn_fusion": "XNNPACK", "__onednn_fusion": "oneDNN"}
_ON_CPU = {
    **dict.fromkeys(["dot", "convolution"], "Eigen"),
    **dict.fromkeys(["copy", "sort", "fft", *COLLECTIVES], "XLA's runtime"),
}
"""Who runs these when they have no kernel."""


def kernel_names(compile: Compile) -> Mapping[str, str]:
    """Of an instruction with several kernels, as a long sort has, the first."""
    return {name: launches[0].kernel for name, launches in XlaRunners(compile).launches().items()}


class XlaRunners(Runners):
    def __init__(self, compile: Compile) -> None:
        self._compile = compile
        self._thunks: dict[str, list[Thunk]] = {}
        self._on_cpu: Mapping[str, Sequence[str]] = {}
        self._is_cpu, self._damage = False, ""
        try:
            self._read()
        except InputError as error:
            self._damage = str(error).removesuffix(".")

    def launches(self) -> Mapping[str, Sequence[Launch]]:
        return {name: own for name in (*self._thunks, *self._on_cpu) if name and (own := self._launches(name))}

    def of(self, line: int) -> Runner | None:
        ops = self._ops()
        at = ops.graph.at_line(line) if ops else None
        if ops is None or at is None:
            return None
        # What it only wraps, and what it is a part of.
        related = [*unwrapped(at, ops.graph), *ops.graph.around(at)]
        for finder in (self._generated, self._in_library, self._by_thunk, self._unknown, self._in_runtime):
            if runner := next(filter(None, map(finder, related)), None):
                return runner
        return None

    def _read(self) -> None:
        compile = self._compile
        for thunk in walk(read_thunks(compile.artifacts)):
            self._thunks.setdefault(thunk.name or "", []).append(thunk)
        if compile.code and not self._thunks and not is_for_gpu(compile) and (ops := self._ops()):
            self._on_cpu, self._is_cpu = cpu_kernels.kernels(compile, ops.module), True

    def _ops(self) -> HloOps | None:
        passes = self._compile.passes
        ops = module_of((passes[-1].after or passes[-1].before) if passes else self._compile.frontend).ops
        return ops if isinstance(ops, HloOps) else None

    def _launches(self, name: str) -> Sequence[Launch]:
        if len(candidates := self._on_cpu.get(name, ())) == 1:
            return [Launch(candidates[0])]
        return [_launch(thunk.kernel, thunk) for thunk in self._thunks.get(name, ()) if thunk.kernel]

    def _generated(self, at: At) -> Runner | None:
        op = instruction(at)
        if not (launches := self._launches(op.name)):
            return None
        if self._is_cpu and op.opcode == "sort":
            return Runner(op.name, NATIVE._replace(settings="only the comparator, which XLA's runtime calls"), launches)
        noted = cpu_kernels.emitter_of(self._compile, launches[0].kernel) if self._is_cpu else None
        return Runner(op.name, Config(f"XLA's {noted} emitter") if noted else _emitter(op), launches)

    def _in_library(self, at: At) -> Runner | None:
        op = instruction(at)
        return Runner(op.name, library=library) if (library := _library(op)) else None

    def _by_thunk(self, at: At) -> Runner | None:
        op = instruction(at)
        kinds = [thunk.kind for thunk in self._thunks.get(op.name, ())]
        library = next(filter(None, (_looked_up(_BY_THUNK, kind) for kind in kinds)), None)
        return Runner(op.name, library=Config(library)) if library else None

    def _in_runtime(self, at: At) -> Runner | None:
        op = instruction(at)
        if op.opcode == "custom-call" and (self._is_cpu or op.name in self._thunks):
            return Runner(op.name, library=Config(f"the handler of {op.target}"))
        return Runner(op.name, library=Config(_ON_CPU[op.opcode])) if self._is_cpu and op.opcode in _ON_CPU else None

    def _unknown(self, at: At) -> Runner | None:
        op = instruction(at)
        if op.opcode != "fusion":
            return None
        if candidates := self._on_cpu.get(op.name):
            reason = f"it reuses {' or '.join(candidates)}, which differ only in how their buffers overlap"
        elif self._damage:
            reason = f"a file cannot be read: {self._damage}"
        elif self._compile.status != "complete":
            reason = f"the compile is {self._compile.status}"
        elif self._thunks or self._is_cpu:
            reason = f"the dump's {'code does' if self._is_cpu else 'thunks do'} not name it"
        else:
            reason = "the dump has no thunks" if self._compile.code else "the dump has no generated code"
        return Runner(op.name, _emitter(op), unknown_because=reason)


def _launch(kernel: str, thunk: Thunk) -> Launch:
    grid, threads = thunk.dimensions or (None, None)
    return Launch(kernel, grid, threads, thunk.shared_bytes)


def _emitter(op: Instruction) -> Config:
    if op.opcode == "custom-call":
        return Config("Triton" if "triton" in op.target else f"the emitter of {op.target}")
    return config_of(op) or Config(emitter(op) or NATIVE.backend)


def _library(op: Instruction) -> Config | None:
    if op.opcode == "fusion":
        config = op.attributes.get("backend_config", "")
        names = [name for kind, name in _BY_FUSION_KIND.items() if kind in config]
        name = "cuDNN" if emitter(op) == "cuDNN" else next(iter(names), None)
    elif op.opcode == "custom-call":
        name = target_named(op.target).library or None
    else:
        return None
    if name is None:
        return None
    chosen = config_of(op)
    return chosen if chosen and chosen.backend == name else Config(name)


def _looked_up(table: Mapping[str, str], name: str) -> str | None:
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, name)), None)
