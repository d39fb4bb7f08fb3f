"""SASS, as nvdisasm prints it.

Its own source lines are wrong for inline assembly, and so for most loads. The line of the PTX is right, and leads
to the true one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property

from irlens_instrument.ir.machine import opcodes
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import lines_of
from irlens_instrument.ir.traits.assembly import Assembly, Instruction

_INSTRUCTION = re.compile(r"\s*+/\*[0-9a-f]++\*/[\s{]*+(?:@!?\w++\s++)?([A-Z][\w.]*+)")
_PLACE = re.compile(r'"(.*?)", line (\d{1,9})')
_IN_PTX = re.compile(r'[ \t]*+//## File "\.nv_debug_ptx_txt[^"\n]*+", line (\d{1,9}).*+\n')
_DEPTH = re.compile(r" in a loop of depth (\d{1,3})$")


class Sass(Module, Assembly):
    def instructions(self) -> Sequence[Instruction]:
        return self._instructions

    @cached_property
    def _instructions(self) -> list[Instruction]:
        found = []
        positions: tuple[str, ...] = ()
        depth = 0
        for number, line in enumerate(lines_of(self.text)):
            if instruction := _INSTRUCTION.match(line):
                opcode = instruction[1]
                found.append(Instruction(opcode, number, positions, depth, *opcodes.in_sass(opcode)))
            elif "//## " in line:
                positions = tuple(f"{file}:{place}:0" for file, place in _PLACE.findall(line))
                depth = int(loop[1]) if (loop := _DEPTH.search(line)) else 0
        return found


def with_sources(sass: str, ptx: Sequence[Instruction]) -> str:
    """With a source line in place of each mark that names a line of the PTX."""
    by_line = {instruction.line + 1: instruction for instruction in ptx}
    latest = ""

    def marked(mark: re.Match[str]) -> str:
        nonlocal latest
        earlier, latest = latest, _mark(by_line.get(int(mark[1])))
        return "" if latest == earlier else latest

    return _IN_PTX.sub(marked, sass)


def _mark(origin: Instruction | None) -> str:
    places = ['"{0}", line {2}'.format(*source.rpartition(":")) for source in (origin.sources if origin else ())]
    where = f"File {' inlined at '.join(places)}" if places else "No source line"
    loop = f" in a loop of depth {origin.depth}" if origin and origin.depth else ""
    return f"\t//## {where}{loop}\n"
