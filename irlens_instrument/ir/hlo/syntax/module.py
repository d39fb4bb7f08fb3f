"""An HLO module and its computations. Both keep their text, and parse it on demand."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate, repeat
from weakref import ref

from irlens_instrument.errors import InputError
from irlens_instrument.ir.hlo.syntax.bodies import Facts, facts_of, per_body
from irlens_instrument.ir.hlo.syntax.frames import frames_in
from irlens_instrument.ir.hlo.syntax.index import Extent, ModuleExtent, index, scan_body
from irlens_instrument.ir.hlo.syntax.instruction import (
    CALLEE_ATTRIBUTES,
    Instruction,
    integers,
    parse_attributes,
    parse_instruction,
)
from irlens_instrument.ir.hlo.syntax.shapes import element_at
from irlens_instrument.ir.protocol import Function
from irlens_instrument.lazy import on_demand

Word = str | re.Pattern[str]

# `{1}: (0, {}, may-alias)` in `input_output_alias`, and `(0, {})` in `buffer_donor`.
_PARAMETER = re.compile(r"\((\d{1,9}), *\{")
_DEFINED = re.compile(r"\s*+(?:ROOT\s++)?%?([\w.-]*+)")


class Computation:
    def __init__(self, module: HloModule, extent: Extent, line: int, *, is_in_place: bool = False) -> None:
        self.module = module
        self.extent = extent
        self.name = extent.name
        self.line = line
        self.is_in_place = is_in_place
        """Whether it is written inside an instruction, and so has no name of its own."""

    @property
    def header(self) -> str:
        return self.module.text[self.extent.start : self.extent.body]

    @property
    def body(self) -> str:
        return self.module.text[self.extent.body : self.extent.stop]

    @on_demand
    def facts(self) -> Facts:
        """The same object only if the bodies are equal."""
        return facts_of(self.module.text, self.extent)

    @on_demand
    def lines(self) -> range:
        """From the header to the closing brace."""
        text, extent = self.module.text, self.extent
        last = extent.stop if extent.stop < len(text) else len(text.rstrip("\n"))
        return range(self.line, self.line + text.count("\n", extent.start, last) + 1)

    @on_demand
    def function(self) -> Function:
        return Function(self.name, self.lines.start, self.lines.stop)

    @on_demand
    @per_body
    def texts(self) -> list[str]:
        """The text of each instruction, in the order written."""
        if self.extent.instructions is None:
            return self.module.text[self.extent.body + 1 : self.extent.stop - 1].split("\n")
        return [self.module.text[start:stop] for start, stop in self.extent.instructions]

    @on_demand
    @per_body
    def instructions(self) -> list[Instruction]:
        parsed = list(filter(None, map(parse_instruction, self.texts)))
        if len(parsed) < len(self.texts):
            parsed = list(map(self.at, range(len(self.texts))))
        self.facts.is_parsed = True
        return parsed

    @property
    def is_parsed(self) -> bool:
        """Whether `instructions` costs nothing."""
        return self.facts.is_parsed

    @on_demand
    @per_body
    def positions(self) -> dict[str, int]:
        if self.is_parsed:
            return {instruction.name: position for position, instruction in enumerate(self.instructions)}
        return {match[1]: at for at, text in enumerate(self.texts) if (match := _DEFINED.match(text))}

    @on_demand
    @per_body
    def root(self) -> Instruction | None:
        """The instruction marked `ROOT`, or else the last."""
        last = len(self.texts) - 1
        marked = (at for at in range(last, -1, -1) if "ROOT" in self.texts[at] and self.at(at).is_root)
        return self.at(next(marked, last)) if self.texts else None

    @on_demand
    @per_body
    def parameters(self) -> dict[int, Instruction]:
        """By their numbers."""
        return {parameter.number: parameter for parameter in self.instructions if parameter.opcode == "parameter"}

    def at(self, position: int) -> Instruction:
        instruction = parse_instruction(self.texts[position])
        if instruction is None:
            raise InputError(
                f"{self.module.origin}:{self.first_lines[position] + 1}: cannot read this instruction "
                f"of %{self.name}. Expected `name = shape opcode(operands)`."
            )
        return instruction

    @on_demand
    def first_lines(self) -> Sequence[int]:
        """Where each instruction begins."""
        if self.extent.instructions is None:
            return range(self.line + 1, self.line + 1 + len(self.texts))
        return [lines.start for lines in self._wrapped_lines[: len(self.texts)]]

    def lines_of(self, position: int) -> range:
        if self.extent.instructions is None:
            return range(self.line + 1 + position, self.line + 2 + position)
        return self._wrapped_lines[position]

    @cached_property
    def _wrapped_lines(self) -> list[range]:
        text, line, previous = self.module.text, self.line, self.extent.start
        spans = []
        for start, stop in self.extent.instructions or ():
            line += text.count("\n", previous, start)
            spans.append(range(line, line + text.count("\n", start, stop - 1) + 1))
            previous = start
        return spans

    def holds(self, word: str) -> bool:
        return self.module.text.rfind(word, self.extent.body, self.extent.stop) >= 0

    def holding(self, *words: Word) -> Sequence[tuple[int, Instruction]]:
        """The instructions whose text holds one of `words`. No other is parsed."""
        found: Sequence[tuple[int, Instruction]] | None = self.facts.get(words)
        if found is None:
            found = self.facts[words] = [(position, self.at(position)) for position in self.positions_holding(words)]
        return found

    def positions_holding(self, words: Collection[Word]) -> list[int]:
        if self.extent.instructions is not None:
            return [at for at, text in enumerate(self.texts) if any(_places(word, text) for word in words)]
        body = self.body
        places = sorted([place for word in words for place in _places(word, body)])
        # The body starts with the end of the header's line.
        lines = accumulate(map(body.count, repeat("\n"), [1, *places], places))
        return list(dict.fromkeys(lines))

    def operand(self, name: str) -> Instruction | None:
        """The instruction that an operand stands for, also when it is written in place or as `tuple#5`."""
        if name in self.positions:
            return self.at(self.positions[name])
        if name.endswith(")"):
            return parse_instruction(name)
        whole, _, element = name.rpartition("#")
        return parse_instruction(f"get-tuple-element({whole}), index={element}") if whole else None

    def shape_of(self, name: str) -> str:
        """An operand's shape, or nothing if it is not known."""
        whole, *path = [name] if name.endswith(")") else name.split("#")
        instruction = self.operand(whole)
        return element_at(instruction.shape if instruction else "", (next(iter(integers(step)), -1) for step in path))


