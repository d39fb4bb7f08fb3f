"""Whether the files about a buffer assignment are those of one module.

A twin, such as the same function for another batch size, has the same names. So shapes and sizes are compared too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from irlens_instrument.compilers.xla.assignment import HEADING, Assignment, schedule_in
from irlens_instrument.compilers.xla.donation import aliased_parameters
from irlens_instrument.ir.hlo.syntax.instruction import Instruction, integers
from irlens_instrument.ir.hlo.syntax.module import Computation, HloModule
from irlens_instrument.ir.hlo.syntax.shapes import array, element_at, without_layouts

_DEFINITION = re.compile(r"^ *+from instruction: *+%?(\S++) = (\S++) .*\n", re.MULTILINE)
_LIVE = re.compile(r"^ ++([^\s{:]++)\{[\d,]*+\}:\d++-\d++\n", re.MULTILINE)
_AT_PEAK = re.compile(r"^ ++([^\s{:]++)(?:\{\})?: (\d{1,20}) bytes", re.MULTILINE)
_IN_REPORT = re.compile(r"^[^;\n]*+;[^;\n]*+;[^;\n]*+;[^;\n]*+; (.*)\n", re.MULTILINE)
_ARRAY = re.compile(r"\b[a-z]\w*+\[[\d,]*+\]")
_ALWAYS_ASSIGNED = ("parameter", "fusion", "dot", "convolution", "copy")


def mismatches(texts: Mapping[str, str], assignment: Assignment, module: HloModule) -> Iterator[tuple[str, str]]:
    """A file that is not about `module`, and how that shows. A file that is only cut short is none."""
    instructions = _Instructions(module)
    for origin, text in texts.items():
        reasons = [_of_definitions(text, instructions), _of_ranges(text, assignment, instructions)]
        if HEADING in text:
            reasons.insert(0, _of_allocations(assignment, instructions))
        if "shapes_list" in text:
            reasons.append(_of_report(text, module))
        yield from ((origin, reason) for found in reasons for reason in found)


class _Instructions:
    """They are parsed only when they are asked for, since most are inside fusions and have no buffer."""

    def __init__(self, module: HloModule) -> None:
        self.module = module
        self._homes: dict[str, Computation] = {}
        for computation in module.computations.values():
            self._homes |= dict.fromkeys(computation.positions, computation)
        # XLA can print an asynchronous op in one line, without the computation that holds it.
        self._hides_some = "-start(" in module.text

    def get(self, name: str) -> Instruction | None:
        home = self._homes.get(name)
        return home.at(home.positions[name]) if home else None

    def absences(self, names: Iterable[str]) -> Iterator[str]:
        for name in () if self._hides_some else names:
            if name not in self._homes:
                yield f"it has %{name}, and the module has not"


def _of_allocations(assignment: Assignment, instructions: _Instructions) -> Iterator[str]:
    values = assignment.values
    # The last line of a cut file may stop inside its shape.
    for value in values if assignment.is_whole else values[:-1]:
        if instruction := instructions.get(value.instruction):
            yield from _differences(value.name, value.shape, element_at(instruction.shape, integers(value.element)))
    yield from instructions.absences(value.instruction for value in values)
    entry = instructions.module.entry
    if not assignment.is_whole or entry is None:
        return
    assigned = {value.instruction for value in values}
    for name, position in entry.positions.items():
        if name not in assigned and entry.at(position).opcode in _ALWAYS_ASSIGNED:
            yield f"it has no buffer for %{name}"
    reused = {allocation.parameter for allocation in assignment.allocations if allocation.has("maybe-live-out")}
    aliased = aliased_parameters(instructions.module)
    for number in sorted(aliased - reused):
        yield f"it does not reuse parameter {number} for an output, and the module does"
    if not aliased and reused - {None}:
        yield "it reuses a parameter for an output, and the module does not"


def _of_definitions(text: str, instructions: _Instructions) -> Iterator[str]:
    """The list of values repeats the line that defines each."""
    definitions = dict(_DEFINITION.findall(text))
    for name, shape in definitions.items():
        if not shape.startswith("(") and (instruction := instructions.get(name)):
            yield from _differences(name, shape, instruction.shape)
    yield from instructions.absences(definitions)


def _of_ranges(text: str, assignment: Assignment, instructions: _Instructions) -> Iterator[str]:
    schedule, entry = schedule_in(text), instructions.module.entry
    if schedule is None or entry is None:
        return
    start = text.index("HloLiveRange")
    yield from instructions.absences(_LIVE.findall(text[start:]))
    steps = {name: step for step, name in enumerate(schedule)}
    for name in entry.positions:
        if name not in steps:
            yield f"its schedule has no %{name}"
    for computation in instructions.module.computations.values() if instructions.module.is_scheduled else ():
        order = [steps[name] for name in computation.positions if name in steps]
        if order != sorted(order):
            yield f"its schedule runs %{computation.name} in another order"
    # On some devices a buffer is padded, and then the assignment has its size.
    padded = {(value.instruction, value.bytes) for value in assignment.values}
    for name, size in _AT_PEAK.findall(text[start:]):
        instruction = instructions.get(name)
        shape = array(instruction.shape) if instruction and "<=" not in instruction.shape else None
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
