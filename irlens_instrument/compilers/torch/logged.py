"""A compile, from the graphs and the code that PyTorch logs at the ends of its stages."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from irlens_instrument.compilers.torch import steps
from irlens_instrument.compilers.torch.code import files_of
from irlens_instrument.compilers.torch.program import INFERRED, Origins, Program, Provenance, program
from irlens_instrument.dumps.model import Compile, Configuration
from irlens_instrument.dumps.passes import Pass, PassKind
from irlens_instrument.dumps.scratch import scratch_directory
from irlens_instrument.dumps.snapshot import Snapshot
from irlens_instrument.ir.fx.graphs import (
    BACKWARD,
    CAPTURED,
    FORWARD,
    JOINT,
    ON_ELEMENTS,
    Graph,
    Kernel,
    Node,
    computed,
    text_of,
    walk,
)
from irlens_instrument.ir.fx.language import FX
from irlens_instrument.ir.fx.syntax import parse
from irlens_instrument.ir.inductor import debug_text
from irlens_instrument.ir.inductor.language import AS_TORCH_PRINTS_IT, INDUCTOR
from irlens_instrument.ir.protocol import lines_of

_SCHEDULES = (steps.LOWERING, "fusion")


@dataclass
class Half:
    """The forward pass or the backward pass. Each text is as PyTorch printed it."""

    graphs: list[tuple[str, str]] = field(default_factory=list)
    """Each with the name of the stage that it comes out of."""
    schedules: list[str] = field(default_factory=list)
    """Before fusion and after it."""
    code: str | None = None
    mappings: str | None = None
    facts: dict[str, str] = field(default_factory=dict)


@dataclass
class Logged:
    start: list[tuple[str, str]] = field(default_factory=list)
    """The graphs before the two halves part."""
    partition: dict[str, str] = field(default_factory=dict)
    halves: dict[str, Half] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    runnable: str = ""


def graphs_in(text: str, name: str, facts: Mapping[str, str]) -> tuple[list[Graph], list[str]]:
    """Under irlens's names, and with the lines that could not be read."""
    graphs, gaps = parse(text)
    graphs = graphs or [Graph("")]
    outermost = graphs[0].name
    for graph in graphs:
        graph.name, graph.facts = name + graph.name.removeprefix(outermost), dict(facts)
        for node in (*graph.parameters, *graph.nodes):
            node.expression = re.sub(r"(device\(type='\w++'), index=\d++", r"\1", node.expression)
            node.annotation = re.sub(r"(?<=[a-z]):\d++$", "", node.annotation)
    return graphs, [lines_of(text)[line] for gap in gaps for line in gap.lines]


def configuration(runnable: str) -> Configuration:
    """`fx_graph_runnable.py` names the release, the GPU and the options that are not at their default."""
    version = re.findall(r"(?m)^# torch version: (\S++)", runnable)
    gpu = re.findall(r"Hardware Info: ?\n# (.+?) : \d", runnable)
    options = dict(re.findall(r"(?m)^torch\._((?:dynamo|inductor|functorch)\.config\.[\w.]++) = (.{1,200})$", runnable))
    target = f"cuda: {gpu[0]}" if gpu and "device(type='cuda'" in runnable else "cpu" if runnable else None
    known = {name.replace(".config.", "."): value for name, value in options.items()}
    return Configuration(dict(zip(["torch"], version, strict=False)), target, some_options=known)