def _places(word: Word, text: str) -> list[int]:
    if not isinstance(word, str):
        return [match.start() for match in word.finditer(text)]
    # On HLO, `rfind` is twice as fast as `find`.
    places, place = [], len(text)
    while place > 0 and (place := text.rfind(word, 0, place + len(word) - 1)) >= 0:
        places.append(place)
    return places


class HloModule:
    """The first module in `text`, which `origin` names in messages."""

    def __init__(self, text: str, origin: str = "<text>") -> None:
        self.text = text
        self.origin = origin
        self.extents: list[ModuleExtent] = index(text)
        self.extent = self.extents[0]
        self.name = self.extent.name
        self.frames = frames_in(self.name, tuple(self.extent.tables.items()))
        self._in_place: dict[str, Computation | None] = {}
        self._released: Sequence[ref[Computation]] = ()
        self.computations = self._find_computations()

    def _find_computations(self) -> dict[str, Computation]:
        alive = {own.name: own for weak in self._released if (own := weak())}
        found: dict[str, Computation] = {}
        line = position = 0
        for extent in self.extent.computations:
            line += self.text.count("\n", position, extent.start)
            position = extent.start
            if extent.name in found:
                raise InputError(f"{self.origin}:{line + 1}: the computation %{extent.name} is defined twice.")
            found[extent.name] = alive.get(extent.name) or Computation(self, extent, line)
        return found

    @on_demand
    def computations(self) -> dict[str, Computation]:
        return self._find_computations()

    def release(self) -> None:
        """Let go of the computations, which refer to the module, so that it can be freed at once. It still works."""
        self._released = list(map(ref, self.computations.values()))
        del self.computations
        vars(self).pop("entry", None)

    @cached_property
    def attributes(self) -> dict[str, str]:
        return parse_attributes(self.extent.attributes)

    @property
    def is_scheduled(self) -> bool:
        return self.attributes.get("is_scheduled") == "true"

    @property
    def aliased_parameters(self) -> set[int]:
        """The numbers of those whose buffers an output reuses."""
        return self._parameters_in("input_output_alias")

    @property
    def offered_parameters(self) -> set[int]:
        """Donated, with no output chosen for them yet."""
        return self._parameters_in("buffer_donor")

    @property
    def donated_parameters(self) -> set[int]:
        return self.aliased_parameters | self.offered_parameters

    def _parameters_in(self, attribute: str) -> set[int]:
        return set(map(int, _PARAMETER.findall(self.attributes.get(attribute, ""))))

    def count(self, attribute: str) -> int:
        """`num_partitions` or `replica_count`."""
        return next(iter(integers(self.attributes.get(attribute, ""))), 1)

    @cached_property
    def is_cut(self) -> bool:
        """Whether the text stops early. XLA always prints `ENTRY`, and prints it last. A person may leave it out."""
        extent = self.extent
        if extent.cut or not extent.computations:
            return True
        last = extent.computations[-1]
        is_printed = "entry_computation_layout" in extent.attributes or (
            self.name is not None and "->" in self.text[last.start : last.body]
        )
        goes_on = any(start > last.start for start, _ in extent.skipped)
        return (is_printed or goes_on) and not any(each.is_entry for each in extent.computations)

    @cached_property
    def entry(self) -> Computation | None:
        """The computation marked `ENTRY`, or else the last. None if it was cut off."""
        computations = list(self.computations.values())
        unmarked = computations[-1] if computations and not self.is_cut else None
        return next((each for each in computations if each.extent.is_entry), unmarked)

    def callee(self, name: str) -> Computation | None:
        """A computation by its name, or by its whole text when it is written in place."""
        if name.startswith("{"):
            return self._written_in_place(name)
        return self.computations.get(name)

    def callees(self, instruction: Instruction, attributes: Collection[str] = CALLEE_ATTRIBUTES) -> list[Computation]:
        if instruction.attributes.keys().isdisjoint(attributes):
            return []
        present = (attribute for attribute in attributes if attribute in instruction.attributes)
        found = (self.callee(name) for attribute in present for name in instruction.callees(attribute))
        return [computation for computation in found if computation]

    def _written_in_place(self, text: str) -> Computation | None:
        if text not in self._in_place:
            start = self.text.find(text)
            computation = None
            if start >= 0:
                instructions, stop = scan_body(self.text, start + 1)
                line = self.text.count("\n", 0, start)
                name = f"anonymous.{len(self._in_place)}"
                computation = Computation(
                    self, Extent(name, False, start, start + 1, stop, "", instructions), line, is_in_place=True
                )
            self._in_place[text] = computation
        return self._in_place[text]


def split_modules(text: str) -> list[tuple[str, str]]:
    """The name and text of each module in a file. A module keeps its line numbers."""
    extents = index(text)
    if len(extents) == 1:
        return [(extents[0].name or "", text)]
    stops = [extent.start for extent in extents[1:]] + [len(text)]
    return [
        (extent.name or "", "\n" * text.count("\n", 0, extent.start) + text[extent.start : stop])
        for extent, stop in zip(extents, stops, strict=True)
    ]
