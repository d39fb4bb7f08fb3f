"""The time of each call of a compiled graph, from the trace that `torch.profiler` exports.

A run of a graph is an event on the host, and the events directly inside it are its calls, in their order. A GPU's
kernel names the call that started it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from irlens_instrument.compilers.timing import Timed, Timing, slowest_first
from irlens_instrument.compilers.torch.wrapper import CPP
from irlens_instrument.dumps.locations import contents
from irlens_instrument.dumps.model import Compile
from irlens_instrument.dumps.text import read_start, read_text
from irlens_instrument.errors import InputError
from irlens_instrument.ir.fx.opcodes import VIEWS, opcode_of_target
from irlens_instrument.ir.fx.ops import EXTERN, SUM, GraphOp, GraphOps, KernelOp
from irlens_instrument.ir.matching.sequences import common
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.structure import Node
from irlens_instrument.phrases import counted

_RUN = re.compile(r"## Call CompiledFxGraph (\S++) ##")
_ON_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset")
_UNTIMED = (
    "the profile has no events for C++ kernels, so their time is put down to no op. "
    "`torch._inductor.config.cpp.enable_kernel_profile = True` adds those."
)


class _Arguments(msgspec.Struct, gc=False):
    external: int | None = msgspec.field(name="External id", default=None)


class _Event(msgspec.Struct, gc=False):
    cat: str | None = None
    name: str = ""
    pid: str | int | None = None
    tid: str | int | None = None
    ts: float = 0
    dur: float = 0
    args: _Arguments | None = None


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


@dataclass
class _Call:
    name: str
    host: float
    device: float = 0
    """Both in microseconds."""


@dataclass
class _Run:
    key: str
    whole: _Call
    """Its `device` time is that of the kernels that it starts itself, as by replaying a CUDA graph."""
    calls: list[_Call] = field(default_factory=list)


def opened(path: Path) -> TorchProfile | None:
    """Of a directory, as `tensorboard_trace_handler` writes it, the last trace by name."""
    names = sorted(name for name in contents(path)[0] if ".pt.trace.json" in name) if path.is_dir() else []
    file = path / names[-1] if names else path
    with suppress(InputError):
        if file.is_file() and '"schemaVersion"' in read_start(file).partition('"traceEvents"')[0]:
            return TorchProfile(file)
    return None


class _Any(Container[str]):
    def __contains__(self, name: object) -> bool:
        return True


class TorchProfile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def programs(self, likely: str) -> Container[str]:
        """It does not name the functions."""
        return _Any()

    def timing(self, compile: Compile, module: Module, skeleton: Sequence[Node]) -> Timing:
        graphs = [own for own in module.ops.graphs if own.is_public] if isinstance(module.ops, GraphOps) else []
        if not any(own.graph.is_schedule for own in graphs):
            raise InputError(
                f"{self._path}: this is a profile from PyTorch, and {compile.name} is no graph that Inductor compiled."
            )
        join = _Join(self._runs)
        for graph in graphs:
            join.add(graph)
        if not join.runs:
            raise InputError(f"{self._path}: {self._why_not(compile)}")
        return join.timing()

    def _why_not(self, compile: Compile) -> str:
        if not self._runs:
            return "no compiled graph ran in it. Profile a step after the first, with the CPU among the activities."
        return f"none of its {counted(len(self._runs), 'run')} of compiled graphs has the calls of {compile.name}."

    @cached_property
    def _runs(self) -> list[_Run]:
        try:
            events = msgspec.json.decode(read_text(self._path), type=_Trace).trace_events
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{self._path}: this trace is damaged or cut short: {error}. Export it again.") from None
        threads: defaultdict[object, list[_Event]] = defaultdict(list)
        on_device: defaultdict[int | None, float] = defaultdict(float)
        for event in events:
            if event.cat in _ON_DEVICE and event.args:
                on_device[event.args.external] += event.dur
            elif event.cat == "cpu_op" or (event.cat == "user_annotation" and _RUN.match(event.name)):
                threads[event.pid, event.tid].append(event)
        on_device.pop(None, None)
        return [run for own in threads.values() for run in _runs_in(own, on_device)]


def _runs_in(events: list[_Event], on_device: dict[int | None, float]) -> Iterator[_Run]:
    run, run_end, call_end = None, 0.0, 0.0
    for event in sorted(events, key=lambda event: (event.ts, -event.dur)):
        device = on_device.get(event.args.external, 0) if event.args else 0
        if event.ts >= run_end and (found := _RUN.match(event.name)):
            run, run_end, call_end = _Run(found[1], _Call("", event.dur, device)), event.ts + event.dur, 0
            yield run
        elif run and event.ts < call_end:
            run.calls[-1].device += device
        elif run and event.ts < run_end:
            run.calls.append(_Call(_plain(event.name), event.dur, device))
            call_end = event.ts + event.dur


def _plain(name: str) -> str:
    """One name for a call and for its event."""
    name = re.sub(r"^graph_\d++_", "", name)
    name = opcode_of_target("torch.ops." + name.replace("::", ".")) if "::" in name else name
    return name.removeprefix("bias_").removesuffix("_")


class _Join:
    def __init__(self, runs: Sequence[_Run]) -> None:
        self._all = runs
        self.runs: Counter[str] = Counter()
        self._on_gpu = any(call.device for run in runs for call in (run.whole, *run.calls))
        self._times: defaultdict[KernelOp, list[float]] = defaultdict(list)
        self._rest = 0.0
        self._doubts: dict[str, None] = {}

    def add(self, graph: GraphOp) -> None:
        kernels = [op for op in graph.members if isinstance(op, KernelOp)]
        names = [_plain(opcode_of_target(op.syntax.target)) for op in kernels]
        key = graph.graph.facts.get("key")
        keyed = [run for run in self._all if run.key == key]
        for run in keyed or self._all:
            pairs = common(names, [call.name for call in run.calls])
            if _fits(kernels, run, pairs) if run.calls and not run.whole.device else bool(keyed):
                self._count(graph, kernels, run, pairs)
            elif keyed and not any(op.opcode != CPP for op in kernels) and not pairs:
                self._count(graph, kernels, run, ())
            elif keyed:
                self._doubts["a run that made other calls is left out. The first one tunes its kernels."] = None
        if not self.runs[graph.name]:
            self._doubts[f"the profile has no run of the {graph.name} pass."] = None
        elif key and not keyed:
            self._doubts["the profile is of a compile with another cache key, which makes the same calls."] = None

    def _count(self, graph: GraphOp, kernels: Sequence[KernelOp], run: _Run, pairs: Sequence[tuple[int, int]]) -> None:
        self.runs[graph.name] += 1
        times = [call.device if self._on_gpu else call.host for call in run.calls]
        for own, seen in pairs:
            # The sum is cast at once.
            if kernels[own].opcode == SUM and [call.name for call in run.calls[seen + 1 : seen + 2]] == ["to"]:
                times[seen : seen + 2] = times[seen] + times[seen + 1], 0
            self._times[kernels[own]].append(times[seen] / 1e6)
        whole = run.whole.device + sum(times) if self._on_gpu else run.whole.host
        self._rest += max(whole - sum(times[seen] for _, seen in pairs), 0) / 1e6
        if run.whole.device:
            self._doubts["a CUDA graph ran its kernels, so their time is put down to no op."] = None
        elif any(op.opcode == CPP and op not in self._times for op in kernels):
            self._doubts[_UNTIMED] = None

    def timing(self) -> Timing:
        rows = [
            Timed(op.name, row.op, len(times), sum(times), op.source, op.line, row.kind)
            for op, times in self._times.items()
            for row in [op.node()]
        ]
        rest = self._rest if self._rest > 1e-9 else 0
        return Timing(slowest_first(rows), (), 1, max(self.runs.values()), list(self._doubts), rest)


def _fits(kernels: Sequence[KernelOp], run: _Run, pairs: Sequence[tuple[int, int]]) -> bool:
    """Whether the run made these calls and no others. A C++ kernel may have no event, and a view may have one."""
    found, used = {own for own, _ in pairs}, {seen for _, seen in pairs}
    expected = [number for number, op in enumerate(kernels) if op.opcode != CPP and not _runs_subgraph(op)]
    lacking = [kernels[number] for number in expected if number not in found]
    others = [call.name for number, call in enumerate(run.calls) if number not in used]
    if not any(map(_runs_subgraph, kernels)) and not all(map(_is_incidental, others)):
        return False
    return bool(pairs) and all(op.opcode == EXTERN and opcode_of_target(op.syntax.target) in VIEWS for op in lacking)


def _runs_subgraph(kernel: KernelOp) -> bool:
    return ".higher_order." in kernel.syntax.target


def _is_incidental(name: str) -> bool:
    """What the code does around its calls."""
    return (
        name in VIEWS
        or re.fullmatch(r"to|item|empty\w*+|_reinterpret_tensor|clone|copy|zero|set|.*\W.*", name) is not None
    )