class Assembly:
    """Of one compile."""

    def __init__(self, logged: Logged, origin: str) -> None:
        self._logged, self._origin = logged, origin
        self._passes: list[Pass] = []
        self._frontend: Snapshot | None = None
        self._artifacts: dict[str, Path] = {}
        self._notes: list[str] = []
        self._unread: list[str] = []
        self._taken: set[str] = set()

    def completed(self, compile: Compile) -> Compile:
        """`compile` has all but what the texts say."""
        logged, latest = self._logged, None
        for number, (stage, text) in enumerate(logged.start):
            name = CAPTURED if number == 0 or stage == "pre_grad" else JOINT if logged.partition else FORWARD
            latest = self._add(stage, latest, self._snapshot(stage, self._graphs(text, name, {})))
        sides = {name: self._graphs(text, name, {}) for name, text in logged.partition.items()}
        if sides:
            both = [graph for graphs in sides.values() for graph in graphs]
            latest = self._add(steps.PARTITION, latest, self._snapshot(steps.PARTITION, both))
        fork = str(len(self._passes))
        for name, half in logged.halves.items():
            start = self._snapshot(name, sides[name]) if name in sides else latest
            self._add_half(name, half, start, fork, name if sides else "")
        empty = steps.UNFINISHED if compile.error else steps.NO_GRAPH
        frontend = self._frontend or Snapshot(self._origin, empty, language=FX)
        notes = [*compile.notes, *self._notes]
        notes += [steps.NOT_COMPILED] if BACKWARD in sides and BACKWARD not in logged.halves else []
        unread = [f"{self._origin}: irlens could not read `{line.strip()[:80]}`" for line in self._unread[:3]]
        return replace(
            compile,
            frontend=frontend,
            passes=tuple(self._passes),
            lists_no_ops=False,
            configuration=configuration(logged.runnable),
            artifacts=self._artifacts,
            notes=tuple(dict.fromkeys(notes)),
            missing=(*compile.missing, *unread),
        )

    def _add_half(self, name: str, half: Half, latest: Snapshot | None, fork: str, branch: str) -> None:
        first, graphs = len(self._passes), [Graph(name)]
        for stage, text in half.graphs:
            graphs = self._graphs(text, name, half.facts)
            latest = self._add(stage, latest, self._snapshot(f"{name}, {stage}", graphs), branch)
        built = half.code and program(half.code, graphs, provenance_in(half.mappings), self._taken)
        for stage, text in zip(_SCHEDULES, half.schedules, strict=False):
            if built and re.search(f"(?m)^{AS_TORCH_PRINTS_IT}", text):
                schedule = _with_nodes(debug_text.parse(text).graphs[0], built)
                latest = self._add(stage, latest, self._snapshot(f"{name}, {stage}", schedule), branch)
        if built:
            self._add(steps.CODEGEN, latest, self._snapshot(f"{name}, {steps.CODEGEN}", built.graphs), branch)
            self._taken.update(node.name for node in built.graphs[0].nodes if isinstance(node, Kernel))
            self._notes += [INFERRED] if built.is_inferred else []
        elif half.code:
            self._unread.append(f"the generated code of the {name} pass")
        folder = scratch_directory() if half.code else Path()
        for file, text in files_of(name, half.code, built or None).items() if half.code else ():
            self._artifacts[file] = folder / file
            self._artifacts[file].write_text(text, encoding="utf-8", errors="replace")
        if branch and self._passes[first:]:
            self._passes[first] = replace(self._passes[first], follows=fork, branch=branch)

    def _graphs(self, text: str, name: str, facts: Mapping[str, str]) -> list[Graph]:
        graphs, unread = graphs_in(text, name, {**self._logged.facts, **facts})
        self._unread += unread
        return graphs

    def _snapshot(self, what: str, graphs: Sequence[Graph]) -> Snapshot:
        language = INDUCTOR if graphs[0].is_schedule else FX
        return Snapshot(f"{self._origin} ({what})", text_of(graphs), language=language)

    def _add(self, stage: str, before: Snapshot | None, after: Snapshot, branch: str = "") -> Snapshot:
        if before is None:
            self._frontend = self._frontend or after
            return after
        after = before if after.same_as(before) else after
        kind: PassKind = (
            "real" if stage in (steps.AUTOGRAD, steps.PARTITION, steps.CODEGEN, *_SCHEDULES) else "synthetic"
        )
        self._passes.append(Pass(stage, before, after, kind=kind, stage=branch))
        return after


def provenance_in(mappings: str | None) -> Provenance:
    """With `INDUCTOR_PROVENANCE`, Inductor lists the nodes of each call under `NAME:NUMBER`."""
    calls: dict[str, list[Origins]] = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        for key, nodes in json.loads(mappings or "")["cppCodeToPost"].items():
            calls.setdefault(key.rpartition(":")[0] or key, []).append(Origins(list(map(str, nodes))))
    return Provenance(calls)


def _with_nodes(schedule: Graph, built: Program) -> list[Graph]:
    """The scheduler's text names no node. A call's go to the kernel that writes all that it does, or else to none."""
    final = built.graphs[0]
    kernels = [node for node in schedule.nodes if isinstance(node, Kernel)]
    writers = {buffer: kernel for kernel in kernels for buffer in kernel.writes}
    # A node that does nothing takes each result out of a library's tuple.
    for item in (kernel for kernel in kernels if kernel.opcode == "nop" and len(kernel.operands) == 1):
        writers |= dict.fromkeys(item.writes, writers.get(item.operands[0], item))
    inputs = {node.name for node in final.inputs}
    loose: dict[str, Node] = {}
    for call in (node for node in final.nodes if isinstance(node, Kernel)):
        own = list(dict.fromkeys(writers[buffer] for buffer in call.writes if buffer in writers))
        if len(own) == 1:
            own[0].children += computed(call)
        else:
            loose |= {node.name: node for node in computed(call)}
    for kernel in (node for node in walk(kernels) if isinstance(node, Kernel)):
        kernel.children = [
            child for child in kernel.children if child.name not in inputs and child.opcode != ON_ELEMENTS
        ]
    schedule.name, schedule.facts = final.name, final.facts
    schedule.nodes = [*final.inputs, *kernels, *loose.values(), final.nodes[-1]]
    return [schedule, *built.graphs[1:]]
