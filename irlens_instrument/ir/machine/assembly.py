"""Reading the assembly that LLVM prints for a GPU: PTX and AMDGCN."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from irlens_instrument.ir.machine import opcodes
from irlens_instrument.ir.machine.opcodes import Meaning
from irlens_instrument.ir.module import Module
from irlens_instrument.ir.protocol import lines_of
from irlens_instrument.ir.traits.assembly import Assembly, Instruction

Positions = tuple[str, ...]

_STRING = r'"((?>(?:[^"\\]++|\\.)*))"'
_FILE = re.compile(rf"\.file\s++(\d++)\s++{_STRING}(?:\s++{_STRING})?")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_LOC = re.compile(r"\.loc\s++(\d++ \d{1,9} \d{1,9})(?:.*?\binlined_at (\d++ \d++ \d++))?")
_CALLER = re.compile(r"@\[ (.+?:\d++)(:\d++)?(?= @\[| \])")
_BLOCK = re.compile(r"(?:\$L__|\.L)BB\d++_\d++:|(?://|;) %bb\.\d++:")
_DEPTH = re.compile(r"(?:Loop Header: |in Loop: \S++ )Depth=(\d{1,3})")
_STATEMENT = re.compile(r"[\s{}]*+(?:[\w$]++:\s++)?(?:@!?[%\w$]++\s++)?([a-z](?>(?:[\w.]|::)*))(?![:(,])(.*)")
_SPILL_LANES = re.compile(r"\$vgpr(\d++) : SGPR spill to VGPR lane")


class _Places:
    """What each `.loc` stands for."""

    def __init__(self, text: str) -> None:
        self._files = {number: _unescaped(posixpath.join(*parts)) for number, *parts in _FILE.findall(text)}
        self._stacks: dict[str, Positions] = {}

    def of(self, directive: str) -> Positions:
        """The callers are in its comment, or else it names the `.loc` of the nearest."""
        if (loc := _LOC.match(directive)) is None:
            return ()
        callers = [f"{self._path(place)}{column or ':0'}" for place, column in _CALLER.findall(directive)]
        if loc[2]:
            callers = list(self._stacks.get(loc[2]) or self._position(loc[2]))
        self._stacks[loc[1]] = stack = (*self._position(loc[1]), *callers)
        return stack

    def _position(self, numbers: str) -> Positions:
        file, line, column = numbers.split()
        return (f"{self._files[file]}:{line}:{column}",) if file in self._files and line.strip("0") else ()

    def _path(self, place: str) -> str:
        name, _, line = place.rpartition(":")
        paths = [path for path in self._files.values() if os.path.basename(path) == name]
        return f"{paths[0] if len(paths) == 1 else name}:{line}"


class _Listing(Module, Assembly):
    _comment: str

    def instructions(self) -> Sequence[Instruction]:
        return self._instructions

    def _statements(self, line: str) -> list[str]:
        raise NotImplementedError

    def _meaning(self, opcode: str, operands: str) -> Meaning:
        raise NotImplementedError

    @cached_property
    def _instructions(self) -> list[Instruction]:
        places, found = _Places(self.text), []
        positions: Positions = ()
        depth, is_inline = 0, False
        for number, text in enumerate(lines_of(self.text.partition("\t.amdgpu_metadata")[0])):
            line = text.strip()
            if line.startswith(".loc"):
                # Inside inline assembly, the line counts on with the assembly's own lines.
                positions = positions if is_inline or line.startswith(".local") else places.of(line)
            elif line.startswith(self._comment) or _BLOCK.match(line):
                depth = int(loop[1]) if (loop := _DEPTH.search(line)) else 0 if _BLOCK.match(line) else depth
                is_inline = "begin inline asm" in line or "ASMSTART" in line or (is_inline and not _ends_inline(line))
            elif line and (is_inline or line[0] != "."):
                for statement in filter(None, map(_STATEMENT.match, self._statements(line))):
                    meaning = self._meaning(*statement.groups())
                    found.append(Instruction(statement[1], number, positions, depth, *meaning))
        return found


class Ptx(_Listing):
    _comment = "//"

    def _statements(self, line: str) -> list[str]:
        """A call is spread over several lines, and the names in it are no instructions."""
        *ended, rest = line.partition("//")[0].split(";")
        return [*ended, rest] if "." in rest.partition(" ")[0] or rest.startswith("@") else ended

    def _meaning(self, opcode: str, operands: str) -> Meaning:
        return opcodes.in_ptx(opcode, operands)


class Amdgcn(_Listing):
    _comment = ";"

    @cached_property
    def _spill_registers(self) -> set[str]:
        """The vector registers in whose lanes scalar ones are spilled."""
        return {f"v{number}" for number in _SPILL_LANES.findall(self.text)}

    def _statements(self, line: str) -> list[str]:
        return [line]

    def _meaning(self, opcode: str, operands: str) -> Meaning:
        is_lane = opcode in ("v_writelane_b32", "v_readlane_b32")
        if is_lane and self._spill_registers.intersection(re.findall(r"\bv\d++", operands)):
            return Meaning("spill")
        return opcodes.in_amdgcn(opcode, operands)


def _ends_inline(line: str) -> bool:
    return "end inline asm" in line or "ASMEND" in line


def _unescaped(path: str) -> str:
    """LLVM writes each byte outside ASCII in octal."""
    data = path.removesuffix("/").encode(errors="replace")
    data = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 8)]) if len(escape[1]) == 3 else escape[1], data)
    return data.decode(errors="replace")
