"""Whether the files about a buffer assignment are those of one module.

A twin, such as the same function for another batch size, has the same names. So shapes and sizes are compared too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from irlens_instrument.compilers.xla.assignment import HEADING, Assignment, schedule_in
from irlens_instrument.ir.hlo.lineage.graph import Graph
from irlens_instrument.ir.hlo.syntax.instruction import integers
from irlens_instrument.ir.hlo.syntax.module import HloModule
from irlens_instrument.ir.hlo.syntax.shapes import array, element_at, without_layouts

_DEFINITION = re.compile(r"^ *+from instruction: *+%?(\S++) = (\S++) .*\n", re.MULTILINE)
_LIVE = re.compile(r"^ ++([^\s{:]++)\{[\d,]*+\}:\d++-\d++\n", re.MULTILINE)
_AT_PEAK = re.compile(r"^ ++([^\s{:]++)(?:\{\})?: (\d{1,20}) bytes", re.MULTILINE)
_IN_REPORT = re.compile(r"^[^;\n]*+;[^;\n]*+;[^;\n]*+;[^;\n]*+; (.*)\n", re.MULTILINE)
_ARRAY = re.compile(r"\b[a-z]\w*+\[[\d,]*+\]")
_ALWAYS_ASSIGNED = ("parameter", "fusion", "dot", "convolution", "copy")


def mismatches(texts: Mapping[str, str], assignment: Assignment, module: HloModule) -> Iterator[tuple[str, str]]:
    """A file that is not about `module`, and how that shows. A file that is only cut short is none."""
    graph = Graph(module)
    for origin, text in texts.items():
        reasons = [_of_definitions(text, graph), _of_ranges(text, assignment, graph)]
        if HEADING in text:
            reasons.insert(0, _of_allocations(assignment, graph))
        if "shapes_list" in text:
            reasons.append(_of_report(text, module))
        yield from ((origin, reason) for found in reasons for reason in found)


def _shape_of(name: str, graph: Graph) -> str | None:
    """Only this instruction is parsed, since most are inside fusions and have no buffer."""
    place = graph.named(name)
    return place[0].at(place[1]).shape if place else None


def _absences(names: Iterable[str], graph: Graph) -> Iterator[str]:
    absent = [name for name in names if graph.named(name) is None]
    # XLA can print an asynchronous op in one line, without the computation that holds it.
    if absent and "-start(" not in graph.module.text:
        yield f"it has %{absent[0]}, and the module has not"


def _of_allocations(assignment: Assignment, graph: Graph) -> Iterator[str]:
    values = assignment.values
    # The last line of a cut file may stop inside its shape.
    for value in values if assignment.is_whole else values[:-1]:
        if (shape := _shape_of(value.instruction, graph)) is not None:
            yield from _differences(value.name, value.shape, element_at(shape, integers(value.element)))
    yield from _absences((value.instruction for value in values), graph)
    entry = graph.module.entry
    if not assignment.is_whole or entry is None:
        return
    assigned = {value.instruction for value in values}
    for name, position in entry.positions.items():
        if name not in assigned and entry.at(position).opcode in _ALWAYS_ASSIGNED:
            yield f"it has no buffer for %{name}"
    reused = {allocation.parameter for allocation in assignment.allocations if allocation.has("maybe-live-out")}
    aliased = graph.module.aliased_parameters
    for number in sorted(aliased - reused):
        yield f"it does not reuse parameter {number} for an output, and the module does"
    if not aliased and reused - {None}:
        yield "it reuses a parameter for an output, and the module does not"


def _of_definitions(text: str, graph: Graph) -> Iterator[str]:
    """The list of values repeats the line that defines each."""
    definitions = dict(_DEFINITION.findall(text))
    for name, shape in definitions.items():
        if not shape.startswith("(") and (own := _shape_of(name, graph)) is not None:
            yield from _differences(name, shape, own)
    yield from _absences(definitions, graph)


def _of_ranges(text: str, assignment: Assignment, graph: Graph) -> Iterator[str]:
    schedule, entry = schedule_in(text), graph.module.entry
    if schedule is None or entry is None:
        return
    start = text.index("HloLiveRange")
    yield from _absences(_LIVE.findall(text[start:]), graph)
    steps = {name: step for step, name in enumerate(schedule)}
    for name in entry.positions:
        if name not in steps:
            yield f"its schedule has no %{name}"
    for computation in graph.module.computations.values() if graph.module.is_scheduled else ():
        order = [steps[name] for name in computation.positions if name in steps]
        if order != sorted(order):
            yield f"its schedule runs %{computation.name} in another order"
    # On some devices a buffer is padded, and then the assignment has its size.
    padded = {(value.instruction, value.bytes) for value in assignment.values}
    for name, size in _AT_PEAK.findall(text[start:]):
        own = _shape_of(name, graph)
        shape = array(own) if own and "<=" not in own else None
        if shape and shape.bytes not in (None, int(size)) and (name, int(size)) not in padded:
            yield f"it gives %{name} {size} bytes, and in the module that has {shape.bytes}"


def _of_report(text: str, module: HloModule) -> Iterator[str]:
    for shape in dict.fromkeys(_ARRAY.findall(" ".join(_IN_REPORT.findall(text)))):
        if shape not in module.text:
            yield f"it has a buffer of {shape}, and the module has not"


def _differences(name: str, given: str, own: str) -> Iterator[str]:
    given, own = without_layouts(given), without_layouts(own)
    if given != own and not (given.startswith("(") and own.startswith("(")):
        yield f"it has %{name} as {given}, and the module " + (f"as {own}" if own else "has no such element")
