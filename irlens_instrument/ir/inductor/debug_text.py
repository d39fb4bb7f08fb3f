"""Reading `ir_pre_fusion.txt` and `ir_post_fusion.txt`. They name no node of the FX graph, and no source line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from irlens_instrument.ir.fx.graphs import BUFFER, FORWARD, ON_ELEMENTS, Graph, Kernel, Node
from irlens_instrument.ir.fx.syntax import Parsed
from irlens_instrument.ir.fx.tensors import annotation
from irlens_instrument.ir.inductor.language import AS_TORCH_PRINTS_IT
from irlens_instrument.ir.protocol import lines_of, missing, unread

_LAYOUT = re.compile(r"\s*(\w+)[._]layout = \w++\('([\w:]++)', ([\w.]++), size=(\[.*?\]), stride=(\[.*?\])")
_FIELD = re.compile(r"\w++\.([\w.]++)(?:\[\d++\])? = ?(.*)")
_DEPENDENCY = re.compile(r"(?:MemoryDep\('(\w++)', (.*), \{|StarDep\(name='(\w++)')")
_ON_ELEMENTS = re.compile(r" ++\w++ = ops\.(?!load|store)")
_KINDS = {"ExternKernel": "extern", "NopKernel": "nop", "Foreach": "foreach", "Fused": "fused", "Outer": "fused"}


def parse(text: str) -> Parsed:
    lines = [line.rstrip() for line in lines_of(text)]
    starts = [number for number, line in enumerate(lines) if re.match(AS_TORCH_PRINTS_IT, line)]
    graph = Graph(FORWARD, is_schedule=True, line=max(starts[0] - 1, 0), stop=len(lines))
    gaps = unread(number for number in range(starts[0]) if lines[number].strip())
    declared: set[str] = set()
    for start, stop in pairwise([*starts, len(lines)]):
        kernel = _kernel(lines, start, stop, declared)
        is_inner = start > 0 and re.search(r"\.snodes\[\d++\] =$", lines[start - 1]) and graph.nodes
        outer = graph.nodes[-1] if is_inner else None
        (outer.children if isinstance(outer, Kernel) else graph.nodes).append(kernel)
        if not any(line.startswith(f"{kernel.name}.outputs") for line in lines[start:stop]):
            gaps.append(missing(stop, f"{kernel.name} has no outputs"))
    defined = {lines[start].partition(":")[0] for start in starts}
    if absent := sorted(set(re.findall(r"NodeUser\(node=\w++\(name='(\w++)'", text)) - defined):
        gaps.append(missing(len(lines), f"{absent[0]} uses a buffer, and is not in the text"))
    return Parsed([graph], gaps)


def _kernel(lines: Sequence[str], start: int, stop: int, declared: set[str]) -> Kernel:
    name, _, kind = lines[start].partition(": ")
    opcode = next((own for prefix, own in _KINDS.items() if kind.startswith(prefix)), "pointwise")
    reads: dict[str, None] = {}
    writes: dict[str, None] = {}
    kernel = Kernel(name, "", "template" if "TemplateBuffer)" in kind and opcode != "fused" else opcode, "")
    kernel.line, kernel.stop, field = start, start + 1, ""
    for number in range(start + 1, stop):
        line = lines[number]
        if (layout := _LAYOUT.match(line)) and layout[1] not in declared and opcode != "fused":
            spelled = annotation(layout[3], layout[4], layout[5], layout[2])
            kernel.children.append(Node(layout[1], spelled, BUFFER, "buffer()", line=number, stop=number + 1))
            declared.add(layout[1])
        if _ON_ELEMENTS.match(line):
            kernel.children.append(Node("", "", ON_ELEMENTS, line.strip(), line=number, stop=number + 1))
        if found := _FIELD.match(line):
            field = found[1]
            if field in ("sizes", "node.kernel"):
                _describe(kernel, found[2])
        if field == "writes" or field.endswith("met_dependencies"):
            for indexed, index, whole in _DEPENDENCY.findall(line):
                (writes if field == "writes" else reads)[indexed or whole] = None
                if indexed and opcode != "fused":
                    verb = "store" if field == "writes" else "load"
                    access = Node("", "", verb, f"{verb} {indexed}[{index}]", [indexed], line=number, stop=number + 1)
                    kernel.children.append(access)
    kernel.operands, kernel.writes = list(reads), list(writes)
    return kernel


def _describe(kernel: Kernel, value: str) -> None:
    """`value` is a function's name, or the ranges of the loops and of the reduction."""
    ranges = re.fullmatch(r"\([(\[](.*?),?[)\]], [(\[](.*?),?[)\]]\)", value)
    if value == "None":
        kernel.opcode = "nop"
        return
    kernel.target = " | ".join(ranges.groups()).removesuffix(" | ") if ranges else value
    if ranges and ranges[2] and kernel.opcode == "pointwise":
        kernel.opcode = "reduction"
